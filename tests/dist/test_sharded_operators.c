/* Every operator that has an OpInfo, with a rule or without, on samples that are sharded at random.
 */
#include "opinfo/checks.h"
#include "sharded_support.h"
#include "tensor/tree.h"

/* Other layouts stay plain, since a sharded tensor is made row-major. */
static wk_box shard_leaf(void *unused, wk_box leaf) {
  (void)unused;
  const wk_tensor *tensor = wk_unbox_tensor(leaf);
  if (!tensor || tensor->geo.rank == 0 || !wk_geometry_is_contiguous(&tensor->geo) ||
      (size_t)(wk_tensor_numel(tensor) * wk_dtype_size(tensor->geo.dtype)) !=
          tensor->storage->bytes)
    return leaf;
  int dim = (int)wk_test_int(-1, tensor->geo.rank - 1);
  return dim < 0 ? leaf : box(wk_test_chunk(leaf.tensor, dim));
}

static wk_box gather_leaf(void *unused, wk_box leaf) {
  (void)unused;
  return leaf.kind == WK_BOX_TENSOR ? box(wk_sharded_gather(leaf.tensor)) : leaf;
}

static bool agrees(const wk_subject *subject, const wk_sample *sample) {
  wk_tolerances tolerances = {0};
  for (int dtype = 0; dtype < WK_DTYPE_LIMIT; dtype++)
    tolerances.of[dtype].rtol = tolerances.of[dtype].atol = dtype == WK_FLOAT64 ? 1e-8 : 1e-3;
  wk_trial trial = {subject, .sample = sample, .tolerances = &tolerances};
  wk_outcome want = wk_outcome_of(subject->function, wk_trial_args(&trial));
  if (wk_error_take(NULL) == WK_ERR_UNSUPPORTED) return true;
  wk_outcome got =
      wk_outcome_of(subject->function, wk_tree_map(wk_trial_args(&trial), shard_leaf, NULL));
  got.result = wk_tree_map(got.result, gather_leaf, NULL);
  got.args = wk_tree_map(got.args, gather_leaf, NULL);
  return !wk_failed() && wk_trial_compare(&trial, got, want, WK_SAME_RESULTS);
}

/* The widest that it takes, so that the order of sums hardly shows. */
static wk_dtype dtype_for(const wk_opinfo *info) {
  static const wk_dtype preferred[] = {WK_FLOAT64, WK_FLOAT32, WK_COMPLEX128, WK_INT64};
  wk_dtype_set taken = wk_opinfo_dtypes(info->dtypes);
  for (int i = 0; i < WK_COUNT(preferred); i++)
    if (taken & WK_DTYPE_BIT(preferred[i])) return preferred[i];
  return (wk_dtype)__builtin_ctz(taken);
}

/* Returns how many samples disagree. More ranks than cores are slow, and take fewer. */
static int check_entry(const wk_opinfo *info) {
  const wk_opinfo_entry *entry = wk_opinfo_entry_of(info);
  wk_subject subject;
  wk_samples samples = {0};
  assert_true(wk_subject_resolve(&subject, entry));
  assert_true(wk_samples_make(&samples, entry, subject.op->schema, dtype_for(info), 1));
  int failures = 0;
  for (int i = 0; i < samples.made.count; i++) {
    if (samples.made.at[i].error || (world_size > 2 && wk_test_int(0, 3) > 0) ||
        agrees(&subject, &samples.made.at[i]))
      continue;
    const char *message;
    wk_error_take(&message);
    if (world_rank == 0) print_error("%s, sample %d: %s\n", info->name, i, message);
    failures++;
  }
  wk_free(samples.made.at);
  return failures;
}

static void every_operator_gives_the_result_of_the_whole(void **state) {
  (void)state;
  wk_opinfo_db *db = NULL;
  assert_int_equal(wk_opinfo_db_global(&db), WK_OK);
  int failures = 0;
  for (int i = 0; i < wk_opinfo_db_count(db); i++) {
    const wk_opinfo *info = wk_opinfo_db_at(db, i);
    wk_scope scope = wk_scope_begin();
    if (!wk_opinfo_entry_of(info)->original) failures += check_entry(info);
    wk_scope_end(scope, NULL);
  }
  assert_int_equal(failures, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {WK_TEST(every_operator_gives_the_result_of_the_whole)};
  return WK_RUN_ON_RANKS(tests);
}
