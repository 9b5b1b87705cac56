#include "plan/planner.h"

#include <string.h>

#include "base/error.h"
#include "base/system.h"
#include "plan/cache.h"
#include "plan/window.h"
#include "tensor/tree.h"
#include "tensor/wrapper.h"

enum {
  DEFAULT_CAPACITY = 32,
  /* A function with several regions needs that many plans for one call. */
  REGIONS_PER_ROUTINE = 16,
  /* A long loop is unrolled this far and then run, which bounds the memory that tracing takes. */
  LONGEST_TRACE = 1 << 17,
};

struct wk_planner {
  wk_object object;
  wk_callable *function;
  wk_mutex mutex; /* for all that follows */
  wk_cache routines, regions;
  wk_store store;
};

static void finalize_planner(void *self) {
  wk_planner *planner = self;
  wk_cache_free(&planner->routines);
  wk_cache_free(&planner->regions);
  wk_store_free(&planner->store);
  wk_mutex_destroy(&planner->mutex);
  wk_release(planner->function);
}

wk_planner *wk_planner_new(wk_callable *function, int capacity) {
  wk_planner *planner = function ? wk_object_new(sizeof *planner, finalize_planner) : NULL;
  if (!planner) return NULL;
  planner->function = wk_retain(function);
  wk_mutex_init(&planner->mutex);
  planner->routines.limit = capacity > 0 ? capacity : DEFAULT_CAPACITY;
  planner->regions.limit =
      (int)wk_min(INT32_MAX, (int64_t)planner->routines.limit * REGIONS_PER_ROUTINE);
  return planner;
}

typedef struct tracer {
  wk_recorder recorder;
  wk_planner *planner;
  const wk_request *request;
  wk_trace trace;
  bool several_regions;
  bool stopped; /* after preparing the first region */
} tracer;

/* With `shared`, the plan is kept for other traces of the same calls. */
static wk_plan *plan_for(tracer *t, bool shared) {
  wk_planner *planner = t->planner;
  wk_hash key = t->trace.key;
  wk_lock(&planner->mutex);
  wk_plan *plan = shared ? wk_cache_get(&planner->regions, key) : NULL;
  if (!plan && !wk_failed()) {
    plan = wk_plan_compile(&t->trace, &planner->store);
    if (plan && shared && !wk_cache_put(&planner->regions, key, plan)) plan = NULL;
    wk_store_sweep(&planner->store);
  }
  wk_unlock(&planner->mutex);
  return plan;
}

/* Gives data to the results, so that the interpreter goes on with real tensors. */
static bool run_plan(tracer *t, wk_plan *plan) {
  const wk_request *request = t->request;
  if (request->prepare_only) {
    t->stopped = request->run_region(request->user, plan, NULL);
    return wk_fail(WK_ERR_INTERNAL, "stopped after the first region");
  }
  char **ports = wk_alloc((size_t)t->trace.buffers.count, sizeof *ports);
  bool ok = ports;
  for (int id = 0, port = 0; ok && id < t->trace.buffers.count; id++) {
    const wk_buffer *buffer = t->trace.buffers.at[id];
    if (buffer->role == WK_BUFFER_RESULT) ok = wk_storage_materialize(buffer->storage);
    if (wk_buffer_is_port(buffer)) ports[port++] = buffer->storage->data;
  }
  ok = ok && request->run_region(request->user, plan, ports);
  wk_free(ports);
  return ok;
}

static bool end_region(tracer *t) {
  t->several_regions = true;
  wk_trace_close(&t->trace);
  wk_scope scope = wk_scope_begin();
  wk_plan *plan = plan_for(t, true);
  bool ok = plan && run_plan(t, plan);
  wk_scope_end(scope, NULL);
  wk_trace_free(&t->trace);
  return ok;
}

static bool record(wk_recorder *self, const wk_call *call, wk_tensor *const *operands) {
  tracer *t = (tracer *)self;
  return wk_trace_record(&t->trace, call, operands) &&
         (t->trace.records.count < LONGEST_TRACE || end_region(t));
}

