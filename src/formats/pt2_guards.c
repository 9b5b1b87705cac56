/* Reads the sizes of inputs and outputs, their ranges, and the guards. */
#include "formats/pt2_guards.h"

#include <stdio.h>
#include <stdlib.h>

#include "formats/pt2_loader.h"
#include "tensor/tree.h"

static void finalize_guards(void *self) {
  struct wk_guards *guards = self;
  wk_free(guards->slots.at);
  wk_free(guards->guards.at);
}

static struct wk_guards *guards_of(wk_pt2 *program) {
  if (!program->guards)
    program->guards = wk_retain(wk_object_new(sizeof(struct wk_guards), finalize_guards));
  return program->guards;
}

static bool note_only_symbol(void *context, wk_expression *leaf) {
  const char **symbol = context;
  if (!*symbol) *symbol = leaf->name;
  return leaf->kind == WK_EXPR_SYMBOL && strcmp(*symbol, leaf->name) == 0;
}

static wk_box give_constant(const void *context, const wk_expression *leaf) {
  (void)leaf;
  return wk_box_int(*(const int64_t *)context);
}

static bool is_polynomial_of_degree(const wk_expression *e, int *degree) {
  int left = 0, right = 0;
  *degree = e->kind == WK_EXPR_SYMBOL;
  if (e->kind == WK_EXPR_SYMBOL || e->kind == WK_EXPR_NUMBER) return true;
  if (e->kind == WK_EXPR_NEGATE) return is_polynomial_of_degree(e->operands[0], degree);
  if ((e->kind != WK_EXPR_ADD && e->kind != WK_EXPR_SUBTRACT && e->kind != WK_EXPR_MULTIPLY) ||
      !is_polynomial_of_degree(e->operands[0], &left) ||
      !is_polynomial_of_degree(e->operands[1], &right))
    return false;
  *degree = e->kind == WK_EXPR_MULTIPLY ? left + right : (int)wk_max(left, right);
  return true;
}

static wk_linear find_linear_form(wk_expression *expression) {
  wk_linear form = {0};
  int degree;
  wk_box at_0 = wk_expression_evaluate(expression, give_constant, &(int64_t){0});
  wk_box at_1 = wk_expression_evaluate(expression, give_constant, &(int64_t){1});
  if (!is_polynomial_of_degree(expression, &degree) || degree != 1 ||
      !wk_expression_visit(expression, note_only_symbol, &form.symbol) || at_0.kind != WK_BOX_INT ||
      at_1.kind != WK_BOX_INT || __builtin_sub_overflow(at_1.integer, at_0.integer, &form.scale) ||
      form.scale <= 0)
    return (wk_linear){0};
  form.shift = at_0.integer;
  return form;
}

static const char *keep_printed(wk_pt2 *program, const wk_expression *expression) {
  wk_text text = {0};
  wk_expression_print(&text, expression);
  const char *kept = wk_arena_strndup(&program->arena, wk_text_string(&text), text.length);
  wk_text_free(&text);
  return kept;
}

/* What only describes, and constrains no input, need not be understood. */
static wk_expression *parse_if_possible(wk_pt2 *program, const char *text) {
  wk_expression *expression = wk_expression_parse(&program->arena, text);
  if (wk_error_status() == WK_ERR_UNSUPPORTED) wk_error_take(NULL);
  return expression;
}

/* `entry` is {"as_int": n} or {"as_expr": {"expr_str", "hint"}}. */
static int64_t example_of(const wk_json *entry) {
  const wk_json *symbolic = wk_json_find(entry, "as_expr");
  const wk_json *number = wk_json_find(symbolic ? wk_json_find(symbolic, "hint") : entry, "as_int");
  return number ? wk_json_int(number) : 0;
}

