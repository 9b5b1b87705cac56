/* A step of training, as a program. The parameters and the optimizer's averages are its state, and
 * so are never folded or packed: no run can meet a stale copy of them. */
#include <math.h>
#include <string.h>

#include <wick/grad.h>

#include "dispatch/dispatch.h"
#include "program/differentiated.h"
#include "subclasses/quantized.h"
#include "tensor/sharing.h"

enum { STEP, RATE, COUNTERS, MOST_MOMENTS = 2, MOST_SETTINGS = 4 };

/* Its arguments are those of `gradient`, then the counters, then each parameter's moments. */
typedef struct training_step {
  wk_callable callable;
  wk_callable *gradient, *adjust;
  wk_graph *update; /* from ops/optimizers.py */
  wk_box settings[MOST_SETTINGS];
  int setting_count, moment_count, gradient_arguments, parameter_count;
  int parameters[]; /* which argument each is */
} training_step;

static bool update(const training_step *t, const wk_box *args, int k, wk_box gradient) {
  const wk_box *counters = args + t->gradient_arguments;
  wk_box moments = wk_box_list(counters + COUNTERS + (size_t)k * t->moment_count, t->moment_count);
  enum { COMMON = 5 };
  wk_box all[COMMON + MOST_SETTINGS] = {args[t->parameters[k]], gradient, moments, counters[STEP],
                                        counters[RATE]};
  memcpy(all + COMMON, t->settings, sizeof t->settings);
  return !wk_failed() &&
         wk_box_ok(wk_callable_call(&t->update->callable, all, COMMON + t->setting_count));
}

static wk_box call_step(wk_callable *self, const wk_box *args, int count) {
  (void)count;
  const training_step *t = (const training_step *)self;
  wk_box results = wk_callable_call(t->gradient, args, t->gradient_arguments);
  wk_box gradients = t->adjust && wk_box_ok(results)
                         ? wk_callable_call(t->adjust, results.list->at, t->parameter_count)
                         : results;
  bool ok =
      wk_box_ok(WK_CALL("aten::add_.Scalar", args[t->gradient_arguments + STEP], wk_box_int(1)));
  /* From the last, whose gradients the backward pass has only just made. */
  for (int k = t->parameter_count - 1; ok && k >= 0; k--) {
    wk_scope scope = wk_scope_begin();
    ok = wk_box_is_none(gradients.list->at[k]) || update(t, args, k, gradients.list->at[k]);
    wk_scope_end(scope, NULL);
  }
  return ok ? results.list->at[t->parameter_count] : WK_INVALID;
}

static void finalize_step(void *self) {
  training_step *t = self;
  wk_release(t->gradient);
  wk_release(t->adjust);
  wk_release(t->update);
}

typedef struct builder {
  wk_program *program;
  wk_training_options options;
  WK_VECTOR(int) trained; /* inputs of the graph; of tied ones, the first */
  /* These are by input of the graph. */
  wk_sharers sharers;
  bool *changes;
  int *argument; /* the one that feeds it, or -1 */
} builder;

static wk_tensor *weight_at(const builder *b, int index) {
  return wk_unbox_tensor(b->program->bound->at[index]);
}

static const char *name_of(const builder *b, int index) {
  return b->program->archive->inputs[index].name;
}

static bool is_trainable(const builder *b, int index) {
  return b->program->archive->inputs[index].kind == WK_PT2_PARAMETER && weight_at(b, index) &&
         wk_dtype_is_floating(weight_at(b, index)->geo.dtype);
}

static bool train(builder *b, int index) {
  if (wk_tensor_is_quantized(weight_at(b, index)))
    return wk_fail(WK_ERR_ARGUMENT, "'%s' is quantized, so it cannot be trained",
                   name_of(b, index));
  for (int i = index; i >= 0; i = wk_sharers_after(&b->sharers, i, index))
    if (b->changes[i] && wk_geometry_equal(&weight_at(b, i)->geo, &weight_at(b, index)->geo))
      return true;
  b->changes[index] = true;
  return WK_PUSH(&b->trained, index);
}

static bool survey_inputs(builder *b) {
  const wk_program *program = b->program;
  int count = program->bound->count;
  if (!wk_sharers_link(&b->sharers, program->bound->at, count) ||
      !(b->changes = wk_alloc((size_t)count, sizeof *b->changes)) ||
      !(b->argument = wk_alloc((size_t)count, sizeof *b->argument)))
    return false;
  for (int i = 0; i < count; i++) b->argument[i] = -1;
  for (int i = 0; i < program->targets.count; i++) b->argument[program->targets.at[i]] = i;
  return true;
}

