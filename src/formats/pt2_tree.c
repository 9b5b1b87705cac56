/* PyTorch's pytree specifications, as trees of boxes whose leaves are numbers. */
#include "formats/pickle.h"
#include "formats/pt2_loader.h"

typedef struct reader {
  const wk_json *named_tuples; /* the field names of each class */
  const wk_list *leaves;       /* NULL when a leaf is simply its number */
  int seen;
} reader;

/* The array that may hold a node's keys. Each kind of container keeps it in a place of its own. */
static const wk_json *find_keys(const reader *r, const wk_json *context) {
  if (wk_json_is_string(context)) {
    const wk_json *named_tuple = wk_json_find(r->named_tuples, wk_json_string(context));
    if (named_tuple) return wk_json_find(named_tuple, "field_names");
    if (*wk_json_string(context) != '[') return NULL;
    context = wk_json_open(context);
    /* The context of a user's class need not be JSON. */
    if (wk_error_status() == WK_ERR_FORMAT) wk_error_take(NULL);
  }
  if (wk_json_is_object(context)) {
    const wk_json *of_defaultdict = wk_json_find(context, "dict_context");
    context = of_defaultdict ? of_defaultdict : wk_json_find(context, "fields");
  }
  if (!wk_json_is_array(context)) return NULL;
  /* A dataclass lists the fields that have a value, and then those that are None. */
  bool is_dataclass = wk_json_count(context) == 2 && wk_json_is_array(wk_json_at(context, 0));
  return is_dataclass ? wk_json_at(context, 0) : context;
}

/* A dict if each child has a key of its own, and otherwise a tuple. */
static wk_box join_children(const wk_json *keys, wk_box children) {
  if (!keys || wk_json_count(keys) != children.list->count) return children;
  wk_box dict = wk_box_dict();
  for (int i = 0; i < children.list->count && !wk_failed(); i++) {
    const wk_json *key = wk_json_at(keys, i);
    if (!wk_json_is_int(key) && !wk_json_is_string(key)) return children;
    wk_dict_set(dict.dict,
                wk_json_is_int(key) ? wk_box_int(wk_json_int(key))
                                    : wk_box_text(wk_json_string(key)),
                children.list->at[i]);
  }
  if (wk_failed()) return WK_INVALID;
  return dict.dict->keys->count == children.list->count ? dict : children;
}

static wk_box read_node(reader *r, const wk_json *node) {
  const wk_json *type = wk_json_find(node, "type");
  if (!type) {
    int leaf = r->seen++;
    return r->leaves && leaf < r->leaves->count ? r->leaves->at[leaf] : wk_box_int(leaf);
  }
  if (!wk_check_stack("its inputs or outputs")) return WK_INVALID;
  const wk_json *specs = wk_json_get(node, "children_spec");
  bool is_list = wk_words_contain("builtins.list torch.fx.immutable_collections.immutable_list",
                                  wk_json_string(type));
  wk_box children = is_list ? wk_box_list(NULL, 0) : wk_box_tuple(NULL, 0);
  for (int i = 0; i < wk_json_count(specs) && !wk_failed(); i++)
    wk_list_append(children.list, read_node(r, wk_json_at(specs, i)));
  if (wk_failed()) return WK_INVALID;
  return join_children(find_keys(r, wk_json_find(node, "context")), children);
}

/* A specification is the JSON of [protocol, root], in a string. */
static wk_box read_tree(reader *r, const wk_json *specification) {
  const wk_json *root = wk_json_at(wk_json_open(specification), 1);
  return wk_failed() ? WK_INVALID : read_node(r, root);
}

static wk_box key_of(wk_box node, int child) {
  return node.kind == WK_BOX_DICT ? node.dict->keys->at[child] : wk_box_int(child);
}

/* Gives each value under `node` a path: the one so far, then `key` if there is one, and so on. */
static void set_paths(wk_arena *arena, wk_pt2_value *values, wk_box node, wk_box key,
                      wk_text *path) {
  size_t before = path->length;
  if (before && wk_box_ok(key)) wk_text_printf(path, ".");
  if (key.kind == WK_BOX_STRING) wk_text_printf(path, "%s", key.string->text);
  if (key.kind == WK_BOX_INT) wk_box_print(path, key);
  if (node.kind == WK_BOX_INT)
    values[node.integer].path = wk_arena_strndup(arena, wk_text_string(path), path->length);
  const wk_list *children = wk_box_children(node);
  for (int i = 0; children && i < children->count; i++)
    set_paths(arena, values, children->at[i], key_of(node, i), path);
  path->length = before;
}

