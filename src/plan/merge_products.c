/* One product for the linear layers that read the same input, as the query, key and value do. Their
 * weights are joined once, and each result becomes a range of the joint one's columns. Quantized
 * weights stay where they are, since their kernel takes a list of them. */
#include <string.h>

#include "plan/expression.h"
#include "plan/rewrites.h"
#include "plan/window.h"
#include "prims/quantized.h"

enum { MOST_SIBLINGS = 8, COLUMNS = 1 };

typedef struct family {
  wk_record *members[MOST_SIBLINGS]; /* the first is the earliest */
  int count;
  int64_t columns;
} family;

static bool is_quantized(const wk_record *record) {
  return record->call.kernel == &wk_quantized_linear_kernel;
}

/* A float weight that serves elsewhere too would end up packed twice. */
static bool can_join_weight(const wk_record *record) {
  const wk_buffer *weight = wk_record_buffer(record, WK_PRODUCT_WEIGHT);
  if (weight->role != WK_BUFFER_CONSTANT) return false;
  const wk_buffer *scales = wk_record_buffer(record, wk_quantized_scales_operand(0));
  if (is_quantized(record))
    return (!scales || scales->role == WK_BUFFER_CONSTANT) &&
           record->geo[0].sizes[COLUMNS] % WK_INTEGER_COLUMNS == 0 &&
           !wk_call_has(&record->call, wk_quantized_weight_operand(1));
  return weight->use_count - weight->write_count == 1 && weight->bytes > 0;
}

static bool is_linear_layer(const wk_record *record) {
  if (!wk_record_runs(record) || !wk_kernel_is_linear(record->call.kernel)) return false;
  const wk_buffer *output = wk_record_buffer(record, WK_PRODUCT_OUTPUT);
  const wk_buffer *bias = wk_record_buffer(record, WK_PRODUCT_BIAS);
  return record->geo[0].rank == 2 && wk_geometry_is_contiguous(&record->geo[0]) &&
         output->role == WK_BUFFER_TEMPORARY && wk_buffer_sole_writer(output) == record &&
         wk_window_covers(&record->geo[0], output->bytes) && can_join_weight(record) &&
         (!bias || bias->role == WK_BUFFER_CONSTANT) &&
         !wk_record_buffer(record, WK_PRODUCT_RESIDUAL);
}

static bool are_siblings(const wk_record *first, const wk_record *other) {
  return is_linear_layer(other) && other->call.kernel == first->call.kernel &&
         wk_geometry_equal(&first->geo[WK_PRODUCT_INPUT], &other->geo[WK_PRODUCT_INPUT]) &&
         first->geo[WK_PRODUCT_WEIGHT].dtype == other->geo[WK_PRODUCT_WEIGHT].dtype &&
         memcmp(first->call.params, other->call.params, first->call.params_size) == 0 &&
         wk_record_can_wait(first, other->time);
}

static void add_member(family *f, wk_record *record) {
  f->members[f->count++] = record;
  f->columns += record->geo[0].sizes[COLUMNS];
}

/* Siblings that are far apart, such as each layer's view of an encoder's output, stay so: together
 * their results would all be live at once. */
static family find_family(const wk_trace *trace, wk_record *first) {
  family f = {0};
  add_member(&f, first);
  for (int time = first->time + 1; time < trace->records.count && f.count < MOST_SIBLINGS; time++) {
    wk_record *next = trace->records.at[time];
    if (!wk_record_runs(next) || !wk_kernel_is_linear(next->call.kernel)) continue;
    if (wk_record_buffer(next, WK_PRODUCT_INPUT) != wk_record_buffer(first, WK_PRODUCT_INPUT) ||
        !are_siblings(first, next))
      break;
    add_member(&f, next);
  }
  return f;
}

/* The columns of a joint operand that are one member's. */
static wk_geometry part_of(const wk_geometry *joint, const family *f, int member) {
  int last = joint->rank - 1;
  wk_geometry part = *joint;
  for (int i = 0; i < member; i++)
    part.offset += f->members[i]->geo[0].sizes[COLUMNS] * joint->strides[last];
  part.sizes[last] = f->members[member]->geo[0].sizes[COLUMNS];
  return part;
}

