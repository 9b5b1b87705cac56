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

/* Elements as some call reads them. Following one back keeps its sizes and the order of its
 * elements, so all the values of a pattern that spans several calls are indexed alike. */
typedef struct wk_view {
  wk_buffer *buffer;
  wk_geometry window;
  int time;         /* when it is to be read: what it is made from must last until then */
  bool may_be_part; /* of a buffer that several calls fill, as those of a concatenation do */
} wk_view;

static inline wk_view wk_record_view(const wk_record *record, int operand, int time) {
  return (wk_view){wk_record_buffer(record, operand), record->geo[operand], time};
}

/* The one call that makes the view, if it is of this kernel and its inputs last long enough. */
const wk_record *wk_view_maker(const wk_view *view, const wk_kernel *kernel);
/* Moves the view to the source of any copies that made it. */
void wk_view_skip_copies(wk_view *view);
/* Whether the view is `pattern` of other views, which `terms` then holds in the order x, y, z, past
 * any copies. `terms` may be `view`. `constant` is optional, and receives a. */
bool wk_view_is(const wk_view *view, const char *pattern, wk_view *terms, double *constant);
