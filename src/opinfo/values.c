#include "opinfo/values.h"

#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "tensor/memo.h"
#include "tensor/number.h"
#include "tensor/tree.h"

/* ---- Layouts ---- */

const char *wk_layout_name(wk_layout layout) {
  static const char *const names[] = {"row-major", "padded", "channels-last", "scattered"};
  return names[layout];
}

static void lay_out(wk_geometry *geo, wk_layout layout) {
  if (layout == WK_LAYOUT_CHANNELS_LAST && geo->rank >= 3) {
    wk_geometry_lay_out_channels_last(geo);
    return;
  }
  bool scattered = layout == WK_LAYOUT_SCATTERED, padded = layout == WK_LAYOUT_PADDED_ROWS;
  int64_t stride = scattered ? 2 : 1;
  for (int i = 0; i < geo->rank; i++) {
    int d = scattered ? i : geo->rank - 1 - i;
    geo->strides[d] = stride;
    stride *= wk_max(geo->sizes[d], 1) + (padded && i == 0 ? 2 : 0);
  }
  geo->offset = scattered || padded ? 2 : 0;
}

wk_tensor *wk_poisoned_like(const wk_tensor *like, wk_dtype dtype, wk_layout layout) {
  if (!like) return NULL;
  wk_geometry geo = like->geo;
  geo.dtype = dtype;
  lay_out(&geo, layout);
  size_t bytes = (size_t)((geo.offset + wk_geometry_span(&geo)) * wk_dtype_size(dtype));
  wk_storage *storage = wk_storage_new(bytes);
  /* Set bits make a NaN of every float. A bool has no spare value. */
  int poison = dtype == WK_BOOL ? 1 : wk_dtype_is_exact(dtype) ? 0x55 : 0xff;
  if (storage && bytes > 0) memset(storage->data, poison, bytes);
  return wk_tensor_over(storage, &geo);
}

wk_tensor *wk_laid_out(const wk_tensor *source, wk_dtype dtype, wk_layout layout) {
  wk_tensor *copy = wk_poisoned_like(source, dtype, layout);
  if (!copy) return NULL;
  copy->is_number = source->is_number;
  for (int64_t i = 0, count = wk_tensor_numel(copy); i < count; i++) {
    void *to = wk_element_at(copy, i), *from = wk_element_at(source, i);
    if (dtype == source->geo.dtype)
      memcpy(to, from, (size_t)wk_dtype_size(dtype));
    else
      wk_element_store(dtype, to, wk_element_load(source->geo.dtype, from));
  }
  return copy;
}

/* ---- Duplicates ---- */

static wk_storage *clone_storage(wk_storage *storage) { return wk_storage_clone(storage); }

static wk_storage *fake_storage(wk_storage *storage) {
  return wk_storage_borrow(NULL, storage->bytes, WK_STORAGE_FAKE, NULL);
}

static wk_box duplicate_leaf(void *memo, wk_box leaf) {
  if (leaf.kind != WK_BOX_TENSOR || leaf.tensor->is_number) return leaf;
  return wk_box_tensor(wk_storage_memo_map(memo, leaf.tensor));
}

wk_box wk_duplicate(wk_box tree, bool fake) {
  wk_storage_memo memo = {fake ? fake_storage : clone_storage};
  wk_box copy = wk_failed() ? WK_INVALID : wk_tree_map(tree, duplicate_leaf, &memo);
  wk_storage_memo_free(&memo);
  return copy;
}

/* A plan's results have storage objects of their own, over the memory of its arguments. */
static bool same_memory(const wk_storage *a, const wk_storage *b) {
  return a == b || (a->data && a->data == b->data && a->bytes > 0 && b->bytes > 0);
}

bool wk_share_memory(wk_box a, wk_box b) {
  if (wk_box_is_sequence(a)) {
    for (int i = 0; i < a.list->count; i++)
      if (wk_share_memory(a.list->at[i], b)) return true;
    return false;
  }
  if (a.kind != WK_BOX_TENSOR) return false;
  if (wk_box_is_sequence(b)) return wk_share_memory(b, a);
  return b.kind == WK_BOX_TENSOR && same_memory(a.tensor->storage, b.tensor->storage);
}

/* ---- Comparison ---- */

static double complex as_complex(wk_box number) {
  double parts[] = {wk_unbox_real(number), number.kind == WK_BOX_COMPLEX ? number.parts[1] : 0};
  double complex value;
  memcpy(&value, parts, sizeof value);
  return value;
}

static bool is_finite(double complex z) { return isfinite(creal(z)) && isfinite(cimag(z)); }

