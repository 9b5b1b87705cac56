/* What the parts of the .pt2 reader share. */
#pragma once

#include "base/error.h"
#include "base/limits.h"
#include "base/vector.h"
#include "formats/bytes.h"
#include "formats/json.h"
#include "formats/pt2.h"
#include "formats/zip.h"

/* The archive's number for the one layout that Wick has. */
enum { WK_PT2_STRIDED = 7 };

/* A copy of a vector's items that lasts as long as the program. */
#define WK_PT2_KEEP(program, vector)                                                               \
  wk_arena_copy(&(program)->arena, (vector).at, (size_t)(vector).count * sizeof *(vector).at)

/* pt2_archive.c: where things lie in each version's layout. */

/* Sets the program's archive, its name, and the lists of names. */
bool wk_pt2_open_archive(wk_pt2 *program, wk_blob *blob, const char *name);
bool wk_pt2_open_torchscript(wk_pt2 *program, wk_blob *blob, const char *method);
/* The items of its long lists and tables need wk_json_open. */
wk_json *wk_pt2_read_json(const wk_pt2 *program);

/* The weights and constants of one program. Start from {program}. They belong to the scope in which
 * they are opened. */
typedef struct wk_pt2_weights {
  const wk_pt2 *program;
  wk_box pickled[2]; /* up to PyTorch 2.8: a dict of the weights, and one of the constants */
  const wk_json *described[2]; /* since then: where each of them lies */
  wk_dict *members[2];         /* and what has been read from there */
} wk_pt2_weights;

bool wk_pt2_open_weights(wk_pt2_weights *weights);
/* A tensor; for a subclass an instance, in the terms of pickle.h. */
wk_box wk_pt2_read_weight(wk_pt2_weights *weights, const char *name);

/* From the archive's own numbering of dtypes. */
bool wk_pt2_read_dtype(const wk_json *number, wk_dtype *dtype);

/* pt2_tree.c: the nesting of inputs and outputs. */

/* Sets both trees and every path. `leaves` has a user input's number, or None, for each leaf. */
bool wk_pt2_read_trees(wk_pt2 *program, const wk_json *module, const wk_list *leaves,
                       wk_pt2_value *user_inputs, wk_pt2_value *outputs);
/* The user inputs, picked out of the pair (args, kwargs) that the program was exported with. */
wk_box wk_pt2_flatten_inputs(const wk_pt2 *program, wk_box arguments);

/* pt2_guards.c: what the export assumed about its inputs. */

/* Describes a value from its entry in a table of the graph. `user_input` is its number, or -1. */
bool wk_pt2_describe(wk_pt2 *program, const wk_json *graph, const wk_json *argument, int user_input,
                     wk_pt2_value *value);
/* Reads the ranges and guards, once every input is described and has its path. */
bool wk_pt2_read_guards(wk_pt2 *program, const wk_json *document);

/* pt2_missing.c: lists the calls that Wick cannot run, once the program has its graph. */
bool wk_pt2_find_missing(wk_pt2 *program);

/* pt2_graph.c and the files of pt2_node.h: from nodes to the IR. */

/* What a name in the JSON stands for. */
typedef struct wk_pt2_binding {
  wk_value *value; /* NULL for a tensor subclass, whose inner tensors are named PREFIX.ATTRIBUTE */
  const char *prefix, *subclass;
} wk_pt2_binding;

/* Builds one graph. Start from wk_pt2_builder_start, and always finish. */
typedef struct wk_pt2_builder {
  wk_graph *graph;
  wk_block *block;
  const wk_json *json; /* of the graph whose nodes are being added */
  wk_arena scratch;
  wk_map names;                /* of bindings */
  wk_map strings;              /* already copied into the graph */
  int batch_level;             /* how many calls of torch.vmap are open */
  bool batch_random;           /* whether one of them allows random numbers */
  WK_VECTOR(int) batch_depths; /* by value: its leading batch dimensions (prims/batching.c) */
} wk_pt2_builder;

wk_pt2_builder wk_pt2_builder_start(const char *name);
/* Makes `results` the graph's tuple of outputs, drops dead code and seals it. */
wk_graph *wk_pt2_builder_finish(wk_pt2_builder *b, wk_value *const *results, int count);

/* The name and the type of the value that an argument refers to; NULL if it is a literal. */
const char *wk_pt2_argument_name(const wk_json *keyed, const wk_type **type);
/* What a graph records about a tensor. NULL, with no error, if it has no such record. */
const wk_json *wk_pt2_find_record(const wk_json *graph, const char *name);
bool wk_pt2_bind(wk_pt2_builder *b, const char *name, wk_pt2_binding binding);
const wk_pt2_binding *wk_pt2_find_binding(const wk_pt2_builder *b, const char *name);
/* Adds a graph input with this name. */
wk_value *wk_pt2_add_input(wk_pt2_builder *b, const char *name, const wk_type *type);

wk_value *wk_pt2_constant(wk_pt2_builder *b, wk_box constant);
wk_value *wk_pt2_argument(wk_pt2_builder *b, const wk_json *keyed);
/* Binds an output to a value, unpacking a list. */
bool wk_pt2_bind_output(wk_pt2_builder *b, const wk_json *output, wk_value *value);
/* Binds outputs `first` to `end` - 1 to the items of a tuple or list. */
bool wk_pt2_bind_items(wk_pt2_builder *b, const wk_json *outputs, int first, int end,
                       wk_value *sequence);

bool wk_pt2_add_nodes(wk_pt2_builder *b, const wk_json *graph);
bool wk_pt2_add_call(wk_pt2_builder *b, const wk_json *node);
/* Appends a call of an operator by name. Parameters past `count` take their defaults. */
wk_value *wk_pt2_emit(wk_pt2_builder *b, const char *op, wk_value *const *args, int count);
#define WK_PT2_EMIT(b, op, ...)                                                                    \
  wk_pt2_emit(b, op, (wk_value *const[]){__VA_ARGS__}, WK_COUNT(((wk_value *[]){__VA_ARGS__})))

/* The operator that stands in for one that has no schema. Its first argument is that one's name. */
#define WK_PT2_UNKNOWN "higher_order::unknown"

/* pt2_vmap.c: the calls that torch.vmap leaves. */

/* `function` is the part of the target after "torch._functorch.predispatch.". */
bool wk_pt2_is_batching_call(const char *function);
wk_value *wk_pt2_add_batching_call(wk_pt2_builder *b, const char *function, wk_value *const *args,
                                   int count);
/* Appends a call with all its arguments, which may be batched. */
wk_value *wk_pt2_add_operator(wk_pt2_builder *b, const wk_op *op, wk_value *const *args, int count);
