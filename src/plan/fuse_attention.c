/* Attention that arrives in pieces: matmul(softmax(matmul(q, k') * scale + mask), v), as Core ATen
 * and older models spell it, and keys or values repeated for each head that shares them. */
#include <math.h>

#include "base/error.h"
#include "plan/expression.h"
#include "plan/rewrites.h"
#include "plan/window.h"
#include "prims/attention.h"
#include "prims/epilogue.h"
#include "prims/reduce.h"
#include "prims/softmax.h"

enum { BATCH, HEADS, ROWS, COLUMNS, RANK };

typedef struct attention {
  wk_view operands[WK_ATTENTION_OPERANDS];
  int64_t batch, heads;
  double scale;
  bool zero_when_hidden;
} attention;

static bool is_bare_product(const wk_record *record) {
  return record && record->call.kernel == &wk_matmul_kernel && record->geo[0].dtype == WK_FLOAT32 &&
         record->geo[WK_PRODUCT_WEIGHT].dtype == WK_FLOAT32 &&
         ((const wk_activation *)record->call.params)->kind == WK_ACTIVATION_NONE &&
         !wk_record_buffer(record, WK_PRODUCT_BIAS) &&
         !wk_record_buffer(record, WK_PRODUCT_RESIDUAL);
}

/* Gives a stack of matrices the dimensions [batch, heads, rows, columns]. */
static bool by_heads(const attention *a, wk_view *view) {
  const wk_geometry *geo = &view->window;
  int64_t sizes[] = {a->batch, a->heads, geo->sizes[geo->rank - 2], geo->sizes[geo->rank - 1]};
  return wk_geometry_numel(geo) > 0 &&
         wk_geometry_numel(geo) / sizes[ROWS] / sizes[COLUMNS] == a->batch * a->heads &&
         wk_geometry_reshape(&view->window, RANK, sizes);
}

/* Whether the view shows the maker's output as it was made, but for how its matrices stack. */
static bool is_whole_output(const wk_view *view, const wk_record *maker) {
  const wk_geometry *made = &maker->geo[0], *seen = &view->window;
  return made->rank >= 2 && wk_geometry_is_contiguous(made) && wk_geometry_is_contiguous(seen) &&
         wk_geometry_numel(made) == wk_geometry_numel(seen) &&
         made->sizes[made->rank - 1] == seen->sizes[seen->rank - 1] &&
         made->sizes[made->rank - 2] == seen->sizes[seen->rank - 2];
}

/* Whether `hidden` marks the rows of the softmax's input that are -inf throughout. */
static bool marks_hidden_rows(wk_view hidden, const wk_record *softmax) {
  if (!wk_view_is(&hidden, "not(x)", &hidden, NULL)) return false;
  const wk_record *any = wk_view_maker(&hidden, &wk_reduce_kernel);
  if (!any) return false;
  const wk_reduce_params *params = any->call.params;
  wk_view scores = wk_record_view(any, WK_REDUCE_INPUT, hidden.time);
  double bound = 0;
  if (!wk_view_is(&scores, "not(x)", &scores, NULL) ||
      !wk_view_is(&scores, "eq(x, a)", &scores, &bound))
    return false;
  wk_geometry by_row = any->geo[WK_REDUCE_OUTPUT];
  int last = by_row.rank - 1;
  if (last < 0 || params->op != WK_REDUCE_MAX || params->dims != 1u << last) return false;
  by_row.sizes[last] = scores.window.sizes[last];
  by_row.strides[last] = 0;
  return bound == -INFINITY && wk_geometry_equal(&by_row, &hidden.window) &&
         scores.buffer == wk_record_buffer(softmax, WK_SOFTMAX_INPUT) &&
         wk_geometry_equal(&scores.window, &softmax->geo[WK_SOFTMAX_INPUT]);
}

