#include "subclasses/pair.h"

#include <inttypes.h>

#include "base/error.h"
#include "dispatch/subclass.h"

static const char *const names[] = {"a", "b"};

static wk_tensor *refuse_halves(const wk_geometry *a, const wk_geometry *b) {
  return wk_fail_null(WK_ERR_ARGUMENT,
                      "the halves of a TwoTensor must have the same dtype, sizes, strides and "
                      "offset, but they are %s%s with strides %s and offset %" PRId64
                      ", and %s%s with strides %s and offset %" PRId64,
                      wk_dtype_name(a->dtype), wk_sizes_text(a).text,
                      wk_ints_text(a->rank, a->strides).text, a->offset, wk_dtype_name(b->dtype),
                      wk_sizes_text(b).text, wk_ints_text(b->rank, b->strides).text, b->offset);
}

wk_tensor *wk_wrapper_pair(wk_tensor *a, wk_tensor *b) {
  if (a && b && !wk_geometry_equal(&a->geo, &b->geo)) return refuse_halves(&a->geo, &b->geo);
  wk_tensor *const halves[] = {a, b};
  return wk_wrapper_from_parts(
      &(wk_wrapper_parts){sizeof(wk_wrapper_parts), &wk_pair_class, 2, names, halves});
}

static bool is_pair(wk_box value) {
  return wk_tensor_subclass(wk_unbox_tensor(value)) == &wk_pair_class;
}

static wk_box take_half(void *name, wk_box leaf) {
  return is_pair(leaf) ? wk_box_tensor(wk_wrapper_inner(leaf.tensor, name)) : leaf;
}

static wk_box join(wk_box a, wk_box b) {
  if (!wk_box_ok(a) || !wk_box_ok(b)) return WK_INVALID;
  if (a.kind == WK_BOX_TENSOR && b.kind == WK_BOX_TENSOR)
    return wk_box_tensor(wk_wrapper_pair(a.tensor, b.tensor));
  if (!wk_box_is_sequence(a) || a.kind != b.kind || a.list->count != b.list->count)
    return wk_box_same(a, b)
               ? a
               : WK_FAIL_BOX(WK_ERR_ARGUMENT, "the halves of a TwoTensor give different answers");
  wk_box joined = wk_box_object(a.kind, wk_box_list(NULL, 0).object);
  for (int i = 0; i < a.list->count; i++)
    if (!wk_list_append(joined.list, join(a.list->at[i], b.list->at[i]))) return WK_INVALID;
  return joined;
}

/* False if something but a pair is to be written, which both halves would do in turn. */
static bool holds_only_pairs(wk_box written) {
  for (int i = 0; wk_box_is_sequence(written) && i < written.list->count; i++)
    if (!holds_only_pairs(written.list->at[i])) return false;
  return written.kind != WK_BOX_TENSOR || is_pair(written);
}

static wk_box dispatch(void *unused, const char *name, const wk_box *args, int count) {
  (void)unused;
  const wk_op *op = wk_op_find(name);
  if (!op) return WK_INVALID;
  for (int i = 0; i < op->schema->parameter_count; i++) {
    if (!op->schema->parameters[i].written || holds_only_pairs(args[i])) continue;
    /* Another class may have a pair inside. */
    if (wk_tensor_subclass(wk_unbox_tensor(args[i]))) return WK_DECLINE;
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "a TwoTensor cannot be written into the plain tensor '%s'",
                       op->schema->parameters[i].name);
  }
  wk_box a = wk_op_call_mapped(op, args, count, take_half, (void *)names[0]);
  wk_box b = wk_op_call_mapped(op, args, count, take_half, (void *)names[1]);
  return wk_aliasing_correct(op, args, count, join(a, b));
}

const wk_subclass wk_pair_class = {sizeof wk_pair_class, "TwoTensor", dispatch};
