/* A user's kernel as a step of a plan. The step's operands are the call's results, the tensors that
 * it writes and then those that it reads, and its parameters spell out the other arguments.
 *
 * A step names its operator and holds no function. It finds the implementation when it runs, so it
 * cannot call one that has been released. */
#include <string.h>

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "dispatch/foreign.h"
#include "dispatch/kernel.h"
#include "tensor/tree.h"

/* The parameters are this, and then the arguments as one list. */
typedef struct header {
  const wk_op *op;     /* operator records are never freed */
  uint64_t generation; /* so that no constant folded by an earlier kernel is taken for this one's */
  int64_t result_count;
} header;

/* One value. A list's items follow it, as do a string's bytes. */
typedef struct token {
  int64_t kind;
  int64_t number;                /* a length, or a tensor's operand */
  char value[sizeof(double[2])]; /* of a number; for a tensor, whether it is a wrapped number */
} token;

typedef struct draft {
  wk_text params;
  wk_tensor *operands[WK_MAX_OPERANDS];
  int count, outputs;
} draft;

/* These return false, with no error, for what a step cannot have. */

static bool add_operand(draft *d, wk_tensor *tensor) {
  if (d->count == WK_MAX_OPERANDS) return false;
  for (int i = 0; i < d->outputs; i++)
    if (d->operands[i]->storage == tensor->storage) return false;
  d->operands[d->count++] = tensor;
  return true;
}

/* A step whose outputs are empty is not run, so such a call is not recorded. */
static bool add_outputs(draft *d, wk_box value) {
  for (int i = 0; wk_box_is_sequence(value) && i < value.list->count; i++)
    if (!add_outputs(d, value.list->at[i])) return false;
  if (value.kind != WK_BOX_TENSOR) return wk_box_is_none(value) || wk_box_is_sequence(value);
  if (wk_tensor_numel(value.tensor) == 0 || !add_operand(d, value.tensor)) return false;
  d->outputs++;
  return true;
}

/* `next_written` counts through the operands that are written; it is NULL for any other value. */
static bool encode(draft *d, wk_box value, int *next_written) {
  token t = {value.kind};
  if (value.kind == WK_BOX_TENSOR) {
    t.number = next_written ? (*next_written)++ : d->count;
    t.value[0] = (char)value.tensor->is_number;
    if (!next_written && !add_operand(d, value.tensor)) return false;
  } else if (wk_box_is_sequence(value)) {
    t.number = value.list->count;
  } else if (value.kind == WK_BOX_STRING) {
    t.number = (int64_t)value.string->length;
  } else if (wk_box_is_number(value)) {
    size_t size = value.kind == WK_BOX_COMPLEX ? sizeof value.parts : sizeof value.real;
    memcpy(t.value, value.parts, value.kind == WK_BOX_BOOL ? sizeof value.boolean : size);
  } else if (!wk_box_is_none(value)) {
    return false;
  }
  wk_text_append(&d->params, &t, sizeof t);
  if (value.kind == WK_BOX_STRING) wk_text_append(&d->params, value.string->text, (size_t)t.number);
  for (int i = 0; wk_box_is_sequence(value) && i < value.list->count; i++)
    if (!encode(d, value.list->at[i], next_written)) return false;
  return true;
}

static bool encode_call(draft *d, const wk_op *op, wk_box results, const wk_box *args, int count) {
  const wk_schema *schema = op->schema;
  if (!add_outputs(d, results)) return false;
  int next_written = d->outputs;
  header h = {op, wk_dispatch_generation(), d->outputs};
  for (int i = 0; i < schema->parameter_count; i++)
    if (schema->parameters[i].written && !add_outputs(d, args[i])) return false;
  wk_text_append(&d->params, &h, sizeof h);
  wk_text_append(&d->params, &(token){WK_BOX_LIST, count}, sizeof(token));
  for (int i = 0; i < count; i++) {
    bool written = i < schema->parameter_count && schema->parameters[i].written;
    if (!encode(d, args[i], written ? &next_written : NULL)) return false;
  }
  return !d->params.failed;
}

typedef struct reader {
  const wk_call *call;
  const wk_frame *frame;
  const char *at;
} reader;

static header header_of(const wk_call *call) {
  header h;
  memcpy(&h, call->params, sizeof h);
  return h;
}

static wk_tensor *operand(const reader *r, int index) {
  wk_geometry geo = r->call->geo[index];
  geo.offset = 0;
  int64_t last = 0;
  for (int dim = 0; dim < geo.rank; dim++) last += (geo.sizes[dim] - 1) * geo.strides[dim];
  size_t bytes = wk_geometry_numel(&geo) ? (size_t)((last + 1) * wk_dtype_size(geo.dtype)) : 0;
  return wk_tensor_over(wk_storage_borrow(r->frame->data[index], bytes, WK_STORAGE_VARIABLE, NULL),
                        &geo);
}