static bool choose_parameters(builder *b) {
  int weights = b->program->archive ? b->program->archive->weight_count : 0;
  for (int i = 0; b->options.parameter_count <= 0 && i < weights; i++)
    if (is_trainable(b, i) && !b->program->archive->inputs[i].is_frozen && !train(b, i))
      return false;
  for (int k = 0; k < b->options.parameter_count; k++) {
    const char *name = b->options.parameters ? b->options.parameters[k] : NULL;
    if (!wk_api_require(name, "parameters")) return false;
    int i = 0;
    while (i < weights && !(is_trainable(b, i) && strcmp(name_of(b, i), name) == 0)) i++;
    if (i == weights)
      return wk_fail(WK_ERR_ARGUMENT, "no floating-point parameter is named '%s'", name);
    if (!train(b, i)) return false;
  }
  return b->trained.count > 0 ||
         wk_fail(WK_ERR_ARGUMENT,
                 "the program has no parameter to train; a frozen one must be named");
}

/* Every weight on a trained one's storage, since it changes with it. */
static bool make_parameters_state(builder *b) {
  wk_sharers_spread(&b->sharers, b->changes);
  for (int i = 0; i < b->program->archive->weight_count; i++) {
    if (!b->changes[i] || b->argument[i] >= 0) continue;
    b->argument[i] = b->program->targets.count;
    if (!wk_program_add_state(b->program, i, name_of(b, i))) return false;
  }
  return wk_program_make_function(b->program);
}

static bool add_optimizer_state(builder *b, const char *name, wk_tensor *initial) {
  return wk_list_append(b->program->bound, wk_box_tensor(initial)) &&
         wk_program_add_state(b->program, b->program->bound->count - 1, name);
}

static wk_tensor *counter(double value) { return wk_tensor_literal(WK_FLOAT64, 0, NULL, &value); }

/* Only runners need moments of their own, so here they all start from one block of zeros. */
static bool add_moments(builder *b, const char *const *prefixes, int count) {
  size_t largest = 0;
  for (int k = 0; k < b->trained.count; k++) {
    const wk_geometry *geo = &weight_at(b, b->trained.at[k])->geo;
    largest = (size_t)wk_max((int64_t)largest, wk_geometry_numel(geo) * wk_dtype_size(geo->dtype));
  }
  wk_storage *zeros = wk_storage_new(count ? largest : 0);
  if (!zeros) return false;
  memset(zeros->data, 0, zeros->bytes);
  for (int i = 0; i < b->trained.count * count; i++) {
    int index = b->trained.at[i / count];
    wk_geometry geo = weight_at(b, index)->geo;
    int order[WK_MAX_RANK];
    wk_geometry_order(&geo, order);
    wk_geometry_lay_out(&geo, order);
    size_t bytes = (size_t)(wk_geometry_numel(&geo) * wk_dtype_size(geo.dtype));
    wk_tensor *moment =
        wk_tensor_over(wk_storage_borrow(zeros->data, bytes, WK_STORAGE_LITERAL, zeros), &geo);
    if (!add_optimizer_state(
            b, wk_program_join_names(b->program, prefixes[i % count], name_of(b, index)), moment))
      return false;
  }
  return true;
}

static double or_default(double value, double otherwise) { return value != 0 ? value : otherwise; }

