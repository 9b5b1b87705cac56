#include "dispatch/kernel.h"

#include <stdalign.h>
#include <string.h>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "dispatch/dispatch.h"
#include "tensor/wrapper.h"

static _Thread_local wk_recorder *recorder;

wk_recorder *wk_recorder_swap(wk_recorder *next) {
  static _Atomic uint64_t last_serial;
  if (next && !next->serial) next->serial = ++last_serial;
  wk_recorder *before = recorder;
  recorder = next;
  return before;
}

bool wk_can_read_now(wk_tensor *tensor) {
  return tensor->storage->data && !wk_tensor_is_tracked(tensor) && !recorder;
}

bool wk_recorder_is_on(void) { return recorder; }

uint64_t wk_recorder_serial(void) { return recorder ? recorder->serial : 0; }

bool wk_recorder_flush(void) { return !recorder || recorder->flush(recorder); }

static bool writes_nothing(const wk_call *call) {
  for (int i = 0; i < call->outputs; i++)
    if (wk_call_has(call, i) && wk_geometry_numel(&call->geo[i]) > 0) return false;
  return call->outputs > 0 && !(call->kernel->flags & WK_KERNEL_RUNS_EMPTY);
}

static size_t packed_size(const wk_call *call, int operand) {
  uint64_t format = 0;
  return wk_call_has(call, operand) ? wk_align(call->kernel->packed_size(call, operand, &format))
                                    : 0;
}

void wk_step_prepare(wk_step *step, const wk_call *call, void *state) {
  const wk_kernel *kernel = call->kernel;
  *step = (wk_step){.call = *call, .is_empty = writes_nothing(call)};
  step->call.state = state;
  if (step->is_empty) return;
  for (int i = call->outputs; (kernel->flags & WK_KERNEL_NEEDS_PACKING) && i < call->count; i++) {
    size_t bytes = call->packed >> i & 1 ? 0 : packed_size(call, i);
    if (bytes) step->packs |= 1u << i;
    step->packed_bytes += bytes;
  }
  step->call.packed |= step->packs;
  if (kernel->prepare) kernel->prepare(&step->call, &step->needs);
  step->needs.shared = wk_align(step->needs.shared);
  step->needs.per_thread = wk_align(step->needs.per_thread);
}

size_t wk_step_scratch_bytes(const wk_step *step) {
  return step->packed_bytes + step->needs.shared +
         step->needs.per_thread * (size_t)step->call.threads;
}

bool wk_step_run(const wk_step *step, void **data, char *scratch, wk_context *context) {
  if (!wk_watch_allows(&context->watch)) return false;
  if (step->is_empty) return true;
  const wk_call *call = &step->call;
  for (int i = 0; step->packs >> i; i++) {
    if (!(step->packs >> i & 1)) continue;
    call->kernel->pack(call, i, data[i], scratch, context->pool);
    data[i] = scratch;
    scratch += packed_size(call, i);
  }
  wk_frame frame = {data, context, scratch, scratch + step->needs.shared, step->needs.per_thread};
  if (!(call->kernel->flags & WK_KERNEL_FLUSHES_DENORMALS)) return call->kernel->run(call, &frame);

  wk_float_mode mode = wk_float_mode_get();
  wk_float_mode_set(wk_float_mode_flushing(mode));
  bool ok = call->kernel->run(call, &frame);
  wk_float_mode_set(mode);
  return ok;
}

/* Memory that comes from the stack when it is small, as it is for most calls on small tensors. */
typedef struct temporary {
  alignas(WK_CACHE_LINE) char small[4096];
  char *bytes;
  size_t size;
} temporary;

static char *temporary_get(temporary *t, size_t size) {
  t->size = size;
  return t->bytes = size <= sizeof t->small ? t->small : wk_data_alloc(size);
}

static void temporary_free(temporary *t) {
  if (t->bytes != t->small) wk_data_free(t->bytes, t->size);
}

