#include <string.h>

#include "support.h"

extern const char wk_schema_table[];

static wk_schema *parse(const char *text) { return wk_schema_parse(text, strlen(text)); }

static void every_known_schema_parses_and_is_found_by_name(void **state) {
  int count = 0;
  for (const char *line = wk_schema_table; *line; line = strchr(line, '\n') + 1, count++) {
    char name[200] = {0};
    memcpy(name, line, strcspn(line, "("));
    const wk_op *op = wk_op_find(name);
    assert_succeeded();
    assert_string_equal(op->schema->name, name);
  }
  assert_true(count > 3000);
}

static void annotations_defaults_and_keywords_are_read(void **state) {
  wk_schema *schema = parse("ns::f.g(Tensor(a!) self, Tensor(b -> *)[] rest, int[2] k=3, *, "
                            "float? eps=1e-5, str s=\"a\\n\\\"\") -> (Tensor(a!) out, int)");
  assert_succeeded();
  assert_string_equal(schema->base_name, "ns::f");
  assert_string_equal(schema->overload, "g");
  const wk_parameter *p = schema->parameters;
  assert_true(p[0].written && p[0].alias_sets == 1 && schema->results[0].alias_sets == 1);
  assert_true(!p[1].written && p[1].alias_sets == 2);
  assert_string_equal(p[1].type->text, "List[Tensor]");
  assert_true(wk_box_same(p[2].default_value, wk_box_ints(WK_SHAPE(3, 3))));
  assert_true(!p[2].keyword_only && p[3].keyword_only);
  assert_true(wk_box_same(p[3].default_value, wk_box_float(1e-5)));
  assert_string_equal(p[4].default_value.string->text, "a\n\"");
  assert_string_equal(schema->result_type->text, "Tuple[Tensor, int]");
}

static void a_malformed_schema_names_its_column(void **state) {
  assert_null(parse("ns::f(Tensr x) -> Tensor"));
  assert_failed_with("a type at column 7");
  assert_null(parse("ns::f.a.b(Tensor x) -> Tensor"));
  assert_failed_with("column 8");
  assert_null(parse("ns::f(int x, int x) -> ()"));
  assert_failed_with("a new name");
  assert_null(parse("ns::f(int x=\"no\") -> ()"));
  assert_failed_with("must be int");
}

static void no_prefix_of_a_schema_is_read_past_its_end(void **state) {
  const char *text =
      "ns::f.g(Dict(str, t)(a!) d, int[2] k=[1, 2], *, str s=\"\\\\\") -> (int, int)";
  for (size_t length = 0; length < strlen(text); length++) {
    assert_null(wk_schema_parse(text, length));
    assert_failed_with("expected");
  }
}

static void arguments_bind_by_position_and_keyword(void **state) {
  wk_schema *schema = parse("ns::f(int self, int b=2, *, int c=3) -> ()");
  wk_box bound[WK_MAX_PARAMETERS], args[] = {wk_box_int(7), wk_box_int(8), wk_box_int(9)};
  assert_true(wk_schema_bind(schema, args, (const char *[]){"c", "input"}, 2, bound));
  assert_true(bound[0].integer == 8 && bound[1].integer == 2 && bound[2].integer == 7);
  assert_false(wk_schema_bind(schema, args, NULL, 3, bound));
  assert_failed_with("too many positional");
  assert_false(wk_schema_bind(schema, args, (const char *[]){NULL, "self"}, 2, bound));
  assert_failed_with("given twice");
  assert_false(wk_schema_bind(schema, args, (const char *[]){"b"}, 1, bound));
  assert_failed_with("'self' of ns::f is missing");
}

static void parse_one(void *text) { parse(text); }

static void parsing_survives_any_failed_allocation(void **state) {
  wk_test_each_allocation_failure(parse_one, "ns::f(int[2] k=3, str? s=\"x\") -> (int, Tensor[])");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(every_known_schema_parses_and_is_found_by_name),
      WK_TEST(annotations_defaults_and_keywords_are_read),
      WK_TEST(a_malformed_schema_names_its_column),
      WK_TEST(no_prefix_of_a_schema_is_read_past_its_end),
      WK_TEST(arguments_bind_by_position_and_keyword),
      WK_TEST(parsing_survives_any_failed_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
