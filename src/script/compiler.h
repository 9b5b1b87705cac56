/* Checks a function's types and lowers it to a graph, in one walk over its syntax.
 *
 * A variable has the type of the value last given to it, narrowed by the tests that guard the
 * current path. Where paths meet, their types are joined. Functions that return a value take NULL
 * operands and return NULL, so that calls nest and the first error is the one reported. */
#pragma once

#include "base/error.h"
#include "base/limits.h"
#include "script/module.h"

/* Variables form a list that only grows at its head, so a path is forked by copying a pointer. */
typedef struct wk_variable {
  const char *name;
  wk_value *value;
  const char *problem; /* why it cannot be read, when there is no value */
  const struct wk_variable *older;
  const struct wk_variable *narrowable; /* the newest, from here on, whose type a test can narrow */
  const struct wk_name_trie *index;
} wk_variable;

/* The graph has no jumps. `break`, `continue` and `return` fill an exit record with the outputs of
 * the enclosing loop or function, and the statements after them run only if no exit was taken. */
enum { WK_EXIT_GO_ON, WK_EXIT_RETURNED, WK_EXIT_RESULT, WK_EXIT_CARRIED };

typedef struct wk_path {
  bool alive; /* whether any run gets this far with no exit */
  const wk_variable *variables;
  wk_value **exit;  /* NULL if no run has exited; an entry is NULL if nothing will read it */
  wk_value *exited; /* the bool that tells the two apart, when both may happen */
} wk_path;

typedef struct wk_compiler {
  const struct wk_compiler *caller;
  const wk_global *function;
  const wk_script *script;    /* in which global names are looked up */
  const wk_type *result_type; /* NULL if it is to be inferred */
  wk_arena *arena;            /* for what dies with the compiler */
  wk_graph *graph;            /* its `source` is the place of the syntax being lowered */
  wk_block *block;
  wk_path path;
  struct wk_loop *loop;
  int exit_count; /* entries in an exit record */
  int depth;
} wk_compiler;

/* An error at the current place. Always NULL. */
#define WK_REFUSE(c, ...) (wk_script_fail((c)->graph->source, __VA_ARGS__), (void *)NULL)
/* An array of values and its length as two arguments. */
#define WK_OPERANDS(...) ((wk_value *[]){__VA_ARGS__}), WK_COUNT(((wk_value *[]){__VA_ARGS__}))

static inline bool wk_value_is(const wk_value *value, wk_type_kind kind) {
  return value && value->type->kind == kind;
}
static inline bool wk_type_is_numeric(const wk_type *type) {
  return type->kind >= WK_TYPE_BOOL && type->kind <= WK_TYPE_NUMBER;
}
static inline const wk_type *wk_without_none(const wk_type *type) {
  return type->kind == WK_TYPE_OPTIONAL ? type->items[0] : type;
}
/* The node that makes a value, if it is of this kind. */
static inline wk_node *wk_made_by(const wk_value *value, wk_node_kind kind) {
  return value && value->producer && value->producer->kind == kind ? value->producer : NULL;
}
/* Invalid unless the value is a constant. */
static inline wk_box wk_known_value(const wk_value *value) {
  return wk_made_by(value, WK_NODE_CONSTANT) ? value->producer->constant : WK_INVALID;
}

/* emit.c: small pieces of graph. */

/* A constant whose lists and dicts are copied at each use, since the code may change them. */
wk_value *wk_block_add_unshared(wk_block *block, wk_box constant, const wk_type *type);
wk_value *wk_block_add_tuple(wk_block *block, wk_arena *scratch, wk_value *const *items, int count);
/* A call of a function that has been compiled, with an input for each parameter. */
wk_value *wk_block_add_function_call(wk_block *block, const wk_global *function,
                                     wk_value *const *inputs);

/* Enter and leave a syntax node, within the limits on depth and size. */
bool wk_compiler_enter(wk_compiler *c, const wk_syntax *node, wk_source *outer);
void wk_compiler_leave(wk_compiler *c, wk_source outer);

