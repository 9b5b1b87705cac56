/* Builds graphs from the JSON: names, arguments, outputs and source locations. */
#include <stdlib.h>

#include "formats/pt2_loader.h"
#include "passes/passes.h"

wk_pt2_builder wk_pt2_builder_start(const char *name) {
  wk_graph *graph = wk_graph_new(name);
  return (wk_pt2_builder){.graph = graph, .block = graph ? graph->body : NULL};
}

wk_graph *wk_pt2_builder_finish(wk_pt2_builder *b, wk_value *const *results, int count) {
  const wk_type **types = wk_arena_alloc(&b->scratch, (size_t)count, sizeof *types);
  if (b->batch_level) wk_fail(WK_ERR_FORMAT, "a call of torch.vmap does not end");
  if (!wk_failed()) {
    for (int i = 0; i < count; i++) types[i] = results[i]->type;
    b->graph->source = (wk_source){0};
    wk_value *tuple =
        wk_block_add_simple(b->block, WK_NODE_TUPLE, results, count, wk_type_tuple(types, count));
    if (wk_block_add_output(b->block, tuple) && wk_pass_remove_dead_code(b->graph))
      wk_graph_seal(b->graph);
  }
  wk_map_free(&b->names);
  wk_map_free(&b->strings);
  wk_free(b->batch_depths.at);
  wk_arena_free(&b->scratch);
  return wk_failed() ? NULL : b->graph;
}

/* Names. */

static const char *keep(wk_pt2_builder *b, const char *text, size_t length) {
  char *kept = wk_map_get(&b->strings, text, length);
  if (kept) return kept;
  kept = wk_arena_strndup(&b->graph->arena, text, length);
  return kept && wk_map_put(&b->strings, kept, length, kept) ? kept : NULL;
}

const wk_json *wk_pt2_find_record(const wk_json *graph, const char *name) {
  return wk_json_open(wk_json_find(wk_json_find(graph, "tensor_values"), name));
}

bool wk_pt2_bind(wk_pt2_builder *b, const char *name, wk_pt2_binding binding) {
  if (wk_failed()) return false;
  /* Lists nest only as the JSON does, which bounds every walk over them. */
  if (binding.value && binding.value->producer && binding.value->producer->kind == WK_NODE_LIST)
    return wk_fail(WK_ERR_FORMAT, "the value %s is a list", name);
  size_t length = strlen(name);
  name = wk_arena_strndup(&b->graph->arena, name, length);
  if (binding.value && !binding.value->name) binding.value->name = name;
  void *entry = wk_arena_copy(&b->scratch, &binding, sizeof binding);
  return name && entry && wk_map_put(&b->names, name, length, entry);
}

const wk_pt2_binding *wk_pt2_find_binding(const wk_pt2_builder *b, const char *name) {
  const wk_pt2_binding *binding = wk_map_get(&b->names, name, strlen(name));
  return binding ? binding : wk_fail_null(WK_ERR_FORMAT, "the value %s is not defined", name);
}

static wk_value *find_value(const wk_pt2_builder *b, const char *name) {
  const wk_pt2_binding *binding = wk_pt2_find_binding(b, name);
  if (binding && !binding->value)
    wk_fail(WK_ERR_UNSUPPORTED,
            "%s is a %s, a tensor subclass whose operators exist only in Python; call "
            "run_decompositions() on the program before saving it",
            binding->prefix, binding->subclass);
  return binding ? binding->value : NULL;
}

wk_value *wk_pt2_add_input(wk_pt2_builder *b, const char *name, const wk_type *type) {
  wk_value *input = wk_failed() ? NULL : wk_block_add_input(b->block, type, NULL);
  return wk_pt2_bind(b, name, (wk_pt2_binding){input}) ? input : NULL;
}

/* Arguments. */

static wk_box read_none(const wk_json *value) { return (void)value, WK_NONE; }
static wk_box read_bool(const wk_json *value) { return wk_box_bool(wk_json_bool(value)); }
static wk_box read_int(const wk_json *value) { return wk_box_int(wk_json_int(value)); }
static wk_box read_float(const wk_json *value) { return wk_box_float(wk_json_double(value)); }

static wk_box read_complex(const wk_json *value) {
  return wk_box_complex(wk_json_double(wk_json_get(value, "real")),
                        wk_json_double(wk_json_get(value, "imag")));
}

static wk_box read_string(const wk_json *value) {
  return wk_box_string(wk_json_string(value), wk_json_string_length(value));
}

