/* What the readers share: little-endian fields, and storage made from a file's bytes. */
#pragma once

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "tensor/box.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are used as files store them");

/* In bytes. Storage that is aligned to this can be viewed as any dtype. */
enum { WK_LARGEST_ELEMENT = 16 };

/* An unsigned field of at most 8 bytes. */
static inline uint64_t wk_field_read(const uint8_t *at, size_t size) {
  uint64_t value = 0;
  memcpy(&value, at, size);
  return value;
}

static inline void wk_field_append(wk_text *out, uint64_t value, size_t size) {
  wk_text_append(out, &value, size);
}

static inline bool wk_blob_starts_with(const wk_blob *blob, const char *prefix) {
  return blob->size >= strlen(prefix) && memcmp(blob->data, prefix, strlen(prefix)) == 0;
}

/* Of a dense tensor. */
static inline size_t wk_tensor_bytes(const wk_tensor *tensor) {
  return (size_t)wk_tensor_numel(tensor) * (size_t)wk_dtype_size(tensor->geo.dtype);
}

/* Shows `visit` the whole blob, a piece at a time. The pages of a large mapping are given back as
 * it goes, so that one pass over a file never makes all of it resident. */
typedef void wk_piece_fn(void *context, const uint8_t *piece, size_t size);
void wk_blob_stream(const wk_blob *blob, wk_piece_fn *visit, void *context);

/* A weight lies in the blob if that is aligned to `alignment` bytes. All else is a copy. */
wk_storage *wk_storage_from_blob(wk_blob *blob, wk_storage_kind kind, int alignment);

/* A vector of as many elements as the storage has room for. It passes NULL through. */
wk_tensor *wk_tensor_over_all(wk_storage *storage, wk_dtype dtype);

/* The elements of an unsigned dtype that Wick lacks, of 2, 4 or 8 bytes, as storage of int64. */
wk_storage *wk_storage_from_unsigned(const wk_blob *blob, int size, wk_storage_kind kind);
