#include "plan/executor.h"

#include "base/error.h"
#include "plan/planner.h"
#include "tensor/tree.h"
#include "tensor/wrapper.h"

enum { USUAL_RESULT_BLOCKS = 2 };

/* Memory that only grows, and loses its contents when it does. */
typedef struct area {
  char *data;
  size_t bytes;
} area;

/* A routine with the objects that this executor hands out as its results. */
typedef struct binding {
  wk_object object;
  wk_routine *routine;
  wk_list *results;
  WK_VECTOR(wk_storage *) storages; /* of the results that lie on ports; borrowed from them */
  char *ports[];
} binding;

struct wk_executor {
  wk_object object;
  wk_planner *planner;
  area arena;
  /* There is more than one only when results come back as arguments or are kept by the caller, and
   * so must not be overwritten. */
  WK_VECTOR(wk_storage *) result_blocks;
  WK_VECTOR(binding *) pinned;
  binding *latest;
  WK_VECTOR(wk_box) flat; /* room for the arguments of a call that has wrappers */
  wk_sharers sharers;
  wk_list *results; /* of the last run, when it was not a routine's */
  wk_plan *described;
  wk_profiler profiler;
};

static void finalize_executor(void *self) {
  wk_executor *executor = self;
  wk_data_free(executor->arena.data, executor->arena.bytes);
  for (int i = 0; i < executor->result_blocks.count; i++) wk_release(executor->result_blocks.at[i]);
  for (int i = 0; i < executor->pinned.count; i++) wk_release(executor->pinned.at[i]);
  wk_free(executor->result_blocks.at);
  wk_free(executor->pinned.at);
  wk_free(executor->flat.at);
  wk_free(executor->sharers.at);
  wk_release(executor->latest);
  wk_release(executor->results);
  wk_release(executor->described);
  wk_release(executor->planner);
}

wk_executor *wk_executor_new(wk_planner *planner) {
  wk_executor *executor = planner ? wk_object_new(sizeof *executor, finalize_executor) : NULL;
  if (executor) executor->planner = wk_retain(planner);
  return executor;
}

/* Makes `*slot` a retained reference to `object`. */
#define KEEP(slot, object) (wk_retain(object), wk_release(*(slot)), *(slot) = (object))

static bool reserve(area *a, size_t bytes) {
  if (a->data && bytes <= a->bytes) return true;
  /* The new block comes first, so that a failure leaves prepared runs their memory. */
  char *grown = wk_data_alloc(bytes);
  if (!grown) return false;
  wk_data_free(a->data, a->bytes);
  *a = (area){grown, bytes};
  return true;
}

static bool holds(const wk_storage *block, const wk_storage *storage) {
  return (uintptr_t)storage->data - (uintptr_t)block->data < block->bytes;
}

static bool holds_argument(const wk_storage *block, const wk_box *args, int count) {
  for (int i = 0; i < count; i++)
    if (args[i].kind == WK_BOX_TENSOR && holds(block, args[i].tensor->storage)) return true;
  return false;
}

static bool is_kept(const wk_storage *block) { return wk_references(block) > 1; }

/* The block for a run's results, or the index past the last. Two serve a caller who keeps each
 * result until the next has come; beyond that, a block that is kept is left to its keeper. */
static int choose_result_block(const wk_executor *executor, const wk_box *args, int count) {
  int blocks = executor->result_blocks.count, kept = blocks;
  for (int i = 0; i < blocks; i++) {
    const wk_storage *block = executor->result_blocks.at[i];
    if (holds_argument(block, args, count)) continue;
    if (!is_kept(block)) return i;
    kept = i;
  }
  return blocks < USUAL_RESULT_BLOCKS ? blocks : kept;
}

static const wk_storage *result_block(wk_executor *executor, int index, size_t bytes) {
  bool is_new = index == executor->result_blocks.count;
  const wk_storage *found = is_new ? NULL : executor->result_blocks.at[index];
  if (found && bytes <= found->bytes && !is_kept(found)) return found;
  wk_scope scope = wk_scope_begin();
  wk_storage *made = wk_storage_new(bytes);
  if (made && is_new && !WK_PUSH(&executor->result_blocks, NULL)) made = NULL;
  if (made) KEEP(&executor->result_blocks.at[index], made);
  wk_scope_end(scope, NULL);
  return made;
}

