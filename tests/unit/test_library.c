/* The built-in decompositions under ops/. `test_library WORD` checks only the files whose names
 * contain WORD. Each test reports all of its failures. */
#include "support.h"

#include <stdio.h>

#include "autograd/derivative.h"
#include "passes/passes.h"
#include "script/library.h"
#include "script/module.h"

static const char *filter = "";

/* Runs `check` on every function, and returns how many it failed for. */
static int count_failures(void (*check)(wk_global *function, void *context), void *context) {
  int failures = 0, checked = 0;
  char previous[WK_ERROR_CAPACITY] = "";
  for (wk_built_in_file *file = wk_built_in_files; file->text; file++) {
    if (!strstr(file->file, filter)) continue;
    wk_script *script = wk_built_in_script(file);
    failures += !wk_test_succeeded();
    for (int i = 0; script && i < script->functions.count; i++, checked++) {
      const char *message;
      check(script->functions.at[i], context);
      if (wk_error_take(&message) == WK_OK) continue;
      /* A fault in a helper fails each of its callers alike. */
      if (!wk_same_text(message, previous)) fprintf(stderr, "%s\n\n", message);
      snprintf(previous, sizeof previous, "%s", message);
      failures++;
    }
  }
  assert_true(checked > 0);
  return failures;
}

static void check_compiles(wk_global *function, void *context) {
  if (!wk_function_compile(function, NULL)) return;
  for (const wk_syntax *node = function->definition->left; node; node = node->next) {
    const wk_op *op = wk_decorated_operator(function->script, node);
    if (op) wk_built_in_compile_decomposition(op);
  }
}

static void every_decomposition_compiles_and_matches_its_schema(void **state) {
  assert_int_equal(count_failures(check_compiles, NULL), 0);
}

static void claim(wk_map *taken, const char *name, wk_global *function) {
  const wk_global *other = wk_map_get(taken, name, strlen(name));
  if (other)
    wk_fail(WK_ERR_SCRIPT, "%s is in both %s and %s", name, other->script->file,
            function->script->file);
  wk_map_put(taken, name, strlen(name), function);
}

static void check_unique(wk_global *function, void *taken) {
  claim(taken, function->name, function);
  const wk_syntax *definition = wk_function_definition(function);
  for (const wk_syntax *node = definition ? definition->left : NULL; node; node = node->next) {
    const wk_op *op = wk_decorated_operator(function->script, node);
    if (op) claim(taken, op->schema->name, function);
  }
}

static void no_name_or_operator_is_defined_twice(void **state) {
  wk_map taken = {0};
  assert_int_equal(count_failures(check_unique, &taken), 0);
  wk_map_free(&taken);
}

static void check_block(const wk_block *block) {
  for (const wk_node *node = block ? block->first : NULL; node; node = node->next) {
    if (node->kind == WK_NODE_OPERATOR && !wk_op_is_implemented(node->op))
      wk_script_fail(node->source, "%s is not implemented", node->op->schema->name);
    check_block(node->blocks[0]);
    check_block(node->blocks[1]);
  }
}

static void check_calls(wk_global *function, void *context) {
  if (function->graph) check_block(function->graph->body);
}

static void every_operator_that_they_call_is_implemented(void **state) {
  assert_int_equal(count_failures(check_calls, NULL), 0);
}

static void check_writes(wk_global *function, void *context) {
  const wk_syntax *definition = function->graph ? wk_function_definition(function) : NULL;
  bool written[WK_MAX_PARAMETERS];
  if (!definition || !wk_graph_find_written_inputs(function->graph, written)) return;
  for (const wk_syntax *node = definition->left; node; node = node->next) {
    const wk_op *op = wk_decorated_operator(function->script, node);
    for (int i = 0; op && i < op->schema->parameter_count; i++) {
      const wk_parameter *parameter = &op->schema->parameters[i];
      bool is_statistic =
          op->facts & WK_OP_WRITES_STATISTICS && strstr(parameter->name, "running_");
      if (written[i] && !parameter->written && !is_statistic)
        wk_fail(WK_ERR_SCRIPT, "%s may write '%s'", op->schema->name, parameter->name);
    }
  }
}

