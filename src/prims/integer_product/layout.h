/* How wk_integer_product_kernel lays its operands out.
 *
 * At each run the input is *staged*: copied, with its padding, into the form that the tiles read,
 * as [group][image][depth][height][width][channel]. A window then has no edges, and a whole row of
 * it is one run. A depthwise input is staged as one group of unsigned bytes.
 *
 * The weight is packed in panels with a depth of [tap][channel], each followed by the sums of its
 * columns. Each group starts a new panel. */
#pragma once

#include "prims/integer_product.h"

typedef struct wk_integer_layout {
  wk_image in, out;
  wk_window window;
  bool is_depthwise;
  int64_t groups;          /* 1 if it is depthwise */
  int64_t inputs, outputs; /* the channels of one group */
  int64_t padded_inputs;
  int64_t taps, group_panels;
  int64_t code_bytes, panel_bytes; /* without and with the sums */
  wk_image staged;                 /* of one group, with strides in bytes */
  int64_t group_bytes;
} wk_integer_layout;

/* False if the padding would dwarf the images, the staged input would be larger than any tensor, or
 * a sum could overflow where it may not. */
bool wk_integer_layout_fits(const wk_call *call);
wk_integer_layout wk_integer_layout_of(const wk_call *call);

size_t wk_integer_packed_size(const wk_call *call, int operand, uint64_t *format);
void wk_integer_pack(const wk_call *call, int operand, const void *source, void *packed,
                     wk_pool *pool);
/* What is added to a weight's level, to give its code in a panel. */
int wk_integer_code_shift(const wk_integer_layout *layout, wk_dtype dtype);
/* A panel that sums each row, in its first column. */
void wk_integer_pack_ones(const wk_integer_layout *layout, int8_t *panel);

/* The scale and zero point of an image. */
wk_strip_row wk_integer_input_row(const wk_call *call, const wk_frame *frame, int64_t image);
/* Into the start of the shared scratch memory. Each thread's must hold one line of bytes. */
void wk_integer_stage(const wk_call *call, const wk_frame *frame, const wk_integer_layout *layout);