static wk_box decode(reader *r) {
  token t;
  memcpy(&t, r->at, sizeof t);
  r->at += sizeof t;
  wk_box value = wk_box_zeroed((wk_box_kind)t.kind);
  if (value.kind == WK_BOX_TENSOR) {
    value = wk_box_tensor(operand(r, (int)t.number));
    if (value.tensor) value.tensor->is_number = t.value[0];
  } else if (value.kind == WK_BOX_STRING) {
    value = wk_box_string(r->at, (size_t)t.number);
    r->at += t.number;
  } else if (wk_box_is_sequence(value)) {
    value = value.kind == WK_BOX_LIST ? wk_box_list(NULL, 0) : wk_box_tuple(NULL, 0);
    for (int64_t i = 0; i < t.number; i++)
      if (!wk_list_append(value.list, decode(r))) return WK_INVALID;
  } else {
    memcpy(value.parts, t.value, sizeof t.value);
  }
  return value;
}

static bool deliver(const reader *r, int index, wk_tensor *result) {
  const wk_geometry *planned = &r->call->geo[index], *made = &result->geo;
  if (planned->dtype != made->dtype || !wk_geometry_same_sizes(planned, made))
    return wk_fail(WK_ERR_RUNTIME, "its kernel gave %s%s, where its shape rule gave %s%s",
                   wk_dtype_name(made->dtype), wk_sizes_text(made).text,
                   wk_dtype_name(planned->dtype), wk_sizes_text(planned).text);
  return wk_box_ok(WK_CALL("aten::copy_", wk_box_tensor(operand(r, index)), wk_box_tensor(result)));
}

static bool replay(const wk_call *call, const wk_frame *frame) {
  header h = header_of(call);
  reader r = {call, frame, (const char *)call->params + sizeof h};
  wk_box args = decode(&r);
  if (!wk_box_ok(args)) return false;
  wk_box results = wk_tree_flatten(wk_op_answer(h.op, args.list->at, args.list->count));
  if (wk_failed()) return false;
  int count = 0;
  for (int i = 0; i < results.list->count; i++) {
    wk_tensor *result = wk_unbox_tensor(results.list->at[i]);
    if (result && count < h.result_count && !deliver(&r, count, result)) return false;
    count += result != NULL;
  }
  return count == h.result_count ||
         wk_fail(WK_ERR_RUNTIME, "its kernel gave %d tensors, where its shape rule gave %d", count,
                 (int)h.result_count);
}

/* A plan may run in the middle of a trace, to end a region or to fold a constant. */
static bool run(const wk_call *call, const wk_frame *frame) {
  wk_scope scope = wk_scope_begin();
  wk_recorder *recorder = wk_recorder_swap(NULL);
  bool was_fake = wk_fake_mode_set(false);
  wk_mode *modes = wk_mode_swap(NULL);
  wk_context *context = wk_context_swap(frame->context);
  bool ok = replay(call, frame);
  wk_context_swap(context);
  wk_mode_swap(modes);
  wk_fake_mode_set(was_fake);
  wk_recorder_swap(recorder);
  wk_scope_end(scope, NULL);
  return ok || wk_error_prefix("%s", header_of(call).op->schema->name);
}

static void describe(const wk_call *call, wk_text *out) {
  wk_text_printf(out, "%s", header_of(call).op->schema->name);
}

/* By whether the call is ordered, and whether it writes an argument. */
static const wk_kernel kernels[2][2] = {
    {{"custom", 0, .run = run, .describe = describe},
     {"custom", WK_KERNEL_UPDATES, .run = run, .describe = describe}},
    {{"custom", WK_KERNEL_ORDERED, .run = run, .describe = describe},
     {"custom", WK_KERNEL_ORDERED | WK_KERNEL_UPDATES, .run = run, .describe = describe}},
};

/* In fake mode, a new tensor with no data. Its strides are the same, unless they overlap. */
static wk_box fake_like(void *unused, wk_box leaf) {
  (void)unused;
  if (leaf.kind != WK_BOX_TENSOR) return leaf;
  const wk_geometry *geo = &leaf.tensor->geo;
  wk_tensor *fake = wk_geometry_is_dense(geo) ? wk_tensor_empty_like(leaf.tensor, geo->dtype)
                                              : wk_tensor_empty(geo->dtype, geo->rank, geo->sizes);
  if (fake) fake->is_number = leaf.tensor->is_number;
  return wk_box_tensor(fake);
}

static wk_box apply_shape_rule(wk_callable *rule, const wk_box *args, int count) {
  wk_recorder *recorder = wk_recorder_swap(NULL);
  bool was_fake = wk_fake_mode_set(true);
  wk_box results = wk_tree_map(wk_box_list(args, count), fake_like, NULL);
  if (wk_box_ok(results)) results = wk_callable_call(rule, results.list->at, count);
  if (wk_box_ok(results)) results = wk_tree_map(results, fake_like, NULL);
  wk_fake_mode_set(was_fake);
  wk_recorder_swap(recorder);
  if (wk_failed()) wk_error_prefix("its shape rule");
  return results;
}

wk_box wk_foreign_record(const wk_op *op, bool ordered, const wk_box *args, int count) {
  wk_callable *rule = wk_op_attached(op, WK_SLOT_SHAPE_RULE);
  wk_box results = rule ? apply_shape_rule(rule, args, count) : WK_INVALID;
  if (!wk_box_ok(results) || !wk_recorder_is_on()) return results;
  draft d = {0};
  bool recorded = encode_call(&d, op, results, args, count) &&
                  wk_launch(&kernels[ordered || d.outputs == 0][wk_schema_writes(op->schema)],
                            d.params.data, d.params.length, d.outputs, d.operands, d.count);
  wk_text_free(&d.params);
  return recorded ? results : WK_INVALID;
}
