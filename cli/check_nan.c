/* --check-nan: a dispatch mode that fails the first call which leaves a NaN in a tensor. */
#include <string.h>

#include "cli.h"
#include "dispatch/dispatch.h"

static bool has_nan(wk_box value) {
  for (int i = 0; wk_box_is_sequence(value) && i < value.list->count; i++)
    if (has_nan(value.list->at[i])) return true;
  if (value.kind != WK_BOX_TENSOR || wk_dtype_is_exact(value.tensor->geo.dtype)) return false;
  wk_box found = WK_CALL("aten::item", WK_CALL("aten::any", WK_CALL("aten::isnan", value)));
  return found.kind == WK_BOX_BOOL && found.boolean;
}

/* Views and uninitialised tensors show whatever was in their memory. */
static bool computes_elements(const wk_op *op) {
  const wk_schema *schema = op->schema;
  if (strstr(schema->base_name, "empty") || (op->facts & WK_OP_CHANGES_METADATA)) return false;
  return schema->result_count == 0 || !schema->results[0].alias_sets || schema->results[0].written;
}

static bool takes_tensor(const wk_type *type) {
  return type->kind == WK_TYPE_TENSOR || (type->count == 1 && takes_tensor(type->items[0]));
}

wk_box check_nan(void *user, const char *name, const wk_box *args, int count) {
  (void)user;
  const wk_op *op = wk_op_find(name);
  if (!op || !computes_elements(op)) return wk_op_call(op, args, count);
  const wk_schema *schema = op->schema;
  const char *tainted = NULL;
  for (int i = 0; i < schema->parameter_count && !tainted; i++)
    if (takes_tensor(schema->parameters[i].type) && has_nan(args[i]))
      tainted = schema->parameters[i].name;

  wk_box result = wk_op_call(op, args, count);
  bool found = false;
  for (int i = 0; wk_box_ok(result) && i < schema->result_count; i++)
    found |= takes_tensor(schema->results[i].type) &&
             has_nan(schema->result_count == 1 ? result : result.list->at[i]);
  for (int i = 0; i < schema->parameter_count; i++)
    found |= schema->parameters[i].written && takes_tensor(schema->parameters[i].type) &&
             has_nan(args[i]);
  if (!found) return result;
  if (!tainted) return WK_FAIL_BOX(WK_ERR_RUNTIME, "%s produced a NaN", name);
  return WK_FAIL_BOX(WK_ERR_RUNTIME, "%s produced a NaN, and its argument '%s' already had one",
                     name, tainted);
}
