/* Lowering an optimised trace to a plan: constants get their data, calls are prepared, and every
 * temporary, scratch memory included, gets a place in the arena. */
#include "base/error.h"
#include "plan/placement.h"
#include "plan/plan.h"
#include "plan/rewrites.h"
#include "plan/window.h"

typedef struct home {
  int port;
  int lease; /* its own id, or that of the dying input whose place it takes */
  int first, last;
  bool held;
} home;

typedef struct compiler {
  wk_trace *trace;
  wk_store *store;
  wk_plan *plan;
  WK_VECTOR(wk_record *) schedule;
  home *homes;      /* by buffer */
  wk_lease *leases; /* by buffer, and then each step's scratch */
} compiler;

static void finalize_plan(void *self) {
  wk_plan *plan = self;
  for (int i = 0; i < plan->constants.count; i++) wk_release(plan->constants.at[i]);
  wk_free(plan->constants.at);
  wk_arena_free(&plan->arena);
}

static bool schedule(compiler *c) {
  for (int time = 0; time < c->trace->records.count; time++)
    if (wk_record_runs(c->trace->records.at[time]) &&
        !WK_PUSH(&c->schedule, c->trace->records.at[time]))
      return false;
  size_t buffers = (size_t)c->trace->buffers.count, steps = (size_t)c->schedule.count;
  c->plan->summary.steps = c->schedule.count;
  return (c->homes = wk_alloc(buffers, sizeof *c->homes)) &&
         (c->leases = wk_alloc(buffers + steps, sizeof *c->leases)) &&
         (c->plan->steps = wk_arena_alloc(&c->plan->arena, steps, sizeof *c->plan->steps));
}

static void find_lifetimes(compiler *c) {
  for (int id = 0, ports = 0; id < c->trace->buffers.count; id++)
    c->homes[id] = (home){wk_buffer_is_port(c->trace->buffers.at[id]) ? ports++ : -1, id, -1, -1};
  for (int step = 0; step < c->schedule.count; step++) {
    const wk_record *record = c->schedule.at[step];
    for (int i = 0; i < record->call.count; i++) {
      if (!wk_record_buffer(record, i)) continue;
      home *h = &c->homes[wk_record_buffer(record, i)->id];
      if (h->first < 0) h->first = step;
      h->last = step;
    }
  }
}

/* Whether the step's output can take the place of this input, which the step is the last to use. */
static bool can_overwrite(const compiler *c, int step, const wk_buffer *input) {
  const wk_record *record = c->schedule.at[step];
  const wk_buffer *output = wk_record_buffer(record, 0);
  if (!input || input == output || input->role != WK_BUFFER_TEMPORARY) return false;
  const home *h = &c->homes[input->id];
  if (h->first == step || h->last != step || input->bytes != output->bytes) return false;
  for (int i = 1; i < record->call.count; i++)
    if (wk_record_buffer(record, i) == input &&
        !wk_geometry_equal(&record->geo[i], &record->geo[0]))
      return false;
  return true;
}

static void reuse_dying_input(compiler *c, int step) {
  const wk_record *record = c->schedule.at[step];
  const wk_buffer *output = wk_record_buffer(record, 0);
  if (!(record->call.kernel->flags & WK_KERNEL_IN_PLACE) || record->call.outputs != 1 ||
      output->role != WK_BUFFER_TEMPORARY || c->homes[output->id].first != step)
    return;
  for (int i = 1; i < record->call.count; i++) {
    if (!can_overwrite(c, step, wk_record_buffer(record, i))) continue;
    c->homes[output->id].lease = c->homes[wk_record_buffer(record, i)->id].lease;
    return;
  }
}

static void lease_temporaries(compiler *c) {
  for (int step = 0; step < c->schedule.count; step++) reuse_dying_input(c, step);
  for (int id = 0; id < c->trace->buffers.count; id++) {
    const wk_buffer *buffer = c->trace->buffers.at[id];
    const home *h = &c->homes[id];
    if (buffer->role != WK_BUFFER_TEMPORARY || h->first < 0) continue;
    wk_lease *lease = &c->leases[h->lease];
    if (h->lease == id) lease->first = h->first;
    if (h->last > lease->last) lease->last = h->last;
    lease->bytes = buffer->bytes;
  }
}

