/* Building, verifying, printing and interpreting graphs. */
#include <string.h>

#include "graph/graph.h"
#include "support.h"

#define VALUES(...) ((wk_value *[]){__VA_ARGS__}), WK_COUNT(((wk_value *[]){__VA_ARGS__}))
#define TYPE(kind) wk_type_simple(WK_TYPE_##kind)
#define APPLY(block, name, ...)                                                                    \
  wk_block_add_operator(block, wk_op_find(name), VALUES(__VA_ARGS__), NULL)
#define RUN(graph, ...) wk_callable_call(&(graph)->callable, WK_BOXES(__VA_ARGS__))

static wk_value *integer(wk_block *block, int64_t value) {
  return wk_block_add_constant(block, wk_box_int(value), NULL);
}

static wk_value *call(wk_block *block, wk_callable *callee, wk_value *argument) {
  wk_node *node = wk_block_add_node(block, WK_NODE_CALL, VALUES(argument));
  node->constant = wk_box_object(WK_BOX_CALLABLE, callee);
  return wk_node_add_output(node, TYPE(ANY));
}

static wk_graph *returning(wk_graph *graph, wk_value *result) {
  return wk_block_add_output(graph->body, result) && wk_graph_seal(graph) ? graph : NULL;
}

/* for _ in range(n): a, b = b, a + b */
static wk_graph *fibonacci(void) {
  wk_graph *graph = wk_graph_new("fibonacci");
  if (!graph) return NULL;
  wk_block *top = graph->body;
  wk_value *n = wk_block_add_input(top, TYPE(INT), "n");
  wk_value *yes = wk_block_add_constant(top, wk_box_bool(true), NULL);
  wk_node *loop =
      wk_block_add_node(top, WK_NODE_LOOP, VALUES(n, yes, integer(top, 0), integer(top, 1)));
  wk_block *body = loop ? loop->blocks[0] : NULL;
  wk_block_add_input(body, TYPE(INT), "i");
  wk_value *a = wk_block_add_input(body, TYPE(INT), "a");
  wk_value *b = wk_block_add_input(body, TYPE(INT), "b");
  wk_block_add_output(body, yes);
  wk_block_add_output(body, b);
  wk_block_add_output(body, APPLY(body, "aten::add.int", a, b));
  wk_value *first = wk_node_add_output(loop, TYPE(INT));
  wk_node_add_output(loop, TYPE(INT));
  return returning(graph, first);
}

static void a_loop_passes_its_values_on_all_at_once(void **state) {
  wk_graph *graph = fibonacci();
  assert_int_equal(RUN(graph, wk_box_int(0)).integer, 0);
  assert_int_equal(RUN(graph, wk_box_int(-3)).integer, 0);
  assert_int_equal(RUN(graph, wk_box_int(10)).integer, 55);
  assert_false(wk_box_ok(RUN(graph, wk_box_int(100))));
  assert_failed_with("OverflowError");
  assert_false(wk_box_ok(RUN(graph, wk_box_float(1))));
  assert_failed_with("a trip count must be int, not float");
  assert_false(wk_box_ok(RUN(graph, wk_box_int(1), wk_box_int(2))));
  assert_failed_with("takes 1 arguments, but was given 2");
}

static void the_printer_shows_blocks_and_writes_constants_in_place(void **state) {
  wk_text text = {0};
  wk_graph_print(fibonacci(), &text);
  assert_string_equal(wk_text_string(&text), "graph fibonacci(%n.0: int):\n"
                                             "  %8: int, %9: int = loop(%n.0, True, 0, 1)\n"
                                             "    body(%i.4: int, %a.5: int, %b.6: int):\n"
                                             "      %7: int = aten::add.int(%a.5, %b.6)\n"
                                             "      yield True, %b.6, %7\n"
                                             "  return %8\n");
  wk_text_free(&text);
}

/* Notes, at each call, how many references there are to a string. */
typedef struct probe {
  wk_callable callable;
  wk_string *watched;
  int calls, references[4];
} probe;

static wk_box note_references(wk_callable *self, const wk_box *args, int count) {
  probe *p = (probe *)self;
  p->references[p->calls++] = wk_references(p->watched);
  return WK_NONE;
}

static probe *new_probe(void) {
  probe *p = wk_object_new(sizeof *p, NULL);
  p->callable.call = note_references;
  p->watched = wk_box_string("watched", 7).string;
  return p;
}

static void a_value_is_released_at_its_last_use_even_if_that_is_skipped(void **state) {
  for (int taken = 0; taken < 2; taken++) {
    probe *p = new_probe();
    wk_graph *graph = wk_graph_new("skip");
    wk_block *top = graph->body;
    wk_value *text = wk_block_add_input(top, TYPE(STRING), NULL);
    wk_value *test = wk_block_add_input(top, TYPE(BOOL), NULL);
    call(top, &p->callable, test);
    call(wk_block_add_node(top, WK_NODE_IF, VALUES(test))->blocks[0], &p->callable, text);
    graph = returning(graph, call(top, &p->callable, test));
    RUN(graph, wk_box_object(WK_BOX_STRING, p->watched), wk_box_bool(taken));
    assert_int_equal(p->calls, 2 + taken);
    assert_int_equal(p->references[0], 2);
    assert_int_equal(p->references[p->calls - 1], 1);
  }
}

