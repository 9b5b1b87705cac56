/* The OpInfo library: its databases, what references inherit, samples, and verdicts. */
#include <string.h>

#include "base/memory.h"
#include "opinfo/samples.h"
#include "opinfo/values.h"
#include "support.h"
#include "tensor/number.h"

static wk_opinfo_db *db;

static int open_db(void **state) { return wk_opinfo_db_new(&db) || wk_test_setup(state); }

static int close_db(void **state) {
  wk_opinfo_db_free(db);
  return wk_test_teardown(state);
}

#define DB_TEST(name) cmocka_unit_test_setup_teardown(name, open_db, close_db)
#define INFO(...) (&(wk_opinfo){__VA_ARGS__})

static const wk_opinfo *add(const wk_opinfo *info) {
  if (wk_opinfo_db_add(db, info) != WK_OK) fail_msg("%s", wk_error_message());
  return wk_opinfo_db_at(db, wk_opinfo_db_count(db) - 1);
}

static void assert_refused(wk_status status, const char *words) {
  assert_int_not_equal(status, WK_OK);
  if (!strstr(wk_error_message(), words)) fail_msg("'%s' lacks '%s'", wk_error_message(), words);
}

static void entries_are_found_by_name_and_variant(void **state) {
  const wk_opinfo *plain = add(INFO("relu")), *other = add(INFO("relu", "other"));
  assert_ptr_equal(wk_opinfo_db_find(db, "relu", NULL), plain);
  assert_ptr_equal(wk_opinfo_db_find(db, "relu", "other"), other);
  assert_null(wk_opinfo_db_find(db, "relu", "third"));
  assert_null(wk_opinfo_db_at(db, 2));
  assert_refused(wk_opinfo_db_add(db, INFO("relu", "other")),
                 "relu:other: the database already has");
}

static void bad_descriptions_are_refused(void **state) {
  assert_refused(wk_opinfo_db_add(db, INFO(NULL)), "needs a name");
  assert_refused(wk_opinfo_db_add(db, INFO("a", .kind = 7)), "7 is not a kind");
  assert_refused(wk_opinfo_db_add(db, INFO("a", .dtypes = "float33")), "'float33'");
  assert_refused(wk_opinfo_db_add(db, INFO("a", .skips = {{"fake"}})), "needs a reason");
  assert_refused(wk_opinfo_db_add(db, INFO("a", .skips = {{"isa fak", "why"}})),
                 "'fak' is not a check");
  assert_refused(wk_opinfo_db_add(db, INFO("a", .script = "")), "only a reference");
  assert_int_equal(wk_opinfo_db_count(db), 0);

  assert_refused(wk_opinfo_check(add(INFO("my::nothing")), NULL), "unknown operator my::nothing");
  assert_refused(wk_opinfo_check(add(INFO("relu")), NULL), "no samples");
  assert_refused(wk_opinfo_check(add(INFO("neg", .calls = "T(2 3)")), NULL), "a comma");
  assert_refused(wk_opinfo_check(add(INFO("exp", .calls = "Q(2)")), NULL), "'Q' makes no tensor");
  assert_refused(wk_opinfo_check(add(INFO("sin", .calls = "T(2), 1")), NULL), "too many");
  assert_refused(wk_opinfo_check(add(INFO("cos", .errors = "T(2)")), NULL), "-> WORDS");
  assert_refused(wk_opinfo_check(add(INFO("tan", .calls = "T(2)", .aliases = "atan2")), NULL),
                 "other parameters");
  assert_refused(wk_opinfo_check(add(INFO("ref", .mirrors = "sin", .mirrors_in = db)), NULL),
                 "needs a script");
}

static void autograd_flags_follow_one_another(void **state) {
  const wk_opinfo *all = add(INFO("a")), *none = add(INFO("b", .reverse = WK_OPINFO_NO));
  const wk_opinfo *backward = add(INFO("c", .forward = WK_OPINFO_NO));
  assert_true(all->second_order == WK_OPINFO_YES && all->forward_over_reverse == WK_OPINFO_YES);
  assert_true(none->forward == WK_OPINFO_NO && none->in_place_autograd == WK_OPINFO_NO);
  assert_true(backward->forward_over_reverse == WK_OPINFO_NO &&
              backward->in_place_autograd == WK_OPINFO_YES);
}

/* ---- References ---- */

static const wk_opinfo rich = {"abs",
                               "rich",
                               WK_OPINFO_UNARY,
                               .dtypes = "complex",
                               .calls = "T(2)",
                               .domain = {1, 2},
                               .extreme_values = WK_OPINFO_NO,
                               .aliases = "absolute",
                               .method = "abs",
                               .in_place = "abs_",
                               .out = "abs.out",
                               .tolerances = {{"float32", 0.5, 0.25}},
                               .skips = {{"fake", "why"}},
                               .decorators = {{"isa", "why", .rtol = 1}},
                               .scripting = WK_OPINFO_YES,
                               .forward = WK_OPINFO_YES};
