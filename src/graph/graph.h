/* The IR of scripts and loaded programs: typed SSA values, with structured control flow.
 *
 * A graph owns its nodes, values and constants. It is built, optimised and then sealed; a sealed
 * graph never changes, and any number of threads may call it. Builders pass NULL through, so one
 * check at the end of a construction is enough. */
#pragma once

#include "base/arena.h"
#include "dispatch/operator.h"

typedef struct wk_graph wk_graph;
typedef struct wk_block wk_block;
typedef struct wk_node wk_node;

/* Where a node came from. Every member is optional, and the strings outlive the graph or lie in its
 * arena. Errors show the file and line, and the text with a caret under the column. */
typedef struct wk_source {
  const char *file;
  int line, column;      /* from 1 */
  const char *line_text; /* ends at a newline or NUL */
  const char *module;    /* in an exported model, such as "encoder.layer.0.attention" */
} wk_source;

typedef struct wk_value {
  int id; /* below the graph's value_count */
  const wk_type *type;
  const char *name;  /* optional, for printing */
  wk_node *producer; /* NULL for a block's input */
} wk_value;

typedef enum wk_node_kind {
  /* () -> `constant`. A constant list is shared between runs, so it must not reach a writer. */
  WK_NODE_CONSTANT,
  /* One input per parameter of `op`, in order -> one output, a tuple if it has several results. */
  WK_NODE_OPERATOR,
  /* Arguments -> one output. `constant` is the callable; inlining expands those that are graphs. */
  WK_NODE_CALL,
  /* Items -> a new list or tuple. */
  WK_NODE_LIST,
  WK_NODE_TUPLE,
  /* A tuple or list -> its items, which must be as many as the outputs. */
  WK_NODE_UNPACK,
  /* A value -> whether it is of `tested_type`. `x is None` is a test for the None type. */
  WK_NODE_IS_INSTANCE,
  /* A value -> the same, with the output's type, which an earlier test has established. */
  WK_NODE_REFINE,
  /* A tag, then attributes -> a new object of the class `tested_type`, which at run time is the
   * list of them. An attribute that is ever assigned starts undefined, so any other keeps its
   * value. */
  WK_NODE_OBJECT,
  /* An object -> the item numbered `constant`; and (an object, a value) -> (). */
  WK_NODE_GET_ATTRIBUTE,
  WK_NODE_SET_ATTRIBUTE,
  /* () -> a placeholder for a path on which a value is never read, as after `return` or `raise`. */
  WK_NODE_UNDEFINED,
  /* A message -> (). Fails the run with WK_ERR_RUNTIME. */
  WK_NODE_RAISE,
  /* A bool -> the outputs of blocks[0] if it is true, else those of blocks[1]. */
  WK_NODE_IF,
  /* (trip limit, go on, carried...) -> (carried...), where blocks[0] is
   * (iteration, carried...) -> (go on, carried...). */
  WK_NODE_LOOP,
} wk_node_kind;

typedef struct wk_values {
  wk_value **at;
  int count, capacity;
} wk_values;

struct wk_node {
  wk_node_kind kind;
  const wk_op *op;
  wk_box constant;
  const wk_type *tested_type;
  wk_values inputs, outputs;
  wk_block *blocks[2];
  wk_source source;
  wk_block *parent;
  wk_node *previous, *next;
};

/* A block may use any value that is defined before it in the blocks that enclose it. */
struct wk_block {
  wk_graph *graph;
  wk_node *owner; /* NULL for the graph's body */
  int depth;      /* how many blocks enclosed it when it was made */
  wk_values inputs, outputs;
  wk_node *first, *last;
};

/* Calling a graph interprets it. Its body has exactly one output. */
struct wk_graph {
  wk_callable callable;
  wk_arena arena;
  const char *name;
  wk_block *body;
  int value_count;
  int depth;               /* of its deepest block */
  int64_t expanded_values; /* its own, and a callee's at each use; known once it is sealed */
  wk_list *held;           /* objects that live as long as the graph */
  wk_source source;        /* given to each new node; a builder sets it as it goes */
  struct wk_code *code;    /* what the interpreter runs; NULL until sealed */
};

wk_graph *wk_graph_new(const char *name);
/* The graph behind a callable; NULL, with no error, if it is something else. */
wk_graph *wk_callable_graph(wk_callable *callable);
/* Keeps a value alive as long as the graph. */
bool wk_graph_hold(wk_graph *graph, wk_box value);

wk_value *wk_block_add_input(wk_block *block, const wk_type *type, const char *name);
bool wk_block_add_output(wk_block *block, wk_value *value);

/* Appends a node with no outputs yet. An `if` or a loop comes with its empty blocks. */
wk_node *wk_block_add_node(wk_block *block, wk_node_kind kind, wk_value *const *inputs, int count);
bool wk_node_add_input(wk_node *node, wk_value *value);
wk_value *wk_node_add_output(wk_node *node, const wk_type *type);
/* Takes a node out of its block, or moves it before another, in any block. */
void wk_node_remove(wk_node *node);
void wk_node_move_before(wk_node *node, wk_node *position);

/* Each appends a node with one output. A NULL `type` is taken from the constant, or is the
 * schema's result type. In wk_block_add_operator, parameters past `count` take their defaults. */
wk_value *wk_block_add_constant(wk_block *block, wk_box constant, const wk_type *type);
wk_value *wk_block_add_operator(wk_block *block, const wk_op *op, wk_value *const *inputs,
                                int count, const wk_type *type);
wk_value *wk_block_add_simple(wk_block *block, wk_node_kind kind, wk_value *const *inputs,
                              int count, const wk_type *type);

/* Appends an assignment to an attribute; or, if `assigned` is NULL, a read with no output yet. */
wk_node *wk_block_add_access(wk_block *block, const wk_type *class_type, int slot, wk_value *object,
                             wk_value *assigned);

/* The value of a constant; invalid, with no error, for any other value. */
static inline wk_box wk_value_constant(const wk_value *value) {
  const wk_node *node = value->producer;
  return node && node->kind == WK_NODE_CONSTANT ? node->constant : WK_INVALID;
}

/* The graph that a node calls, or has as its constant; NULL for any other node. */
static inline const wk_graph *wk_node_graph(const wk_node *node) {
  return node->constant.kind == WK_BOX_CALLABLE ? wk_callable_graph(node->constant.callable) : NULL;
}

/* Visits each node in order, with those of the graphs it calls or holds, until one is false. */
typedef bool wk_node_fn(void *context, const wk_node *node);
bool wk_graph_visit(const wk_graph *graph, wk_node_fn *visit, void *context);

/* Checks arities, types, and that each value is defined before it is used. */
bool wk_graph_verify(const wk_graph *graph);
void wk_graph_print(const wk_graph *graph, wk_text *out);
/* An operator's name, or a word for another kind of node. */
const char *wk_node_name(const wk_node *node);
/* Verifies the graph and readies it for calls. */
bool wk_graph_seal(wk_graph *graph);

/* Adds "file:line", the source line and a caret to the pending error. Always false. */
bool wk_error_locate(const wk_source *source);
/* What a trace attributes a kernel to: of the nodes that this thread is interpreting, the innermost
 * that names a module, or else the outermost. NULL if there is none. */
const wk_node *wk_interpreter_current_node(void);