/* PyTorch's attention puts zeros where a plain softmax has NaN: where(hidden, 0, softmax). */
static const wk_record *find_guarded_softmax(const wk_view *weights) {
  const wk_record *where = wk_view_maker(weights, &wk_elementwise_kernel);
  if (!where || !is_whole_output(weights, where)) return NULL;
  wk_view result = wk_record_view(where, 0, weights->time), terms[3];
  if (!wk_view_is(&result, "where(x, 0, y)", terms, NULL)) return NULL;
  const wk_record *softmax = wk_view_maker(&terms[1], &wk_softmax_kernel);
  return softmax && is_whole_output(&terms[1], softmax) && marks_hidden_rows(terms[0], softmax)
             ? softmax
             : NULL;
}

static const wk_record *find_softmax(attention *a, wk_view weights) {
  wk_view_skip_copies(&weights);
  const wk_record *softmax = find_guarded_softmax(&weights);
  a->zero_when_hidden = softmax;
  if (!softmax) softmax = wk_view_maker(&weights, &wk_softmax_kernel);
  if (!softmax || !is_whole_output(&weights, softmax) ||
      weights.buffer->role != WK_BUFFER_TEMPORARY)
    return NULL;
  const wk_softmax_params *params = softmax->call.params;
  int rank = softmax->geo[0].rank;
  a->zero_when_hidden |= params->kind == WK_SOFTMAX_SAFE;
  return params->kind != WK_SOFTMAX_LOG && params->dim == rank - 1 && rank <= RANK ? softmax : NULL;
}

static void take_scales(attention *a, wk_view *view) {
  wk_view_skip_copies(view);
  for (double factor = 1;;) {
    if (wk_view_is(view, "mul(x, a)", view, &factor))
      a->scale *= factor;
    else if (wk_view_is(view, "div(x, a)", view, &factor))
      a->scale /= factor;
    else
      return;
  }
}

static bool take_product(attention *a, wk_view scores) {
  a->scale = 1;
  take_scales(a, &scores);
  const wk_record *product = wk_view_maker(&scores, &wk_matmul_kernel);
  if (!is_bare_product(product) || !is_whole_output(&scores, product)) return false;
  wk_view *query = &a->operands[WK_ATTENTION_QUERY], *key = &a->operands[WK_ATTENTION_KEY];
  *query = wk_record_view(product, WK_PRODUCT_INPUT, scores.time);
  *key = wk_record_view(product, WK_PRODUCT_WEIGHT, scores.time);
  if (!by_heads(a, query) || !by_heads(a, key)) return false;
  wk_geometry turned = key->window;
  for (int d = ROWS; d <= COLUMNS; d++) {
    key->window.sizes[d] = turned.sizes[ROWS + COLUMNS - d];
    key->window.strides[d] = turned.strides[ROWS + COLUMNS - d];
  }
  take_scales(a, query);
  take_scales(a, key);
  return isnormal((float)a->scale) && a->scale > 0;
}

static bool take_scores(attention *a, wk_view scores) {
  wk_view terms[2], *mask = &a->operands[WK_ATTENTION_MASK];
  wk_view_skip_copies(&scores);
  if (!wk_view_is(&scores, "add(x, y)", terms, NULL)) return take_product(a, scores);
  int product = !take_product(a, terms[0]);
  *mask = terms[1 - product];
  return product == 0 || take_product(a, terms[1]);
}

static bool match_attention(attention *a, const wk_record *record) {
  if (!is_bare_product(record)) return false;
  const wk_record *softmax =
      find_softmax(a, wk_record_view(record, WK_PRODUCT_INPUT, record->time));
  if (!softmax) return false;
  wk_view scores = wk_record_view(softmax, WK_SOFTMAX_INPUT, record->time);
  int rank = scores.window.rank;
  a->heads = rank >= 3 ? scores.window.sizes[rank - 3] : 1;
  a->batch = rank >= 4 ? scores.window.sizes[rank - 4] : 1;
  wk_view *output = &a->operands[WK_ATTENTION_OUTPUT], *value = &a->operands[WK_ATTENTION_VALUE];
  *output = wk_record_view(record, WK_PRODUCT_OUTPUT, record->time);
  *value = wk_record_view(record, WK_PRODUCT_WEIGHT, record->time);
  if (!by_heads(a, &scores) || !by_heads(a, output) || !by_heads(a, value)) return false;
  wk_view_skip_copies(value);
  return take_scores(a, scores);
}