static bool read_size(wk_pt2 *program, const wk_json *entry, int input, int dim,
                      wk_pt2_size *size) {
  int64_t example = example_of(entry);
  *size = (wk_pt2_size){.min = example, .max = example, .example = example};
  const wk_json *symbolic = wk_json_find(entry, "as_expr");
  const char *text = symbolic ? wk_json_get_string(symbolic, "expr_str") : NULL;
  if (!text || wk_failed()) return !wk_failed();

  wk_expression *expression =
      input >= 0 ? wk_expression_parse(&program->arena, text) : parse_if_possible(program, text);
  if (wk_failed()) return wk_error_prefix("the size %s", text);
  if (expression && expression->kind == WK_EXPR_NUMBER && expression->number.kind == WK_BOX_INT) {
    size->min = size->max = size->example = expression->number.integer;
    return true;
  }
  size->text = expression ? keep_printed(program, expression) : "?";
  size->min = dim == WK_WHOLE_INPUT ? INT64_MIN : 0;
  size->max = INT64_MAX;
  if (input < 0 || wk_failed() || !guards_of(program)) return !wk_failed();
  wk_slot varying = {input, dim, size, expression, find_linear_form(expression)};
  return WK_PUSH(&program->guards->slots, varying);
}

static bool describe_tensor(wk_pt2 *program, const wk_json *meta, int input, wk_pt2_value *value) {
  const wk_json *sizes = wk_json_get(meta, "sizes");
  value->rank = wk_json_count(sizes);
  if (wk_json_get_int(meta, "layout") != WK_PT2_STRIDED)
    return wk_fail(WK_ERR_UNSUPPORTED, "it is a sparse or otherwise not a strided tensor");
  if (value->rank > WK_MAX_RANK)
    return wk_fail(WK_ERR_UNSUPPORTED, "it has more than %d dimensions", WK_MAX_RANK);
  wk_pt2_size *described = wk_arena_alloc(&program->arena, (size_t)value->rank, sizeof *described);
  int64_t *strides = wk_arena_alloc(&program->arena, (size_t)value->rank, sizeof *strides);
  value->sizes = described;
  value->strides = strides;
  for (int d = 0; d < value->rank && !wk_failed(); d++) {
    read_size(program, wk_json_at(sizes, d), input, d, &described[d]);
    strides[d] = example_of(wk_json_at(wk_json_get(meta, "strides"), d));
  }
  return !wk_failed() && wk_pt2_read_dtype(wk_json_get(meta, "dtype"), &value->dtype);
}

static const wk_json *find_entry(const wk_json *graph, const char *table, const char *name) {
  return wk_json_open(wk_json_get(wk_json_get(graph, table), name));
}

bool wk_pt2_describe(wk_pt2 *program, const wk_json *graph, const wk_json *argument, int input,
                     wk_pt2_value *value) {
  static const struct {
    const char *keys;
    wk_box_kind type;
    wk_dtype dtype;
  } kinds[] = {
      {"as_tensor", WK_BOX_TENSOR},
      {"as_int as_sym_int", WK_BOX_INT, WK_INT64},
      {"as_float as_sym_float", WK_BOX_FLOAT, WK_FLOAT64},
      {"as_bool as_sym_bool", WK_BOX_BOOL, WK_BOOL},
      {"as_none", WK_BOX_NONE},
      {"as_string", WK_BOX_STRING},
  };
  const char *key = wk_json_variant(argument).key, *name = wk_pt2_argument_name(argument, NULL);
  for (int i = 0; i < WK_COUNT(kinds); i++)
    if (wk_words_contain(kinds[i].keys, key))
      value->type = kinds[i].type, value->dtype = kinds[i].dtype;
  if (value->type == WK_BOX_INVALID)
    return wk_fail(WK_ERR_UNSUPPORTED, "its kind, %s, is not understood", key);
  if (value->type == WK_BOX_TENSOR && name)
    return describe_tensor(program, find_entry(graph, "tensor_values", name), input, value);
  if (value->type != WK_BOX_INT) return !wk_failed();

  wk_pt2_size *size = WK_ARENA_NEW(&program->arena, wk_pt2_size);
  value->sizes = size;
  const wk_json *entry = name ? find_entry(graph, "sym_int_values", name) : argument;
  return size && read_size(program, entry, input, WK_WHOLE_INPUT, size);
}

