/* Data-parallel training: each rank takes a step on its own batch, with the mean of the ranks'
 * gradients. As that mean has the same bits on every rank, their parameters never drift apart. */
#include "dispatch/dispatch.h"
#include "dist/programs.h"

/* Small gradients travel together, to save latencies. Copying large ones would cost more. */
enum { SMALL_ELEMENTS = 1 << 15 };

typedef struct averager {
  wk_callable callable;
  wk_group *group;
} averager;

static bool is_small(wk_box gradient, wk_dtype dtype) {
  return gradient.kind == WK_BOX_TENSOR && gradient.tensor->geo.dtype == dtype &&
         wk_tensor_numel(gradient.tensor) <= SMALL_ELEMENTS;
}

static bool average_small_ones(wk_group *group, wk_list *gradients, wk_dtype dtype) {
  wk_box flat = wk_box_list(NULL, 0);
  for (int i = 0; i < gradients->count && !wk_failed(); i++)
    if (is_small(gradients->at[i], dtype))
      wk_list_append(flat.list, WK_CALL("aten::flatten.using_ints", gradients->at[i]));
  if (wk_failed() || flat.list->count == 0) return !wk_failed();

  wk_tensor *joined = wk_unbox_tensor(WK_CALL("aten::cat", flat));
  wk_box means = wk_box_tensor(wk_group_all_reduce(group, joined, WK_GROUP_AVG));
  int64_t start = 0;
  for (int i = 0; i < gradients->count && !wk_failed(); i++) {
    if (!is_small(gradients->at[i], dtype)) continue;
    const wk_geometry *geo = &gradients->at[i].tensor->geo;
    int64_t end = start + wk_geometry_numel(geo);
    wk_box mean =
        WK_CALL("aten::slice.Tensor", means, wk_box_int(0), wk_box_int(start), wk_box_int(end));
    wk_list_set(gradients, i, WK_CALL("aten::view", mean, wk_box_ints(geo->rank, geo->sizes)));
    start = end;
  }
  return !wk_failed();
}

static wk_box average(wk_callable *self, const wk_box *gradients, int count) {
  wk_group *group = ((averager *)self)->group;
  wk_box means = wk_box_list(gradients, count);
  for (int i = 0; i < count && !wk_failed(); i++) {
    wk_tensor *gradient = wk_unbox_tensor(gradients[i]);
    if (gradient && wk_tensor_numel(gradient) > SMALL_ELEMENTS)
      wk_list_set(means.list, i, wk_box_tensor(wk_group_all_reduce(group, gradient, WK_GROUP_AVG)));
  }
  for (int dtype = 0; dtype < WK_DTYPE_LIMIT && !wk_failed(); dtype++)
    average_small_ones(group, means.list, (wk_dtype)dtype);
  return wk_failed() ? WK_INVALID : means;
}

static void finalize_averager(void *self) { wk_release(((averager *)self)->group); }

wk_status wk_program_training_in_group(wk_program *program, const wk_training_options *options,
                                       wk_group *group, wk_program **training) {
  wk_scope scope = wk_scope_begin();
  if (wk_api_require(training, "training")) *training = NULL;
  if (!wk_api_require(group, "group")) return wk_api_end(scope);
  averager *made = wk_object_new(sizeof *made, finalize_averager);
  if (made) {
    made->callable.call = average;
    made->group = wk_retain(group);
  }
  wk_program *step = wk_failed() ? NULL : wk_program_train(program, options, &made->callable);
  if (wk_program_join(step, group, false) && training) *training = wk_retain(step);
  return wk_api_end(scope);
}
