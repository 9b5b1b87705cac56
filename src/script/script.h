/* The script language: the typed subset of Python in which decompositions are written. */
#pragma once

#include "graph/graph.h"

/* A parsed source file. Its functions are compiled when they are first asked for. */
typedef struct wk_script wk_script;

/* Copies both strings. `file` is the name that errors show. */
wk_script *wk_script_parse(const char *file, const char *text, size_t length);

int wk_script_function_count(const wk_script *script);
const char *wk_script_function_name(const wk_script *script, int index);

/* A function's optimised and sealed graph, whose inputs are the parameters. `signature` is
 * optional, and receives their names, types and defaults. */
wk_graph *wk_script_compile(wk_script *script, const char *name, wk_schema **signature);

/* A function's graph as it is before any pass, for printing. */
wk_graph *wk_script_lower(wk_script *script, const char *name);

/* The decompositions under ops/, for wk_built_ins. */
bool wk_built_in_has_decomposition(const wk_op *op);
wk_callable *wk_built_in_compile_decomposition(const wk_op *op);

/* Compiles each function under ops/ that is marked @register_derivative(op, "PARAMETER ..."). */
typedef bool wk_derivative_visitor(void *context, const char *parameters, wk_callable *function,
                                   wk_schema *signature);
bool wk_built_in_visit_derivatives(const wk_op *op, wk_derivative_visitor *visit, void *context);

/* A function of ops/MODULE.py that is no operator. */
wk_graph *wk_built_in_function(const char *module, const char *name);
