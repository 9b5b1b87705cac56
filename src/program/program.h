/* A program from the inside. Once loaded it never changes, apart from its caches.
 *
 * Each input of the graph has a *bound* value: a weight, a default or None. Runs go through
 * `function`, whose arguments are the user's inputs and then the state, and which takes all else
 * from the bound values. So the planner sees unwritten weights as constants. */
#pragma once

#include <wick/grad.h>

#include "base/vector.h"
#include "formats/pt2.h"
#include "plan/executor.h"
#include "program/api.h"
#include "script/package.h"
#include "script/script.h"

enum { WK_ROLE_COUNT = WK_ROLE_STATE + 1 };

/* The other processes that run a program along with this one. A counted object; see src/dist/. */
typedef struct wk_peers {
  wk_object object;
  /* Ends a call that they all make. It fails if an error is pending on any of them. */
  bool (*conclude)(struct wk_peers *self);
  bool same_random_numbers;
  _Atomic uint64_t next_seed; /* for a runner, if so */
} wk_peers;

struct wk_program {
  wk_object object;
  wk_arena arena;
  wk_program *origin; /* what it was derived from, if anything; its ports borrow from there */
  const char *entry;
  wk_pt2 *archive; /* NULL for a script */
  wk_script *script;
  wk_graph *graph;
  wk_list *bound;
  WK_VECTOR(int) targets; /* for each argument of `function`, the graph's input that it feeds */
  WK_VECTOR(wk_port) ports[WK_ROLE_COUNT];
  WK_VECTOR(wk_port) attribute_ports; /* the rest of the state: see program/attributes.h */
  WK_VECTOR(wk_pt2_missing) missing;
  bool writes_inputs;
  wk_callable *function;
  wk_callable *runnable; /* the same, as a runner calls it */
  wk_planner *planner;
  wk_peers *peers;                 /* mostly NULL */
  _Atomic(wk_blob *) *extra_files; /* each is read when it is first asked for */
};

wk_program *wk_program_new(void);
/* A program with the origin's graph, weights, inputs and state, but no outputs or function. */
wk_program *wk_program_derive(wk_program *origin);

/* The steps of wk_program_load. The first clears `*out`, and reads and checks the options. */
bool wk_program_begin_load(wk_load_options *options, const wk_load_options *given,
                           wk_program **out);
wk_blob *wk_program_open_file(const char *path, const wk_load_options *options);
wk_program *wk_program_read(wk_blob *blob, const char *file, const wk_load_options *options);

/* As wk_program_training. `adjust` is optional: it takes the gradients, of which some may be None,
 * and gives a list of those that the optimizer is to use. */
wk_program *wk_program_train(wk_program *program, const wk_training_options *options,
                             wk_callable *adjust);

/* Each gives a new program its graph, bound values, inputs, outputs and missing operators. */
bool wk_program_open_archive(wk_program *program, wk_blob *blob, const char *entry);
bool wk_program_open_torchscript(wk_program *program, wk_blob *blob, const char *method);
bool wk_program_open_script(wk_program *program, wk_blob *blob, const char *file,
                            const char *entry);

/* The kind of port for a script's type. False if its values are not leaves of one kind. */
bool wk_port_of_type(const wk_type *type, wk_port *port);
/* Finds the outputs and the missing operators of a graph that a script gave. */
bool wk_program_describe_graph(wk_program *program, const wk_type *result_type);

/* NULL unless it is TorchScript. */
static inline const wk_entry *wk_program_method(const wk_program *program) {
  return program->archive ? program->archive->method : NULL;
}

static inline bool wk_program_has_state(const wk_program *program) {
  const wk_entry *method = wk_program_method(program);
  return program->ports[WK_ROLE_STATE].count > 0 || (method && method->attributes.count > 0);
}

/* Binds the tensors of a state dict in place of an archive's weights. */
bool wk_program_replace_weights(wk_program *program, const wk_dict *weights);

/* Replaces weights and state as wk_load_options.map_weight does, in a program that is loaded but
 * has never been planned, and has no runner and no derived program. */
typedef wk_tensor *wk_weight_fn(void *user, const char *name, wk_tensor *weight);
bool wk_program_map_weights(wk_program *program, wk_weight_fn *map, void *user);

/* Finds what the graph writes, which gives the state, and makes `function`. */
bool wk_program_close_over_weights(wk_program *program);

/* Whether the bound value at that index is. */
bool wk_program_is_state(const wk_program *program, int index);

/* Makes a bound tensor a piece of state; and makes `function`, for the state so far. */
bool wk_program_add_state(wk_program *program, int index, const char *name);
bool wk_program_make_function(wk_program *program);
/* The last step in making any program. `capacity` is as for wk_planner_new. */
bool wk_program_make_planner(wk_program *program, int capacity);

/* Text that lasts as long as the program: `prefix`, and then `name`. */
const char *wk_program_join_names(wk_program *program, const char *prefix, const char *name);

/* The port of a piece of state with that geometry, which must outlive it. */
bool wk_program_describe(wk_program *program, const char *name, const wk_geometry *geo,
                         wk_port *port);

/* Fails, listing them, if it uses operators that Wick lacks. */
bool wk_program_check_operators(const wk_program *program);

/* `archive` is NULL for a script, which like TorchScript assumes nothing about its inputs. */
static inline bool wk_program_check_inputs(const wk_pt2 *archive, const wk_box *inputs) {
  return !archive || archive->method ||
         wk_pt2_check_inputs(archive, inputs, archive->input_count - archive->weight_count);
}

/* The value that a piece of state starts with. */
static inline wk_tensor *wk_program_initial_state(const wk_program *program, int index) {
  int argument = program->ports[WK_ROLE_INPUT].count + index;
  return program->bound->at[program->targets.at[argument]].tensor;
}
