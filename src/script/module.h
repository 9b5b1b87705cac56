/* A source file as a set of global names, and the meaning of dotted names in it.
 * Functions are parsed and compiled on demand, by any thread; all else is fixed at creation. */
#pragma once

#include "base/map.h"
#include "base/system.h"
#include "script/script.h"
#include "script/syntax.h"

/* A function, an import or a constant. */
typedef struct wk_global {
  const char *name;
  wk_script *script;
  const char *imported;        /* an import's dotted name */
  const wk_syntax *assignment; /* a constant's */
  /* A function's text, and what is made of it under the script's lock. */
  wk_span text;
  const wk_syntax *definition;
  wk_graph *graph;
  wk_schema *signature;
} wk_global;

/* Finds the file that `from .NAME import ...` means. NULL, with no error, if there is none. */
typedef wk_script *wk_sibling_fn(const char *name, size_t length);

struct wk_script {
  wk_object object;
  wk_mutex lock;
  wk_arena arena;
  const char *file;
  wk_box storage; /* of the file's name and text, for graphs to hold; None if they are static */
  wk_map globals;
  WK_VECTOR(wk_global *) functions;
  WK_VECTOR(const wk_syntax *) calls; /* those that are statements of the top level */
  wk_sibling_fn *find_sibling;
  atomic_int loading_steps;   /* see wk_script_run_while_loading */
  struct wk_package *package; /* which owns this script, if it is the code of an archive */
};

/* A string that holds the file's name, and its text with no byte order mark and only "\n" line
 * ends. `span` receives all of that text. */
wk_box wk_source_store(const char *file, const char *text, size_t length, wk_span *span);
/* With no text yet. */
wk_script *wk_script_new(const char *file, wk_box storage);
/* Adds a function whose `text` is parsed when it is needed. */
bool wk_script_declare_function(wk_script *script, const char *name, wk_span text);
const char *wk_next_line(const char *line);

/* For static text laid out as `ruff format` does it: functions are found by their first lines, and
 * not parsed until they are needed. */
wk_script *wk_script_outline(const char *file, const char *text, wk_sibling_fn *find_sibling);

/* NULL, with no error, when there is none of that name. */
wk_global *wk_script_find_function(const wk_script *script, const char *name, size_t length);
const wk_syntax *wk_function_definition(wk_global *function);

/* What a dotted name stands for: a function or constant of a script, or else something outside,
 * spelled in one way however it was imported: "torch.float32", "ops.aten.add.Tensor", "len". */
typedef struct wk_reference {
  wk_global *global;
  char path[160];
} wk_reference;

/* False, with no error, for any other expression, such as an attribute of a constant. */
bool wk_script_resolve(const wk_script *script, const wk_syntax *name, wk_reference *reference);

/* The name of the operator behind a path: "aten::linalg_norm" for "torch.linalg.norm", and
 * "aten::relu.default" for "ops.aten.relu.default". False if the path leads elsewhere. */
typedef char wk_operator_name[192];
bool wk_path_operator(const char *path, wk_operator_name name);
/* By a name whose overload may be "default". NULL, with no error, when it is unknown. */
const wk_op *wk_overload_lookup(const char *name);

/* The operator that a decorator registers a decomposition for. NULL, with no error, for another. */
const wk_op *wk_decorated_operator(const wk_script *script, const wk_syntax *decorator);
/* Fails unless the result and every parameter have a type. */
bool wk_function_check_annotations(const wk_syntax *definition);
/* Compiles a function, and checks its signature against the operator's schema. */
bool wk_function_implements(wk_global *function, const wk_op *op);

const wk_type *wk_annotation_type(const wk_script *script, const wk_syntax *annotation);

/* Calls code that runs before there is a runner that could be stopped. All such calls of one script
 * share a limit on their steps. `what` names the code in the error. */
wk_box wk_script_run_while_loading(wk_script *script, const char *what, wk_graph *graph,
                                   const wk_box *args, int count);

/* Leaves the graph and signature in `function`. `caller` is the compiler that needs it, or NULL. */
struct wk_compiler;
bool wk_function_compile(wk_global *function, const struct wk_compiler *caller);
/* A new signature from the annotations alone. The body is not compiled. */
wk_schema *wk_function_declare(wk_global *function);
