/* Recognising formulas in the vector programs of elementwise records. */
#pragma once

#include "plan/trace.h"
#include "prims/elementwise.h"

static inline int wk_program_length(const wk_call *call) {
  return (int)(call->params_size / sizeof(wk_instruction));
}

static inline bool wk_record_is_copy(const wk_record *record) {
  const wk_instruction *program = record->call.params;
  return record->call.kernel == &wk_elementwise_kernel && wk_program_length(&record->call) == 1 &&
         program->opcode == WK_OPCODE_LOAD && record->call.count == 2;
}

/* What the letters of a pattern stood for. */
typedef struct wk_match {
  int operands[3];     /* x, y and z; 0 where the pattern has no such letter */
  double constants[3]; /* a, b and c */
} wk_match;

/* Whether the record is an elementwise one that computes just `pattern`, such as
 * "mul(x, add(y, 0.5))", with no cast. x, y and z match input operands, a, b and c any floating
 * constants, and a number one that equals it to five digits. add and mul match either way round. */
bool wk_record_matches(const wk_record *record, const char *pattern, wk_match *match);
