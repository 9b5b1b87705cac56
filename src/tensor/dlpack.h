/* The structures of DLPack 1.x, declared from its specification. */
#pragma once

#include <stdint.h>

enum { WK_DLPACK_MAJOR = 1, WK_DLPACK_CPU = 1, WK_DLPACK_READ_ONLY = 1 << 0 };

enum {
  WK_DLPACK_INT = 0,
  WK_DLPACK_UINT = 1,
  WK_DLPACK_FLOAT = 2,
  WK_DLPACK_BFLOAT = 4,
  WK_DLPACK_COMPLEX = 5,
  WK_DLPACK_BOOL = 6
};

typedef struct wk_dlpack_tensor {
  void *data;
  int32_t device_type, device_id;
  int32_t rank;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *sizes;
  int64_t *strides; /* in elements; NULL means row-major */
  uint64_t byte_offset;
} wk_dlpack_tensor;

/* Every major version keeps the members up to `deleter` where they are. */
typedef struct DLManagedTensorVersioned {
  uint32_t major, minor;
  void *manager;
  void (*deleter)(struct DLManagedTensorVersioned *self); /* may be NULL */
  uint64_t flags;
  wk_dlpack_tensor tensor;
} wk_dlpack;
