#include "program/rehearsal.h"

#include <string.h>

#include "base/float_mode.h"
#include "dispatch/kernel.h"
#include "tensor/memo.h"

/* A loop that waits for its data to change would never end. */
enum { MOST_LAUNCHES = 1 << 20, MOST_GUESSES = 256 };

bool wk_rehearsal_forgive(void) {
  wk_status status = wk_error_status();
  if (status != WK_ERR_MEMORY && status != WK_ERR_CANCELLED && status != WK_ERR_TIMEOUT)
    wk_error_take(NULL);
  return !wk_failed();
}

static wk_box example_of(const wk_pt2_value *input) {
  if (input->type == WK_BOX_INT && input->sizes) return wk_box_int(input->sizes[0].example);
  if (input->type == WK_BOX_FLOAT) return wk_box_float(1);
  if (input->type == WK_BOX_BOOL) return wk_box_bool(false);
  if (input->type != WK_BOX_TENSOR || input->rank < 0 || (input->rank > 0 && !input->sizes))
    return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "an input has no example");
  int64_t sizes[WK_MAX_RANK];
  for (int d = 0; d < input->rank; d++) sizes[d] = input->sizes[d].example;
  return wk_box_tensor(wk_tensor_empty(input->dtype, input->rank, sizes));
}

static wk_storage *stand_in(wk_storage *state) {
  return wk_storage_borrow(NULL, state->bytes, WK_STORAGE_FAKE, NULL);
}

wk_list *wk_rehearsal_inputs(const wk_program *program) {
  const wk_pt2 *archive = program->archive;
  if (!archive || program->missing.count > 0) return NULL;
  wk_list *inputs = wk_box_list(program->bound->at, program->bound->count).list;
  wk_storage_memo fakes = {stand_in};
  bool was_fake = wk_fake_mode_set(true);
  /* The graph may change a tensor's metadata in place, and may write state. */
  for (int i = 0; !wk_failed() && i < archive->weight_count; i++)
    if (inputs->at[i].kind == WK_BOX_TENSOR)
      wk_list_set(inputs, i, wk_box_tensor(wk_tensor_alias(inputs->at[i].tensor)));
  for (int i = program->ports[WK_ROLE_INPUT].count; !wk_failed() && i < program->targets.count;
       i++) {
    int at = program->targets.at[i];
    wk_list_set(inputs, at, wk_box_tensor(wk_storage_memo_map(&fakes, inputs->at[at].tensor)));
  }
  for (int i = archive->weight_count; !wk_failed() && i < archive->input_count; i++)
    wk_list_set(inputs, i, example_of(&archive->inputs[i]));
  wk_fake_mode_set(was_fake);
  wk_storage_memo_free(&fakes);
  if (wk_failed()) inputs = NULL;
  wk_rehearsal_forgive();
  return inputs;
}

typedef struct discarder {
  wk_recorder recorder;
  int launches, guesses;
} discarder;

static bool end_rehearsal(wk_recorder *self) {
  (void)self;
  return wk_fail(WK_ERR_UNSUPPORTED, "the rehearsal ends here");
}

static bool discard_launch(wk_recorder *self, const wk_call *call, wk_tensor *const *operands) {
  (void)call, (void)operands;
  return ++((discarder *)self)->launches < MOST_LAUNCHES || end_rehearsal(self);
}

static const void *guess_data(wk_recorder *self, wk_tensor *tensor) {
  enum { MOST_BYTES = 1 << 24 };
  if (tensor->storage->data) return wk_tensor_address(tensor);
  size_t bytes = (size_t)(wk_geometry_span(&tensor->geo) * wk_dtype_size(tensor->geo.dtype));
  bool goes_on = (bytes <= MOST_BYTES && ++((discarder *)self)->guesses <= MOST_GUESSES) ||
                 end_rehearsal(self);
  const wk_storage *zeros = goes_on ? wk_storage_new(bytes + 1) : NULL;
  return zeros ? memset(zeros->data, 0, bytes) : NULL;
}

bool wk_rehearse(const wk_program *program, const wk_list *inputs, wk_mode *mode) {
  discarder nowhere = {{discard_launch, guess_data, end_rehearsal}};
  wk_scope scope = wk_scope_begin();
  wk_recorder *recorder = wk_recorder_swap(&nowhere.recorder);
  wk_mode *modes = wk_mode_swap(NULL);
  bool was_fake = wk_fake_mode_set(true);
  wk_mode_push(mode);
  wk_float_guard guard;
  wk_float_guard_enter(&guard);
  if (!wk_failed()) wk_callable_call(&program->graph->callable, inputs->at, inputs->count);
  wk_float_guard_leave(&guard);
  wk_fake_mode_set(was_fake);
  wk_mode_swap(modes);
  wk_recorder_swap(recorder);
  wk_scope_end(scope, NULL);
  return wk_rehearsal_forgive();
}
