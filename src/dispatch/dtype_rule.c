#include "dispatch/dtype_rule.h"

#include <string.h>

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "tensor/number.h"
#include "tensor/tree.h"

static const struct {
  const char *name;
  wk_dtype_set set;
} named_sets[] = {
    {"bool", WK_SET_BOOL},       {"integer", WK_SET_INTEGER}, {"floating", WK_SET_FLOATING},
    {"complex", WK_SET_COMPLEX}, {"real", WK_SET_REAL},       {"all", WK_SET_ALL},
};

static const char *const promotion_names[] = {"none", "widen", "common", "float"};

static bool spells(const char *text, size_t length, const char *name) {
  return name && strncmp(name, text, length) == 0 && !name[length];
}

static wk_dtype_set find_set(const char *name, size_t length) {
  for (int i = 0; i < WK_COUNT(named_sets); i++)
    if (spells(name, length, named_sets[i].name)) return named_sets[i].set;
  for (int dtype = 0; dtype < WK_DTYPE_LIMIT; dtype++)
    if (spells(name, length, wk_dtypes[dtype].name)) return WK_DTYPE_BIT(dtype);
  return 0;
}

bool wk_dtype_rule_parse(wk_dtype_rule *rule, const char *dtypes, const char *promotion) {
  rule->accepted = 0;
  for (const char *at = dtypes ? dtypes : "all"; *at; at += strspn(at, "| ")) {
    size_t length = strcspn(at, "| ");
    if (!find_set(at, length))
      return wk_fail(
          WK_ERR_SCRIPT,
          "'%.*s' is not one of bool, integer, floating, complex, real and all, nor a dtype",
          (int)length, at);
    rule->accepted |= find_set(at, length);
    at += length;
  }
  for (int i = 0; i < WK_COUNT(promotion_names); i++) {
    rule->promotion = (wk_promotion_rule)i;
    if (!promotion || strcmp(promotion, promotion_names[i]) == 0) return true;
  }
  return wk_fail(WK_ERR_SCRIPT, "'%s' is not one of none, widen, common and float", promotion);
}

typedef struct ruled {
  wk_callable callable;
  wk_dtype_rule rule;
  int dtype_parameter;
  wk_callable *body;
} ruled;

/* Tensors whose dtype is in `from` become `to`. */
typedef struct conversion {
  wk_dtype_set from;
  wk_dtype to;
} conversion;

static wk_box convert_leaf(void *context, wk_box leaf) {
  const conversion *c = context;
  if (leaf.kind != WK_BOX_TENSOR) return leaf;
  wk_dtype dtype = leaf.tensor->geo.dtype;
  /* A wrapped number must become a true tensor, or a formula on it alone would be in float32. */
  bool is_ready = dtype == c->to && !leaf.tensor->is_number;
  if (is_ready || !(c->from & WK_DTYPE_BIT(dtype))) return leaf;
  return WK_CALL("aten::_to_copy", leaf, wk_box_int(c->to));
}

static bool holds_tensors(wk_box value) {
  if (value.kind != WK_BOX_LIST) return value.kind == WK_BOX_TENSOR;
  for (int i = 0; i < value.list->count; i++)
    if (value.list->at[i].kind == WK_BOX_TENSOR) return true;
  return false;
}

/* Of the tensors alone: a Scalar parameter, such as a slope or a threshold, promotes nothing. */
static wk_dtype common_dtype(const wk_box *args, int count) {
  wk_promotion promotion = {0};
  for (int i = 0; i < count; i++)
    if (holds_tensors(args[i])) wk_promotion_add(&promotion, args[i]);
  return wk_promotion_result(&promotion);
}

static wk_box call_ruled(wk_callable *callable, const wk_box *args, int count) {
  const ruled *self = (const ruled *)callable;
  wk_promotion_rule promotion = self->rule.promotion;
  wk_dtype common = common_dtype(args, count);
  if (!wk_dtype_check(common, self->rule.accepted)) return WK_INVALID;
  if (promotion == WK_PROMOTE_NONE) return wk_callable_call(self->body, args, count);
  if (promotion == WK_PROMOTE_FLOAT && wk_dtype_is_exact(common)) common = WK_FLOAT32;

  conversion in = {WK_SET_ALL, wk_dtype_widened(common)};
  if (promotion == WK_PROMOTE_WIDEN)
    in = (conversion){WK_DTYPE_BIT(WK_FLOAT16) | WK_DTYPE_BIT(WK_BFLOAT16), WK_FLOAT32};
  wk_box converted[WK_MAX_PARAMETERS];
  for (int i = 0; i < count; i++) {
    converted[i] = holds_tensors(args[i]) ? wk_tree_map(args[i], convert_leaf, &in) : args[i];
    if (!wk_box_ok(converted[i])) return WK_INVALID;
  }

  wk_box result = wk_callable_call(self->body, converted, count);
  bool dtype_given = self->dtype_parameter >= 0 && !wk_box_is_none(args[self->dtype_parameter]);
  if (dtype_given || wk_dtype_widened(common) == common) return result;
  return wk_tree_map(result, convert_leaf, &(conversion){WK_DTYPE_BIT(WK_FLOAT32), common});
}

static void finalize_ruled(void *self) { wk_release(((ruled *)self)->body); }

wk_callable *wk_dtype_rule_wrap(wk_dtype_rule rule, int dtype_parameter, wk_callable *body) {
  if (!body || (rule.accepted == WK_SET_ALL && rule.promotion == WK_PROMOTE_NONE)) return body;
  ruled *made = wk_object_new(sizeof *made, finalize_ruled);
  if (!made) return NULL;
  made->callable.call = call_ruled;
  made->rule = rule;
  made->dtype_parameter = dtype_parameter;
  made->body = wk_retain(body);
  return &made->callable;
}