static void a_loop_keeps_an_outer_value_until_it_ends(void **state) {
  probe *p = new_probe();
  wk_graph *graph = wk_graph_new("keep");
  wk_block *top = graph->body;
  wk_value *text = wk_block_add_input(top, TYPE(STRING), NULL);
  wk_value *yes = wk_block_add_constant(top, wk_box_bool(true), NULL);
  wk_block *body = wk_block_add_node(top, WK_NODE_LOOP, VALUES(integer(top, 3), yes))->blocks[0];
  wk_block_add_input(body, TYPE(INT), NULL);
  call(body, &p->callable, text);
  wk_block_add_output(body, yes);
  graph = returning(graph, call(top, &p->callable, yes));
  RUN(graph, wk_box_object(WK_BOX_STRING, p->watched));
  assert_memory_equal(p->references, ((int[]){2, 2, 2, 1}), sizeof p->references);
}

static void endless_recursion_is_an_error(void **state) {
  wk_graph *graph = wk_graph_new("forever");
  wk_value *x = wk_block_add_input(graph->body, TYPE(INT), NULL);
  graph = returning(graph, call(graph->body, &graph->callable, x));
  assert_false(wk_box_ok(RUN(graph, wk_box_int(0))));
  assert_failed_with("calls are nested too deeply");
}

static void an_error_shows_its_place(void **state) {
  wk_graph *graph = wk_graph_new("halve");
  wk_value *x = wk_block_add_input(graph->body, TYPE(INT), NULL);
  graph->source = (wk_source){"f.py", 7, 12, "    return 1 // x\nmore", "net.head"};
  graph = returning(graph, APPLY(graph->body, "aten::floordiv.int", integer(graph->body, 1), x));
  RUN(graph, wk_box_int(0));
  assert_failed_with("by zero\n  at f.py:7, in net.head\n    return 1 // x\n           ^");
}

static void the_verifier_refuses_what_cannot_run(void **state) {
  wk_graph *graph = wk_graph_new("leak");
  wk_value *test = wk_block_add_input(graph->body, TYPE(BOOL), NULL);
  wk_node *branch = wk_block_add_node(graph->body, WK_NODE_IF, VALUES(test));
  assert_null(returning(graph, integer(branch->blocks[0], 1)));
  assert_failed_with("is used where it is not defined");

  graph = wk_graph_new("lopsided");
  test = wk_block_add_input(graph->body, TYPE(BOOL), NULL);
  branch = wk_block_add_node(graph->body, WK_NODE_IF, VALUES(test));
  wk_block_add_output(branch->blocks[0], test);
  assert_null(returning(graph, wk_node_add_output(branch, TYPE(BOOL))));
  assert_failed_with("0 outputs of a branch instead of 1");

  graph = wk_graph_new("mistyped");
  wk_value *text = wk_block_add_input(graph->body, TYPE(STRING), NULL);
  assert_null(returning(graph, APPLY(graph->body, "aten::add.int", text, text)));
  assert_failed_with("'a' must be int, not str");
}

static void a_very_long_graph_seals_and_runs(void **state) {
  enum { LENGTH = 100000 };
  wk_graph *graph = wk_graph_new("long");
  wk_value *x = wk_block_add_input(graph->body, TYPE(INT), NULL), *one = integer(graph->body, 1);
  for (int i = 0; i < LENGTH; i++) x = APPLY(graph->body, "aten::add.int", x, one);
  graph = returning(graph, x);
  assert_int_equal(RUN(graph, wk_box_int(5)).integer, LENGTH + 5);
}

static void build_and_run(void *context) {
  wk_graph *graph = fibonacci();
  if (graph) RUN(graph, wk_box_int(5));
}

static void graphs_survive_any_failed_allocation(void **state) {
  wk_test_each_allocation_failure(build_and_run, NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(a_loop_passes_its_values_on_all_at_once),
      WK_TEST(the_printer_shows_blocks_and_writes_constants_in_place),
      WK_TEST(a_value_is_released_at_its_last_use_even_if_that_is_skipped),
      WK_TEST(a_loop_keeps_an_outer_value_until_it_ends),
      WK_TEST(endless_recursion_is_an_error),
      WK_TEST(an_error_shows_its_place),
      WK_TEST(the_verifier_refuses_what_cannot_run),
      WK_TEST(a_very_long_graph_seals_and_runs),
      WK_TEST(graphs_survive_any_failed_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
