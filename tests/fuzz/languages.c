/* Targets for the small languages: schemas, size expressions and scripts. */
#include "dispatch/schema.h"
#include "formats/expression.h"
#include "fuzz.h"
#include "script/script.h"

void wk_fuzz_schema(wk_blob *input) {
  const wk_schema *schema = wk_schema_parse((const char *)input->data, input->size);
  WK_FUZZ_REQUIRE(!schema == wk_failed());
  if (!schema || schema->variadic) return;
  for (int i = 0; i < schema->parameter_count; i++) {
    const wk_parameter *parameter = &schema->parameters[i];
    WK_FUZZ_REQUIRE(wk_schema_find_parameter(schema, parameter->name) >= 0);
    wk_box given = parameter->default_value;
    wk_parameter_convert(parameter, wk_box_ok(given) ? given : wk_box_int(1));
    wk_fuzz_forgive();
  }
  wk_box bound[WK_MAX_PARAMETERS];
  wk_schema_bind(schema, NULL, NULL, 0, bound);
}

static wk_box same_for_all(const void *value, const wk_expression *leaf) {
  (void)leaf;
  return wk_box_int(*(const int64_t *)value);
}

static bool is_symbol(void *context, wk_expression *leaf) {
  (void)context;
  return leaf->kind == WK_EXPR_SYMBOL;
}

void wk_fuzz_expression(wk_blob *input) {
  static const int64_t values[] = {0, 1, -1, 7, 63, INT64_MAX, INT64_MIN};
  wk_box text = wk_box_string((const char *)input->data, input->size);
  if (!wk_box_ok(text)) return;
  wk_arena arena = {0};
  wk_expression *expression = wk_expression_parse(&arena, text.string->text);
  WK_FUZZ_REQUIRE(!expression == wk_failed());
  for (int i = 0; expression && i < WK_COUNT(values); i++)
    wk_expression_evaluate(expression, same_for_all, &values[i]);
  wk_text printed = {0};
  if (expression && wk_expression_visit(expression, is_symbol, NULL))
    wk_expression_print(&printed, expression);
  wk_text_free(&printed);
  wk_arena_free(&arena);
}

void wk_fuzz_script(wk_blob *input) {
  wk_script *script = wk_script_parse("fuzz.py", (const char *)input->data, input->size);
  WK_FUZZ_REQUIRE(!script == wk_failed());
  for (int i = 0; script && i < wk_script_function_count(script); i++) {
    wk_graph *graph = wk_script_compile(script, wk_script_function_name(script, i), NULL);
    WK_FUZZ_REQUIRE(graph ? wk_graph_verify(graph) : wk_failed());
    wk_text printed = {0};
    if (graph) wk_graph_print(graph, &printed);
    wk_text_free(&printed);
    wk_fuzz_forgive();
    if (graph && i == 0) wk_fuzz_entry(input, wk_script_function_name(script, i));
    wk_fuzz_forgive();
  }
}