wk_storage *wk_executor_result_block(const wk_executor *executor, const wk_storage *result) {
  for (int i = 0; i < executor->result_blocks.count; i++)
    if (holds(executor->result_blocks.at[i], result)) return executor->result_blocks.at[i];
  return NULL;
}

static void finalize_binding(void *self) {
  binding *b = self;
  wk_release(b->routine);
  wk_release(b->results);
  wk_free(b->storages.at);
}

static wk_storage *result_storage(void *context, wk_storage *blank) {
  binding *b = context;
  if (blank->kind != WK_STORAGE_FAKE) return blank;
  wk_storage *made = wk_storage_borrow(NULL, blank->bytes, WK_STORAGE_VARIABLE, NULL);
  return made && WK_PUSH(&b->storages, made) ? made : NULL;
}

static wk_box result_leaf(void *context, wk_box leaf) {
  if (leaf.kind != WK_BOX_TENSOR) return leaf;
  return wk_box_tensor(wk_tensor_map_storages(leaf.tensor, result_storage, context));
}

static binding *bind(wk_routine *routine) {
  binding *b =
      wk_object_new(sizeof *b + (size_t)routine->port_count * sizeof(char *), finalize_binding);
  if (!b) return NULL;
  b->routine = wk_retain(routine);
  wk_box results = wk_box_object(WK_BOX_LIST, routine->results);
  b->results = wk_retain(wk_tree_map(results, result_leaf, b).list);
  return b->results ? b : NULL;
}

static binding *find_binding(const wk_executor *executor, wk_hash signature) {
  if (executor->latest && wk_hash_equal(executor->latest->routine->signature, signature))
    return executor->latest;
  for (int i = 0; i < executor->pinned.count; i++)
    if (wk_hash_equal(executor->pinned.at[i]->routine->signature, signature))
      return executor->pinned.at[i];
  return NULL;
}

static bool run_region(void *user, wk_plan *plan, char *const *ports) {
  wk_executor *executor = user;
  if (executor->described != plan) KEEP(&executor->described, plan);
  return reserve(&executor->arena, plan->summary.arena_bytes) &&
         (!ports ||
          wk_plan_run(plan, executor->arena.data, ports, wk_context_current(), executor->profiler));
}

static const wk_list *run_binding(wk_executor *executor, binding *b, const wk_box *args,
                                  int count) {
  const wk_routine *routine = b->routine;
  const wk_storage *results =
      result_block(executor, choose_result_block(executor, args, count), routine->result_bytes);
  if (!results) return NULL;

  for (int i = 0; i < routine->port_count; i++) {
    const wk_routine_port *port = &routine->ports[i];
    b->ports[i] = port->kind == WK_PORT_ARGUMENT ? args[port->argument].tensor->storage->data
                  : port->kind == WK_PORT_RESULT ? (char *)results->data + port->offset
                                                 : port->fixed->data;
  }
  if (!run_region(executor, routine->plan, b->ports)) return NULL;
  for (int i = 0; i < b->storages.count; i++)
    b->storages.at[i]->data = b->ports[routine->result_ports.at[i]];
  return b->results;
}

static const wk_list *plan_and_run(wk_executor *executor, const wk_request *request) {
  wk_scope scope = wk_scope_begin();
  wk_routine *routine;
  wk_list *leaves;
  const wk_list *results = NULL;
  if (wk_planner_answer(executor->planner, request, &routine, &leaves)) {
    binding *b = routine ? bind(routine) : NULL;
    results = b ? run_binding(executor, b, request->args.flat, request->args.flat_count) : leaves;
    /* Only now, as the arguments may have been the last results. */
    if (b) KEEP(&executor->latest, b);
    if (leaves) KEEP(&executor->results, leaves);
  }
  wk_scope_end(scope, NULL);
  return results;
}

static bool add_flat(void *context, wk_tensor *plain) {
  wk_executor *executor = context;
  return WK_PUSH(&executor->flat, wk_box_tensor(plain));
}

