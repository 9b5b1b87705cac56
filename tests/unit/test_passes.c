/* The passes, on graphs that the script compiler makes, and the analysis of writes. */
#include <string.h>

#include "passes/passes.h"
#include "script/script.h"
#include "support.h"

#define RUN(graph, ...) wk_callable_call(&(graph)->callable, WK_BOXES(__VA_ARGS__))

static wk_graph *try_compile(const char *source) {
  wk_script *script = wk_script_parse("test.py", source, strlen(source));
  return script ? wk_script_compile(script, "f", NULL) : NULL;
}

static wk_graph *compile(const char *source) {
  wk_graph *graph = try_compile(source);
  assert_succeeded();
  return graph;
}

static bool list_node(void *text, const wk_node *node) {
  if (node->kind != WK_NODE_CONSTANT) wk_text_printf(text, "%s;", wk_node_name(node));
  return true;
}

static void assert_nodes(const char *source, const char *names) {
  wk_text text = {0};
  wk_graph_visit(compile(source), list_node, &text);
  assert_string_equal(wk_text_string(&text), names);
  wk_text_free(&text);
}

static const char with_helper[] = "def scale(x: Tensor, by: int | None) -> tuple[Tensor, int]:\n"
                                  "    if by is None:\n"
                                  "        return x, 0\n"
                                  "    return x * (by + 1), len([by, by])\n"
                                  "def f(x: Tensor) -> Tensor:\n"
                                  "    y, n = scale(x, 2 * 3)\n"
                                  "    z, _ = scale(y, None)\n"
                                  "    return z.view([n, -1])\n";

static void calls_and_known_branches_leave_only_the_tensor_work(void **state) {
  wk_text text = {0};
  wk_graph_visit(compile(with_helper), list_node, &text);
  assert_non_null(strstr(text.data, "aten::mul."));
  assert_string_equal(strchr(text.data, ';'), ";aten::view;");
  wk_text_free(&text);
}

static void sizes_are_read_without_making_a_list(void **state) {
  assert_nodes("def f(x: Tensor) -> int:\n    return x.shape[-1]\n", "aten::size.int;");
  assert_nodes("def f(x: Tensor) -> int:\n    return len(x.shape)\n", "aten::dim;");
}

static void unused_work_goes_but_effects_stay(void **state) {
  assert_nodes("def f(x: Tensor, n: int) -> int:\n"
               "    y = x.relu()\n"
               "    for i in range(n):\n"
               "        y = y.tanh()\n"
               "    x.zero_()\n"
               "    torch.rand_like(x)\n"
               "    print(n)\n"
               "    return n\n",
               "aten::zero_;aten::rand_like;prim::Print;");
}

static void a_call_that_raises_is_not_folded(void **state) {
  wk_graph *graph = compile("def f(fail: bool) -> int:\n    return 1 // 0 if fail else 2\n");
  assert_int_equal(RUN(graph, wk_box_bool(false)).integer, 2);
  RUN(graph, wk_box_bool(true));
  assert_failed_with("ZeroDivisionError");
}

static void a_list_that_changes_is_new_in_each_run(void **state) {
  static const char *const changes[] = {
      "    a.append(n)\n",
      "    b = a if n > 0 else [0]\n    b.append(n)\n",
      "    t = (a, n)\n    t[0].append(n)\n",
      "    rows = [a]\n    rows[0].append(n)\n",
      "    for i in range(n):\n        a += [i]\n",
  };
  for (int i = 0; i < WK_COUNT(changes); i++) {
    wk_text source = {0};
    wk_text_printf(&source, "def f(n: int) -> int:\n    a = [1] + [2]\n%s    return len(a)\n",
                   changes[i]);
    wk_graph *graph = compile(source.data);
    wk_text_free(&source);
    for (int run = 0; run < 2; run++) assert_int_equal(RUN(graph, wk_box_int(1)).integer, 3);
  }
}

static void a_returned_list_is_the_callers_own(void **state) {
  wk_graph *graph = compile("def f(n: int) -> list[int]:\n    return [1, 2]\n");
  assert_ptr_not_equal(RUN(graph, wk_box_int(0)).list, RUN(graph, wk_box_int(0)).list);
}

