/* A vector program lowered to calls of row functions, over numbered slots that each hold a block.
 *
 * The first slots stand for the call's operands, and the rest are registers. Work that is the same
 * for every block, because it depends only on constants and invariant inputs, is set apart so that
 * a thread does it once. */
#pragma once

#include "kernels/rows.h"
#include "prims/elementwise.h"

enum {
  /* At worst two arguments take two conversions each, and so does the result. */
  WK_MAX_STEPS = 7 * WK_MAX_INSTRUCTIONS,
  WK_MAX_SLOTS = 256,
  WK_OUTPUT_SLOT = 0
};

typedef struct wk_row_step {
  wk_row_fn *row;
  uint8_t target, sources[3];
  bool divides_integers; /* so its second source must hold no zero */
} wk_row_step;

typedef struct wk_slot_constant {
  _Alignas(double) char element[16];
  uint8_t slot, size;
} wk_slot_constant;

typedef struct wk_lowered {
  int slot_count, constant_count;
  int invariant_steps, step_count; /* the invariant steps come first */
  int result;                      /* the slot that holds it in the end */
  int widest;                      /* bytes of an element */
  int cost;                        /* of one element, in additions */
  wk_slot_constant constants[WK_MAX_INSTRUCTIONS];
  wk_row_step steps[WK_MAX_STEPS];
} wk_lowered;

/* `invariant` has a bit for each operand whose block never changes. Only the last step can write
 * the output's slot. False if some instruction does not exist for its dtype. */
bool wk_lower_program(wk_lowered *lowered, const wk_call *call, uint32_t invariant);