static bool set_up_optimizer(builder *b, training_step *t) {
  static const char *const sgd_moments[] = {"optimizer.momentum_buffer."};
  static const char *const adamw_moments[] = {"optimizer.exp_avg.", "optimizer.exp_avg_sq."};
  const wk_training_options *o = &b->options;
  bool is_sgd = o->optimizer == WK_OPTIMIZER_SGD;
  wk_box *setting = t->settings;
  *setting++ = wk_box_float(o->weight_decay);
  *setting++ = wk_box_float(is_sgd ? o->momentum : or_default(o->beta1, 0.9));
  *setting++ = is_sgd ? wk_box_bool(o->nesterov) : wk_box_float(or_default(o->beta2, 0.999));
  if (!is_sgd) *setting++ = wk_box_float(or_default(o->epsilon, 1e-8));
  t->setting_count = (int)(setting - t->settings);
  t->moment_count = is_sgd ? o->momentum != 0 : MOST_MOMENTS;
  t->update = wk_retain(wk_built_in_function("optimizers", is_sgd ? "sgd_step" : "adamw_step"));

  /* The graph's own inputs stay a list apart, in the closure that was made from them. */
  wk_list *graph_inputs = b->program->bound;
  wk_list *extended = wk_box_list(graph_inputs->at, graph_inputs->count).list;
  if (!t->update || !extended) return false;
  b->program->bound = wk_retain(extended);
  wk_release(graph_inputs);
  return add_optimizer_state(b, "optimizer.step", counter(0)) &&
         add_optimizer_state(b, "optimizer.learning_rate",
                             counter(or_default(o->learning_rate, 1e-3))) &&
         add_moments(b, is_sgd ? sgd_moments : adamw_moments, t->moment_count);
}

static bool check_options(const wk_training_options *o, const wk_port *loss) {
  if (!loss || loss->kind != WK_KIND_TENSOR ||
      (loss->rank != WK_NO_RANK && !wk_dtype_is_floating(loss->dtype)))
    return wk_fail(WK_ERR_ARGUMENT, "the first output, the loss, must be a floating-point tensor");
  if ((unsigned)o->optimizer > WK_OPTIMIZER_ADAMW)
    return wk_fail(WK_ERR_ARGUMENT, "%d is not an optimizer", (int)o->optimizer);
  const double settings[] = {o->learning_rate, o->weight_decay, o->momentum,
                             o->beta1,         o->beta2,        o->epsilon};
  for (int i = 0; i < WK_COUNT(settings); i++)
    if (!isfinite(settings[i]) || settings[i] < 0)
      return wk_fail(WK_ERR_ARGUMENT, "an optimizer's settings are from 0 up, not %g", settings[i]);
  if (o->beta1 >= 1 || o->beta2 >= 1) return wk_fail(WK_ERR_ARGUMENT, "each beta must be below 1");
  return !o->nesterov || o->momentum > 0 || wk_fail(WK_ERR_ARGUMENT, "nesterov needs a momentum");
}

static bool build(builder *b, const wk_program *origin, wk_callable *adjust) {
  wk_program *program = b->program;
  if (!check_options(&b->options, wk_program_port(origin, WK_ROLE_OUTPUT, 0)) ||
      !survey_inputs(b) || !choose_parameters(b) || !make_parameters_state(b))
    return false;
  for (int i = 0; i < origin->ports[WK_ROLE_OUTPUT].count; i++)
    if (!WK_PUSH(&program->ports[WK_ROLE_OUTPUT], origin->ports[WK_ROLE_OUTPUT].at[i]))
      return false;

  int count = b->trained.count;
  training_step *t = wk_object_new(sizeof *t + (size_t)count * sizeof(int), finalize_step);
  if (!t) return false;
  t->callable.call = call_step;
  t->adjust = wk_retain(adjust);
  t->gradient_arguments = program->targets.count;
  t->parameter_count = count;
  for (int k = 0; k < count; k++) t->parameters[k] = b->argument[b->trained.at[k]];
  wk_differentiation wanted = {program->ports[WK_ROLE_INPUT].count, 0, b->trained.at, count,
                               .of_loss = true};
  t->gradient = wk_retain(wk_closure_differentiate((wk_closure *)program->function, &wanted));
  wk_release(program->function);
  program->function = wk_retain(t);
  return t->gradient && set_up_optimizer(b, t) && wk_program_make_planner(program, 0);
}

wk_program *wk_program_train(wk_program *program, const wk_training_options *options,
                             wk_callable *adjust) {
  builder b = {0};
  bool ok = wk_api_require(program, "program") &&
            wk_api_read_options(&b.options, sizeof b.options, options) &&
            (b.program = wk_program_derive(program)) && build(&b, program, adjust);
  wk_free(b.trained.at);
  wk_free(b.sharers.at);
  wk_free(b.changes);
  wk_free(b.argument);
  return ok ? b.program : NULL;
}

wk_status wk_program_training(wk_program *program, const wk_training_options *options,
                              wk_program **training) {
  wk_scope scope = wk_api_begin();
  if (wk_api_require(training, "training"))
    *training = wk_retain(wk_program_train(program, options, NULL));
  return wk_api_end(scope);
}