wk_value *wk_emit_constant(wk_compiler *c, wk_box constant);
wk_value *wk_emit_int(wk_compiler *c, int64_t value);
wk_value *wk_emit_bool(wk_compiler *c, bool value);
wk_value *wk_emit_string(wk_compiler *c, const char *text);
wk_value *wk_emit_undefined(wk_compiler *c, const wk_type *type);
wk_value *wk_emit_refine(wk_compiler *c, wk_value *value, const wk_type *type);
/* A constant where the value's type settles it. */
wk_value *wk_emit_is_instance(wk_compiler *c, wk_value *value, const wk_type *type);
wk_value *wk_emit_is_none(wk_compiler *c, wk_value *value);
wk_value *wk_emit_not(wk_compiler *c, wk_value *test);
wk_value *wk_emit_tuple(wk_compiler *c, wk_value *const *items, int count);
/* A list of the items' joined type. An empty one takes its type from its first use. */
wk_value *wk_emit_list(wk_compiler *c, wk_value *const *items, int count);
/* The `count` items of a tuple or list, in the compiler's arena. */
wk_value **wk_emit_unpack(wk_compiler *c, wk_value *sequence, int count);
void wk_emit_raise(wk_compiler *c, wk_value *message);
void wk_emit_check(wk_compiler *c, wk_value *test, const char *message);
void wk_emit_reverse_if(wk_compiler *c, wk_value *list, wk_value *test);

/* A loop inside an expression, over the indices below a count, with an optional accumulator. */
typedef struct wk_fold {
  wk_node *node;
  wk_value *index, *accumulator;
} wk_fold;
bool wk_fold_begin(wk_compiler *c, wk_fold *fold, wk_value *count, wk_value *initial);
/* Returns the last accumulator, if there is one. */
wk_value *wk_fold_end(wk_compiler *c, wk_fold *fold, wk_value *next);

/* conversion.c: when a value may stand where another type is wanted. */

/* The narrowest type that holds both. NULL, with no error, if there is none. */
const wk_type *wk_type_join(const wk_type *a, const wk_type *b);
/* Whether this is an empty list or dict whose element type is still open. */
bool wk_value_is_untyped(const wk_value *value);

typedef enum wk_fit { WK_FIT_EXACT, WK_FIT_LOOSE, WK_FIT_CONVERTED, WK_FIT_NONE } wk_fit;

/* Conversions that only an operator's arguments undergo. */
typedef struct wk_leeway {
  bool copy;  /* a list that has a name may be copied into one of another type */
  bool wrap;  /* a number may stand for a tensor */
  int repeat; /* one number may stand for a list of so many */
} wk_leeway;

wk_fit wk_value_fit(const wk_value *value, const wk_type *type, wk_leeway leeway);
/* For a value that fits. */
wk_value *wk_convert(wk_compiler *c, wk_value *value, const wk_type *type, wk_leeway leeway);
/* Converts with no leeway, or fails with "WHAT must be TYPE". */
wk_value *wk_coerce(wk_compiler *c, wk_value *value, const wk_type *type, const char *what);
/* A type to which both convert with no leeway. NULL, with no error, if there is none. */
const wk_type *wk_common_type(const wk_value *a, const wk_value *b);

/* variables.c */

const wk_variable *wk_variable_find(const wk_variable *variables, const char *name);
void wk_variable_set(wk_compiler *c, const char *name, wk_value *value);
void wk_variable_spoil(wk_compiler *c, const char *name, const char *problem);
static inline const wk_variable *wk_variable_narrowable(const wk_variable *variables) {
  return variables ? variables->narrowable : NULL;
}

/* branch.c: paths that fork and meet. */

const char *wk_describe_clash(wk_compiler *c, const wk_type *a, const wk_type *b);
/* The value of which this one is a narrowing, or itself. */
const wk_value *wk_value_root(const wk_value *value);

/* An `if`. Enter the true arm, then the false one, lowering each only if entering says so, and set
 * its `result` if the `if` is an expression. A constant test makes no node, and the other arm is
 * never checked. Ending returns the merged result. */
