/* A runner from the inside. All that a run needs is made with the runner, and then reused. */
#pragma once

#include "program/program.h"

/* The runner's tensor for one input, which each run points at the caller's memory. */
typedef struct wk_input_slot {
  wk_tensor *tensor;
  wk_storage *storage;  /* the one that it has unless it overlaps something that is written */
  wk_geometry geo;      /* of the array now being bound, whose sizes may lie in another slot */
  uintptr_t start, end; /* its bytes */
  void *keeper;         /* the owner of those bytes, if they are an output of the last run */
  int group;            /* the input whose storage it shares; mostly itself */
} wk_input_slot;

struct wk_runner {
  wk_object object;
  wk_program *program;
  wk_executor *executor; /* NULL when eager */
  int input_count, state_count;
  wk_input_slot *slots;
  /* The inputs, borrowed from the slots; and then the state and any attributes, owned. */
  wk_box *arguments;
  int argument_count;
  const wk_list *outputs; /* NULL before a run and after a failed one */
  wk_list *eager_outputs; /* the same list, when no executor owns it */
  wk_list method_outputs; /* of TorchScript: the start of that list, borrowed */
  wk_box result_nesting;  /* borrowed from its end */
  wk_context context;
};

static inline wk_tensor *wk_runner_state_tensor(const wk_runner *runner, int index) {
  return runner->arguments[runner->input_count + index].tensor;
}

/* An array of rank 0, whose geometry is `geo`, as the number that the port takes. */
bool wk_port_read_number(const wk_port *port, const wk_array *array, const wk_geometry *geo,
                         wk_box *number);

/* Turns the caller's arrays into `arguments`, without allocating, and forgets the last outputs. */
bool wk_runner_bind(wk_runner *runner, const wk_array *inputs, int count, bool needs_data);

/* The first step of any binding: forgets the last outputs, and checks the number of inputs. */
bool wk_runner_begin_binding(wk_runner *runner, const void *inputs, int count);
/* Runs the program on `arguments`, and sets `outputs`. */
bool wk_runner_run_bound(wk_runner *runner);

/* Fills the caller's arrays with the last run's outputs. */
bool wk_runner_copy_outputs(const wk_runner *runner, const wk_array *targets, int count);

/* An output of the last run, as a tensor that the caller may keep and write. Memory that the run
 * filled is handed over; a view of an input, of state or of a constant is copied. */
wk_tensor *wk_runner_keep_output(const wk_runner *runner, int index);

/* Ends a public call. Where processes run the program together, it fails on all or on none. */
bool wk_runner_conclude(wk_runner *runner);

/* Gives a new runner its own copy of the state. */
bool wk_runner_copy_state(wk_runner *runner);
