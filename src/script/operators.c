/* Python's operators: arithmetic, comparisons, truth, and `and` and `or` with their short cuts. */
#include <stdio.h>

#include "script/compiler.h"

typedef struct binary_operator {
  const char *symbol;
  const char *on_values, *on_tensors;
  const char *reflected; /* takes (tensor, number) for `number symbol tensor`; optional */
  bool on_bools;         /* whether two bools stay bools, and do not count as 0 and 1 */
} binary_operator;

static const binary_operator binary_operators[] = {
    {"+", "aten::add", "aten::add", "aten::add"},
    {"-", "aten::sub", "aten::sub", "aten::rsub"},
    {"*", "aten::mul", "aten::mul", "aten::mul"},
    {"/", "aten::div", "aten::div"},
    {"//", "aten::floordiv", "aten::floor_divide"},
    {"%", "aten::remainder", "aten::remainder"},
    {"**", "aten::pow", "aten::pow"},
    {"@", "aten::matmul", "aten::matmul"},
    {"&", "aten::__and__", "aten::bitwise_and", "aten::bitwise_and", true},
    {"|", "aten::__or__", "aten::bitwise_or", "aten::bitwise_or", true},
    {"^", "aten::__xor__", "aten::bitwise_xor", "aten::bitwise_xor", true},
    {"<<", "aten::__lshift__", "aten::bitwise_left_shift"},
    {">>", "aten::__rshift__", "aten::bitwise_right_shift"},
    {"==", "aten::eq", "aten::eq", "aten::eq", true},
    {"!=", "aten::ne", "aten::ne", "aten::ne", true},
    {"<", "aten::lt", "aten::lt", "aten::gt"},
    {"<=", "aten::le", "aten::le", "aten::ge"},
    {">", "aten::gt", "aten::gt", "aten::lt"},
    {">=", "aten::ge", "aten::ge", "aten::le"},
};

/* The parser gives no other symbol. */
static const binary_operator *find_operator(const char *symbol) {
  const binary_operator *row = binary_operators;
  while (!wk_same_text(row->symbol, symbol)) row++;
  return row;
}

static wk_value *bool_as_int(wk_compiler *c, wk_value *value) {
  return wk_value_is(value, WK_TYPE_BOOL) ? WK_EMIT(c, "aten::Int", value) : value;
}

static wk_value *concatenate_tuples(wk_compiler *c, wk_value *left, wk_value *right) {
  int head = left->type->count, count = head + right->type->count;
  wk_value **first = wk_emit_unpack(c, left, head),
           **second = wk_emit_unpack(c, right, count - head);
  wk_value **items = wk_arena_alloc(c->arena, (size_t)count, sizeof(wk_value *));
  if (!first || !second || !items) return NULL;
  for (int i = 0; i < count; i++) items[i] = i < head ? first[i] : second[i - head];
  return wk_emit_tuple(c, items, count);
}

/* As in Python, a power of ints is an int, unless the exponent is negative. */
static wk_value *power_of_ints(wk_compiler *c, wk_value *base, wk_value *exponent) {
  wk_box known = wk_known_value(exponent);
  bool negative = wk_box_ok(known) && known.integer < 0;
  return WK_EMIT(c, negative ? "aten::pow.int" : "aten::pow.int_to_int", base, exponent);
}

wk_value *wk_emit_binary(wk_compiler *c, const char *symbol, wk_value *left, wk_value *right) {
  if (wk_failed()) return NULL;
  const binary_operator *row = find_operator(symbol);
  if (wk_value_is(left, WK_TYPE_TENSOR)) return WK_EMIT(c, row->on_tensors, left, right);
  if (wk_value_is(right, WK_TYPE_TENSOR))
    return row->reflected ? WK_EMIT(c, row->reflected, right, left)
                          : WK_EMIT(c, row->on_tensors, left, right);
  if (*symbol == '+' && wk_value_is(left, WK_TYPE_TUPLE) && wk_value_is(right, WK_TYPE_TUPLE))
    return concatenate_tuples(c, left, right);
  if (!row->on_bools || left->type != right->type) {
    left = bool_as_int(c, left);
    right = bool_as_int(c, right);
  }
  if (wk_same_text(symbol, "**") && wk_value_is(left, WK_TYPE_INT) &&
      wk_value_is(right, WK_TYPE_INT))
    return power_of_ints(c, left, right);
  return WK_EMIT(c, row->on_values, left, right);
}

wk_value *wk_emit_augmented(wk_compiler *c, const char *symbol, wk_value *left, wk_value *right) {
  if (wk_value_is(left, WK_TYPE_LIST) && wk_same_text(symbol, "+"))
    return WK_EMIT(c, "aten::extend.t", left, right) ? left : NULL;
  if (wk_value_is(left, WK_TYPE_LIST) && wk_same_text(symbol, "*"))
    return WK_EMIT(c, "aten::mul_.t", left, right) ? left : NULL;
  if (!wk_value_is(left, WK_TYPE_TENSOR) || *symbol == '@')
    return wk_emit_binary(c, symbol, left, right);
  wk_operator_name in_place;
  snprintf(in_place, sizeof in_place, "%s_", find_operator(symbol)->on_tensors);
  return WK_EMIT(c, in_place, left, right) ? left : NULL;
}

