/* The built-in OpInfos reach every primitive, and every tuned kernel has a reference. Both are
 * found by watching the checks run. A new primitive or kernel fails here until src/opinfo/built_in/
 * describes it, or a list below says why it need not. */
#include <string.h>

#include "dispatch/kernel.h"
#include "opinfo/database.h"
#include "support.h"

extern const wk_primitive *const wk_primitive_tables[];

/* Primitives with a tensor for a result that no check can call or compare. */
static const char undescribed[] =
    /* They leave their elements uninitialised. */
    "aten::empty.memory_format aten::empty_like aten::empty_strided aten::resize_ "
    /* They launch no kernel, and give their argument or another view of it. */
    "aten::detach_ aten::set_.source_Tensor aten::set_.source_Tensor_storage_offset prim::data "
    "wick::add_batch_dim wick::remove_batch_dim "
    /* They put a quantized tensor together or take it apart, with copies at most. */
    "aten::_make_per_channel_quantized_tensor aten::_make_per_tensor_quantized_tensor "
    "aten::int_repr aten::q_per_channel_scales aten::q_per_channel_zero_points "
    /* They give back what a packed-parameter object was made from. */
    "quantized::conv2d_unpack quantized::conv3d_unpack quantized::conv_transpose2d_unpack "
    "quantized::conv_transpose3d_unpack quantized::conv_unpack quantized::linear_unpack "
    "quantized::linear_unpack_fp16 wick::packed_tensors "
    /* They are autograd's own, and have no derivative to check. */
    "aten::grad aten::requires_grad_ prim::grad wick::parameter "
    /* They add a token, whose value means nothing, to an assertion. */
    "aten::_make_dep_token aten::_functional_assert_async.msg aten::_functional_assert_scalar "
    "aten::_functional_sym_constrain_range aten::_functional_sym_constrain_range_for_size";

/* Kernels that are one plain loop, or another library's. Those with an effect need no mention. */
static const char untuned[] = "lapack roi_align suppress tie_order";

/* Lists of names, with spaces between. */
static wk_text called, launched, referenced, launched_by_entry;

static void note(wk_text *names, const char *name) {
  if (!wk_words_contain(wk_text_string(names), name)) wk_text_printf(names, "%s ", name);
}

/* An operator counts if an entry names it; a private one also if a decomposition calls it. */
static wk_box watch_call(wk_mode *mode, const wk_op *op, const wk_box *args, int count) {
  static int depth;
  if (depth == 0 || strncmp(op->schema->name, "aten::", strlen("aten::")) != 0)
    note(&called, op->schema->name);
  if (op->primitive) return wk_op_call(op, args, count);
  depth++;
  wk_mode_push(mode);
  wk_box result = wk_op_decompose(op, args, count);
  wk_mode_pop();
  depth--;
  return result;
}

static bool watch_launch(wk_recorder *self, const wk_call *call, wk_tensor *const *operands) {
  if (!(call->kernel->flags & WK_KERNEL_ORDERED)) note(&launched_by_entry, call->kernel->name);
  wk_recorder_swap(NULL);
  bool ok = wk_launch(call->kernel, call->params, call->params_size, call->outputs, operands,
                      call->count);
  wk_recorder_swap(self);
  return ok;
}

static const void *observe(wk_recorder *self, wk_tensor *tensor) {
  return wk_tensor_address(tensor);
}

static void note_skip(void *user, const wk_opinfo_outcome *outcome) {
  *(bool *)user |= outcome->verdict == WK_OPINFO_SKIPPED && strcmp(outcome->check, "samples") == 0;
}

static bool lacks_a_library;

/* The caller frees the names of the kernels that the checks launched. */
static wk_text watch(const wk_opinfo *info, const char *checks) {
  wk_mode mode = {watch_call};
  wk_recorder recorder = {watch_launch, observe};
  wk_opinfo_options options = {sizeof options, checks, "int8|int64|float32|float64|complex64",
                               .report = note_skip, .report_user = &lacks_a_library};
  launched_by_entry = (wk_text){0};
  wk_mode_push(&mode);
  wk_recorder_swap(&recorder);
  wk_status status = wk_opinfo_check(info, &options);
  wk_recorder_swap(NULL);
  wk_mode_pop();
  if (status != WK_OK) fail_msg("%s", wk_error_message());
  return launched_by_entry;
}

/* Adds to `names` those of `some` that `others` lacks, and frees `some`. */
static void note_difference(wk_text *names, wk_text some, const char *others) {
  char *rest;
  for (char *name = some.data ? strtok_r(some.data, " ", &rest) : NULL; name;
       name = strtok_r(NULL, " ", &rest))
    if (!wk_words_contain(others, name)) note(names, name);
  wk_text_free(&some);
}

static int watch_the_database(void **state) {
  wk_opinfo_db *db;
  if (wk_opinfo_db_global(&db) != WK_OK) return -1;
  for (int i = 0; i < wk_opinfo_db_count(db); i++) {
    const wk_opinfo *info = wk_opinfo_db_at(db, i);
    const wk_opinfo_entry *original = wk_opinfo_entry_of(info)->original;
    if (!original) {
      note_difference(&launched, watch(info, "aliases in_place"), untuned);
      continue;
    }
    /* A reference vouches for the kernels that it does without. None can do without arithmetic. */
    wk_text own = watch(info, "samples");
    note_difference(&referenced, watch(&original->info, "samples"),
                    info->kind == WK_OPINFO_UNARY ? "" : wk_text_string(&own));
    wk_text_free(&own);
  }
  return 0;
}

static int free_names(void **state) {
  wk_text_free(&called);
  wk_text_free(&launched);
  wk_text_free(&referenced);
  return 0;
}

static bool needs_an_opinfo(const wk_op *op) {
  const wk_schema *schema = op->schema;
  if (op->facts & WK_OP_ORDERED) return false; /* a collective, which tests/dist/ checks */
  for (int i = 0; i < schema->parameter_count; i++)
    if (schema->parameters[i].type->kind == WK_TYPE_CALLABLE) return false;
  return schema->result_type->kind != WK_TYPE_DICT && strstr(schema->result_type->text, "Tensor") &&
         !wk_words_contain(undescribed, schema->name);
}

static void every_primitive_that_makes_a_tensor_has_an_opinfo(void **state) {
  if (lacks_a_library) skip();
  wk_text missing = {0};
  for (const wk_primitive *const *table = wk_primitive_tables; *table; table++)
    for (const wk_primitive *row = *table; row->name; row++) {
      const wk_op *op = wk_op_find(wk_box_string(row->name, strcspn(row->name, "(")).string->text);
      if (needs_an_opinfo(op) && !wk_words_contain(called.data, op->schema->name))
        note(&missing, op->schema->name);
    }
  if (missing.length > 0) fail_msg("no OpInfo reaches %s", missing.data);
}

static void every_tuned_kernel_has_a_reference(void **state) {
  assert_true(wk_words_contain(launched.data, "attention"));
  wk_text missing = {0};
  note_difference(&missing, launched, wk_text_string(&referenced));
  launched = (wk_text){0};
  if (missing.length > 0) fail_msg("no reference vouches for the kernels %s", missing.data);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(every_primitive_that_makes_a_tensor_has_an_opinfo),
      WK_TEST(every_tuned_kernel_has_a_reference),
  };
  return cmocka_run_group_tests(tests, watch_the_database, free_names);
}
