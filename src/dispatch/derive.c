/* The overloads that nobody writes. add_ and add.out are add and then a copy; view_copy is view and
 * then a clone. The planner removes the copy wherever the result can be made in its place. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "dispatch/dispatch.h"
#include "dispatch/implementation.h"

typedef enum form { FUNCTIONAL, IN_PLACE, OUT, VIEW_COPY } form;

static int count_outs(const wk_schema *schema) {
  int outs = 0;
  for (int i = schema->parameter_count - 1; i >= 0; i--, outs++)
    if (!schema->parameters[i].keyword_only || !schema->parameters[i].written) break;
  return outs;
}

static form form_of(const wk_op *op) {
  const wk_schema *schema = op->schema;
  if (schema->parameter_count == 0 || (op->facts & WK_OP_CHANGES_METADATA)) return FUNCTIONAL;
  if (count_outs(schema) > 0) return OUT;
  const wk_parameter *first = &schema->parameters[0];
  if (first->type->kind != WK_TYPE_TENSOR) return FUNCTIONAL;
  if (first->written) return wk_ends_with(schema->base_name, "_") ? IN_PLACE : FUNCTIONAL;
  return wk_ends_with(schema->base_name, "_copy") ? VIEW_COPY : FUNCTIONAL;
}

static void functional_name(const char *name, form kind, char *out, size_t size) {
  const char *dunder = strstr(name, "::__i");
  if (kind == IN_PLACE && dunder) {
    snprintf(out, size, "%.*s::__%s", (int)(dunder - name), name, dunder + strlen("::__i"));
    return;
  }
  size_t dropped = kind == IN_PLACE ? strlen("_") : kind == VIEW_COPY ? strlen("_copy") : 0;
  snprintf(out, size, "%.*s", (int)(strlen(name) - dropped), name);
}

/* An out= overload of a factory lacks `dtype` and the like, which it takes from `out`. */
static bool corresponds(const wk_schema *schema, form kind, const wk_schema *functional) {
  int outs = count_outs(schema), given = schema->parameter_count - outs;
  if (wk_schema_writes(functional) || functional->parameter_count < given) return false;
  if (functional->result_count != (kind == OUT ? outs : 1)) return false;
  if (kind == VIEW_COPY && !functional->results[0].alias_sets) return false;
  for (int i = 0; i < functional->parameter_count; i++) {
    const wk_parameter *wanted = &functional->parameters[i];
    if (i < given ? wanted->type != schema->parameters[i].type
                  : kind != OUT || !wanted->keyword_only || !wk_box_ok(wanted->default_value))
      return false;
  }
  return kind != IN_PLACE || functional->result_type->kind == WK_TYPE_TENSOR;
}

const wk_op *wk_op_functional(const wk_op *op) {
  form kind = form_of(op);
  if (kind == FUNCTIONAL || op->derived_from) return op->derived_from;
  char name[256];
  functional_name(op->schema->base_name, kind, name, sizeof name);
  const wk_op *overloads[WK_MAX_OVERLOADS];
  int count = wk_op_overloads(name, overloads);
  for (int i = 0; i < count; i++) {
    if (!corresponds(op->schema, kind, overloads[i]->schema)) continue;
    ((wk_op *)op)->derived_from = overloads[i];
    return overloads[i];
  }
  return NULL;
}

static wk_box write_into(wk_box target, wk_box result) {
  if (!wk_box_ok(target) || !wk_box_ok(result)) return WK_INVALID;
  if (target.tensor == result.tensor) return target;
  const wk_geometry *to = &target.tensor->geo, *from = &result.tensor->geo;
  if (!wk_geometry_same_sizes(to, from))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "a result of sizes %s cannot be written into sizes %s",
                       wk_sizes_text(from).text, wk_sizes_text(to).text);
  if (!wk_dtype_can_cast(from->dtype, to->dtype))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "a %s result cannot be written into a %s tensor",
                       wk_dtype_name(from->dtype), wk_dtype_name(to->dtype));
  return WK_CALL("aten::copy_", target, result);
}

static wk_box resize_like(wk_box out, wk_box result) {
  const wk_geometry *geo = &result.tensor->geo;
  if (wk_geometry_same_sizes(&out.tensor->geo, geo)) return out;
  return WK_CALL("aten::resize_", out, wk_box_ints(geo->rank, geo->sizes));
}

static wk_box resize_and_write(wk_box out, wk_box result) {
  if (wk_box_is_sequence(out) && wk_box_is_sequence(result)) {
    if (out.list->count != result.list->count)
      return WK_FAIL_BOX(WK_ERR_ARGUMENT, "`out` has %d tensors for %d results", out.list->count,
                         result.list->count);
    for (int i = 0; i < out.list->count; i++)
      if (!wk_box_ok(resize_and_write(out.list->at[i], result.list->at[i]))) return WK_INVALID;
    return out;
  }
  if (out.kind != WK_BOX_TENSOR || result.kind != WK_BOX_TENSOR)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "`out` and the result must both be tensors");
  return write_into(resize_like(out, result), result);
}

