/* Choosing the codes and scales of a weight, a panel at a time. */
#pragma once

#include "kernels/weight_format.h"

/* `values` is [groups * WK_GROUP][16]. A channel with a NaN or an infinity gets a scale of NaN. */
typedef void wk_quantize_panel_fn(char *panel, const float *values, int64_t groups);

typedef struct wk_quantize_table {
  wk_quantize_panel_fn *int8, *int4;
} wk_quantize_table;

WK_DECLARE_ISA_TABLE(wk_quantize_table, wk_quantize)
