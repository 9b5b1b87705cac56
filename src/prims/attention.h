/* The attention kernel: softmax(scale * query * key' + mask) * value. */
#pragma once

#include "dispatch/kernel.h"

typedef struct wk_attention_params {
  float scale;
  uint16_t causal; /* query i sees keys 0 to i only */
  /* A query that sees no key gets NaN, as from a plain softmax. Otherwise it gets zeros. */
  uint16_t nan_when_hidden;
} wk_attention_params;

enum {
  WK_ATTENTION_OUTPUT, /* [batch, heads, queries, value size] */
  WK_ATTENTION_QUERY,  /* [batch, heads, queries, size] */
  WK_ATTENTION_KEY,    /* [batch, key heads, keys, size] */
  WK_ATTENTION_VALUE,  /* [batch, value heads, keys, value size] */
  WK_ATTENTION_MASK,   /* optional, expanded to [batch, heads, queries, keys] */
  WK_ATTENTION_OPERANDS
};

/* Operands are float32. But the mask may be bool, where true means seen; and the key and value may
 * be float16 or bfloat16, which pays for a few queries only. No size is zero. Elements are adjacent
 * along the last dimension, and the other strides are free. The key and value heads divide the
 * heads, and each serves that many neighbouring ones. Results do not depend on the number of
 * threads. */
extern const wk_kernel wk_attention_kernel;
