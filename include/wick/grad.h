/* Gradients of programs. The gradient of a program is a program, so it has runners and plans like
 * any other: forward and backward are traced together, fused, and placed in one arena.
 *
 *   wk_program *forces = NULL;
 *   const char *wrt[] = {"positions"};
 *   wk_gradient_options options = {sizeof options, wrt, 1};
 *   wk_program_gradient(energy, &options, &forces);
 */
#ifndef WICK_GRAD_H
#define WICK_GRAD_H

#include <wick/wick.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wk_gradient_options {
  size_t size;
  /* The inputs and parameters, by name, whose gradients are wanted. With none, and without
   * `parameters`, they are all the floating-point and complex inputs. */
  const char *const *wrt;
  int wrt_count;
  bool parameters; /* every floating-point parameter too, after those named */
  /* After its own inputs the program takes "cotangent_K", the gradient of each output. One that is
   * left out contributes nothing. By default each output's gradient is ones. */
  bool cotangents;
} wk_gradient_options;

/* Makes a program whose outputs are "grad_NAME" for each tensor asked for, and then the outputs of
 * `program`. A gradient is zeros where the outputs do not depend on the tensor, and tied parameters
 * each get the whole of theirs. It shares the weights of `program`, and either may be freed first.
 * On failure `*gradient` is NULL. */
WK_API wk_status wk_program_gradient(wk_program *program, const wk_gradient_options *options,
                                     wk_program **gradient);

#ifdef __cplusplus
}
#endif
#endif
