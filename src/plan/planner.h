/* Tracing a function, region by region, and caching what comes of it.
 *
 * Most functions never ask for a tensor's value. Their trace is one region, and leaves a *routine*:
 * a plan, and how to connect it to arguments with the same signature. Any other function is traced
 * at every call, and each region's plan is found by the hash of its trace. */
#pragma once

#include "plan/plan.h"
#include "tensor/sharing.h"

/* Where a port's data lies. */
typedef struct wk_routine_port {
  enum { WK_PORT_ARGUMENT, WK_PORT_RESULT, WK_PORT_FIXED } kind;
  int argument;         /* among the flat ones */
  size_t offset, bytes; /* the offset is in the block of results */
  wk_storage *fixed;    /* retained: a number that the signature determines */
} wk_routine_port;

typedef struct wk_routine {
  wk_object object;
  wk_hash signature;
  wk_plan *plan;
  int port_count;
  wk_routine_port *ports;
  /* The leaves of the result. Those of their plain tensors that are fake stand for windows on
   * ports, which `result_ports` lists in order; all else is the same at every run. */
  wk_list *results;
  WK_VECTOR(int) result_ports;
  size_t result_bytes;
  wk_list *classes; /* keeps what the signature knows by its address */
} wk_routine;

/* A call's arguments as given, and with each wrapper flattened into the plain tensors inside it. */
typedef struct wk_arguments {
  const wk_box *given, *flat;
  int count, flat_count;
  const wk_sharers *sharers; /* among the flat ones */
} wk_arguments;

/* Equal for calls that one routine can serve. */
wk_hash wk_signature_of(const wk_context *context, const wk_arguments *args);

/* From a trace that is closed, and its plan. NULL with no error if it cannot be run again. */
wk_routine *wk_routine_new(const wk_trace *trace, wk_plan *plan, const wk_arguments *args,
                           const wk_list *leaves);

/* How the tracer has a region run. `ports` is NULL when it is only being prepared. */
typedef bool wk_region_fn(void *user, wk_plan *plan, char *const *ports);

typedef struct wk_request {
  wk_hash signature;
  wk_arguments args;
  bool prepare_only;
  wk_region_fn *run_region;
  void *user;
} wk_request;

/* Gives a routine that has not run yet; or runs the function and gives the leaves of its result;
 * or, when only preparing a function with several regions, neither. Both are the scope's. */
bool wk_planner_answer(wk_planner *planner, const wk_request *request, wk_routine **routine,
                       wk_list **leaves);
