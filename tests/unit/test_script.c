/* The script compiler: what it refuses and how it says so, the forms of text that it reads, and the
 * overloads that it chooses. tests/parity/test_script.py compares behaviour with Python's. */
#include "support.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "script/script.h"

static wk_script *parse(const char *text) { return wk_script_parse("test.py", text, strlen(text)); }

static wk_graph *compile(const char *text) { return wk_script_compile(parse(text), "f", NULL); }

/* `body` as that of a function with parameters of many types. */
static wk_graph *compile_body(const char *body) {
  char text[512];
  snprintf(text, sizeof text,
           "def f(x: Tensor, n: int, ns: list[int], o: int | None, c: bool):\n  %s\n", body);
  return compile(text);
}

static wk_box call(wk_graph *graph, const wk_box *args, int count) {
  return graph ? wk_callable_call(&graph->callable, args, count) : WK_INVALID;
}

static void assert_gives(const char *text, int64_t expected) {
  wk_box result = call(compile(text), NULL, 0);
  assert_succeeded();
  assert_true(wk_box_same(result, wk_box_int(expected)));
}

typedef struct example {
  const char *text, *words;
} example;

static void assert_all_refused(wk_graph *(*build)(const char *), const example *examples,
                               int count) {
  int failures = 0;
  for (const example *e = examples; e < examples + count; e++) {
    const char *message = "";
    wk_graph *graph = build(e->text);
    if (wk_error_take(&message) == WK_ERR_SCRIPT && !graph && strstr(message, e->words) &&
        strstr(message, "test.py:") && strchr(message, '^'))
      continue;
    fprintf(stderr, "%s\nshould fail with \"%s\", not: %s\n\n", e->text, e->words, message);
    failures++;
  }
  assert_int_equal(failures, 0);
}

static void an_error_shows_the_line_and_a_caret(void **state) {
  assert_null(compile("def f(x: Tensor) -> Tensor:\r\n    return x + offsett\r\n"));
  assert_failed_with("'offsett' is not defined\n"
                     "  at test.py:2\n"
                     "    return x + offsett\n"
                     "               ^");
}

static void bad_syntax_is_refused(void **state) {
  static const example examples[] = {
      {"def f():\n  return 'a\n", "never closed"},
      {"def f():\n  return '''a\\", "never closed"},
      {"def f():\n  return (1,\n", "never closed"},
      {"def f():\n  return 1)\n", "closes nothing"},
      {"def f():\n  return [1)\n", "expected ']', not ')'"},
      {"def f():\n  return 1 $ 2\n", "not allowed"},
      {"def f():\n\u00a0 return 1\n", "a no-break or other special space"},
      {"def f():\n  return 2\u200b\n", "an invisible character"},
      {"def f():\n  return \u201ca\u201d\n", "a curly quote"},
      {"def f(n: int):\n  return n\u22121\n", "ASCII's minus"},
      {"def f():\n    a = 1\n  return a\n", "indentation"},
      {"def f():\n\ta = 1\n        return a\n", "tabs and spaces"},
      {"def f():\n  a = 1\n    return a\n", "not an indented block"},
      {"def f():\nreturn 1\n", "expected an indented block"},
      {"def f()\n  return 1\n", "expected ':'"},
      {"def f():\n  return 1 +\n", "expected an expression"},
      {"def f():\n  return 9223372036854775808\n", "does not fit"},
      {"def f():\n  return 1__0\n", "not a number"},
      {"def f():\n  return 0x\n", "not a number"},
      {"def f():\n  return 1e\n", "not a number"},
      {"def f():\n  return 012\n", "leading zero"},
      {"def f():\n  return '\\x4'\n", "escape"},
      {"def f():\n  return f'{1'\n", "never closed"},
      {"def f():\n  return f'{}'\n", "expected an expression"},
      {"def f():\n  return f'}'\n", "doubled"},
      {"def f():\n  return f'{1.5:.2f}'\n", "format specifications"},
      {"def f():\n  return lambda: 1\n", "'lambda'"},
      {"def f(*args):\n  pass\n", "*args"},
      {"def f():\n  while False:\n    pass\n  else:\n    pass\n", "'else' after a loop"},
      {"def f():\n  pass\ndef f():\n  pass\n", "'f' is defined twice"},
      {"N = 1\nN += 1\n", "must be inside a function"},
  };
  assert_all_refused(compile, examples, WK_COUNT(examples));
}