/* A bias that was looked up by relative position has its heads innermost. The kernel reads a mask
 * by rows, so its maker is told to write rows. */
static void lay_out_by_rows(wk_view *mask) {
  const wk_record *maker = wk_view_maker(mask, &wk_elementwise_kernel);
  if (!maker || mask->window.strides[COLUMNS] == 1 || mask->buffer->role != WK_BUFFER_TEMPORARY)
    return;
  wk_geometry rows, moved;
  const wk_geometry *made = &maker->geo[0];
  if (!wk_geometry_init(&rows, made->dtype, made->rank, made->sizes) ||
      !wk_window_rebase(&mask->window, made, &rows, &moved) ||
      !wk_buffer_can_relocate(mask->buffer, made, &rows, NULL))
    return;
  wk_buffer_relocate(mask->buffer, made, mask->buffer, &rows, NULL);
  mask->window = moved;
}

static void fuse_pieces(wk_trace *trace, wk_record *record) {
  attention a = {0};
  if (!match_attention(&a, record)) return;
  lay_out_by_rows(&a.operands[WK_ATTENTION_MASK]);
  wk_attention_params params = {.scale = (float)a.scale, .nan_when_hidden = !a.zero_when_hidden};
  wk_draft draft;
  wk_draft_begin(&draft, trace, &wk_attention_kernel, 1, &params, sizeof params);
  for (int i = 0; i < WK_ATTENTION_OPERANDS; i++)
    wk_draft_set(&draft, i, a.operands[i].buffer, &a.operands[i].window);
  if (wk_draft_is_accepted(&draft)) wk_record_rewrite(trace, record, &draft);
}

/* How many times a copy repeats its source along its one broadcast dimension; else 1. */
static int64_t repeats_of(const wk_record *copy) {
  for (int d = 0; copy && wk_record_is_copy(copy) && d < copy->geo[1].rank; d++)
    if (copy->geo[1].strides[d] == 0 && copy->geo[1].sizes[d] > 1) return copy->geo[1].sizes[d];
  return 1;
}

static void share_heads(wk_trace *trace, wk_record *record, int operand) {
  wk_view view = wk_record_view(record, operand, record->time);
  int64_t repeats = repeats_of(wk_view_maker(&view, &wk_elementwise_kernel));
  wk_geometry shared = view.window;
  if (repeats == 1 || shared.sizes[HEADS] % repeats != 0) return;
  shared.sizes[HEADS] /= repeats;

  enum { REPEAT = HEADS + 1 };
  const int64_t *sizes = shared.sizes;
  if (!wk_geometry_reshape(
          &view.window, WK_SHAPE(sizes[BATCH], sizes[HEADS], repeats, sizes[ROWS], sizes[COLUMNS])))
    return;
  wk_view_skip_copies(&view);
  if (view.window.strides[REPEAT] != 0) return;
  shared.offset = view.window.offset;
  for (int d = 0; d < RANK; d++) shared.strides[d] = view.window.strides[d + (d >= REPEAT)];

  wk_draft draft;
  wk_draft_copy(&draft, record);
  wk_draft_set(&draft, operand, view.buffer, &shared);
  if (wk_draft_is_accepted(&draft)) wk_record_rewrite(trace, record, &draft);
}

bool wk_trace_fuse_attention(wk_trace *trace) {
  for (int time = 0; time < trace->records.count && !wk_failed(); time++) {
    wk_record *record = trace->records.at[time];
    if (wk_record_runs(record)) fuse_pieces(trace, record);
    for (int operand = WK_ATTENTION_KEY; operand <= WK_ATTENTION_VALUE; operand++)
      if (wk_record_runs(record) && record->call.kernel == &wk_attention_kernel)
        share_heads(trace, record, operand);
  }
  return !wk_failed();
}