bool wk_call_run_once(const wk_call *call, void **data, wk_context *context) {
  temporary state, scratch;
  if (!temporary_get(&state, call->kernel->state_size)) return false;
  wk_step step;
  wk_step_prepare(&step, call, memset(state.bytes, 0, state.size));
  bool ok = temporary_get(&scratch, wk_step_scratch_bytes(&step)) &&
            wk_step_run(&step, data, scratch.bytes, context);
  temporary_free(&scratch);
  temporary_free(&state);
  return ok;
}

bool wk_tensor_check_writable(const wk_tensor *output) {
  if (wk_storage_is_constant(output->storage))
    return wk_fail(WK_ERR_ARGUMENT, "cannot write into a constant tensor");
  if (wk_geometry_is_broadcast(&output->geo))
    return wk_fail(WK_ERR_ARGUMENT, "cannot write into a tensor whose elements share memory");
  return true;
}

/* A launch that autograd has not seen would lose its gradients without a word. */
static bool check_untracked(const wk_kernel *kernel, wk_tensor *const *operands, int outputs,
                            int count) {
  if (wk_grad_mode_get() != WK_GRAD_ON || outputs == 0) return true;
  for (int i = 0; i < count; i++)
    if (operands[i] && wk_tensor_is_tracked(operands[i]))
      return wk_fail(WK_ERR_UNSUPPORTED, "no derivative is known for its kernel, %s", kernel->name);
  return true;
}

/* With no recorder, fake tensors have their shape rule applied and nothing more. */
static bool run_now(const wk_call *call, wk_tensor *const *operands, wk_context *context) {
  void *data[WK_MAX_OPERANDS];
  bool reads_fake = false, writes_real = false;
  for (int i = 0; i < call->count; i++) {
    data[i] = operands[i] ? wk_tensor_address(operands[i]) : NULL;
    if (!operands[i]) continue;
    reads_fake |= wk_tensor_is_fake(operands[i]);
    writes_real |= i < call->outputs && !wk_tensor_is_fake(operands[i]);
  }
  if (!reads_fake) return wk_call_run_once(call, data, context);
  return !writes_real || wk_fail(WK_ERR_ARGUMENT, "a fake tensor has no data to fill a real one");
}

bool wk_launch(const wk_kernel *kernel, const void *params, size_t params_size, int outputs,
               wk_tensor *const *operands, int count) {
  if (wk_failed()) return false;
  if (count > WK_MAX_OPERANDS)
    return wk_fail(WK_ERR_UNSUPPORTED, "%s takes at most %d operands", kernel->name,
                   WK_MAX_OPERANDS);
  wk_geometry geo[WK_MAX_OPERANDS];
  for (int i = 0; i < count; i++) {
    geo[i] = operands[i] ? operands[i]->geo : (wk_geometry){.rank = WK_ABSENT};
    if (operands[i] && !wk_tensor_check_plain(operands[i])) return false;
    if (i < outputs && operands[i] && !wk_tensor_check_writable(operands[i])) return false;
  }
  wk_context *context = wk_context_current();
  wk_call call = {.kernel = kernel,
                  .outputs = outputs,
                  .count = count,
                  .geo = geo,
                  .params = params,
                  .params_size = params_size,
                  .threads = wk_pool_threads(context->pool)};
  if (writes_nothing(&call)) return true;
  if (!check_untracked(kernel, operands, outputs, count)) return false;
  for (int i = 0; i < outputs; i++)
    if (operands[i]) operands[i]->storage->version++;
  return recorder ? recorder->record(recorder, &call, operands) : run_now(&call, operands, context);
}

const void *wk_tensor_observe(wk_tensor *tensor) {
  static const max_align_t no_elements;
  if (!tensor || wk_failed() || !wk_tensor_check_plain(tensor)) return NULL;
  if (wk_tensor_numel(tensor) == 0) return &no_elements;
  if (recorder) return recorder->observe(recorder, tensor);
  if (wk_tensor_is_fake(tensor)) return wk_fail_null(WK_ERR_ARGUMENT, "a fake tensor has no data");
  return wk_tensor_address(tensor);
}
