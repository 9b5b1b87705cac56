/* Taking the elementwise call that follows a matmul or convolution into it (prims/epilogue.h).
 * Scales go into the weights and shifts into the bias, which changes rounding and nothing else. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "plan/constants.h"
#include "plan/expression.h"
#include "plan/rewrites.h"
#include "plan/window.h"
#include "prims/integer_product.h"
#include "prims/quantized.h"
#include "tensor/number.h"

enum { LARGEST_PARAMS = 512 };

/* The value that a product's result is combined with: an operand, or else a number. */
typedef struct term {
  wk_buffer *buffer;
  wk_geometry window; /* in the shape of the product's output */
  double number;
} term;

typedef struct fusion {
  wk_trace *trace;
  const wk_record *product, *follower;
  int link; /* the follower's operand that is the product's output */
  wk_draft draft;
  union {
    wk_activation activation;
    char bytes[LARGEST_PARAMS];
  } params;
} fusion;

static bool is_matmul(const fusion *f) { return wk_kernel_is_linear(f->product->call.kernel); }

/* Where the output's channels are among its own dimensions, and among the weight's. */
static int channel_dim(const fusion *f) { return is_matmul(f) ? f->product->geo[0].rank - 1 : 1; }
static int weight_channel_dim(const fusion *f) { return is_matmul(f) ? channel_dim(f) : 0; }

static bool has(const fusion *f, int operand) { return wk_call_has(&f->draft.call, operand); }

static bool is_constant(const wk_buffer *buffer) { return buffer->role == WK_BUFFER_CONSTANT; }

/* An operand of the follower, indexed as the product's output is. */
static bool as_product_sees(const fusion *f, int operand, wk_geometry *window) {
  const wk_geometry *geo = f->follower->geo;
  return wk_window_rebase(&f->product->geo[0], &geo[f->link], &geo[operand], window);
}

/* Whether the follower combines the product's output with one other term, in either way. */
static bool match_term(const fusion *f, const char *with_operand, const char *with_number,
                       term *other) {
  wk_match match;
  if (wk_record_matches(f->follower, with_number, &match)) {
    *other = (term){.number = match.constants[0]};
    return isfinite(other->number);
  }
  if (!wk_record_matches(f->follower, with_operand, &match)) return false;
  int operand = match.operands[match.operands[0] == f->link];
  other->buffer = wk_record_buffer(f->follower, operand);
  return operand != f->link && as_product_sees(f, operand, &other->window);
}

static bool is_per_channel(const fusion *f, const term *t) {
  for (int d = 0; t->buffer && d < t->window.rank; d++)
    if (d != channel_dim(f) && t->window.sizes[d] > 1 && t->window.strides[d] != 0) return false;
  return true;
}

/* A per-channel term, stretched to the sizes of `like`, whose channels are dimension `dim`. */
static wk_geometry along(const fusion *f, const term *t, const wk_geometry *like, int dim) {
  wk_geometry window = *like;
  window.offset = t->window.offset;
  memset(window.strides, 0, sizeof window.strides);
  if (like->sizes[dim] > 1) window.strides[dim] = t->window.strides[channel_dim(f)];
  return window;
}

/* Replaces a constant operand of the draft by `opcode` of it and a per-channel constant. */
static bool fold_into(fusion *f, int operand, int dim, wk_opcode opcode, const term *t) {
  const wk_geometry *old = &f->draft.geo[operand];
  wk_geometry dense = *old;
  int order[WK_MAX_RANK];
  wk_geometry_order(old, order);
  wk_geometry_lay_out(&dense, order);
  wk_buffer *folded = wk_trace_add_buffer(f->trace, WK_BUFFER_CONSTANT, &dense);
  if (!folded) return false;

  wk_instruction program[] = {
      {WK_OPCODE_LOAD, old->dtype, {1}},
      {WK_OPCODE_LOAD, old->dtype, {2}},
      {opcode, old->dtype, {0, 1}},
  };
  wk_draft call;
  wk_draft_begin(&call, f->trace, &wk_elementwise_kernel, 1, program, sizeof program);
  wk_draft_set(&call, 0, folded, &dense);
  wk_draft_set(&call, 1, f->draft.buffers[operand], old);
  if (t->buffer) {
    wk_geometry window = along(f, t, old, dim);
    wk_draft_set(&call, 2, t->buffer, &window);
  } else {
    program[1] = (wk_instruction){WK_OPCODE_CONSTANT, old->dtype, .parts = {t->number}};
  }
  wk_draft_set(&f->draft, operand, folded, &dense);
  return wk_trace_add_folded(f->trace, &call);
}