/* A value that follows from constants alone is computed on the side, and ends no region. */
static const void *observe(wk_recorder *self, wk_tensor *tensor) {
  tracer *t = (tracer *)self;
  wk_buffer *buffer = wk_trace_buffer_of(&t->trace, tensor->storage);
  const wk_storage *known = buffer ? wk_buffer_evaluate(buffer, NULL) : NULL;
  if (known) return (char *)known->data + wk_window_start(&tensor->geo);
  if (wk_failed()) return NULL;
  t->several_regions = true;
  bool is_ready = buffer->role == WK_BUFFER_EXTERNAL && buffer->write_count == 0 &&
                  t->trace.effects == 0 && !t->request->prepare_only;
  return is_ready || end_region(t) ? wk_tensor_address(tensor) : NULL;
}

static bool flush(wk_recorder *self) { return end_region((tracer *)self); }

/* The function gets views of its own, since it may change their metadata in place. */
static wk_box call_function(const tracer *t) {
  const wk_arguments *given = &t->request->args;
  wk_box args = wk_box_list(NULL, 0);
  for (int i = 0; i < given->count; i++) {
    wk_tensor *tensor = wk_unbox_tensor(given->given[i]);
    if (!wk_list_append(args.list,
                        tensor ? wk_box_tensor(wk_tensor_alias(tensor)) : given->given[i]))
      return WK_INVALID;
  }
  if (!wk_box_ok(args)) return args;
  return wk_tree_flatten(wk_callable_call(t->planner->function, args.list->at, args.list->count));
}

static bool add_result(void *trace, wk_tensor *plain) {
  return wk_tensor_check_plain(plain) && wk_trace_buffer_of(trace, plain->storage);
}

static wk_list *trace_function(tracer *t) {
  wk_scope scope = wk_scope_begin();
  wk_recorder *outer = wk_recorder_swap(&t->recorder);
  bool was_fake = wk_fake_mode_set(true);
  wk_box result = call_function(t);
  wk_fake_mode_set(was_fake);
  wk_recorder_swap(outer);
  wk_list *leaves = wk_scope_end(scope, result.list);

  for (int i = 0; leaves && i < leaves->count; i++) {
    wk_tensor *tensor = wk_unbox_tensor(leaves->at[i]);
    if (tensor && !wk_tensor_visit_plain(tensor, add_result, &t->trace)) return NULL;
  }
  return leaves;
}

/* What was traced before an error would have run in PyTorch: its prints are owed, and its own
 * error, if it has one, comes first. */
static void run_effects_before_error(tracer *t) {
  wk_status status = wk_error_status();
  bool cannot_run =
      status == WK_ERR_MEMORY || status == WK_ERR_CANCELLED || status == WK_ERR_TIMEOUT;
  if (t->trace.effects == 0 || t->request->prepare_only || cannot_run) return;
  const char *pending;
  wk_error_take(&pending);
  char message[WK_ERROR_CAPACITY];
  memcpy(message, pending, strlen(pending) + 1);
  end_region(t);
  wk_fail(status, "%s", message);
}

static bool has_varying(const wk_request *request) {
  for (int i = 0; i < request->args.count; i++)
    if (request->args.given[i].varying) return true;
  return false;
}

static bool finish(tracer *t, wk_list *traced, wk_routine **routine, wk_list **leaves) {
  const wk_request *request = t->request;
  wk_trace_close(&t->trace);
  /* Signatures that differ only in a varying number may share their plan. */
  wk_plan *plan = plan_for(t, t->several_regions || has_varying(request));
  if (plan && !t->several_regions)
    *routine = wk_routine_new(&t->trace, plan, &request->args, traced);
  if (wk_failed()) return false;
  if (!*routine) {
    *leaves = traced;
    return run_plan(t, plan);
  }
  (*routine)->signature = request->signature;
  wk_lock(&t->planner->mutex);
  bool ok = wk_cache_put(&t->planner->routines, request->signature, *routine);
  wk_unlock(&t->planner->mutex);
  return ok;
}

bool wk_planner_answer(wk_planner *planner, const wk_request *request, wk_routine **routine,
                       wk_list **leaves) {
  *leaves = NULL;
  wk_lock(&planner->mutex);
  *routine = wk_cache_get(&planner->routines, request->signature);
  wk_unlock(&planner->mutex);
  if (*routine || wk_failed()) return *routine;

  tracer t = {{record, observe, flush}, planner, request};
  t.trace.threads = wk_pool_threads(wk_context_current()->pool);
  wk_list *traced = trace_function(&t);
  if (!traced) run_effects_before_error(&t);
  bool ok = traced && finish(&t, traced, routine, leaves);
  wk_trace_free(&t.trace);
  if (!t.stopped) return ok;
  wk_error_take(NULL);
  *leaves = NULL;
  return true;
}