static bool make_request(wk_executor *executor, const wk_context *context, const wk_box *args,
                         int count, wk_request *request) {
  *request = (wk_request){
      .args = {args, args, count, count, &executor->sharers}, false, run_region, executor};
  bool has_wrapper = false;
  for (int i = 0; i < count; i++)
    has_wrapper |= args[i].kind == WK_BOX_TENSOR && args[i].tensor->wrapper;
  if (has_wrapper) {
    executor->flat.count = 0;
    for (int i = 0; i < count; i++)
      if (args[i].kind == WK_BOX_TENSOR ? !wk_tensor_visit_plain(args[i].tensor, add_flat, executor)
                                        : !WK_PUSH(&executor->flat, args[i]))
        return false;
    request->args.flat = executor->flat.at;
    request->args.flat_count = executor->flat.count;
  }
  if (!wk_sharers_link(&executor->sharers, request->args.flat, request->args.flat_count))
    return false;
  request->signature = wk_signature_of(context, &request->args);
  return true;
}

const wk_list *wk_executor_run(wk_executor *executor, wk_context *context, const wk_box *args,
                               int count) {
  wk_request request;
  if (!make_request(executor, context, args, count, &request)) return NULL;
  wk_context *outer = wk_context_swap(context);
  binding *b = find_binding(executor, request.signature);
  const wk_list *results = b ? run_binding(executor, b, request.args.flat, request.args.flat_count)
                             : plan_and_run(executor, &request);
  wk_context_swap(outer);
  return results;
}

enum { PAGE_BYTES = 4096 };

/* Faults each page in, keeping what it holds: a block may have the last run's results. */
static void touch(char *data, size_t bytes) {
  for (volatile char *at = data; at < data + bytes; at += PAGE_BYTES) *at = *at;
}

static void touch_constants(const wk_plan *plan) {
  for (int i = 0; i < plan->constants.count; i++) {
    const wk_storage *constant = plan->constants.at[i];
    for (size_t at = 0; at < constant->bytes; at += PAGE_BYTES)
      (void)((const volatile char *)constant->data)[at];
  }
}

static bool pin(wk_executor *executor, wk_routine *routine) {
  /* The second block is for a caller who feeds results back. */
  for (int index = 0; index < USUAL_RESULT_BLOCKS; index++) {
    const wk_storage *results = result_block(executor, index, routine->result_bytes);
    if (!results) return false;
    touch(results->data, results->bytes);
  }
  for (int i = 0; i < executor->pinned.count; i++)
    if (wk_hash_equal(executor->pinned.at[i]->routine->signature, routine->signature))
      return run_region(executor, executor->pinned.at[i]->routine->plan, NULL);
  binding *b = bind(routine);
  return b && run_region(executor, routine->plan, NULL) && WK_PUSH(&executor->pinned, b) &&
         wk_retain(b);
}

bool wk_executor_prepare(wk_executor *executor, wk_context *context, const wk_box *args,
                         int count) {
  wk_request request;
  if (!make_request(executor, context, args, count, &request)) return false;
  request.prepare_only = true;
  wk_context *outer = wk_context_swap(context);
  wk_scope scope = wk_scope_begin();
  wk_routine *routine;
  wk_list *leaves;
  bool ok = wk_planner_answer(executor->planner, &request, &routine, &leaves) &&
            (!routine || pin(executor, routine));
  if (ok) {
    touch(executor->arena.data, executor->arena.bytes);
    touch_constants(executor->described);
  }
  wk_scope_end(scope, NULL);
  wk_context_swap(outer);
  return ok;
}

void wk_executor_profile(wk_executor *executor, wk_step_observer *observer, void *user) {
  executor->profiler = (wk_profiler){observer, user};
}

bool wk_executor_describe(wk_executor *executor, wk_step_observer *observer, void *user,
                          wk_plan_summary *summary) {
  const wk_plan *plan = executor->described;
  if (!plan) return wk_fail(WK_ERR_ARGUMENT, "nothing has been planned yet");
  if (summary) *summary = plan->summary;
  for (int i = 0; observer && i < plan->summary.steps; i++)
    if (!wk_plan_report(&plan->steps[i], 0, 0, (wk_profiler){observer, user})) return false;
  return true;
}