static void bad_functions_are_refused(void **state) {
  static const example examples[] = {
      {"def f(x: Tensor) -> int:\n  return x\n", "must be int, not Tensor"},
      {"def f(c: bool) -> int:\n  if c:\n    return 1\n", "may reach its end"},
      {"def f(a: int, a: int):\n  pass\n", "two parameters called 'a'"},
      {"def f(a: int = 0.5):\n  pass\n", "the default must be int, not float"},
      {"def f(a: Set[int]):\n  pass\n", "not a type"},
      {"def f(a: int | str):\n  pass\n", "union of int and str"},
      {"def f() -> int:\n  return f()\n", "recursion"},
      {"def f() -> int:\n  return g()\ndef g() -> int:\n  return f()\n", "recursion"},
      {"def f(a: int = f()) -> int:\n  return a\n", "recursion"},
      {"A = B + 1\nB = A\ndef f():\n  return A\n", "nested too deeply"},
      {"A = B\nB = A\ndef f(a: A):\n  pass\n", "nested too deeply"},
      {"@torch.vmap\ndef f(x):\n  return x.sum()\n", "decorator"},
      {"@torch.inference_mode(False)\ndef f():\n  pass\n", "decorator"},
      {"def f():\n  return '{0}'.format(1)\n", "only plain {} fields"},
      {"@cache\ndef f():\n  pass\n", "decorator"},
      {"def g(a: int, *, b: int):\n  pass\ndef f():\n  g(1, 2)\n",
       "1 positional argument(s), not 2"},
      {"def g(a: int):\n  pass\ndef f():\n  g(1, a=2)\n", "'a' is given twice"},
      {"def g(a: int):\n  pass\ndef f():\n  g()\n", "'a' is missing"},
      /* A converted copy would hide what `g` appends. */
      {"def g(a: list[float]):\n  pass\ndef f():\n  a = [1]\n  g(a)\n", "not List[int]"},
      {"def g(a: list[float]):\n  pass\ndef f():\n  a = [[1]]\n  g(a[0])\n", "not List[int]"},
  };
  assert_all_refused(compile, examples, WK_COUNT(examples));
}

static void bad_statements_are_refused(void **state) {
  static const example examples[] = {
      {"return o + 1", "(Optional[int], int)"},
      {"if o is not None or c:\n    return -o", "Optional[int]"},
      {"if o is not None:\n    for i in ns:\n      n += o\n      o = None", "(int, Optional[int])"},
      {"if c:\n    y = 1\n  return y", "'y' is not set on every path"},
      {"y = x\n  if c:\n    y = 1\n  return y", "is int on one path and Tensor on another"},
      {"for i in ns:\n    y = i\n  return y", "'y' is set only inside a loop"},
      {"for i in ns:\n    n = x\n  return n", "is int on one path and Tensor on another"},
      {"if c:\n    return 1\n  return x", "is int on one path and Tensor on another"},
      {"del n\n  return n", "was deleted"},
      {"break", "outside any loop"},
      {"a, b = 1, 2, 3", "cannot unpack"},
      {"(1, 2)[2]", "out of range"},
      {"n[0]", "int cannot be indexed"},
      {"x[0.5]", "cannot be indexed by float"},
      {"x[..., 0, ...]", "only one '...'"},
      {"(n, n)[0] = 1", "cannot be changed"},
      {"n + 1 = 2", "cannot be assigned to"},
      {"y: int = 0.5", "must be int, not float"},
      {"[x, n]", "cannot hold both"},
      {"ns.append(0.5)", "must be int, not float"},
      {"for i in n:\n    pass", "cannot iterate over int"},
      {"for i in []:\n    pass", "annotate"},
      {"x.shap", "no attribute 'shap'"},
      {"x.rellu()", "no method 'rellu'"},
      {"torch.rellu(x)", "no operator aten::rellu"},
      {"aten.relu.Tensor(x)", "no operator aten::relu.Tensor"},
      {"torch.softmax(x, dim=0.5)", "aten::softmax.int(Tensor self, int dim"},
      {"x.sum(axes=1)", "no parameter 'axes'"},
      {"torch.add(other=x, x)", "follows a keyword"},
      {"len(ns, ns)", "cannot take 2"},
      {"with torch.no_grad():\n    pass", "'with' is not supported"},
      {"def g():\n    pass", "outside any function"},
  };
  assert_all_refused(compile_body, examples, WK_COUNT(examples));
}

static void text_is_read_however_it_was_saved(void **state) {
  assert_gives("\xef\xbb\xbf"
               "def f():\r\n\ta = 1 + \\\r\n  2\r\n\r\n\treturn a",
               3);
  assert_gives("def f():\r  return len('''a\r\nb''')\r", 3);
  assert_gives("\f\n# caf\xc3\xa9\ndef f(): # c\n\n # c\n   \n\f  \xc3\xa9 = (1 +\n2)\n  return "
               "\xc3\xa9\n  ",
               3);
  assert_gives("def f(): a = 1; return a + 2;", 3);
  assert_null(wk_script_parse("test.py", "d\0e\0f\0", 6));
  assert_failed_with("UTF-8");
}