/* Like PyTorch, this lets tensors with gaps pass, since they may interleave. */
static bool overlaps(const wk_tensor *out, wk_box input) {
  for (int i = 0; input.kind == WK_BOX_LIST && i < input.list->count; i++)
    if (overlaps(out, input.list->at[i])) return true;
  if (input.kind != WK_BOX_TENSOR) return false;
  return out == input.tensor ||
         (wk_tensors_may_overlap(out, input.tensor) && wk_geometry_is_dense(&out->geo) &&
          wk_geometry_is_dense(&input.tensor->geo));
}

/* A derived overload could do without these rules, but PyTorch has them. */
static bool check_out(const wk_op *op, wk_box out, wk_box result, const wk_box *inputs, int count) {
  if (out.kind != WK_BOX_TENSOR || result.kind != WK_BOX_TENSOR) return true;
  wk_dtype dtype = result.tensor->geo.dtype;
  if (op->facts & WK_OP_EXACT_OUT && out.tensor->geo.dtype != dtype)
    return wk_fail(WK_ERR_ARGUMENT, "`out` must be %s, not %s", wk_dtype_name(dtype),
                   wk_dtype_name(out.tensor->geo.dtype));
  if (!(op->facts & WK_OP_SEPARATE_OUT) || wk_tensor_numel(result.tensor) == 0) return true;
  bool shares = wk_geometry_is_broadcast(&out.tensor->geo);
  for (int i = 0; i < count; i++) shares |= overlaps(out.tensor, inputs[i]);
  /* It may also grow into an input. */
  if (!shares && !wk_box_ok(resize_like(out, result))) return false;
  for (int i = 0; i < count; i++) shares |= overlaps(out.tensor, inputs[i]);
  return !shares || wk_fail(WK_ERR_ARGUMENT, "`out` shares memory with an input, or with itself");
}

static wk_box call_out(const wk_op *op, const wk_op *functional, const wk_box *args) {
  const wk_schema *schema = op->schema;
  int outs = count_outs(schema), given = schema->parameter_count - outs;
  wk_box full[WK_MAX_PARAMETERS] = {0};
  for (int i = 0; i < functional->schema->parameter_count; i++) {
    const wk_parameter *parameter = &functional->schema->parameters[i];
    full[i] = i < given ? args[i] : parameter->default_value;
    if (i >= given && strcmp(parameter->name, "dtype") == 0 && args[given].kind == WK_BOX_TENSOR)
      full[i] = wk_box_int(args[given].tensor->geo.dtype);
  }
  wk_box result = wk_op_call(functional, full, functional->schema->parameter_count);
  for (int i = 0; i < outs && wk_box_ok(result); i++)
    check_out(op, args[given + i], outs == 1 ? result : result.list->at[i], args, given);
  wk_box targets = outs == 1 ? args[given] : wk_box_tuple(args + given, outs);
  if (wk_failed() || !wk_box_ok(resize_and_write(targets, result))) return WK_INVALID;
  return schema->result_count == 0 ? WK_NONE : targets;
}

static wk_box call_in_place(const wk_op *functional, const wk_box *args) {
  int count = functional->schema->parameter_count;
  wk_box unchanged[WK_MAX_PARAMETERS] = {0};
  bool is_recorded = false;
  for (int i = 0; i < count; i++) {
    unchanged[i] = args[i];
    is_recorded |= args[i].kind == WK_BOX_TENSOR && wk_tensor_is_tracked(args[i].tensor);
  }
  /* A derivative may save what is about to be overwritten. A plan drops the copy if none does. */
  if (is_recorded && wk_grad_mode_get() == WK_GRAD_ON &&
      !(functional->facts & WK_OP_MAY_RETURN_INPUT))
    for (int i = 0; i < count; i++)
      if (args[i].kind == WK_BOX_TENSOR && args[i].tensor->storage == args[0].tensor->storage)
        unchanged[i] = WK_CALL("aten::clone", args[i]);
  return write_into(args[0], wk_op_call(functional, unchanged, count));
}

static wk_box clone_each(wk_box views) {
  if (views.kind != WK_BOX_LIST)
    return WK_CALL("aten::clone", views, wk_box_int(WK_CONTIGUOUS_FORMAT));
  wk_box clones = wk_box_list(NULL, 0);
  for (int i = 0; i < views.list->count; i++)
    if (!wk_list_append(clones.list, clone_each(views.list->at[i]))) return WK_INVALID;
  return clones;
}

wk_box wk_op_call_derived(const wk_op *op, const wk_op *functional, const wk_box *args) {
  form kind = form_of(op);
  if (kind == OUT) return call_out(op, functional, args);
  if (kind == IN_PLACE) return call_in_place(functional, args);
  return clone_each(wk_op_call(functional, args, op->schema->parameter_count));
}
