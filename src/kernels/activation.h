/* The activations that GEMM and convolution apply to a tile before it leaves the cache. */
#pragma once

#include "base/common.h"

typedef enum wk_activation_kind {
  WK_ACTIVATION_NONE,
  WK_ACTIVATION_CLAMP, /* to [low, high], keeping NaN: relu, relu6, hardtanh */
  WK_ACTIVATION_GELU,
  WK_ACTIVATION_GELU_TANH,
  WK_ACTIVATION_SILU,
  WK_ACTIVATION_SIGMOID,
  WK_ACTIVATION_TANH,
  WK_ACTIVATION_HARDSWISH,
  WK_ACTIVATION_LEAKY_RELU, /* `low` is the slope below zero */
} wk_activation_kind;

typedef struct wk_activation {
  wk_activation_kind kind;
  float low, high;
} wk_activation;

static inline const char *wk_activation_name(wk_activation_kind kind) {
  static const char *const names[] = {"none",    "clamp", "gelu",      "gelu_tanh", "silu",
                                      "sigmoid", "tanh",  "hardswish", "leaky_relu"};
  return names[kind];
}
