/* Running a function through plans: what the program layer sees of this one.
 *
 * The function is traced on fake tensors, once for each combination of argument geometries,
 * aliasing and scalars. Storage of a constant kind that it reaches is folded and packed. Any other
 * storage must come in through the arguments, which are a flat list of tensors and scalars.
 * A wrapper among the arguments or results is connected through the plain tensors inside it. */
#pragma once

#include "dispatch/callable.h"
#include "dispatch/context.h"

/* A function's bounded cache of plans, and the packed weights that they share. Thread-safe. */
typedef struct wk_planner wk_planner;
/* `capacity` is the number of plans kept; 0 means the default. */
wk_planner *wk_planner_new(wk_callable *function, int capacity);

/* One arena, the results and the pinned plans. For one thread at a time. */
typedef struct wk_executor wk_executor;
wk_executor *wk_executor_new(wk_planner *planner);

/* Returns a flat list of the leaves of the function's result. The executor owns it, until its next
 * run has finished, so a result may be passed straight back as an argument. When the plan is pinned
 * or was used last, and the function needs no tensor's value, nothing allocates or locks, and no
 * scope is needed. */
const wk_list *wk_executor_run(wk_executor *executor, wk_context *context, const wk_box *args,
                               int count);

/* The executor's block of memory in which a result of the last run lies, or NULL. No later run
 * writes a block that someone else has retained. */
wk_storage *wk_executor_result_block(const wk_executor *executor, const wk_storage *result);

/* Plans for arguments like these, pins the plan and touches its memory. It reads no argument's
 * data, and runs nothing. Of a function with several regions it prepares the first. */
bool wk_executor_prepare(wk_executor *executor, wk_context *context, const wk_box *args, int count);

/* One kernel call of a plan. The strings last until the observer returns. */
typedef struct wk_step_report {
  const char *kernel;
  const char *description; /* operands and parameters */
  const char *module;      /* may be NULL */
  double flops;
  int64_t start_ns, end_ns; /* both 0 when the plan is only listed */
  /* Numbers that name the buffers which it writes and reads, within its plan. */
  int write_count, read_count;
  const int *writes, *reads;
} wk_step_report;

typedef void wk_step_observer(void *user, const wk_step_report *step);

/* Times and reports each step of later runs. NULL turns that off. */
void wk_executor_profile(wk_executor *executor, wk_step_observer *observer, void *user);

typedef struct wk_plan_summary {
  int steps;
  size_t arena_bytes, live_bytes; /* the arena, and the most that is live in it at once */
  size_t scratch_bytes, constant_bytes;
} wk_plan_summary;

/* Lists the plan that was last prepared or run. `observer` is optional. */
bool wk_executor_describe(wk_executor *executor, wk_step_observer *observer, void *user,
                          wk_plan_summary *summary);