#define MIRRORS_RICH .mirrors = "abs", .mirrors_variant = "rich", .mirrors_in = db

static void assert_no_autograd(const wk_opinfo *info) {
  assert_true(info->reverse == WK_OPINFO_NO && info->second_order == WK_OPINFO_NO &&
              info->forward == WK_OPINFO_NO && info->forward_over_reverse == WK_OPINFO_NO &&
              info->in_place_autograd == WK_OPINFO_NO);
}

static void a_reference_inherits_all_but_skips_decorators_and_spellings(void **state) {
  add(&rich);
  const wk_opinfo *reference = add(INFO("ref", MIRRORS_RICH));
  assert_string_equal(reference->variant, "rich");
  assert_string_equal(reference->op, "abs");
  assert_string_equal(reference->dtypes, "complex");
  assert_string_equal(reference->calls, "T(2)");
  assert_string_equal(reference->out, "abs.out");
  assert_true(reference->domain.low == 1 && reference->tolerances[0].atol == 0.25);
  assert_int_equal(reference->extreme_values, WK_OPINFO_NO);
  assert_null(reference->skips[0].checks);
  assert_null(reference->decorators[0].checks);
  assert_true(!*reference->aliases && !*reference->method && !*reference->in_place);
  assert_int_equal(reference->scripting, WK_OPINFO_NO);
  assert_no_autograd(reference);
  assert_int_equal(wk_opinfo_check(reference, NULL), WK_OK);
}

static void overrides_apply_but_cannot_turn_autograd_on(void **state) {
  add(&rich);
  const wk_opinfo *reference = add(INFO(
      "ref", "own", MIRRORS_RICH, .dtypes = "complex64", .domain = {3, 4}, .aliases = "absolute",
      .method = "abs", .in_place = "abs_", .skips = {{"out", "mine"}}, .scripting = WK_OPINFO_YES,
      .reverse = WK_OPINFO_YES, .second_order = WK_OPINFO_YES, .forward = WK_OPINFO_YES,
      .forward_over_reverse = WK_OPINFO_YES, .in_place_autograd = WK_OPINFO_YES));
  assert_string_equal(reference->variant, "own");
  assert_string_equal(reference->dtypes, "complex64");
  assert_true(*reference->aliases && *reference->method && *reference->in_place);
  assert_string_equal(reference->skips[0].reason, "mine");
  assert_int_equal(reference->scripting, WK_OPINFO_YES);
  /* What the original was given is inherited, not the default that was derived from it. */
  assert_true(reference->other_domain.low == 3);
  assert_no_autograd(reference);
}

static void only_a_plain_reference_may_mirror_another_kind(void **state) {
  static const char *const names[] = {"plain", "unary", "binary", "reduction"};
  for (int kind = 0; kind < WK_COUNT(names); kind++) add(INFO(names[kind], .kind = kind));
  for (int own = 0; own < WK_COUNT(names); own++)
    for (int kind = 0; kind < WK_COUNT(names); kind++) {
      wk_status status = wk_opinfo_db_add(
          db, INFO(names[own], names[kind], own, .mirrors = names[kind], .mirrors_in = db));
      if (own != WK_OPINFO_PLAIN && own != kind) {
        assert_refused(status, "reference cannot mirror");
        continue;
      }
      const wk_opinfo *reference = wk_opinfo_db_find(db, names[own], names[kind]);
      assert_int_equal(wk_opinfo_entry_of(reference)->sampled_as, kind);
      assert_int_equal(reference->view_consistency,
                       own == WK_OPINFO_REDUCTION ? WK_OPINFO_NO : WK_OPINFO_YES);
    }
}

static void the_original_is_sought_in_the_global_or_the_given_database(void **state) {
  assert_string_equal(add(INFO("ref", .mirrors = "gelu", .mirrors_variant = "tanh"))->dtypes,
                      "floating");
  assert_refused(wk_opinfo_db_add(db, INFO("a", .mirrors = "gelu", .mirrors_in = db)),
                 "gelu, which is not in the given database");
  assert_refused(wk_opinfo_db_add(db, INFO("a", .mirrors = "gelu", .mirrors_variant = "cubic")),
                 "gelu:cubic, which is not in the global database");
}

/* ---- Plug-ins ---- */