/* Indexes, since a program may have many thousands of inputs, each with its symbols and guards. */
typedef struct resolver {
  wk_pt2 *program;
  wk_arena arena;
  wk_map definers;               /* the slot that defines each symbol */
  wk_map ranges;                 /* their JSON, by the spelling of a linear form */
  wk_map inputs, inputs_by_name; /* by their paths; and by those with underscores for dots */
  wk_box leaves;                 /* of the input tree */
} resolver;

static void *get(const wk_map *map, const char *key) {
  return key ? wk_map_get(map, key, strlen(key)) : NULL;
}

static bool put(wk_map *map, const char *key, const void *value) {
  return key && wk_map_put(map, key, strlen(key), (void *)value);
}

static bool is_bare(wk_linear form) { return form.scale == 1 && form.shift == 0; }

static bool define_symbol(void *context, wk_expression *leaf) {
  const resolver *r = context;
  const wk_slot *definer = leaf->kind == WK_EXPR_SYMBOL ? get(&r->definers, leaf->name) : NULL;
  leaf->index = definer ? (int)(definer - r->program->guards->slots.at) : -1;
  return definer != NULL;
}

/* A symbol is defined by the first slot that is just that symbol, or else the first linear one. */
static bool define_symbols(resolver *r, wk_slot *slots, int count) {
  for (int i = 0; i < count; i++) {
    wk_linear form = slots[i].form;
    const wk_slot *earlier = get(&r->definers, form.symbol);
    bool is_better = form.symbol && (!earlier || (is_bare(form) && !is_bare(earlier->form)));
    if (is_better && !put(&r->definers, form.symbol, &slots[i])) return false;
  }
  for (int i = 0; i < count; i++)
    slots[i].determined = wk_expression_visit(slots[i].expression, define_symbol, r);
  return true;
}

/* NULL, with no error, for an expression that is not linear. */
static const char *spell_form(resolver *r, wk_linear form) {
  if (!form.symbol) return NULL;
  size_t size = strlen(form.symbol) + 2 * sizeof "-9223372036854775808" + 1;
  char *text = wk_arena_alloc(&r->arena, size, 1);
  if (text)
    snprintf(text, size, "%lld %lld %s", (long long)form.scale, (long long)form.shift, form.symbol);
  return text;
}

static bool apply_ranges(resolver *r, const wk_json *ranges, wk_slot *slots, int count) {
  for (wk_json_member range = {0}; wk_json_next(ranges, &range);) {
    wk_expression *expression = parse_if_possible(r->program, range.key);
    if (expression) put(&r->ranges, spell_form(r, find_linear_form(expression)), range.value);
  }
  for (int i = 0; i < count && !wk_failed(); i++) {
    const wk_json *range = get(&r->ranges, spell_form(r, slots[i].form));
    const wk_json *min = wk_json_find(range, "min_val"), *max = wk_json_find(range, "max_val");
    /* Export assumes that a size is at least 2, yet its graph is right for 0 and 1, and PyTorch
     * lets them pass. */
    if (wk_json_is_int(min) && wk_json_int(min) > 2) slots[i].size->min = wk_json_int(min);
    if (wk_json_is_int(max)) slots[i].size->max = wk_json_int(max);
  }
  return !wk_failed();
}

static const char *with_underscores(resolver *r, const char *path) {
  char *name = wk_arena_strndup(&r->arena, path, strlen(path));
  for (char *dot = name; dot && (dot = strchr(dot, '.'));) *dot = '_';
  return name;
}