static bool can_fold_into(const fusion *f, int operand, const term *t) {
  const wk_geometry *window = &f->draft.geo[operand];
  return is_constant(f->draft.buffers[operand]) && window->dtype == f->draft.geo[0].dtype &&
         !wk_geometry_is_broadcast(window) && (!t->buffer || is_constant(t->buffer));
}

/* Weights that overflow would give NaN, where the scaled sum is finite or has a sign. */
static bool is_moderate(const fusion *f, const term *scale) {
  static const double largest = 0x1p40;
  if (!scale->buffer) return fabs(scale->number) <= largest;
  const wk_storage *values = wk_buffer_evaluate(scale->buffer, NULL);
  const wk_geometry *window = &scale->window;
  for (int64_t c = 0; values && c < window->sizes[channel_dim(f)]; c++) {
    int64_t at = window->offset + c * window->strides[channel_dim(f)];
    wk_box value =
        wk_element_load(window->dtype, (char *)values->data + at * wk_dtype_size(window->dtype));
    if (value.kind == WK_BOX_FLOAT && fabs(value.real) > largest) return false;
  }
  return values;
}

static bool take_scale(fusion *f) {
  term scale;
  if (!match_term(f, "mul(x, y)", "mul(x, a)", &scale) || !is_per_channel(f, &scale)) return false;
  bool has_bias = has(f, WK_PRODUCT_BIAS);
  if (has(f, WK_PRODUCT_RESIDUAL) || !can_fold_into(f, WK_PRODUCT_WEIGHT, &scale) ||
      (has_bias && !can_fold_into(f, WK_PRODUCT_BIAS, &scale)) || !is_moderate(f, &scale))
    return false;
  return fold_into(f, WK_PRODUCT_WEIGHT, weight_channel_dim(f), WK_OPCODE_MUL, &scale) &&
         (!has_bias || fold_into(f, WK_PRODUCT_BIAS, 0, WK_OPCODE_MUL, &scale));
}

static bool take_addend(fusion *f) {
  term addend;
  if (!match_term(f, "add(x, y)", "add(x, a)", &addend)) return false;
  bool per_channel = is_per_channel(f, &addend);
  if (per_channel && has(f, WK_PRODUCT_BIAS) && can_fold_into(f, WK_PRODUCT_BIAS, &addend))
    return fold_into(f, WK_PRODUCT_BIAS, 0, WK_OPCODE_ADD, &addend);
  if (!addend.buffer || addend.buffer == f->draft.buffers[0]) return false;

  if (per_channel && !has(f, WK_PRODUCT_BIAS)) {
    int dim = channel_dim(f);
    wk_geometry bias = {addend.window.dtype,
                        1,
                        addend.window.offset,
                        {addend.window.sizes[dim]},
                        {addend.window.strides[dim]}};
    wk_draft_set(&f->draft, WK_PRODUCT_BIAS, addend.buffer, &bias);
    return true;
  }
  if (has(f, WK_PRODUCT_RESIDUAL)) return false;
  wk_draft_set(&f->draft, WK_PRODUCT_RESIDUAL, addend.buffer, &addend.window);
  return true;
}

#define GELU_TANH_GATE(cube) "add(1, tanh(mul(0.79788456, add(x, " cube "))))"
#define CUBE_TERM "mul(0.044715, mul(mul(x, x), x))"