static wk_value *emit_present(wk_compiler *c, wk_value *value) {
  if (!wk_value_is(value, WK_TYPE_OPTIONAL)) return value;
  return wk_emit_refine(c, value, value->type->items[0]);
}

wk_value *wk_emit_truth(wk_compiler *c, wk_value *value) {
  if (wk_failed()) return NULL;
  switch (value->type->kind) {
    case WK_TYPE_BOOL: return value;
    case WK_TYPE_NONE: return wk_emit_bool(c, false);
    case WK_TYPE_TUPLE: return wk_emit_bool(c, value->type->count > 0);
    case WK_TYPE_TENSOR: return WK_EMIT(c, "aten::Bool.Tensor", value);
    case WK_TYPE_STRING:
    case WK_TYPE_LIST:
    case WK_TYPE_DICT: return wk_emit_truth(c, WK_EMIT(c, "aten::len", value));
    case WK_TYPE_OPTIONAL: {
      wk_branch branch = wk_branch_begin(c, wk_emit_is_none(c, value));
      if (wk_branch_enter(c, &branch, true)) branch.result = wk_emit_bool(c, false);
      if (wk_branch_enter(c, &branch, false))
        branch.result = wk_emit_truth(c, emit_present(c, value));
      return wk_branch_end(c, &branch);
    }
    default:
      if (wk_type_is_numeric(value->type)) return WK_EMIT(c, "aten::ne", value, wk_emit_int(c, 0));
      return WK_REFUSE(c, "%s is neither true nor false", value->type->text);
  }
}

/* `==` or `!=`, where either side may be None. */
static wk_value *emit_equality(wk_compiler *c, bool equal, wk_value *left, wk_value *right) {
  if (wk_failed()) return NULL;
  if (wk_value_is(left, WK_TYPE_NONE) || wk_value_is(right, WK_TYPE_NONE)) {
    wk_value *same = wk_emit_is_none(c, wk_value_is(left, WK_TYPE_NONE) ? right : left);
    return equal ? same : wk_emit_not(c, same);
  }
  wk_value *optional = wk_value_is(left, WK_TYPE_OPTIONAL) ? left : right;
  if (!wk_value_is(optional, WK_TYPE_OPTIONAL))
    return wk_emit_binary(c, equal ? "==" : "!=", left, right);
  wk_value *other = optional == left ? right : left;
  wk_branch branch = wk_branch_begin(c, wk_emit_is_none(c, optional));
  if (wk_branch_enter(c, &branch, true))
    branch.result = emit_equality(c, equal, other, wk_emit_constant(c, WK_NONE));
  if (wk_branch_enter(c, &branch, false))
    branch.result = emit_equality(c, equal, other, emit_present(c, optional));
  return wk_branch_end(c, &branch);
}

/* Whether `item` equals any of the first `count` options. */
static wk_value *emit_equals_any(wk_compiler *c, wk_value *item, wk_value **options, int count) {
  wk_value *found = wk_emit_bool(c, false);
  for (int i = 0; i < count && options; i++) {
    wk_branch branch = wk_branch_begin(c, found);
    if (wk_branch_enter(c, &branch, true)) branch.result = wk_emit_bool(c, true);
    if (wk_branch_enter(c, &branch, false))
      branch.result = wk_emit_truth(c, emit_equality(c, true, item, options[i]));
    found = wk_branch_end(c, &branch);
  }
  return found;
}

static wk_value *emit_membership(wk_compiler *c, wk_value *item, wk_value *container) {
  if (wk_value_is(container, WK_TYPE_TUPLE)) {
    int count = container->type->count;
    return emit_equals_any(c, item, wk_emit_unpack(c, container, count), count);
  }
  if (wk_value_is(container, WK_TYPE_STRING))
    return wk_emit_binary(c, ">=", WK_EMIT(c, "aten::find", container, item), wk_emit_int(c, 0));
  if (wk_value_is(container, WK_TYPE_LIST) && wk_value_is_untyped(container))
    container = wk_convert(c, container, wk_type_list(item->type), (wk_leeway){0});
  if (!wk_value_is(container, WK_TYPE_LIST) || container->type->items[0] == item->type)
    return WK_EMIT(c, "aten::__contains__", container, item);

  wk_fold fold;
  wk_value *length = WK_EMIT(c, "aten::len", container);
  if (!wk_fold_begin(c, &fold, length, wk_emit_bool(c, false))) return NULL;
  wk_value *option = WK_EMIT(c, "aten::__getitem__", container, fold.index);
  wk_value *equal = emit_equality(c, true, item, option);
  return wk_fold_end(c, &fold, wk_emit_binary(c, "|", fold.accumulator, equal));
}

static wk_value *emit_identity(wk_compiler *c, wk_value *left, wk_value *right) {
  if (wk_value_is(left, WK_TYPE_NONE) || wk_value_is(right, WK_TYPE_NONE) ||
      wk_value_is(right, WK_TYPE_BOOL))
    return emit_equality(c, true, left, right);
  return WK_EMIT(c, "aten::__is__", left, right);
}

