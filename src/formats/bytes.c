/* Storage made from a file's bytes. */
#include "formats/bytes.h"

#include "base/error.h"
#include "base/system.h"

enum { PIECE = 2 << 20, WORTH_EVICTING = 64 << 10 };

void wk_blob_stream(const wk_blob *blob, wk_piece_fn *visit, void *context) {
  bool evict = blob->file_backed && blob->size >= WORTH_EVICTING;
  for (size_t done = 0, size; done < blob->size; done += size) {
    const uint8_t *piece = blob->data + done;
    /* Pieces end on page boundaries, or the page between two would stay. */
    size = PIECE - (uintptr_t)piece % PIECE;
    if (size > blob->size - done) size = blob->size - done;
    visit(context, piece, size);
    if (evict) wk_pages_evict(piece, size);
  }
}

static void copy_piece(void *context, const uint8_t *piece, size_t size) {
  char **next = context;
  memcpy(*next, piece, size);
  *next += size;
}

wk_storage *wk_storage_from_blob(wk_blob *blob, wk_storage_kind kind, int alignment) {
  if (!blob) return NULL;
  bool in_place = kind == WK_STORAGE_WEIGHT && (uintptr_t)blob->data % (size_t)alignment == 0;
  wk_storage *storage = in_place ? wk_storage_borrow((void *)blob->data, blob->size, kind, blob)
                                 : wk_storage_new(blob->size);
  if (!storage) return NULL;
  char *next = storage->data;
  if (!in_place) wk_blob_stream(blob, copy_piece, &next);
  storage->kind = kind;
  storage->file_backed = in_place && blob->file_backed;
  return storage;
}

wk_tensor *wk_tensor_over_all(wk_storage *storage, wk_dtype dtype) {
  if (!storage) return NULL;
  int64_t count = (int64_t)storage->bytes / wk_dtype_size(dtype);
  wk_geometry flat;
  return wk_geometry_init(&flat, dtype, 1, &count) ? wk_tensor_over(storage, &flat) : NULL;
}

wk_storage *wk_storage_from_unsigned(const wk_blob *blob, int size, wk_storage_kind kind) {
  if (!blob) return NULL;
  size_t count = blob->size / (size_t)size;
  wk_storage *storage = wk_storage_new(count * sizeof(int64_t));
  if (!storage) return NULL;
  for (size_t i = 0; i < count; i++) {
    uint64_t value = wk_field_read(blob->data + i * (size_t)size, (size_t)size);
    if (value > INT64_MAX)
      return wk_fail_null(WK_ERR_UNSUPPORTED, "the uint64 value %llu does not fit in int64",
                          (unsigned long long)value);
    ((int64_t *)storage->data)[i] = (int64_t)value;
  }
  storage->kind = kind;
  return storage;
}
