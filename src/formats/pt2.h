/* Programs saved by torch.export.save, from PyTorch 2.6 on.
 *
 * A loaded program never changes, so any number of threads may use it. The operator table must be
 * installed first (wk_startup). The caller puts the file's name before an error. */
#pragma once

#include "base/file.h"
#include "graph/graph.h"

typedef enum wk_pt2_input_kind {
  WK_PT2_PARAMETER,
  WK_PT2_BUFFER,
  WK_PT2_CONSTANT, /* a tensor attribute, or one made in `forward` */
  WK_PT2_USER_INPUT,
} wk_pt2_input_kind;

/* A size, or an integer input, that may vary. */
typedef struct wk_pt2_size {
  const char *text; /* such as "2*s40 + 1"; NULL if it is fixed */
  int64_t min, max; /* what is accepted; INT64_MIN and INT64_MAX stand for no bound */
  int64_t example;  /* its value at export */
} wk_pt2_size;

/* An input or output of the graph. */
typedef struct wk_pt2_value {
  /* A weight's qualified name ("encoder.0.bias"); a user input's name in the signature
   * ("batch_left_0"); for an output, "output_K". */
  const char *name;
  /* Keys and positions joined by dots: "batch.left.0", or "logits". It is "" for a lone output, and
   * the name again for a weight. */
  const char *path;
  wk_pt2_input_kind kind; /* of an input */
  /* A tensor, int, float or bool. An output may also be None or a string. */
  wk_box_kind type;
  wk_dtype dtype; /* int64, float64 or bool for a number */
  int rank;
  const wk_pt2_size *sizes; /* `rank` of them; one for an int */
  const int64_t *strides;   /* at export; NULL for a weight or a number */
  /* A weight's value: a tensor over WK_STORAGE_WEIGHT storage, which tied weights share.
   * Each inner tensor of a subclass is a weight of its own, named NAME.ATTRIBUTE. */
  wk_box value;
  bool in_state_dict; /* a parameter or a persistent buffer */
  bool is_frozen;     /* a parameter that was exported with requires_grad off */
} wk_pt2_value;

/* A call of an operator that Wick cannot run. */
typedef struct wk_pt2_missing {
  const char *name; /* "aten::fft_hfft" */
  bool known;       /* its schema is, so it is unimplemented rather than a custom operator */
  wk_source source;
  bool avoidable; /* it lies in a branch of TorchScript, and fails only if that is taken */
} wk_pt2_missing;

typedef struct wk_pt2 {
  wk_object object;
  const char *name;     /* "model", unless it was packaged under another */
  const char *producer; /* PyTorch's version */

  /* Sealed. It takes `inputs`, in order, and returns a tuple of `outputs`. Mutations of inputs and
   * buffers are writes, however they were saved: wk_graph_find_written_inputs finds them. */
  wk_graph *graph;
  /* The weights come first, and then the user's inputs. Frozen inputs and tokens are left out. */
  const wk_pt2_value *inputs, *outputs;
  int input_count, weight_count, output_count;

  /* The pair (args, kwargs), and the result, as nested tuples, lists and dicts; classes are dicts.
   * A leaf is the int that numbers a user input, from 0, or an output. A frozen input is None. */
  wk_box input_tree, output_tree;
  /* For bindings that rebuild the original's calls: lists of the names of forward's parameters and
   * of the values of the frozen inputs; and the result's pytree specification, a string of JSON. */
  wk_box argument_names, frozen_inputs, output_spec;

  /* Every such call, in running order. While there is one, the graph is only good for printing. */
  const wk_pt2_missing *missing;
  int missing_count;

  /* Lists of strings: the programs of the archive, and the user's extra files. */
  wk_box program_names, extra_names;

  /* Set for a TorchScript archive, which has no trees, outputs or user inputs here. */
  struct wk_entry *method;

  /* The rest is the loader's. */
  wk_arena arena;
  struct wk_zip *archive;
  struct wk_guards *guards;
} wk_pt2;

/* `name` picks a program; NULL means "model", or the only one. A file of another kind gets the
 * message of wk_format_refuse. Everything that is read is checksummed. */
wk_pt2 *wk_pt2_load(wk_blob *blob, const char *name);

/* The weights, methods and extra files of an archive from torch.jit.save, in the same terms. */
wk_pt2 *wk_pt2_load_torchscript(wk_blob *blob, const char *method);

/* Fails with WK_ERR_UNSUPPORTED, listing each missing operator and where it is used, if any is. */
bool wk_pt2_check_operators(const wk_pt2 *program);

/* Checks the user's inputs against all that the export assumed: types, dtypes, ranks, sizes, their
 * ranges and the guards. It reads no tensor's data, allocates only to report a failure, and needs
 * no scope. */
bool wk_pt2_check_inputs(const wk_pt2 *program, const wk_box *inputs, int count);

/* A list of fresh, writable user inputs: those that the program was exported with. */
wk_box wk_pt2_sample_inputs(const wk_pt2 *program);

wk_blob *wk_pt2_extra_file(const wk_pt2 *program, const char *name);
