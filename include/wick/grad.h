/* Gradients of programs, and training. The gradient of a program is a program, so it has runners
 * and plans like any other: forward and backward are traced together, fused, and placed in one
 * arena.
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

/* ---- Training ---- */

typedef enum wk_optimizer {
  WK_OPTIMIZER_SGD,  /* torch.optim.SGD */
  WK_OPTIMIZER_ADAMW /* torch.optim.AdamW */
} wk_optimizer;

typedef struct wk_training_options {
  size_t size;
  wk_optimizer optimizer;
  /* The parameters to train, by name. With none, all the floating-point ones are, except
   * those that were exported with requires_grad off. */
  const char *const *parameters;
  int parameter_count;
  double learning_rate; /* by default 0.001 */
  double weight_decay;  /* by default none, for AdamW too */
  double momentum;      /* of SGD */
  bool nesterov;
  /* Of AdamW; by default 0.9, 0.999 and 1e-8. As 0 means the default, give DBL_MIN for none. */
  double beta1, beta2, epsilon;
} wk_training_options;

/* Makes a program each run of which is one step of training: it has the inputs and outputs of
 * `program`, and lowers the sum of the first output, the loss. A parameter that the loss does not
 * depend on stays as it is.
 *
 * The parameters become state, so each runner trains its own copy. So do "optimizer.step" and
 * "optimizer.learning_rate", both float64, which a schedule sets with wk_runner_set_state; and for
 * each parameter "optimizer.momentum_buffer.NAME", or "optimizer.exp_avg.NAME" and
 * "optimizer.exp_avg_sq.NAME". On failure `*training` is NULL. */
WK_API wk_status wk_program_training(wk_program *program, const wk_training_options *options,
                                     wk_program **training);

/* Writes the parameters and persistent buffers as this runner has them, whole or not at all: a
 * safetensors file for load_state_dict, or for the option `weights` of wk_program_load. */
WK_API wk_status wk_runner_save_weights(const wk_runner *runner, const char *path);

#ifdef __cplusplus
}
#endif
#endif
