/* The build finds the implemented operators by searching the sources. The dispatcher must agree. */
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "support.h"

extern const char wk_schema_table[];

static bool is_script_builtin(const wk_op *op) {
  bool takes_tensor = false;
  for (int i = 0; i < op->schema->parameter_count; i++)
    takes_tensor |= op->schema->parameters[i].type->kind == WK_TYPE_TENSOR;
  const char *text = op->schema->text;
  return !takes_tensor || op->schema->variadic || strstr(text, "Dict(") ||
         strstr(text, "(Tensor[] self") || strstr(text, "(Tensor[](a!) self");
}

static void every_implemented_tensor_operator_has_a_function(void **state) {
  wk_blob *header = wk_blob_open(WK_OPS_HEADER, WK_FILE_MAP);
  assert_non_null(header);
  int checked = 0, lacking = 0;
  for (const char *line = wk_schema_table; *line; line = strchr(line, '\n') + 1) {
    char name[128], quoted[132];
    if (strncmp(line, "aten::", strlen("aten::")) != 0) continue;
    snprintf(name, sizeof name, "%.*s", (int)strcspn(line, "("), line);
    const wk_op *op = wk_op_find(name);
    if (!wk_op_is_implemented(op) || is_script_builtin(op)) continue;
    checked++;
    int length = snprintf(quoted, sizeof quoted, "\"%s\"", name);
    if (memmem(header->data, header->size, quoted, (size_t)length)) continue;
    print_error("<wick/ops.h> lacks %s\n", name);
    lacking++;
  }
  assert_true(checked > 1000 && lacking == 0);
  assert_null(memmem(header->data, header->size, "cudnn_convolution", strlen("cudnn_convolution")));
}

int main(void) {
  const struct CMUnitTest tests[] = {WK_TEST(every_implemented_tensor_operator_has_a_function)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