static const wk_opinfo exported[] = {
    {"my::softmax", .op = "softmax.int", .dtypes = "float32", .calls = "T(2, 3), 1"},
    {"my::softmax_reference", .mirrors = "my::softmax"},
};
WK_OPINFO_EXPORT(exported);

static void a_table_joins_the_global_database_whole_or_not_at_all(void **state) {
  wk_opinfo_db *global;
  assert_int_equal(wk_opinfo_db_global(&global), WK_OK);
  int before = wk_opinfo_db_count(global);
  wk_opinfo twice[] = {{"my::twice"}, {"my::twice"}};
  assert_refused(wk_opinfo_db_add_table(global, &(wk_opinfo_table){sizeof *twice, 2, twice}),
                 "already");
  assert_refused(wk_opinfo_db_add_table(global, &(wk_opinfo_table){8, 1, twice}), "8 bytes");
  assert_int_equal(wk_opinfo_db_count(global), before);

  assert_int_equal(wk_opinfo_db_add_table(global, &wk_plugin_opinfos), WK_OK);
  assert_int_equal(wk_opinfo_check(wk_opinfo_db_at(global, before + 1), NULL), WK_OK);
}

/* ---- Samples ---- */

enum {
  EMPTY = 1 << 0,
  SCALAR = 1 << 1,
  STRIDED = 1 << 2,
  NOT_A_NUMBER = 1 << 3,
  ERROR = 1 << 4,
  BROADCAST = 1 << 5,
  PROMOTION = 1 << 6,
  NUMBER = 1 << 7,
  KEEPDIM = 1 << 8,
  SEVERAL_DIMS = 1 << 9,
  ALL_DIMS = 1 << 10,
  OF_EVERY_KIND = EMPTY | SCALAR | STRIDED | NOT_A_NUMBER,
};

static unsigned traits_of(const wk_sample *sample) {
  const wk_box *args = sample->args.list->at;
  const wk_tensor *x = wk_unbox_tensor(args[0]);
  if (sample->error || !x) return sample->error ? ERROR : NUMBER;
  unsigned traits = (wk_tensor_numel(x) == 0 ? EMPTY : 0) | (x->geo.rank == 0 ? SCALAR : 0) |
                    (wk_geometry_is_contiguous(&x->geo) ? 0 : STRIDED);
  for (int64_t i = 0; i < wk_tensor_numel(x); i++)
    if (__builtin_isnan(wk_test_at(x, i))) traits |= NOT_A_NUMBER;
  if (sample->args.list->count < 3) return traits;
  const wk_tensor *y = wk_unbox_tensor(args[1]);
  if (y && !wk_geometry_same_sizes(&x->geo, &y->geo)) traits |= BROADCAST;
  if (y && x->geo.dtype != y->geo.dtype) traits |= PROMOTION;
  if (wk_box_is_none(args[1])) traits |= ALL_DIMS;
  if (args[1].kind == WK_BOX_LIST && args[1].list->count > 1) traits |= SEVERAL_DIMS;
  return traits | (args[2].kind == WK_BOX_BOOL && args[2].boolean ? KEEPDIM : 0);
}

static wk_samples samples_of(const wk_opinfo *info) {
  wk_samples samples;
  assert_true(wk_samples_make(&samples, wk_opinfo_entry_of(add(info)),
                              wk_op_find(info->name)->schema, WK_FLOAT32, 0));
  return samples;
}

static unsigned traits_of_kind(const char *name, wk_opinfo_kind kind) {
  wk_samples samples = samples_of(INFO(name, .kind = kind));
  unsigned traits = 0;
  for (int i = 0; i < samples.made.count; i++) traits |= traits_of(&samples.made.at[i]);
  wk_free(samples.made.at);
  return traits;
}

static void each_kind_brings_its_samples(void **state) {
  assert_int_equal(traits_of_kind("aten::exp", WK_OPINFO_UNARY), OF_EVERY_KIND);
  assert_int_equal(traits_of_kind("aten::add.Tensor", WK_OPINFO_BINARY),
                   OF_EVERY_KIND | ERROR | BROADCAST | PROMOTION | NUMBER);
  assert_int_equal(traits_of_kind("aten::mean.dim", WK_OPINFO_REDUCTION),
                   OF_EVERY_KIND | ERROR | KEEPDIM | SEVERAL_DIMS | ALL_DIMS);
}

