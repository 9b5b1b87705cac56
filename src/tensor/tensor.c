#include "tensor/tensor.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/memory.h"

static _Thread_local bool fake_mode;

bool wk_fake_mode_set(bool on) {
  bool before = fake_mode;
  fake_mode = on;
  return before;
}

static void finalize_storage(void *self) {
  wk_storage *storage = self;
  if (storage->owns_data) wk_data_free(storage->data, storage->bytes);
  wk_release(storage->owner);
}

wk_storage *wk_storage_borrow(void *data, size_t bytes, wk_storage_kind kind, void *owner) {
  static _Atomic uint64_t last_id;
  wk_storage *storage = wk_object_new(sizeof *storage, finalize_storage);
  if (!storage) return NULL;
  storage->data = data;
  storage->bytes = bytes;
  storage->kind = kind;
  storage->owner = wk_retain(owner);
  storage->id = atomic_fetch_add_explicit(&last_id, 1, memory_order_relaxed) + 1;
  return storage;
}

bool wk_storage_materialize(wk_storage *storage) {
  if (!(storage->data = wk_data_alloc(storage->bytes))) return false;
  storage->owns_data = true;
  storage->kind = WK_STORAGE_VARIABLE;
  return true;
}

wk_storage *wk_storage_new(size_t bytes) {
  wk_storage *storage = wk_storage_borrow(NULL, bytes, WK_STORAGE_FAKE, NULL);
  return storage && wk_storage_materialize(storage) ? storage : NULL;
}

wk_storage *wk_storage_clone(const wk_storage *storage) {
  wk_storage *copy = wk_storage_new(storage->bytes);
  if (copy && storage->bytes) memcpy(copy->data, storage->data, storage->bytes);
  return copy;
}

bool wk_geometry_measure(const wk_geometry *geo, size_t *bytes) {
  if (!wk_dtype_is_valid(geo->dtype))
    return wk_fail(WK_ERR_ARGUMENT, "%d is not a dtype", (int)geo->dtype);
  if (!wk_sizes_check(geo->dtype, geo->rank, geo->sizes)) return false;

  int64_t end = 0, reach;
  bool valid = geo->offset >= 0 && wk_add_fits(geo->offset, 1, &end);
  for (int d = 0; valid && d < geo->rank; d++)
    valid = geo->strides[d] >= 0 &&
            wk_mul_fits(wk_max(geo->sizes[d] - 1, 0), geo->strides[d], &reach) &&
            wk_add_fits(end, reach, &end);
  if (!valid || !wk_mul_fits(end, wk_dtype_size(geo->dtype), &end) || end > WK_MAX_TENSOR_BYTES)
    return wk_fail(WK_ERR_ARGUMENT, "strides %s and offset %" PRId64 " are negative or too large",
                   wk_ints_text(geo->rank, geo->strides).text, geo->offset);
  *bytes = wk_geometry_numel(geo) ? (size_t)end : 0;
  return true;
}

static void finalize_tensor(void *self) {
  wk_tensor *tensor = self;
  wk_release(tensor->storage);
  wk_release(tensor->wrapper);
  wk_release(tensor->base);
  wk_release(tensor->history);
}

void wk_tensor_set_history(wk_tensor *tensor, struct wk_history *history, int output) {
  wk_retain(history);
  wk_release(tensor->history);
  wk_release(tensor->base);
  tensor->base = NULL;
  tensor->history = history;
  tensor->output = output;
}

static wk_tensor *new_tensor(wk_storage *storage, const wk_geometry *geo) {
  wk_tensor *tensor = storage ? wk_object_new(sizeof *tensor, finalize_tensor) : NULL;
  if (!tensor) return NULL;
  tensor->storage = wk_retain(storage);
  /* The rest is zero already, and a copy of the whole is a slow string instruction on x86. */
  tensor->geo.dtype = geo->dtype;
  tensor->geo.rank = geo->rank;
  tensor->geo.offset = geo->offset;
  for (int d = 0; d < geo->rank; d++) {
    tensor->geo.sizes[d] = geo->sizes[d];
    /* Only a stride that is never taken can be this large, so any other serves. */
    tensor->geo.strides[d] = geo->strides[d] > WK_MAX_TENSOR_BYTES ? 0 : geo->strides[d];
  }
  return tensor;
}