static wk_box read_dtype(const wk_json *value) {
  wk_dtype dtype;
  return wk_pt2_read_dtype(value, &dtype) ? wk_box_int(dtype) : WK_INVALID;
}

static wk_box read_layout(const wk_json *value) {
  return wk_json_int(value) == WK_PT2_STRIDED
             ? wk_box_int(0)
             : WK_FAIL_BOX(WK_ERR_UNSUPPORTED,
                           "only the strided layout is supported, not sparse ones");
}

static wk_box read_memory_format(const wk_json *value) {
  static const wk_memory_format formats[] = {WK_CONTIGUOUS_FORMAT, WK_CHANNELS_LAST,
                                             WK_CHANNELS_LAST_3D, WK_PRESERVE_FORMAT};
  int64_t code = wk_json_int(value);
  if (code >= 1 && code <= WK_COUNT(formats)) return wk_box_int(formats[code - 1]);
  return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "the memory format %lld is unknown", (long long)code);
}

/* Wherever the program was exported, it runs on the CPU. */
static wk_box read_device(const wk_json *value) { return (void)value, wk_box_text("cpu"); }

static wk_box read_subgraph(const wk_json *value) {
  const wk_json *graph = wk_json_get(value, "graph"), *nodes = wk_json_get(graph, "nodes");
  /* JSON within a string would start its count of levels afresh. */
  for (int i = 0; i < wk_json_count(nodes); i++) wk_json_get(wk_json_at(nodes, i), "target");
  if (wk_failed() || !wk_check_stack("subgraphs")) return WK_INVALID;
  const wk_json *inputs = wk_json_get(graph, "inputs"), *outputs = wk_json_get(graph, "outputs");
  wk_pt2_builder b = wk_pt2_builder_start(wk_json_get_string(value, "name"));
  for (int i = 0; i < wk_json_count(inputs); i++) {
    const wk_type *type = wk_type_simple(WK_TYPE_ANY);
    const char *name = wk_pt2_argument_name(wk_json_at(inputs, i), &type);
    wk_pt2_add_input(&b, name ? name : "unused", type);
  }
  wk_pt2_add_nodes(&b, graph);
  int count = wk_json_count(outputs);
  wk_value **results = wk_arena_alloc(&b.scratch, (size_t)count, sizeof *results);
  for (int i = 0; results && i < count; i++)
    results[i] = wk_pt2_argument(&b, wk_json_at(outputs, i));
  return wk_box_object(WK_BOX_CALLABLE, wk_pt2_builder_finish(&b, results, count));
}

/* An argument is an object with one of these keys. */
typedef struct argument_kind {
  const char *key;
  wk_type_kind type;                    /* of a value, or of a list's items */
  wk_box (*read)(const wk_json *value); /* of a literal */
  const char *items;                    /* of a list: their key */
} argument_kind;

static const argument_kind argument_kinds[] = {
    {"as_tensor", WK_TYPE_TENSOR},
    {"as_int", WK_TYPE_INT, read_int},
    {"as_ints", WK_TYPE_INT, .items = "as_int"},
    {"as_float", WK_TYPE_FLOAT, read_float},
    {"as_bool", WK_TYPE_BOOL, read_bool},
    {"as_none", WK_TYPE_NONE, read_none},
    {"as_scalar_type", WK_TYPE_INT, read_dtype},
    {"as_device", WK_TYPE_STRING, read_device},
    {"as_layout", WK_TYPE_INT, read_layout},
    {"as_memory_format", WK_TYPE_INT, read_memory_format},
    {"as_string", WK_TYPE_STRING, read_string},
    {"as_complex", WK_TYPE_COMPLEX, read_complex},
    {"as_graph", WK_TYPE_CALLABLE, read_subgraph},
    {"as_sym_int", WK_TYPE_INT},
    {"as_sym_float", WK_TYPE_FLOAT},
    {"as_sym_bool", WK_TYPE_BOOL},
    {"as_optional_tensor", WK_TYPE_ANY},
    {"as_tensors", WK_TYPE_TENSOR, .items = "as_tensor"},
    {"as_sym_ints", WK_TYPE_INT, .items = "as_sym_int"},
    {"as_sym_floats", WK_TYPE_FLOAT, .items = "as_sym_float"},
    {"as_sym_bools", WK_TYPE_BOOL, .items = "as_sym_bool"},
    {"as_optional_tensors", WK_TYPE_ANY, .items = "as_optional_tensor"},
    {"as_floats", WK_TYPE_FLOAT, .items = "as_float"},
    {"as_bools", WK_TYPE_BOOL, .items = "as_bool"},
    {"as_strings", WK_TYPE_STRING, .items = "as_string"},
    {"as_nested_tensors", WK_TYPE_ANY, .items = "as_tensors"},
    {"as_int_lists", WK_TYPE_ANY, .items = "as_ints"},
    {"as_float_lists", WK_TYPE_ANY, .items = "as_floats"},
};