/* A letter for each input that is written, and a dot for each other. */
static void assert_writes(const wk_graph *graph, const char *expected) {
  bool written[8];
  char found[8] = {0};
  assert_true(wk_graph_find_written_inputs(graph, written));
  for (int i = 0; i < graph->body->inputs.count; i++) found[i] = written[i] ? (char)('a' + i) : '.';
  assert_string_equal(found, expected);
}

static void writes_are_followed_to_the_inputs_that_they_reach(void **state) {
  static const char *const cases[][2] = {
      {"a.add_(b)", "a.."},
      {"(a + b).relu_()", "..."},
      {"b.t()[0].copy_(a)", ".b."},
      {"c.split(1)[0].zero_()", "..c"},
      {"torch.dropout(a, 0.5, False).zero_()", "a.."},
      {"a.type_as(b).zero_()", "a.."},
      {"torch.einsum('i,i->i', [a, b]).zero_()", "..."},
      {"y = torch.cat([a, b])\n    b.zero_()\n    y.zero_()", ".b."},
      {"(a if c.dim() > 0 else b).zero_()", "ab."},
      {"xs = [a.clone()] + [b]\n    xs[1].zero_()", ".b."},
      {"y = a.clone()\n    y.resize_as_(b)", "..."},
      {"xs = [a]\n    xs.append(b)", "..."},
      {"xs = [a.clone()]\n    ys = xs if c.dim() > 0 else [xs[0]]\n    ys.append(b)\n"
       "    xs[-1].zero_()",
       ".b."},
      {"for i in range(c.dim()):\n        a.zero_()\n        a = b", "ab."},
      {"torch.batch_norm(a, None, None, b, c, False, 0.1, 1e-5, False).relu_()", "..."},
      {"torch.batch_norm(a, None, None, b, c, a.dim() > 2, 0.1, 1e-5, False)", ".bc"},
  };
  for (int i = 0; i < WK_COUNT(cases); i++) {
    wk_text source = {0};
    wk_text_printf(&source,
                   "def f(a: Tensor, b: Tensor, c: Tensor) -> int:\n    %s\n    return 0\n",
                   cases[i][0]);
    assert_writes(compile(source.data), cases[i][1]);
    wk_text_free(&source);
  }
}

static void writes_are_followed_into_and_out_of_subgraphs(void **state) {
  wk_graph *inner = compile("def f(x: Tensor, y: Tensor, z: Tensor) -> Tensor:\n"
                            "    x.add_(z)\n"
                            "    return y.t()\n");
  wk_handle *handle = wk_op_define("higher_order::test_region(Any body, ...) -> Tensor");
  wk_graph *outer = wk_graph_new("outer");
  wk_block *top = outer->body;
  const wk_type *tensor = wk_type_simple(WK_TYPE_TENSOR);
  wk_value *in[4];
  for (int i = 0; i < 4; i++) in[i] = wk_block_add_input(top, tensor, NULL);
  wk_value *args[] = {
      wk_block_add_constant(top, wk_box_object(WK_BOX_CALLABLE, inner), NULL), in[0],
      wk_block_add_simple(top, WK_NODE_LIST, in + 1, 2, wk_type_list(tensor)), in[3]};
  wk_value *view =
      wk_block_add_operator(top, wk_op_find("higher_order::test_region"), args, 4, NULL);
  assert_writes(outer, ".b..");
  wk_block_add_operator(top, wk_op_find("aten::zero_"), &view, 1, NULL);
  assert_writes(outer, ".bc.");
  wk_handle_release(handle);
}

static void compile_and_analyse(void *context) {
  bool written;
  wk_graph_find_written_inputs(try_compile(with_helper), &written);
}

static void passes_survive_any_failed_allocation(void **state) {
  wk_test_each_allocation_failure(compile_and_analyse, NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(calls_and_known_branches_leave_only_the_tensor_work),
      WK_TEST(sizes_are_read_without_making_a_list),
      WK_TEST(unused_work_goes_but_effects_stay),
      WK_TEST(a_call_that_raises_is_not_folded),
      WK_TEST(a_list_that_changes_is_new_in_each_run),
      WK_TEST(a_returned_list_is_the_callers_own),
      WK_TEST(writes_are_followed_to_the_inputs_that_they_reach),
      WK_TEST(writes_are_followed_into_and_out_of_subgraphs),
      WK_TEST(passes_survive_any_failed_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