static bool same_part(double a, double b) { return a == b || (isnan(a) && isnan(b)); }

static bool numbers_agree(wk_box got, wk_box want, wk_dtype dtype, const wk_tolerances *allowed) {
  if (wk_dtype_is_exact(dtype)) return wk_box_same(got, want);
  double complex a = as_complex(got), b = as_complex(want);
  if (!is_finite(a) || !is_finite(b))
    return same_part(creal(a), creal(b)) && same_part(cimag(a), cimag(b));
  return a == b || cabs(a - b) <= allowed->of[dtype].atol + allowed->of[dtype].rtol * cabs(b);
}

static bool fail_unequal(wk_box got, wk_box want) {
  wk_text text = {0};
  wk_box_print(&text, got);
  wk_text_printf(&text, " instead of ");
  wk_box_print(&text, want);
  wk_fail(WK_ERR_RUNTIME, "%s", wk_text_string(&text));
  wk_text_free(&text);
  return false;
}

static bool same_bytes(const wk_tensor *a, const wk_tensor *b) {
  size_t bytes = (size_t)(wk_geometry_span(&a->geo) * wk_dtype_size(a->geo.dtype));
  return wk_geometry_equal(&a->geo, &b->geo) &&
         memcmp(wk_tensor_address(a), wk_tensor_address(b), bytes) == 0;
}

static bool compare_elements(const wk_tensor *got, const wk_tensor *want,
                             const wk_tolerances *allowed) {
  wk_dtype dtype = got->geo.dtype;
  int64_t count = wk_tensor_numel(got);
  if (count == 0 || same_bytes(got, want)) return true;
  if (want->geo.dtype != dtype && !(want = wk_laid_out(want, dtype, WK_LAYOUT_ROW_MAJOR)))
    return false;
  for (int64_t i = 0; i < count; i++) {
    const void *a = wk_element_at(got, i), *b = wk_element_at(want, i);
    if (memcmp(a, b, (size_t)wk_dtype_size(dtype)) == 0) continue;
    wk_box x = wk_element_load(dtype, a), y = wk_element_load(dtype, b);
    if (numbers_agree(x, y, dtype, allowed)) continue;
    fail_unequal(x, y);
    return wk_error_prefix("element %" PRId64, i);
  }
  return true;
}

static bool compare_tensors(const wk_tensor *got, const wk_tensor *want, unsigned aspects,
                            const wk_tolerances *allowed) {
  const wk_geometry *a = &got->geo, *b = &want->geo;
  if (!wk_geometry_same_sizes(a, b))
    return wk_fail(WK_ERR_RUNTIME, "the sizes are %s instead of %s", wk_sizes_text(a).text,
                   wk_sizes_text(b).text);
  if ((aspects & WK_SAME_DTYPES) && a->dtype != b->dtype)
    return wk_fail(WK_ERR_RUNTIME, "the dtype is %s instead of %s", wk_dtype_name(a->dtype),
                   wk_dtype_name(b->dtype));
  if ((aspects & WK_SAME_STRIDES) && wk_tensor_numel(got) > 0 && !wk_geometry_equal(a, b))
    return wk_fail(WK_ERR_RUNTIME,
                   "the strides are %s from %" PRId64 " instead of %s from %" PRId64,
                   wk_ints_text(a->rank, a->strides).text, a->offset,
                   wk_ints_text(b->rank, b->strides).text, b->offset);
  if (!(aspects & WK_SAME_VALUES)) return true;
  if (wk_tensor_is_fake(got) || wk_tensor_is_fake(want))
    return wk_fail(WK_ERR_RUNTIME, "the tensor is fake");
  return compare_elements(got, want, allowed);
}

bool wk_compare(wk_box got, wk_box want, unsigned aspects, const wk_tolerances *tolerances) {
  if (wk_failed()) return false;
  if (wk_box_is_sequence(got) && wk_box_is_sequence(want) && got.list->count == want.list->count) {
    for (int i = 0; i < got.list->count; i++)
      if (!wk_compare(got.list->at[i], want.list->at[i], aspects, tolerances))
        return wk_error_prefix("item %d", i);
    return true;
  }
  if (got.kind != want.kind) return fail_unequal(got, want);
  if (got.kind == WK_BOX_TENSOR)
    return compare_tensors(got.tensor, want.tensor, aspects, tolerances);
  bool agree = wk_box_is_number(got) ? numbers_agree(got, want, wk_number_dtype(got), tolerances)
                                     : wk_box_same(got, want);
  return agree || fail_unequal(got, want);
}
