/* Vector programs: the one kernel behind every elementwise operator, copy, cast and fill.
 *
 * A program is a list of instructions in SSA form, interpreted over blocks that fit L1. The result
 * of each is rounded to its dtype, and the last is stored. So putting one program in the place of
 * another's load, which is how the planner fuses, changes no value. */
#pragma once

#include "dispatch/kernel.h"
#include "kernels/opcodes.h"

enum { WK_MAX_INSTRUCTIONS = 48, WK_MAX_VECTOR_INPUTS = 12 };

typedef struct wk_instruction {
  uint16_t opcode;
  uint16_t dtype; /* of the result */
  /* Earlier instructions; 0 where unused. For a load, args[0] is the call's operand, from 1. */
  uint32_t args[3];
  /* A constant: `integer` for an exact dtype, else `parts` (real, imaginary). Otherwise zero. */
  union {
    int64_t integer;
    double parts[2];
  };
} wk_instruction;

/* Parameters: the instructions, so their number is params_size / sizeof(wk_instruction).
 * Operands: the output, of the last instruction's dtype; then the inputs, expanded to its sizes.
 * A lone load is a copy. */
extern const wk_kernel wk_elementwise_kernel;

int wk_opcode_arity(wk_opcode opcode);
const char *wk_opcode_name(wk_opcode opcode);

static inline bool wk_opcode_compares(wk_opcode opcode) {
  return opcode >= WK_OPCODE_EQ && opcode <= WK_OPCODE_LE;
}

/* A constant's immediate, before it is converted to the instruction's dtype. */
wk_box wk_instruction_number(const wk_instruction *constant);
