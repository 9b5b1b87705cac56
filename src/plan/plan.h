/* A plan: a trace after its passes, as a flat list of prepared calls. It is read-only and shared.
 *
 * An operand is an offset from one of a few bases, which each run supplies: the arena, and the
 * *ports*, which are the trace's external and result buffers in the order of their ids. */
#pragma once

#include "plan/constants.h"
#include "plan/executor.h"

/* A location's base is one of these, or a port's number. */
enum { WK_BASE_CONSTANT = -2, WK_BASE_ARENA = -1 };

typedef struct wk_location {
  int base;
  int buffer; /* its id in the trace, for reports */
  union {
    size_t offset;
    void *constant; /* NULL for an absent operand */
  };
} wk_location;

typedef struct wk_plan_step {
  wk_step step;
  wk_location *operands;
  size_t scratch_offset;
  const wk_node *origin;
} wk_plan_step;

typedef struct wk_plan {
  wk_object object;
  wk_arena arena;
  wk_plan_step *steps;
  wk_plan_summary summary;
  WK_VECTOR(wk_storage *) constants; /* retained */
} wk_plan;

static inline bool wk_buffer_is_port(const wk_buffer *buffer) {
  return buffer->role == WK_BUFFER_EXTERNAL || buffer->role == WK_BUFFER_RESULT;
}

/* Optimises a closed trace, whose ports stay as they are, and lowers it. */
wk_plan *wk_plan_compile(wk_trace *trace, wk_store *store);

typedef struct wk_profiler {
  wk_step_observer *observer; /* NULL for none */
  void *user;
} wk_profiler;

bool wk_plan_run(const wk_plan *plan, char *arena, char *const *ports, wk_context *context,
                 wk_profiler profiler);

/* Tells the observer about one step. */
bool wk_plan_report(const wk_plan_step *step, int64_t start_ns, int64_t end_ns,
                    wk_profiler profiler);