/* Backwards, so that of two inputs with one name the first is found. */
static bool index_inputs(resolver *r) {
  const wk_pt2 *program = r->program;
  for (int i = program->input_count - 1; i >= program->weight_count; i--) {
    const wk_pt2_value *input = &program->inputs[i];
    if (!put(&r->inputs, input->path, input) ||
        !put(&r->inputs_by_name, with_underscores(r, input->path), input))
      return false;
  }
  r->leaves = wk_tree_flatten(program->input_tree);
  return wk_box_ok(r->leaves);
}

static const wk_pt2_value *find_leaf(const resolver *r, const char *position) {
  char *end;
  long index = strtol(position, &end, 10);
  if (*end || index < 0 || index >= r->leaves.list->count) return NULL;
  wk_box leaf = r->leaves.list->at[index];
  return wk_box_is_none(leaf) ? NULL : wk_pt2_user_input(r->program, (int)leaf.integer);
}

/* A strict export numbers the leaves. Any other names an input as `forward` does, where the
 * signature spells out what *args and **kwargs held: rest[0] is "rest_0" there, and kwargs['mask']
 * is "mask". */
static const wk_pt2_value *find_guarded_input(resolver *r, const char *path) {
  const char *position = wk_after_prefix(path, "flat_args."), *dot = strchr(path, '.');
  const wk_pt2_value *found = get(&r->inputs, path);
  if (!found && position) found = find_leaf(r, position);
  if (!found) found = get(&r->inputs_by_name, with_underscores(r, path));
  return !found && dot ? get(&r->inputs, dot + 1) : found;
}

static bool resolve_input(void *context, wk_expression *leaf) {
  resolver *r = context;
  const wk_pt2_value *input =
      leaf->kind == WK_EXPR_INPUT ? find_guarded_input(r, leaf->name) : NULL;
  if (!input) return wk_fail(WK_ERR_UNSUPPORTED, "%s is not one of the inputs", leaf->name);
  leaf->index = (int)(input - wk_pt2_user_input(r->program, 0));

  bool has_dim = leaf->property == WK_INPUT_SIZE || leaf->property == WK_INPUT_STRIDE;
  if (leaf->dim < 0) leaf->dim += input->rank;
  if ((leaf->property == WK_INPUT_VALUE) == (input->type == WK_BOX_TENSOR) ||
      (has_dim && (leaf->dim < 0 || leaf->dim >= input->rank)))
    return wk_fail(WK_ERR_UNSUPPORTED, "what it asks of the input %s is not understood",
                   input->name);
  return true;
}

static bool read_guard(resolver *r, const char *text) {
  wk_pt2 *program = r->program;
  wk_guard read = {wk_arena_strndup(&program->arena, text, strlen(text)),
                   wk_expression_parse(&program->arena, text)};
  if (wk_failed() || !wk_expression_visit(read.expression, resolve_input, r))
    return wk_error_prefix("the guard `%.1000s`", text);
  return WK_PUSH(&program->guards->guards, read);
}

static bool read_guards(resolver *r, const wk_json *code) {
  if (wk_json_count(code) > 0) index_inputs(r);
  for (int i = 0; i < wk_json_count(code) && !wk_failed(); i++)
    read_guard(r, wk_json_string(wk_json_at(code, i)));
  return !wk_failed();
}

bool wk_pt2_read_guards(wk_pt2 *program, const wk_json *document) {
  struct wk_guards *guards = guards_of(program);
  if (!guards) return false;
  resolver r = {program};
  wk_slot *slots = guards->slots.at;
  int count = guards->slots.count;
  bool read = define_symbols(&r, slots, count) &&
              apply_ranges(&r, wk_json_find(document, "range_constraints"), slots, count) &&
              read_guards(&r, wk_json_find(document, "guards_code"));
  wk_map_free(&r.definers);
  wk_map_free(&r.ranges);
  wk_map_free(&r.inputs);
  wk_map_free(&r.inputs_by_name);
  wk_arena_free(&r.arena);
  return read;
}