static wk_value *emit_relation(wk_compiler *c, const char *symbol, wk_value *left,
                               wk_value *right) {
  if (wk_failed()) return NULL;
  if (wk_same_text(symbol, "is")) return emit_identity(c, left, right);
  if (wk_same_text(symbol, "is not")) return wk_emit_not(c, emit_identity(c, left, right));
  if (wk_same_text(symbol, "in")) return emit_membership(c, left, right);
  if (wk_same_text(symbol, "not in")) return wk_emit_not(c, emit_membership(c, left, right));
  if (*symbol == '=' || *symbol == '!') return emit_equality(c, *symbol == '=', left, right);
  return wk_emit_binary(c, symbol, left, right);
}

/* a < b < c is a < b and b < c, with b evaluated once. */
static wk_value *lower_comparison(wk_compiler *c, wk_value *left, const wk_syntax *link) {
  wk_source outer;
  if (!wk_compiler_enter(c, link, &outer)) return NULL;
  wk_value *right = wk_lower_expression(c, link->left);
  wk_value *result = emit_relation(c, link->text, left, right);
  if (link->next) {
    wk_branch branch = wk_branch_begin(c, wk_emit_truth(c, result));
    if (wk_branch_enter(c, &branch, true))
      branch.result = wk_emit_truth(c, lower_comparison(c, right, link->next));
    if (wk_branch_enter(c, &branch, false)) branch.result = wk_emit_bool(c, false);
    result = wk_branch_end(c, &branch);
  }
  wk_compiler_leave(c, outer);
  return result;
}

/* The value of `left` where its truth has settled an `and` or `or`. */
static wk_value *emit_settled(wk_compiler *c, wk_value *left, bool truth) {
  if (wk_value_is(left, WK_TYPE_BOOL)) return wk_emit_bool(c, truth);
  return truth ? emit_present(c, left) : left;
}

typedef wk_value *lowering_fn(wk_compiler *c, const wk_syntax *node);

static wk_value *lower_logical(wk_compiler *c, const wk_syntax *node, lowering_fn *lower_operand) {
  wk_value *left = lower_operand(c, node->left);
  wk_branch branch = wk_branch_begin(c, wk_emit_truth(c, left));
  for (int truth = 1; truth >= 0; truth--) {
    if (!wk_branch_enter(c, &branch, truth)) continue;
    bool settled = truth == (node->kind == WK_SYNTAX_OR);
    branch.result = settled ? emit_settled(c, left, truth) : lower_operand(c, node->right);
  }
  return wk_branch_end(c, &branch);
}

wk_value *wk_lower_condition(wk_compiler *c, const wk_syntax *node) {
  wk_source outer;
  if (!wk_compiler_enter(c, node, &outer)) return NULL;
  bool logical = node->kind == WK_SYNTAX_AND || node->kind == WK_SYNTAX_OR;
  wk_value *truth = logical ? lower_logical(c, node, wk_lower_condition)
                            : wk_emit_truth(c, wk_lower_expression(c, node));
  wk_compiler_leave(c, outer);
  return truth;
}

/* A literal is negated here, so that -1 can index a tuple. */
static wk_value *emit_negation(wk_compiler *c, wk_value *operand) {
  wk_box known = wk_known_value(operand);
  if (known.kind == WK_BOX_INT && known.integer > INT64_MIN) return wk_emit_int(c, -known.integer);
  if (known.kind == WK_BOX_FLOAT) return wk_emit_constant(c, wk_box_float(-known.real));
  return WK_EMIT(c, "aten::neg", operand);
}

static wk_value *lower_unary(wk_compiler *c, const wk_syntax *node) {
  if (wk_same_text(node->text, "not")) return wk_emit_not(c, wk_lower_condition(c, node->left));
  wk_value *operand = wk_lower_expression(c, node->left);
  if (wk_same_text(node->text, "!r"))
    return wk_value_is(operand, WK_TYPE_STRING)
               ? WK_EMIT(c, "aten::format", wk_emit_string(c, "'{}'"), operand)
               : operand;
  operand = bool_as_int(c, operand);
  if (*node->text == '+') return operand;
  if (*node->text == '-') return emit_negation(c, operand);
  if (wk_value_is(operand, WK_TYPE_INT)) return wk_emit_binary(c, "-", wk_emit_int(c, -1), operand);
  return WK_EMIT(c, "aten::bitwise_not", operand);
}

wk_value *wk_lower_operator(wk_compiler *c, const wk_syntax *node) {
  if (node->kind == WK_SYNTAX_UNARY) return lower_unary(c, node);
  if (node->kind == WK_SYNTAX_AND || node->kind == WK_SYNTAX_OR)
    return lower_logical(c, node, wk_lower_expression);
  wk_value *left = wk_lower_expression(c, node->left);
  if (node->kind == WK_SYNTAX_COMPARISON) return lower_comparison(c, left, node->items);
  return wk_emit_binary(c, node->text, left, wk_lower_expression(c, node->right));
}