static const argument_kind *find_kind(const char *key) {
  for (int i = 0; i < WK_COUNT(argument_kinds); i++)
    if (strcmp(argument_kinds[i].key, key) == 0) return &argument_kinds[i];
  return wk_fail_null(WK_ERR_UNSUPPORTED, "an argument of the kind %s is not understood", key);
}

/* An argument with its wrapping taken off: a name, a literal or a list. */
typedef struct argument {
  const argument_kind *kind; /* NULL after an error */
  const wk_json *value;
  const char *name;
} argument;

static argument open_argument(const char *key, const wk_json *value) {
  argument opened = {wk_failed() ? NULL : find_kind(key), value};
  if (!opened.kind || opened.kind->read || opened.kind->items) return opened;
  /* A symbolic number may be a literal after all, and an optional tensor is a tensor or None. */
  wk_json_member inner = wk_json_variant(value);
  if (wk_words_contain("as_tensor as_none as_int as_float as_bool", inner.key))
    return open_argument(inner.key, inner.value);
  if (!wk_words_contain("name as_name", inner.key)) {
    wk_fail(WK_ERR_FORMAT, "an argument of the kind %s cannot hold %s", key, inner.key);
    return (argument){0};
  }
  opened.name = wk_json_string(inner.value);
  return opened;
}

static argument open_keyed(const wk_json *keyed) {
  wk_json_member member = wk_json_variant(keyed);
  return open_argument(member.key, member.value);
}

static argument open_item(argument list, int index) {
  return open_argument(list.kind->items, wk_json_at(list.value, index));
}

static const wk_type *type_of(argument opened) {
  const wk_type *type = wk_type_simple(opened.kind->type);
  return opened.kind->items ? wk_type_list(type) : type;
}

const char *wk_pt2_argument_name(const wk_json *keyed, const wk_type **type) {
  argument opened = open_keyed(keyed);
  if (opened.name && type) *type = type_of(opened);
  return opened.name;
}

wk_value *wk_pt2_constant(wk_pt2_builder *b, wk_box constant) {
  return wk_failed() ? NULL : wk_block_add_constant(b->block, constant, NULL);
}

/* Invalid, with no error, for a list that has a named value in it. */
static wk_box read_literal(argument opened) {
  if (!opened.kind || opened.name) return WK_INVALID;
  if (opened.kind->read) return opened.kind->read(opened.value);
  if (!wk_check_stack("arguments")) return WK_INVALID;
  wk_box list = wk_box_list(NULL, 0);
  for (int i = 0; i < wk_json_count(opened.value); i++) {
    wk_box item = read_literal(open_item(opened, i));
    if (!wk_box_ok(item) || !wk_list_append(list.list, item)) return WK_INVALID;
  }
  return list;
}

static wk_value *add_argument(wk_pt2_builder *b, argument opened) {
  if (opened.name) return find_value(b, opened.name);
  wk_box literal = read_literal(opened);
  if (wk_failed()) return NULL;
  if (wk_box_ok(literal)) return wk_block_add_constant(b->block, literal, type_of(opened));
  int count = wk_json_count(opened.value);
  wk_value **items = wk_arena_alloc(&b->scratch, (size_t)count, sizeof *items);
  for (int i = 0; items && i < count; i++) items[i] = add_argument(b, open_item(opened, i));
  return wk_failed() ? NULL
                     : wk_block_add_simple(b->block, WK_NODE_LIST, items, count, type_of(opened));
}

wk_value *wk_pt2_argument(wk_pt2_builder *b, const wk_json *keyed) {
  return add_argument(b, open_keyed(keyed));
}

/* Outputs. */

static bool bind_opened(wk_pt2_builder *b, argument output, wk_value *value);

static wk_node *add_unpacking(wk_pt2_builder *b, wk_value *sequence) {
  return wk_failed() ? NULL : wk_block_add_node(b->block, WK_NODE_UNPACK, &sequence, 1);
}