static bool hold(compiler *c, wk_storage *storage) {
  if (!storage || !WK_PUSH(&c->plan->constants, storage)) return false;
  wk_retain(storage);
  c->plan->summary.constant_bytes += storage->bytes;
  return true;
}

/* Packs the operand if its kernel has a packed form for it. */
static void *constant_data(compiler *c, wk_record *record, int operand) {
  const wk_kernel *kernel = record->call.kernel;
  uint64_t format = 0;
  size_t bytes = kernel->packed_size ? kernel->packed_size(&record->call, operand, &format) : 0;
  if (bytes) {
    wk_storage *packed = wk_constant_packed(c->store, record, operand, bytes, format);
    record->call.packed |= 1u << operand;
    return hold(c, packed) ? packed->data : NULL;
  }
  wk_buffer *buffer = wk_record_buffer(record, operand);
  wk_storage *contents = wk_constant_contents(c->store, buffer);
  if (!c->homes[buffer->id].held && !(c->homes[buffer->id].held = hold(c, contents))) return NULL;
  return contents->data ? (char *)contents->data + wk_window_start(&record->geo[operand]) : NULL;
}

/* A temporary's offset is still relative to its buffer. */
static wk_location locate(compiler *c, wk_record *record, int operand) {
  const wk_buffer *buffer = wk_record_buffer(record, operand);
  if (!buffer) return (wk_location){WK_BASE_CONSTANT, -1};
  if (buffer->role == WK_BUFFER_CONSTANT)
    return (wk_location){WK_BASE_CONSTANT, buffer->id,
                         .constant = constant_data(c, record, operand)};
  return (wk_location){wk_buffer_is_port(buffer) ? c->homes[buffer->id].port : WK_BASE_ARENA,
                       buffer->id, .offset = wk_window_start(&record->geo[operand])};
}

static bool lower(compiler *c, int index) {
  wk_record *record = c->schedule.at[index];
  wk_arena *arena = &c->plan->arena;
  size_t count = (size_t)record->call.count;
  wk_location *operands = wk_arena_alloc(arena, count, sizeof *operands);
  for (int i = 0; i < record->call.count && !wk_failed(); i++) operands[i] = locate(c, record, i);

  wk_call call = record->call;
  call.geo = wk_arena_copy(arena, call.geo, count * sizeof *call.geo);
  call.params = wk_arena_copy(arena, call.params, call.params_size);
  void *state = wk_arena_alloc(arena, 1, call.kernel->state_size);
  if (wk_failed()) return false;

  wk_plan_step *step = &c->plan->steps[index];
  step->operands = operands;
  step->origin = record->origin;
  wk_step_prepare(&step->step, &call, state);
  size_t scratch = wk_step_scratch_bytes(&step->step);
  c->leases[c->trace->buffers.count + index] = (wk_lease){scratch, index, index};
  if (scratch > c->plan->summary.scratch_bytes) c->plan->summary.scratch_bytes = scratch;
  return true;
}

static bool place(compiler *c) {
  int buffers = c->trace->buffers.count, steps = c->schedule.count;
  wk_placement placement;
  if (!wk_place(c->leases, buffers + steps, steps, &placement)) return false;
  c->plan->summary.arena_bytes = placement.arena_bytes;
  c->plan->summary.live_bytes = placement.live_bytes;
  for (int index = 0; index < steps; index++) {
    wk_plan_step *step = &c->plan->steps[index];
    step->scratch_offset = c->leases[buffers + index].offset;
    for (wk_location *at = step->operands; at < step->operands + step->step.call.count; at++)
      if (at->base == WK_BASE_ARENA) at->offset += c->leases[c->homes[at->buffer].lease].offset;
  }
  return true;
}

wk_plan *wk_plan_compile(wk_trace *trace, wk_store *store) {
  wk_scope scope = wk_scope_begin();
  compiler c = {trace, store, wk_object_new(sizeof(wk_plan), finalize_plan)};
  bool ok = c.plan && wk_trace_optimize(trace) && schedule(&c);
  if (ok) {
    find_lifetimes(&c);
    lease_temporaries(&c);
  }
  for (int index = 0; ok && index < c.schedule.count; index++)
    ok = wk_may_continue() && lower(&c, index);
  wk_store_trim(store);
  ok = ok && place(&c);
  wk_free(c.schedule.at);
  wk_free(c.homes);
  wk_free(c.leases);
  return wk_scope_end(scope, ok ? c.plan : NULL);
}