typedef struct wk_branch {
  wk_value *test, *result;
  wk_node *node;
  wk_path before, paths[2];
  wk_value *results[2];
} wk_branch;
wk_branch wk_branch_begin(wk_compiler *c, wk_value *test);
bool wk_branch_enter(wk_compiler *c, wk_branch *branch, bool truth);
wk_value *wk_branch_end(wk_compiler *c, wk_branch *branch);

/* overload.c: calls. */

typedef struct wk_arguments {
  int count;
  wk_value **values;
  const char *const *keywords; /* NULL for a positional one */
  int capacity;                /* 0 unless the arrays are the compiler's own */
} wk_arguments;

extern const char *const wk_no_keywords[WK_MAX_ARGUMENTS];
#define WK_POSITIONAL(...)                                                                         \
  (&(wk_arguments){WK_COUNT(((wk_value *[]){__VA_ARGS__})), (wk_value *[]){__VA_ARGS__},           \
                   wk_no_keywords})
/* Two arguments, the second of them a `dtype=`. */
#define WK_WITH_DTYPE(value, dtype)                                                                \
  (&(wk_arguments){2, (wk_value *[]){value, dtype}, (const char *[]){NULL, "dtype"}})

/* False for a NULL value too. */
bool wk_arguments_add(wk_compiler *c, wk_arguments *arguments, const char *keyword,
                      wk_value *value);

/* Calls the best overload of "aten::add", or the one that "aten::add.Tensor" names. */
wk_value *wk_emit_call(wk_compiler *c, const char *name, const wk_arguments *arguments);
wk_value *wk_emit_positional(wk_compiler *c, const char *name, wk_value *const *values, int count);
#define WK_EMIT(c, name, ...) wk_emit_positional(c, name, WK_OPERANDS(__VA_ARGS__))
wk_value *wk_emit_function_call(wk_compiler *c, wk_global *function, const wk_arguments *arguments);
bool wk_operator_exists(const char *base_name);
/* Whether a function that has been compiled could be called so. */
bool wk_function_accepts(const wk_global *function, const wk_arguments *arguments);

/* expression.c and operators.c */

wk_value *wk_lower_expression(wk_compiler *c, const wk_syntax *node);
/* wk_script_resolve, unless the name starts with a variable. */
bool wk_compiler_resolve(const wk_compiler *c, const wk_syntax *name, wk_reference *reference);
/* An expression's truth. */
wk_value *wk_lower_condition(wk_compiler *c, const wk_syntax *node);
/* A unary or binary operator, a comparison, `and` or `or`. */
wk_value *wk_lower_operator(wk_compiler *c, const wk_syntax *node);
wk_value *wk_emit_truth(wk_compiler *c, wk_value *value);
wk_value *wk_emit_binary(wk_compiler *c, const char *symbol, wk_value *left, wk_value *right);
/* `left symbol= right`, which changes a tensor or list in place. */
wk_value *wk_emit_augmented(wk_compiler *c, const char *symbol, wk_value *left, wk_value *right);

/* attribute.c, call.c and builtins.c */

/* A constant such as "torch.float32". NULL, with no error, for another path. */
wk_value *wk_emit_named_constant(wk_compiler *c, const char *path);
/* As in torch.float32 or torch.long; -1 for any other name. */
int wk_dtype_by_name(const char *name);
wk_value *wk_lower_attribute(wk_compiler *c, const wk_syntax *node);
wk_value *wk_lower_call(wk_compiler *c, const wk_syntax *node);
/* Appends to those already there. */
bool wk_lower_arguments(wk_compiler *c, const wk_syntax *items, wk_arguments *arguments);
/* NULL, with no error, if `path` is no built-in function. */
wk_value *wk_lower_builtin(wk_compiler *c, const char *path, const wk_syntax *call);

/* subscript.c: `container[index]`, evaluated once, to be read or written. */

