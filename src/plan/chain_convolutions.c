/* Joining convolutions that are bound by memory into one call, which never stores the large images
 * between them (prims/convolution.h). MobileNet's expand, depthwise and project are the pattern. */
#include <string.h>

#include "plan/rewrites.h"
#include "prims/convolution.h"

typedef struct chain {
  wk_record *members[WK_MOST_STAGES];
  int count;
  wk_chain_params params;
  wk_draft draft;
} chain;

static bool is_convolution(const wk_record *record) {
  return wk_record_runs(record) && record->call.kernel == &wk_convolution_kernel;
}

static void append(chain *c, wk_record *record) {
  int stage = c->count++;
  c->members[stage] = record;
  memcpy(&c->params.stages[stage], record->call.params, sizeof c->params.stages[stage]);
  c->params.heights[stage] = record->geo[0].sizes[2];
  c->params.widths[stage] = record->geo[0].sizes[3];
  wk_draft_set(&c->draft, WK_PRODUCT_OUTPUT, wk_record_buffer(record, 0), &record->geo[0]);
  for (int i = WK_PRODUCT_WEIGHT; i < WK_PRODUCT_OPERANDS; i++) {
    wk_buffer *buffer = wk_record_buffer(record, i);
    wk_draft_set(&c->draft, i + stage * WK_STAGE_OPERANDS, buffer, buffer ? &record->geo[i] : NULL);
  }
}

/* The convolution that alone reads the record's result, just as it was written. */
static wk_record *follower_of(const wk_record *record) {
  const wk_use *read = wk_buffer_sole_read(wk_record_buffer(record, 0));
  bool follows = read && wk_use_operand(read) == WK_PRODUCT_INPUT && is_convolution(read->record) &&
                 wk_geometry_equal(wk_use_window(read), &record->geo[0]) &&
                 wk_convolutions_suit_chain(&record->call, &read->record->call);
  return follows ? read->record : NULL;
}

/* The whole chain runs in the place of its last member. */
static bool can_wait_for(const chain *c, const wk_record *next) {
  for (int i = 0; i < c->count; i++)
    if (!wk_record_can_wait(c->members[i], next->time)) return false;
  return true;
}

/* Keeps at most `limit` members. The image that has to be stored had better be a small one. */
static void end_at_smallest_image(chain *c, int limit) {
  int best = limit - 1;
  for (int i = limit - 2; i > 0; i--)
    if (wk_geometry_numel(&c->members[i]->geo[0]) < wk_geometry_numel(&c->members[best]->geo[0]))
      best = i;
  c->count = best;
  c->draft.call.count = WK_PRODUCT_WEIGHT + best * WK_STAGE_OPERANDS;
  append(c, c->members[best]);
}

static bool join_from(wk_trace *trace, wk_record *first) {
  chain c;
  c.count = 0;
  memset(&c.params, 0, sizeof c.params);
  wk_draft_begin(&c.draft, trace, &wk_convolution_chain_kernel, 1, &c.params, sizeof c.params);
  wk_draft_set(&c.draft, WK_PRODUCT_INPUT, wk_record_buffer(first, WK_PRODUCT_INPUT),
               &first->geo[WK_PRODUCT_INPUT]);
  append(&c, first);
  for (wk_record *next; (next = follower_of(c.members[c.count - 1]));) {
    int count = c.count;
    bool has_room = count < WK_MOST_STAGES && can_wait_for(&c, next);
    if (has_room) append(&c, next);
    if (has_room && wk_draft_is_accepted(&c.draft)) continue;
    end_at_smallest_image(&c, count);
    break;
  }
  if (c.count == 1) return true;
  for (int i = 0; i + 1 < c.count; i++) wk_record_remove(c.members[i]);
  return wk_record_rewrite(trace, c.members[c.count - 1], &c.draft);
}

bool wk_trace_chain_convolutions(wk_trace *trace) {
  for (int time = 0; time < trace->records.count; time++) {
    wk_record *record = trace->records.at[time];
    if (is_convolution(record) && !join_from(trace, record)) return false;
  }
  return true;
}
