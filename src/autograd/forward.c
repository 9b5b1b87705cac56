/* Forward mode, with no rules of its own. A backward pass is linear in its cotangent u: it gives
 * J'u. The backward pass of that, with respect to u and from a tangent v, gives Jv. No value of the
 * first pass is needed for that, so a plan keeps only the second. */
#include "autograd/autograd.h"
#include "autograd/history.h"
#include "base/error.h"
#include "base/memory.h"

/* `work` has room for a tensor per output and two per input. */
static bool transpose_backward(wk_tensor *const *outputs, int output_count,
                               wk_tensor *const *inputs, wk_tensor *const *tangents,
                               int input_count, wk_tensor **results, wk_tensor **work) {
  wk_tensor **cotangents = work, **pulled = work + output_count, **pushed = pulled + input_count;
  for (int i = 0; i < output_count; i++) {
    if (!outputs[i]) return false;
    wk_geometry real = outputs[i]->geo;
    real.dtype = WK_FLOAT32;
    cotangents[i] = wk_autograd_leaf(wk_dtype_is_exact(outputs[i]->geo.dtype)
                                         ? wk_autograd_filled(&real, 0)
                                         : wk_autograd_filled_like(outputs[i], 0));
    if (!cotangents[i]) return false;
  }
  wk_backward_request first = {outputs, cotangents, output_count, .create_graph = true,
                               .any_class = true};
  if (!wk_autograd_grad(&first, inputs, input_count, pulled)) return false;

  wk_backward_request second = {pulled, pushed, .retain_graph = true, .any_class = true};
  for (int i = 0; i < input_count; i++) {
    if (!tangents[i]) return false;
    if (!pulled[i]) continue;
    pulled[second.output_count] = pulled[i];
    pushed[second.output_count++] = tangents[i];
  }
  if (!wk_autograd_grad(&second, cotangents, output_count, results)) return false;
  for (int i = 0; i < output_count; i++)
    if (!results[i]) results[i] = wk_autograd_filled_like(outputs[i], 0);
  return !wk_failed();
}

bool wk_autograd_jvp(wk_tensor *const *outputs, int output_count, wk_tensor *const *inputs,
                     wk_tensor *const *tangents, int input_count, wk_tensor **results) {
  wk_tensor **work = wk_alloc((size_t)output_count + 2 * (size_t)input_count, sizeof(wk_tensor *));
  bool ok = work &&
            transpose_backward(outputs, output_count, inputs, tangents, input_count, results, work);
  wk_free(work);
  return ok;
}