typedef struct wk_place {
  wk_value *container; /* for a tensor, the view that its ints, slices and Nones give */
  wk_value *key;       /* for a tensor, the list of index tensors; NULL if there are none */
  wk_value *picks;     /* with that list: whether a tensor is in it, at run time */
  wk_value *bounds[3]; /* of a slice of a list, tuple or string */
} wk_place;
bool wk_lower_place(wk_compiler *c, const wk_syntax *subscript, wk_place *place);
wk_value *wk_place_load(wk_compiler *c, const wk_place *place);
void wk_place_store(wk_compiler *c, const wk_place *place, wk_value *value);

/* iteration.c: what a `for` runs over. Ranges, zips and the like are never built. */

typedef struct wk_iterable {
  wk_value *length;
  wk_value *(*item)(wk_compiler *c, const struct wk_iterable *self, wk_value *index);
  wk_value *values[2];
  struct wk_iterable *parts, *next;
} wk_iterable;
wk_iterable *wk_lower_iterable(wk_compiler *c, const wk_syntax *node);
/* Whether `path` is range, zip, enumerate or reversed. */
bool wk_path_is_iterator(const char *path);
/* A new list of what `node` gives when it is iterated. */
wk_value *wk_lower_collection(wk_compiler *c, const wk_syntax *node);
wk_value *wk_lower_comprehension(wk_compiler *c, const wk_syntax *node);

/* serialized*.c: what only the code of a TorchScript archive says. */

/* Both give NULL, with no error, for what any script may say. */
wk_value *wk_lower_serialized_name(wk_compiler *c, const wk_syntax *node);
wk_value *wk_lower_serialized_call(wk_compiler *c, const wk_syntax *node);
/* Calls an operator, such as "aten::div", with the meaning that it had for the archive. */
wk_value *wk_emit_serialized_operator(wk_compiler *c, const char *op, wk_arguments *arguments);
/* `with`, or the function that `fork` is about to run. False for another statement. */
bool wk_lower_serialized_statement(wk_compiler *c, const wk_syntax *node);

/* An archive holds branches that its owner never takes. So where one does not compile, it is made
 * to fail when it is reached. Begin at the start of a block, and end after lowering all of it. */
typedef struct wk_attempt {
  wk_compiler before;
  wk_node *last;
} wk_attempt;
wk_attempt wk_attempt_begin(const wk_compiler *c);
void wk_attempt_end(wk_compiler *c, const wk_attempt *attempt);

/* objects.c: objects of an archive's classes. */

/* Whether it is such an object, or is known by an interface. */
bool wk_value_is_object(const wk_compiler *c, const wk_value *value);
wk_value *wk_emit_get_attribute(wk_compiler *c, wk_value *object, const char *name);
void wk_emit_set_attribute(wk_compiler *c, wk_value *object, const char *name, wk_value *value);
/* The object is the first argument. */
wk_value *wk_emit_method_call(wk_compiler *c, const char *method, const wk_arguments *arguments);
/* An item of a ModuleList or ModuleDict. */
wk_value *wk_emit_submodule(wk_compiler *c, wk_value *container, wk_value *key);
/* A new list of a list's objects, in the order that their __lt__ gives. */
wk_value *wk_emit_sorted_objects(wk_compiler *c, wk_value *list);
/* Notes that objects of a value's class may be met through an interface. */
void wk_value_escapes(wk_compiler *c, const wk_value *value);

/* statement.c and loop.c */

void wk_lower_statements(wk_compiler *c, const wk_syntax *first);
/* Statements, then an implicit `return` or `continue` for the runs that reach their end. */
void wk_lower_body(wk_compiler *c, const wk_syntax *first, const wk_syntax *owner);
void wk_lower_assignment(wk_compiler *c, const wk_syntax *target, wk_value *value);
void wk_lower_loop(wk_compiler *c, const wk_syntax *syntax);
/* Each ends the current path. */
void wk_exit_loop(wk_compiler *c, bool go_on);
void wk_exit_function(wk_compiler *c, wk_value *result);
