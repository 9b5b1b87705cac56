#include "program/quantize.h"

#include "dispatch/dispatch.h"
#include "subclasses/quantized.h"

wk_tensor *wk_weight_quantize(wk_tensor *weight, const wk_weight_use *use,
                              wk_quantization quantization, wk_slab *slab) {
  if (!weight || quantization == WK_QUANTIZE_NONE || use->channel_dim < 0) return weight;
  /* A language model's tied table also scores every token, where errors do the most harm. */
  bool is_sensitive = use->is_table && use->is_multiplied;
  wk_weight_format format =
      quantization == WK_QUANTIZE_INT4 && !is_sensitive ? WK_WEIGHT_INT4 : WK_WEIGHT_INT8;
  if (!wk_quantized_suits(&weight->geo, use->channel_dim, format)) return weight;
  return wk_quantized_new(weight, use->channel_dim, format, slab);
}

typedef struct quantizer {
  wk_quantization quantization;
  wk_weight_uses uses;
  wk_list *results; /* for each use, its weight's replacement, or None so far */
  wk_slab slab;
} quantizer;

/* What has replaced the weight's transpose, if the program holds that as a weight too. */
static wk_box replaced_transpose(const quantizer *q, wk_tensor *weight) {
  wk_tensor *transpose = wk_unbox_tensor(WK_CALL("aten::t", wk_box_tensor(weight)));
  const wk_weight_use *use = transpose ? wk_weight_uses_get(&q->uses, transpose) : NULL;
  return use ? q->results->at[use - q->uses.at] : WK_NONE;
}

static wk_tensor *replace_weight(void *user, const char *name, wk_tensor *weight) {
  (void)name;
  quantizer *q = user;
  const wk_weight_use *use = wk_weight_uses_get(&q->uses, weight);
  if (!use) return weight;
  wk_box twin = replaced_transpose(q, weight);
  if (!wk_box_is_none(twin)) return wk_unbox_tensor(WK_CALL("aten::t", twin));
  wk_tensor *result = wk_weight_quantize(weight, use, q->quantization, &q->slab);
  return wk_list_set(q->results, (int)(use - q->uses.at), wk_box_tensor(result)) ? result : NULL;
}

bool wk_program_quantize(wk_program *program, wk_quantization quantization) {
  if (quantization == WK_QUANTIZE_NONE) return true;
  wk_scope scope = wk_scope_begin();
  quantizer q = {quantization, .results = wk_box_list(NULL, 0).list};
  bool ok = q.results && wk_program_find_weight_uses(program, &q.uses);
  for (int i = 0; ok && i < q.uses.count; i++) ok = wk_list_append(q.results, WK_NONE);
  ok = ok && wk_program_map_weights(program, replace_weight, &q);
  wk_weight_uses_free(&q.uses);
  wk_slab_free(&q.slab);
  wk_scope_end(scope, NULL);
  return ok;
}