wk_tensor *wk_tensor_over(wk_storage *storage, const wk_geometry *geo) {
  size_t bytes = 0;
  if (!storage || !wk_geometry_measure(geo, &bytes)) return NULL;
  if (bytes > storage->bytes)
    return wk_fail_null(WK_ERR_ARGUMENT,
                        "sizes %s, strides %s and offset %" PRId64
                        " need %zu bytes, but the storage has %zu",
                        wk_sizes_text(geo).text, wk_ints_text(geo->rank, geo->strides).text,
                        geo->offset, bytes, storage->bytes);
  return new_tensor(storage, geo);
}

wk_tensor *wk_tensor_view(wk_tensor *base, const wk_geometry *geo) {
  wk_tensor *view = base ? wk_tensor_over(base->storage, geo) : NULL;
  if (view) view->base = wk_retain(wk_tensor_root(base));
  return view;
}

wk_tensor *wk_tensor_expand(wk_tensor *tensor, int rank, const int64_t *sizes) {
  if (!tensor || wk_geometry_has_sizes(&tensor->geo, rank, sizes)) return tensor;
  wk_geometry geo = tensor->geo;
  return wk_geometry_expand(&geo, rank, sizes) ? wk_tensor_view(tensor, &geo) : NULL;
}

static wk_tensor *allocate(const wk_geometry *geo, bool fake) {
  size_t bytes = 0;
  if (wk_failed() || !wk_geometry_measure(geo, &bytes)) return NULL;
  return new_tensor(
      fake ? wk_storage_borrow(NULL, bytes, WK_STORAGE_FAKE, NULL) : wk_storage_new(bytes), geo);
}

wk_tensor *wk_tensor_empty_strided(const wk_geometry *geo) { return allocate(geo, fake_mode); }

wk_tensor *wk_tensor_empty(wk_dtype dtype, int rank, const int64_t *sizes) {
  if (!wk_dtype_is_valid(dtype))
    return wk_fail_null(WK_ERR_ARGUMENT, "%d is not a dtype", (int)dtype);
  if (rank > 0 && !sizes) return wk_fail_null(WK_ERR_ARGUMENT, "the argument 'sizes' is NULL");
  wk_geometry geo;
  return wk_geometry_init(&geo, dtype, rank, sizes) ? allocate(&geo, fake_mode) : NULL;
}

wk_tensor *wk_tensor_empty_like(wk_tensor *like, wk_dtype dtype) {
  if (!like) return NULL;
  wk_geometry geo = like->geo;
  int order[WK_MAX_RANK];
  wk_geometry_order(&geo, order);
  wk_geometry_lay_out(&geo, order);
  geo.dtype = dtype;
  return allocate(&geo, fake_mode);
}

wk_tensor *wk_tensor_host(wk_dtype dtype, int rank, const int64_t *sizes) {
  wk_geometry geo;
  return wk_geometry_init(&geo, dtype, rank, sizes) ? allocate(&geo, false) : NULL;
}

wk_tensor *wk_tensor_literal(wk_dtype dtype, int rank, const int64_t *sizes, const void *data) {
  wk_tensor *tensor = wk_tensor_host(dtype, rank, sizes);
  if (!tensor) return NULL;
  if (tensor->storage->bytes) memcpy(tensor->storage->data, data, tensor->storage->bytes);
  tensor->storage->kind = WK_STORAGE_LITERAL;
  return tensor;
}

wk_dtype wk_tensor_dtype(const wk_tensor *tensor) {
  return tensor ? tensor->geo.dtype : WK_FLOAT32;
}

int wk_tensor_rank(const wk_tensor *tensor) { return tensor ? tensor->geo.rank : WK_NO_RANK; }

int64_t wk_tensor_numel(const wk_tensor *tensor) {
  return tensor ? wk_geometry_numel(&tensor->geo) : 0;
}

int64_t wk_tensor_size(const wk_tensor *tensor, int dim) {
  if (!tensor) return 0;
  int rank = tensor->geo.rank;
  if (dim >= -rank && dim < rank) return tensor->geo.sizes[dim < 0 ? dim + rank : dim];
  wk_fail(WK_ERR_ARGUMENT, "a tensor of sizes %s has no dimension %d",
          wk_sizes_text(&tensor->geo).text, dim);
  return 0;
}

bool wk_tensors_may_overlap(const wk_tensor *a, const wk_tensor *b) {
  if (a->storage != b->storage || wk_tensor_numel(a) == 0 || wk_tensor_numel(b) == 0) return false;
  int64_t size_a = wk_dtype_size(a->geo.dtype), size_b = wk_dtype_size(b->geo.dtype);
  return a->geo.offset * size_a < (b->geo.offset + wk_geometry_span(&b->geo)) * size_b &&
         b->geo.offset * size_b < (a->geo.offset + wk_geometry_span(&a->geo)) * size_a;
}