/* Weights and constant lists are shared between threads on the word of the schemas. */
static void none_writes_what_its_schema_only_reads(void **state) {
  assert_int_equal(count_failures(check_writes, NULL), 0);
}

static void an_outline_finds_the_functions_that_a_full_parse_does(void **state) {
  for (wk_built_in_file *file = wk_built_in_files; file->text; file++) {
    if (!strstr(file->file, filter)) continue;
    const char *text = (const char *)file->text;
    wk_script *parsed = wk_script_parse(file->file, text, strlen(text));
    wk_script *outlined = wk_built_in_script(file);
    assert_succeeded();
    assert_int_equal(wk_script_function_count(outlined), wk_script_function_count(parsed));
    for (int i = 0; i < wk_script_function_count(parsed); i++)
      assert_string_equal(wk_script_function_name(outlined, i), wk_script_function_name(parsed, i));
  }
}

extern const char wk_schema_table[];

static void every_core_aten_operator_is_implemented(void **state) {
  int core = 0, missing = 0;
  for (const char *line = wk_schema_table; *line; line = strchr(line, '\n') + 1) {
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(line, "("), line);
    const wk_op *op = wk_op_find(name);
    assert_succeeded();
    if (!(op->facts & WK_OP_CORE)) continue;
    core++;
    if (wk_op_is_implemented(op)) continue;
    fprintf(stderr, "%s is not implemented\n", name);
    missing++;
  }
  assert_true(core > 150);
  assert_int_equal(missing, 0);
}

extern const wk_primitive *const wk_primitive_tables[];

static bool count_rules(const wk_op *op, int *rules) {
  const wk_derivative *derivative = op ? wk_derivative_of(op) : NULL;
  for (const wk_rule *rule = derivative ? derivative->rules : NULL; rule; rule = rule->next)
    ++*rules;
  return wk_test_succeeded();
}

/* Every decorator is met, so none names an operator that does not exist. */
static void every_derivative_fits_its_operator(void **state) {
  static const char decorator[] = "\n@register_derivative(";
  int decorators = 0, rules = 0, failures = 0;
  for (const wk_built_in_file *file = wk_built_in_files; file->text; file++)
    for (const char *at = (const char *)file->text; (at = strstr(at, decorator)); at++)
      decorators++;
  wk_operator_name name;
  for (const char *line = wk_schema_table; *line; line = strchr(line, '\n') + 1) {
    snprintf(name, sizeof name, "%.*s", (int)strcspn(line, "("), line);
    failures += !count_rules(wk_op_find(name), &rules);
  }
  for (const wk_primitive *const *table = wk_primitive_tables; *table; table++) {
    for (const wk_primitive *row = *table; row->name; row++) {
      snprintf(name, sizeof name, "%.*s", (int)strcspn(row->name, "("), row->name);
      if (strchr(row->name, '(')) failures += !count_rules(wk_op_find(name), &rules);
    }
  }
  assert_int_equal(failures, 0);
  assert_int_equal(rules, decorators);
}

int main(int count, char **arguments) {
  if (count > 1) filter = arguments[1];
  const struct CMUnitTest tests[] = {
      WK_TEST(every_decomposition_compiles_and_matches_its_schema),
      WK_TEST(no_name_or_operator_is_defined_twice),
      WK_TEST(every_derivative_fits_its_operator),
      WK_TEST(every_operator_that_they_call_is_implemented),
      WK_TEST(every_core_aten_operator_is_implemented),
      WK_TEST(none_writes_what_its_schema_only_reads),
      WK_TEST(an_outline_finds_the_functions_that_a_full_parse_does),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