/* With the spellings that models use when they write an activation out. */
static const struct {
  const char *pattern;
  wk_activation_kind kind;
} activations[] = {
    {"gelu(x)", WK_ACTIVATION_GELU},
    {"gelu_tanh(x)", WK_ACTIVATION_GELU_TANH},
    {"silu(x)", WK_ACTIVATION_SILU},
    {"sigmoid(x)", WK_ACTIVATION_SIGMOID},
    {"tanh(x)", WK_ACTIVATION_TANH},
    {"div(mul(x, minimum(maximum(add(x, 3), 0), 6)), 6)", WK_ACTIVATION_HARDSWISH},
    {"mul(x, div(minimum(maximum(add(x, 3), 0), 6), 6))", WK_ACTIVATION_HARDSWISH},
    {"where(lt(0, x), x, mul(x, a))", WK_ACTIVATION_LEAKY_RELU},
    {"mul(x, sigmoid(x))", WK_ACTIVATION_SILU},
    {"mul(mul(x, 0.5), add(1, erf(div(x, 1.41421356))))", WK_ACTIVATION_GELU},
    {"mul(mul(x, 0.5), add(1, erf(mul(x, 0.70710678))))", WK_ACTIVATION_GELU},
    {"mul(x, mul(0.5, add(1, erf(div(x, 1.41421356)))))", WK_ACTIVATION_GELU},
    {"mul(mul(x, 0.5), " GELU_TANH_GATE(CUBE_TERM) ")", WK_ACTIVATION_GELU_TANH},
    {"mul(x, mul(0.5, " GELU_TANH_GATE(CUBE_TERM) "))", WK_ACTIVATION_GELU_TANH},
    {"mul(mul(x, 0.5), add(1, tanh(mul(mul(x, 0.79788456), add(1, mul(mul(0.044715, x), x))))))",
     WK_ACTIVATION_GELU_TANH},
};

static bool take_clamp(fusion *f) {
  wk_match match;
  double low, high = INFINITY;
  if (wk_record_matches(f->follower, "minimum(maximum(x, a), b)", &match))
    high = match.constants[1];
  else if (!wk_record_matches(f->follower, "maximum(x, a)", &match))
    return false;
  low = match.constants[0];
  f->params.activation = (wk_activation){WK_ACTIVATION_CLAMP, (float)low, (float)high};
  bool exact = f->draft.geo[0].dtype == WK_FLOAT32 || ((float)low == low && (float)high == high);
  return exact && low <= high;
}

static bool take_activation(fusion *f) {
  wk_match match;
  for (int i = 0; i < WK_COUNT(activations); i++) {
    if (!wk_record_matches(f->follower, activations[i].pattern, &match)) continue;
    f->params.activation.kind = activations[i].kind;
    f->params.activation.low = (float)match.constants[0];
    return true;
  }
  return take_clamp(f);
}

/* Sets up the draft as the product, writing where its follower does. */
static bool begin(fusion *f, const wk_record *product, const wk_use *read) {
  const wk_buffer *between = read->buffer;
  f->product = product;
  f->follower = read->record;
  f->link = wk_use_operand(read);
  wk_geometry output;
  if (f->follower->call.kernel != &wk_elementwise_kernel ||
      product->call.params_size > sizeof f->params ||
      !wk_window_covers(&product->geo[0], between->bytes) ||
      !wk_window_covers(wk_use_window(read), between->bytes) || !as_product_sees(f, 0, &output) ||
      output.dtype != product->geo[0].dtype || !wk_record_can_wait(product, f->follower->time))
    return false;
  wk_draft_copy(&f->draft, product);
  f->draft.call.params = memcpy(&f->params, product->call.params, product->call.params_size);
  wk_draft_set(&f->draft, WK_PRODUCT_OUTPUT, wk_record_buffer(f->follower, 0), &output);
  return f->params.activation.kind == WK_ACTIVATION_NONE;
}

static bool has_epilogue(const wk_record *record) {
  const wk_kernel *kernel = wk_record_runs(record) ? record->call.kernel : NULL;
  return wk_kernel_is_linear(kernel) || kernel == &wk_convolution_kernel ||
         (kernel == &wk_integer_product_kernel && record->geo[0].dtype == WK_FLOAT32);
}

/* The fused call takes the follower's place, by when a residual is surely ready, and is met again
 * there. */
bool wk_trace_fuse_epilogues(wk_trace *trace) {
  fusion f = {.trace = trace};
  for (int time = 0; time < trace->records.count && !wk_failed(); time++) {
    wk_record *product = trace->records.at[time];
    if (!has_epilogue(product)) continue;
    const wk_use *read = wk_buffer_sole_read(wk_record_buffer(product, 0));
    if (!read || !begin(&f, product, read)) continue;
    if (!take_activation(&f) && !take_addend(&f) && !take_scale(&f)) continue;
    if (!wk_draft_is_accepted(&f.draft) || !wk_record_rewrite(trace, read->record, &f.draft))
      continue;
    read->record->origin = product->origin; /* whose time it mostly is */
    wk_record_remove(product);
  }
  return !wk_failed();
}
