/* A method's arguments as flat inputs. A tuple has one for each member. A list has a fixed number,
 * and a dict one for each key that the code names, and any of those may be left out. */
#include "base/error.h"
#include "script/entry.h"

enum { LIST_INPUTS = 16, MAX_INPUTS = 4096 };

/* A union, which is Any here, is taken for a tensor. */
static bool is_leaf(const wk_type *type) {
  return wk_entry_is_plain(type) || type == wk_type_simple(WK_TYPE_ANY);
}

static bool can_be_given(const wk_type *type) {
  if (is_leaf(type)) return true;
  type = wk_without_none(type);
  if (type->kind == WK_TYPE_LIST) return is_leaf(type->items[0]);
  if (type->kind == WK_TYPE_DICT)
    return type->items[0]->kind == WK_TYPE_STRING && is_leaf(type->items[1]);
  for (int i = 0; i < type->count; i++)
    if (!can_be_given(type->items[i])) return false;
  return type->kind == WK_TYPE_TUPLE;
}

typedef struct key_search {
  const wk_type *type;
  wk_dict *found; /* its keys, in the order that the code names them */
} key_search;

static bool note_key(void *context, const wk_node *node) {
  key_search *search = context;
  if (node->kind != WK_NODE_OPERATOR || node->inputs.count < 2 ||
      node->inputs.at[0]->type != search->type ||
      wk_same_text(node->op->schema->base_name, "aten::_set_item"))
    return true;
  wk_box key = wk_value_constant(node->inputs.at[1]);
  return key.kind != WK_BOX_STRING || wk_dict_set(search->found, key, WK_NONE);
}

static wk_list *find_keys(const wk_entry_builder *b, const wk_type *type) {
  key_search search = {type, wk_box_dict().dict};
  if (!search.found) return NULL;
  for (int i = 0; i < b->functions.count; i++)
    if (!wk_graph_visit(b->functions.at[i]->graph, note_key, &search)) return NULL;
  return search.found->keys;
}

static wk_value *emit_input(wk_entry_builder *b, wk_entry_input input);

static wk_value *emit_container(wk_entry_builder *b, wk_entry_input input) {
  const wk_type *type = wk_without_none(input.type);
  wk_list *keys = type->kind == WK_TYPE_DICT ? find_keys(b, type) : NULL;
  bool is_tuple = type->kind == WK_TYPE_TUPLE;
  int count = keys ? keys->count : is_tuple ? type->count : LIST_INPUTS;
  wk_value **items = wk_arena_alloc(&b->arena, (size_t)count, sizeof *items);
  for (int i = 0; i < count && !wk_failed(); i++) {
    const char *path = keys ? wk_entry_path(b, input.path, "%s", keys->at[i].string->text)
                            : wk_entry_path(b, input.path, "%d", i);
    items[i] = emit_input(b, (wk_entry_input){path, type->items[is_tuple ? i : type->count - 1],
                                              WK_NONE, input.optional || !is_tuple});
  }
  if (wk_failed()) return NULL;
  wk_value *whole = keys ? wk_entry_dict(b, keys, items, type)
                         : wk_block_add_simple(b->block, is_tuple ? WK_NODE_TUPLE : WK_NODE_LIST,
                                               items, count, type);
  if (is_tuple && !input.optional) return whole;
  bool may_be_absent = input.type != type || !wk_box_is_none(input.default_value);
  bool may_hold_none = type->kind == WK_TYPE_LIST && type->items[0]->kind == WK_TYPE_OPTIONAL;
  wk_value *operands[] = {whole, wk_block_add_constant(b->block, input.default_value, input.type),
                          wk_block_add_constant(b->block, wk_box_bool(may_be_absent), NULL),
                          wk_block_add_constant(b->block, wk_box_bool(may_hold_none), NULL)};
  return wk_entry_operator(b, "wick::given_items", operands, WK_COUNT(operands), input.type);
}

static wk_value *emit_input(wk_entry_builder *b, wk_entry_input input) {
  input.optional |= input.type->kind == WK_TYPE_OPTIONAL;
  if (!is_leaf(input.type)) return emit_container(b, input);
  if (b->entry->inputs.count == MAX_INPUTS)
    return wk_fail_null(WK_ERR_UNSUPPORTED, "the method has more than %d inputs", MAX_INPUTS);
  const wk_type *declared = input.type;
  if (input.type->kind == WK_TYPE_ANY) input.type = wk_type_simple(WK_TYPE_TENSOR);
  bool added =
      wk_list_append(b->entry->held, input.default_value) && WK_PUSH(&b->entry->inputs, input);
  return added ? wk_block_add_input(b->block, declared, input.path) : NULL;
}

wk_value *wk_entry_argument(wk_entry_builder *b, const wk_parameter *parameter) {
  bool has_default = wk_box_ok(parameter->default_value);
  wk_box fallback = has_default ? parameter->default_value : WK_NONE;
  if (can_be_given(parameter->type))
    return emit_input(b, (wk_entry_input){wk_entry_path(b, "", "%s", parameter->name),
                                          parameter->type, fallback, has_default});
  if (has_default || parameter->type->kind == WK_TYPE_OPTIONAL)
    return wk_block_add_unshared(b->block, fallback, parameter->type);
  return wk_fail_null(WK_ERR_UNSUPPORTED,
                      "the parameter '%s' of %s is a %s, but inputs must be tensors and numbers",
                      parameter->name, b->entry->method, parameter->type->text);
}