static wk_box flat_tree(int count) {
  wk_box tree = wk_box_tuple(NULL, 0);
  for (int i = 0; i < count && wk_box_ok(tree); i++)
    if (!wk_list_append(tree.list, wk_box_int(i))) return WK_INVALID;
  return tree;
}

static wk_box read_names(const wk_json *names) {
  wk_box list = wk_box_list(NULL, 0);
  for (int i = 0; i < wk_json_count(names) && !wk_failed(); i++)
    wk_list_append(list.list, wk_box_text(wk_json_string(wk_json_at(names, i))));
  return list;
}

static void set_input_paths(wk_pt2 *program, wk_pt2_value *inputs, wk_text *path) {
  const wk_list *names = program->argument_names.list;
  const wk_list *positional = program->input_tree.list->at[0].list;
  for (int i = 0; i < positional->count; i++) {
    wk_box key = i < names->count ? names->at[i] : wk_box_int(i);
    set_paths(&program->arena, inputs, positional->at[i], key, path);
  }
  set_paths(&program->arena, inputs, program->input_tree.list->at[1], WK_INVALID, path);
}

bool wk_pt2_read_trees(wk_pt2 *program, const wk_json *module, const wk_list *leaves,
                       wk_pt2_value *user_inputs, wk_pt2_value *outputs) {
  const wk_json *signature = wk_json_get(
      wk_json_open(wk_json_at(wk_json_get(module, "module_call_graph"), 0)), "signature");
  reader in = {wk_json_find(module, "treespec_namedtuple_fields"), leaves}, out = {in.named_tuples};
  wk_box input_tree = read_tree(&in, wk_json_get(signature, "in_spec"));
  wk_box output_tree = read_tree(&out, wk_json_get(signature, "out_spec"));
  /* A tensor subclass that was decomposed is several outputs, which the tree no longer fits. */
  if (out.seen != program->output_count) output_tree = flat_tree(program->output_count);
  program->argument_names = wk_box_retain(read_names(wk_json_find(signature, "forward_arg_names")));
  program->output_spec =
      wk_box_retain(wk_box_text(wk_json_string(wk_json_get(signature, "out_spec"))));
  if (wk_failed()) return false;
  if (in.seen != leaves->count || input_tree.kind != WK_BOX_TUPLE || input_tree.list->count != 2 ||
      !wk_box_is_sequence(input_tree.list->at[0]))
    return wk_fail(WK_ERR_FORMAT, "its in_spec does not describe its %d inputs", leaves->count);
  program->input_tree = wk_box_retain(input_tree);
  program->output_tree = wk_box_retain(output_tree);

  wk_text path = {0};
  set_input_paths(program, user_inputs, &path);
  set_paths(&program->arena, outputs, output_tree, WK_INVALID, &path);
  wk_text_free(&path);
  return !wk_failed();
}

/* A pickled named tuple has its fields as arguments, and other classes have them as attributes. */
static wk_box find_child(wk_box value, wk_box key, int position) {
  wk_box child = value.kind == WK_BOX_DICT ? wk_dict_get(value.dict, key) : WK_INVALID;
  if (wk_box_ok(child)) return child;
  if (wk_pickle_class(value)) value = wk_dict_get(value.dict, wk_box_text(WK_PICKLE_ARGUMENTS));
  return wk_box_is_sequence(value) && position < value.list->count ? value.list->at[position]
                                                                   : WK_INVALID;
}

static bool collect_leaves(wk_list *leaves, wk_box node, wk_box value) {
  if (node.kind == WK_BOX_INT) return wk_list_append(leaves, value);
  const wk_list *children = wk_box_children(node);
  for (int i = 0; children && i < children->count; i++) {
    wk_box child = find_child(value, key_of(node, i), i);
    const char *class_name = wk_pickle_class(value);
    if (!wk_box_ok(child))
      return wk_fail(WK_ERR_UNSUPPORTED, "only Python can take their %s apart; give the inputs",
                     class_name ? class_name : wk_box_kind_name(value.kind));
    if (!collect_leaves(leaves, children->at[i], child)) return false;
  }
  return true;
}

wk_box wk_pt2_flatten_inputs(const wk_pt2 *program, wk_box arguments) {
  wk_box leaves = wk_box_list(NULL, 0);
  return wk_box_ok(leaves) && collect_leaves(leaves.list, program->input_tree, arguments)
             ? leaves
             : WK_INVALID;
}