static void code_that_no_script_reaches_is_passed_over(void **state) {
  assert_gives("'''About.'''\n"
               "from __future__ import annotations\n"
               "import torch.nn.functional as F, math as m\n"
               "@dataclass\n"
               "class C(Base):\n  def g(self, *a):\n    return lambda: 1\n"
               "def unused():\n  try:\n    missing()\n  finally:\n    pass\n"
               "@torch.jit.script\n"
               "def f():\n  return m.floor(3.5)\n"
               "if __name__ == '__main__':\n  print(f())\n",
               3);
}

static wk_graph *compile_repeated(const char *head, const char *piece, int count,
                                  const char *tail) {
  wk_text text = {0};
  wk_text_printf(&text, "%s", head);
  for (int i = 0; i < count; i++) wk_text_append(&text, piece, strlen(piece));
  wk_text_printf(&text, "%s", tail);
  wk_graph *graph = compile(wk_text_string(&text));
  wk_text_free(&text);
  return graph;
}

static void deep_nesting_is_an_error_and_not_a_crash(void **state) {
  static const char *const prefixes[] = {"(",     "-",      "not ", "1 + ",
                                         "2 ** ", "c and ", "1 < ", "1 if c else "};
  static const char *const suffixes[] = {".T", "[0]", ".t()"};
  for (int i = 0; i < WK_COUNT(prefixes); i++) {
    assert_null(compile_repeated("def f(c: bool):\n  return ", prefixes[i], 20000, "1"));
    assert_failed_with("nested too deeply");
  }
  for (int i = 0; i < WK_COUNT(suffixes); i++) {
    assert_null(compile_repeated("def f(x):\n  return x", suffixes[i], 20000, ""));
    assert_failed_with("nested too deeply");
  }
  assert_null(compile_repeated("def f(c: bool):\n", "  if c: return\n", 2000, ""));
  assert_failed_with("nested too deeply");
}

static void a_type_cannot_grow_without_bound(void **state) {
  assert_null(compile_repeated("def f(x):\n", "  x = x, x\n", 60, ""));
  assert_failed_with("too large");
}

static const char varied[] =
    "SCALE = 2\n"
    "def g(a: list[float], b: int | None = None, *, c: tuple[int, str] = (1, 's')) -> float:\n"
    "  return a[0] if b is None or b not in (1, 2) else b * SCALE + c[0]\n"
    "def f():\n"
    "  x, best, (p, *q) = torch.zeros(2, 3), None, [1, 2]\n"
    "  x[..., [0]] += x.max(0).values[None, 1:2]\n"
    "  for i, d in enumerate(zip(reversed(x.shape), {1: 'a'})):\n"
    "    while i < 3 and not isinstance(best, float):\n"
    "      best, i = g([k for k in range(1, 4) if k], b=i + 1), i + 1\n"
    "      if i > 5: return -1\n"
    "  assert best is not None, f'{best!r} {torch.finfo(x.dtype).eps}'\n"
    "  return int(best) + sum(q)\n";

static wk_graph *compile_and_free(wk_text *text) {
  wk_graph *graph = compile(text->data);
  wk_text_free(text);
  return graph;
}

static void a_short_file_cannot_keep_the_compiler_busy(void **state) {
  wk_text text = {0};
  wk_text_printf(&text, "T0 = int\ndef f(a: T14):\n  pass\n");
  for (int i = 0; i < 14; i++)
    wk_text_printf(&text, "T%d = Union[T%d, T%d, T%d, T%d, T%d]\n", i + 1, i, i, i, i, i);
  assert_null(compile_and_free(&text));
  assert_failed_with("too many parts");

  wk_text_printf(&text, "import a");
  for (int i = 0; i < 1000; i++) wk_text_printf(&text, ".a");
  assert_null(compile_and_free(&text));
  assert_failed_with("this name is too long");

  assert_null(compile("def spin(n: int) -> int:\n  while n > 0:\n    assert n < 2\n  return n\n"
                      "def f(n: int = spin(1)):\n  pass\n"));
  assert_failed_with("a default does not end");
}

static void each_call_has_its_own_copy_of_a_default(void **state) {
  wk_graph *graph = compile("def g(d: dict[int, int] = {}, rows: list[list[int]] = [[]]) -> int:\n"
                            "  d[len(d)] = 1\n  rows[0].append(1)\n"
                            "  return 10 * len(d) + len(rows[0])\n"
                            "def f() -> int:\n  return 100 * g() + g()\n");
  for (int run = 0; run < 2; run++) assert_int_equal(call(graph, NULL, 0).integer, 1111);
}

static void no_prefix_of_a_script_crashes_the_compiler(void **state) {
  assert_gives(varied, 5);
  for (size_t length = 0; length < sizeof varied; length++) {
    wk_graph *graph = wk_script_compile(wk_script_parse("test.py", varied, length), "f", NULL);
    wk_status status = wk_error_take(NULL);
    assert_true(graph ? status == WK_OK : status == WK_ERR_SCRIPT || status == WK_ERR_ARGUMENT);
  }
}