static bool bind_next_item(wk_pt2_builder *b, argument output, wk_node *unpacking) {
  return output.kind && bind_opened(b, output, wk_node_add_output(unpacking, type_of(output)));
}

static bool bind_opened(wk_pt2_builder *b, argument output, wk_value *value) {
  if (wk_failed()) return false;
  if (output.name) return wk_pt2_bind(b, output.name, (wk_pt2_binding){value});
  if (!output.kind->items) return true;
  wk_node *unpacking = add_unpacking(b, value);
  for (int i = 0; i < wk_json_count(output.value); i++)
    bind_next_item(b, open_item(output, i), unpacking);
  return !wk_failed();
}

bool wk_pt2_bind_output(wk_pt2_builder *b, const wk_json *output, wk_value *value) {
  return bind_opened(b, open_keyed(output), value);
}

bool wk_pt2_bind_items(wk_pt2_builder *b, const wk_json *outputs, int first, int end,
                       wk_value *sequence) {
  if (first >= end) return !wk_failed();
  /* A lone list stands for the whole sequence, and a lone None for no result at all. */
  argument lone = end - first == 1 ? open_keyed(wk_json_at(outputs, first)) : (argument){0};
  if (lone.kind && !lone.name) return bind_opened(b, lone, sequence);
  wk_node *unpacking = add_unpacking(b, sequence);
  for (int i = first; i < end; i++)
    bind_next_item(b, open_keyed(wk_json_at(outputs, i)), unpacking);
  return !wk_failed();
}

/* Source locations. */

/* The stack reads "KEY,PATH,CLASS;KEY,PATH,CLASS", innermost last. */
static const char *read_module(wk_pt2_builder *b, const char *stack) {
  const char *end = strrchr(stack, ','), *start = end;
  while (start && start > stack && start[-1] != ',') start--;
  if (!start || start == end || wk_after_prefix(start, "_empty_nn_module_stack")) return NULL;
  return keep(b, start, (size_t)(end - start));
}

/* Each frame of a trace is `File "PATH", line N, in FUNCTION` and then that line. The innermost one
 * outside PyTorch is the user's. */
static void read_trace(wk_pt2_builder *b, const char *trace, wk_source *source) {
  static const char opening[] = "File \"", middle[] = "\", line ";
  const char *file = NULL, *file_end = NULL;
  for (const char *at = trace, *end; (at = strstr(at, opening)) && (end = strstr(at, middle));
       at = end) {
    if (file && memmem(at, (size_t)(end - at), "/torch/", strlen("/torch/"))) continue;
    file = wk_min(end - at, sizeof opening - 1) + at;
    file_end = end;
  }
  if (!file) return;
  source->file = keep(b, file, (size_t)(file_end - file));
  source->line = (int)strtol(file_end + strlen(middle), NULL, 10);
  const char *text = file_end + strcspn(file_end, "\n");
  text += strspn(text, "\n ");
  if (!wk_after_prefix(text, opening)) source->line_text = keep(b, text, strcspn(text, "\n"));
}

static wk_source read_source(wk_pt2_builder *b, const wk_json *metadata) {
  wk_source source = {0};
  const wk_json *stack = wk_json_find(metadata, "nn_module_stack");
  const wk_json *trace = wk_json_find(metadata, "stack_trace");
  if (stack) source.module = read_module(b, wk_json_string(stack));
  if (trace) read_trace(b, wk_json_string(trace), &source);
  return source;
}

bool wk_pt2_add_nodes(wk_pt2_builder *b, const wk_json *graph) {
  const wk_json *nodes = wk_json_get(graph, "nodes");
  if (wk_json_count(nodes) > WK_MAX_ARCHIVE_NODES)
    return wk_fail(WK_ERR_UNSUPPORTED, "its graph has %d nodes: the limit is %d",
                   wk_json_count(nodes), WK_MAX_ARCHIVE_NODES);
  b->json = graph;
  for (int i = 0; i < wk_json_count(nodes) && !wk_failed(); i++) {
    wk_scope scope = wk_scope_begin();
    const wk_json *node = wk_json_open(wk_json_at(nodes, i));
    b->graph->source = read_source(b, wk_json_find(node, "metadata"));
    if (!wk_pt2_add_call(b, node)) {
      wk_error_prefix("%s", wk_json_get_string(node, "target"));
      wk_error_locate(&b->graph->source);
    }
    wk_scope_end(scope, NULL);
  }
  return !wk_failed();
}