static void the_notation_gives_the_arguments_that_it_spells(void **state) {
  wk_samples samples = samples_of(
      INFO("aten::searchsorted.Tensor", .calls = "S(9), long(3, -1), side='left', right=True",
           .errors = "H(2, 2), D4(4), [1.5, None, float16], dtype -> two words"));
  wk_text text = {0};
  for (int i = 0; i < samples.made.count; i++) wk_box_print(&text, samples.made.at[i].args);
  assert_non_null(strstr(text.data, "False, True, 'left', None]"));
  assert_non_null(strstr(text.data, "[1.5, None, 5], 6, None, None]"));
  assert_string_equal(samples.made.at[1].error, "two words");
  const wk_box *first = samples.made.at[0].args.list->at,
               *second = samples.made.at[1].args.list->at;
  for (int i = 1; i < 9; i++)
    assert_true(wk_test_at(first[0].tensor, i - 1) < wk_test_at(first[0].tensor, i));
  assert_close(first[1].tensor, wk_test_tensor(WK_INT64, WK_SHAPE(2), WK_VALUES(3, -1)), 0);
  assert_true(wk_test_at(second[0].tensor, 1) == wk_test_at(second[0].tensor, 2));
  unsigned seen = 0;
  for (int i = 0; i < 4; i++) seen |= 1u << (int)wk_test_at(second[1].tensor, i);
  assert_int_equal(seen, 0xf);
  wk_text_free(&text);
  wk_free(samples.made.at);
}

/* ---- Verdicts ---- */

static void note_verdict(void *user, const wk_opinfo_outcome *outcome) {
  if (strcmp(outcome->check, "aliases") != 0) return;
  char *verdicts = user;
  verdicts[strlen(verdicts)] = "pfs"[outcome->verdict];
}

/* A letter for float32 and one for float64, where sin is wrongly given as an alias of tanh. */
static void assert_verdicts(wk_opinfo info, const char *expected) {
  static const char *const variants[] = {"0", "1", "2", "3", "4", "5", "6", "7"};
  info.name = "tanh";
  info.variant = variants[wk_opinfo_db_count(db)];
  info.dtypes = "float32|float64";
  info.calls = "T(9)";
  info.aliases = "sin";
  char verdicts[4] = "";
  wk_opinfo_options options = {sizeof options, .report = note_verdict, .report_user = verdicts};
  wk_status status = wk_opinfo_check(add(&info), &options);
  assert_string_equal(verdicts, expected);
  assert_int_equal(status, strchr(expected, 'f') ? WK_ERR_RUNTIME : WK_OK);
}

static void skips_decorators_and_tolerances_decide_the_verdict(void **state) {
  assert_verdicts((wk_opinfo){0}, "ff");
  assert_non_null(strstr(wk_error_message(), "tanh:0: the check 'aliases' fails for float32"));
  assert_verdicts((wk_opinfo){.skips = {{"out aliases", "why", "float64"}}}, "fs");
  assert_verdicts((wk_opinfo){.tolerances = {{"float32", 0, 2}}}, "pf");
  assert_verdicts((wk_opinfo){.decorators = {{"aliases", "why", .atol = 2}}}, "pp");
  assert_verdicts((wk_opinfo){.decorators = {{"out", "why", .atol = 2}}}, "ff");
  assert_verdicts((wk_opinfo){.decorators = {{"aliases", "why", .expects_failure = true}}}, "ss");
  assert_verdicts((wk_opinfo){.tolerances = {{"float32", 0, 2}},
                              .decorators = {{"aliases", "why", .expects_failure = true}}},
                  "fs");
}

static void add_and_check(void *context) {
  wk_opinfo_db *own;
  wk_status status = wk_opinfo_db_new(&own);
  if (!status)
    status = wk_opinfo_db_add(own, INFO("mul.Tensor", .dtypes = "float32", .calls = "T(2), 3",
                                        .errors = "T(2), T(3) -> broadcast"));
  if (!status) status = wk_opinfo_check(wk_opinfo_db_at(own, 0), NULL);
  wk_opinfo_db_free(own);
  if (status) wk_fail(status, "the check failed");
}

static void a_check_survives_any_failed_allocation(void **state) {
  wk_test_each_allocation_failure(add_and_check, NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      DB_TEST(entries_are_found_by_name_and_variant),
      DB_TEST(bad_descriptions_are_refused),
      DB_TEST(autograd_flags_follow_one_another),
      DB_TEST(a_reference_inherits_all_but_skips_decorators_and_spellings),
      DB_TEST(overrides_apply_but_cannot_turn_autograd_on),
      DB_TEST(only_a_plain_reference_may_mirror_another_kind),
      DB_TEST(the_original_is_sought_in_the_global_or_the_given_database),
      DB_TEST(a_table_joins_the_global_database_whole_or_not_at_all),
      DB_TEST(each_kind_brings_its_samples),
      DB_TEST(the_notation_gives_the_arguments_that_it_spells),
      DB_TEST(skips_decorators_and_tolerances_decide_the_verdict),
      WK_TEST(a_check_survives_any_failed_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