static void compile_varied(void *context) { compile(varied); }

static void compiling_survives_any_failed_allocation(void **state) {
  wk_test_each_allocation_failure(compile_varied, NULL);
}

static const char *last_operator(const char *body) {
  wk_graph *graph = compile_body(body);
  assert_succeeded();
  return graph->body->outputs.at[0]->producer->op->schema->name;
}

static void overloads_are_chosen_by_argument_types(void **state) {
  static const example examples[] = {
      {"return x + x", "aten::add.Tensor"},
      {"return x + n", "aten::add.Scalar"},
      {"return n - x", "aten::rsub.Scalar"},
      {"return n + n", "aten::add.int"},
      {"return n + 0.5", "aten::add.int_float"},
      {"return ns + ns", "aten::add.t"},
      {"return torch.add(x, x, out=x)", "aten::add.out"},
      {"return x.max(n)", "aten::max.dim"},
      {"return x.max(x)", "aten::max.other"},
      {"return x.sum()", "aten::sum"},
      {"return x.sum(o)", "aten::sum.dim_IntList"},
      {"return x.var(c)", "aten::var"},
      {"return x.view(n)", "aten::view"},
      {"return x.view(x.dtype)", "aten::view.dtype"},
      {"return aten.index(x, [x])", "aten::index.Tensor"},
  };
  for (int i = 0; i < WK_COUNT(examples); i++)
    assert_string_equal(last_operator(examples[i].text), examples[i].words);
}

static void a_signature_has_names_types_and_defaults(void **state) {
  wk_schema *signature;
  wk_script *script =
      parse("def f(x, a: float = 1, *, b: List[int] | None = [2, -3]):\n  return a\n");
  assert_non_null(wk_script_compile(script, "f", &signature));
  assert_string_equal(signature->text, "f(x: Tensor, a: float, b: Optional[List[int]]) -> float");
  const wk_parameter *parameters = signature->parameters;
  assert_false(wk_box_ok(parameters[0].default_value));
  assert_true(wk_box_same(parameters[1].default_value, wk_box_float(1)));
  assert_true(wk_box_same(parameters[2].default_value, wk_box_ints(2, (int64_t[]){2, -3})));
  assert_true(parameters[2].keyword_only && !parameters[1].keyword_only);
  assert_null(wk_script_compile(script, "main", NULL));
  assert_failed_with("test.py has no function 'main'");
}

static void a_graph_outlives_its_script(void **state) {
  wk_scope scope = wk_scope_begin();
  wk_graph *graph = wk_scope_end(
      scope, compile("def g(n: int):\n  assert n > 0, 'too few'\ndef f(n: int):\n  g(n)\n"));
  assert_false(wk_box_ok(call(graph, WK_BOXES(wk_box_int(0)))));
  assert_failed_with("test.py:2\n    assert n > 0");
}

static void *compile_on_thread(void *script) {
  wk_scope scope = wk_scope_begin();
  wk_graph *graph = wk_script_compile(script, "f", NULL);
  wk_scope_end(scope, NULL);
  return graph;
}

static void threads_that_compile_at_once_get_one_graph(void **state) {
  wk_script *script = parse(varied);
  pthread_t threads[4];
  for (int i = 0; i < WK_COUNT(threads); i++)
    assert_int_equal(pthread_create(&threads[i], NULL, compile_on_thread, script), 0);
  for (int i = 0; i < WK_COUNT(threads); i++) {
    void *graph;
    pthread_join(threads[i], &graph);
    assert_non_null(graph);
    assert_ptr_equal(graph, wk_script_compile(script, "f", NULL));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(an_error_shows_the_line_and_a_caret),
      WK_TEST(bad_syntax_is_refused),
      WK_TEST(bad_functions_are_refused),
      WK_TEST(bad_statements_are_refused),
      WK_TEST(text_is_read_however_it_was_saved),
      WK_TEST(code_that_no_script_reaches_is_passed_over),
      WK_TEST(deep_nesting_is_an_error_and_not_a_crash),
      WK_TEST(a_type_cannot_grow_without_bound),
      WK_TEST(a_short_file_cannot_keep_the_compiler_busy),
      WK_TEST(each_call_has_its_own_copy_of_a_default),
      WK_TEST(no_prefix_of_a_script_crashes_the_compiler),
      WK_TEST(compiling_survives_any_failed_allocation),
      WK_TEST(overloads_are_chosen_by_argument_types),
      WK_TEST(a_signature_has_names_types_and_defaults),
      WK_TEST(a_graph_outlives_its_script),
      WK_TEST(threads_that_compile_at_once_get_one_graph),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