/* Joins the members' weights or biases, with zeros for one that is absent. */
static bool join(wk_trace *trace, const family *f, int operand, const wk_geometry *joint,
                 wk_draft *product) {
  wk_buffer *buffer = wk_trace_add_buffer(trace, WK_BUFFER_CONSTANT, joint);
  wk_draft_set(product, operand, buffer, joint);
  for (int i = 0; buffer && i < f->count; i++) {
    wk_buffer *source = wk_record_buffer(f->members[i], operand);
    wk_instruction step = {source ? WK_OPCODE_LOAD : WK_OPCODE_CONSTANT, joint->dtype, {!!source}};
    wk_geometry part = part_of(joint, f, i);
    wk_draft copy;
    wk_draft_begin(&copy, trace, &wk_elementwise_kernel, 1, &step, sizeof step);
    wk_draft_set(&copy, 0, buffer, &part);
    if (source) wk_draft_set(&copy, 1, source, &f->members[i]->geo[operand]);
    if (!wk_trace_add_folded(trace, &copy)) return false;
  }
  return buffer;
}

static bool join_weights(wk_trace *trace, const family *f, wk_draft *product) {
  const wk_geometry *weight = &f->members[0]->geo[WK_PRODUCT_WEIGHT];
  int64_t depth = weight->sizes[0];
  if (!is_quantized(f->members[0]))
    return join(trace, f, WK_PRODUCT_WEIGHT,
                &(wk_geometry){weight->dtype, 2, 0, {depth, f->columns}, {1, depth}}, product);
  int scales = wk_quantized_scales_operand(0);
  for (int i = 1; i < f->count; i++) {
    const wk_record *member = f->members[i];
    wk_draft_set(product, wk_quantized_weight_operand(i),
                 wk_record_buffer(member, WK_PRODUCT_WEIGHT), &member->geo[WK_PRODUCT_WEIGHT]);
    if (wk_record_buffer(member, scales))
      wk_draft_set(product, wk_quantized_scales_operand(i), wk_record_buffer(member, scales),
                   &member->geo[scales]);
  }
  return true;
}

static bool merge(wk_trace *trace, const family *f) {
  wk_record *first = f->members[0];
  wk_dtype dtype = first->geo[0].dtype;
  int64_t rows = first->geo[0].sizes[0], columns = f->columns;
  wk_geometry output = {dtype, 2, 0, {rows, columns}, {columns, 1}};
  bool has_bias = false;
  for (int i = 0; i < f->count; i++) {
    wk_record *member = f->members[i];
    wk_geometry part = part_of(&output, f, i);
    if (!wk_buffer_can_relocate(wk_record_buffer(member, 0), &member->geo[0], &part, member))
      return true;
    has_bias |= wk_record_buffer(member, WK_PRODUCT_BIAS) != NULL;
  }

  wk_draft product;
  wk_draft_copy(&product, first);
  wk_buffer *joint = wk_trace_add_buffer(trace, WK_BUFFER_TEMPORARY, &output);
  wk_draft_set(&product, WK_PRODUCT_OUTPUT, joint, &output);
  if (!joint || !join_weights(trace, f, &product) ||
      (has_bias &&
       !join(trace, f, WK_PRODUCT_BIAS, &(wk_geometry){dtype, 1, 0, {columns}, {1}}, &product)))
    return false;
  for (int i = 0; i < f->count; i++) {
    wk_record *member = f->members[i];
    wk_geometry part = part_of(&output, f, i);
    wk_buffer_relocate(wk_record_buffer(member, 0), &member->geo[0], joint, &part, member);
  }
  for (int i = 1; i < f->count; i++) wk_record_remove(f->members[i]);
  return wk_record_rewrite(trace, first, &product);
}

bool wk_trace_merge_products(wk_trace *trace) {
  for (int time = 0; time < trace->records.count; time++) {
    if (!is_linear_layer(trace->records.at[time])) continue;
    family f = find_family(trace, trace->records.at[time]);
    if (f.count > 1 && !merge(trace, &f)) return false;
  }
  return true;
}
