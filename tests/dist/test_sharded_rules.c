/* Operators on sharded tensors give what they give on whole ones: eagerly, planned and
 * differentiated, however their operands are placed. The rules also keep to their traffic. */
#include <stdio.h>

#include <wick/autograd.h>

#include "plan/executor.h"
#include "script/script.h"
#include "sharded_support.h"

static wk_tensor *operand(void) { return wk_test_random(WK_FLOAT32, WK_SHAPE(12, 24)); }

/* `body` has the tensors x and y, and the indices i, which are below 12. Semicolons part its
 * statements, and the last is its result. */
static wk_callable *compile(const char *body) {
  wk_text text = {0};
  wk_text_printf(&text, "import torch\nfrom torch import Tensor\naten = torch.ops.aten\n"
                        "def f(x: Tensor, y: Tensor, i: Tensor) -> Tensor:\n");
  for (const char *end; (end = strstr(body, "; ")); body = end + 2)
    wk_text_printf(&text, "    %.*s\n", (int)(end - body), body);
  wk_text_printf(&text, "    return %s\n", body);
  wk_graph *graph =
      wk_script_compile(wk_script_parse("rule.py", text.data, text.length), "f", NULL);
  wk_text_free(&text);
  assert_succeeded();
  return &graph->callable;
}

static wk_box indices(void) {
  return box(wk_test_tensor(WK_INT64, WK_SHAPE(6), WK_VALUES(11, 0, 3, 7, 5, 2)));
}

static wk_tensor *call(wk_callable *f, wk_tensor *x, wk_tensor *y) {
  return wk_unbox_tensor(wk_callable_call(f, WK_BOXES(box(x), box(y), indices())));
}

static wk_executor *executor_of(wk_callable *f) { return wk_executor_new(wk_planner_new(f, 0)); }

static wk_tensor *run(wk_executor *executor, wk_tensor *x, wk_tensor *y) {
  const wk_list *results =
      wk_executor_run(executor, wk_context_current(), WK_BOXES(box(x), box(y), indices()));
  return results ? results->at[0].tensor : NULL;
}

static void compare(const char *body, const char *how, int placing, wk_tensor *got,
                    wk_tensor *want) {
  got = got ? wk_sharded_gather(got) : NULL;
  if (!wk_test_close(got, want, want->geo.dtype == WK_BFLOAT16 ? 1e-2 : 1e-4))
    fail_msg("%s: %s, placing %d: %s", body, how, placing, wk_error_message());
}

static wk_box gradients(wk_callable *f, wk_tensor *x, wk_tensor *y) {
  x = wk_autograd_leaf(x);
  y = wk_autograd_leaf(y);
  wk_tensor *result = call(f, unary("aten::clone", x), unary("aten::clone", y));
  /* Both get a gradient, and the result's differs from element to element. */
  wk_tensor *loss = binary("aten::add.Tensor", unary("aten::sum", unary("aten::sin", result)),
                           unary("aten::sum", binary("aten::mul.Tensor", x, y)));
  return wk_autograd_gradients(box(loss), wk_box_list(WK_BOXES(box(x), box(y))), WK_NONE, 0);
}

/* Each placing of x, with y plain, or placed alike, or otherwise. The function may write them. */
static void check(const char *body) {
  wk_scope scope = wk_scope_begin();
  wk_callable *f = compile(body);
  wk_tensor *x = operand(), *y = operand(), *x_after = unary("aten::clone", x);
  wk_tensor *want = call(f, x_after, unary("aten::clone", y));
  assert_succeeded();
  wk_box want_gradients = want->geo.dtype == WK_FLOAT32 ? gradients(f, x, y) : WK_NONE;
  assert_succeeded();
  /* More ranks than cores are slow, and take a sample. */
  int step = world_size > 2 ? 3 : 1;
  for (int placing = (int)wk_test_int(0, step - 1); placing < WK_TEST_PLACINGS; placing += step) {
    int other = wk_test_int(0, 1) ? placing : (int)wk_test_int(0, WK_TEST_PLACINGS);
    wk_tensor *xs[3], *ys[3];
    for (int k = 0; k < 3; k++) {
      xs[k] = wk_test_place(x, placing);
      ys[k] = other < WK_TEST_PLACINGS ? wk_test_place(y, other) : unary("aten::clone", y);
    }
    compare(body, "eager", placing, call(f, xs[0], ys[0]), want);
    compare(body, "planned", placing, run(executor_of(f), xs[1], ys[1]), want);
    for (int k = 0; strstr(body, "_(") && k < 2; k++) compare(body, "x", placing, xs[k], x_after);
    if (wk_box_is_none(want_gradients)) continue;
    wk_box got = gradients(f, xs[2], ys[2]);
    for (int k = 0; k < 2; k++)
      compare(body, "gradient", placing, wk_unbox_tensor(wk_box_at(got, k)),
              wk_box_at(want_gradients, k).tensor);
  }
  wk_scope_end(scope, NULL);
}

#define CHECK(...)                                                                                 \
  for (const char *const *body = (const char *const[]){__VA_ARGS__, NULL}; *body; body++)          \
  check(*body)

static void elementwise_operators(void **state) {
  (void)state;
  CHECK("torch.where(x > y, aten.gelu(x), y[0] * 2) + x[:, :1]", "(x - y) / 4 + -x", "x * y.sum()",
        "torch.zeros_like(x) + y.double()", "(x * float('inf')).isnan()",
        "aten.hardswish(x.t()) * y.t()");
}

static void reductions(void **state) {
  (void)state;
  CHECK("x.sum(0) + y.mean(1, True)", "x.mean() + x.var(1)", "x.amax(1) * y.amin()",
        "x.argmax(1) * 100 + x.round().argmin(0).sum() + x.argmax()", "(x + 1).prod(0)",
        "(x > 0).sum(1) + (y > 0.9).any(1)", "x.bfloat16().sum(1)", "x.cumsum(0) + y.cumsum(1)");
}

static void softmax_and_norms(void **state) {
  (void)state;
  CHECK("x.softmax(1) + y.log_softmax(0)", "aten.layer_norm(x, [24], y[0], y[1])",
        "aten.rms_norm(x.view(12, 4, 6), [6], y[0, :6])");
}

static void products(void **state) {
  (void)state;
  CHECK("aten.linear(x, y, y[:, 0])", "torch.addmm(y[0], x.t(), y)", "x @ y[0]",
        "aten.linear(aten.linear(y, x).relu(), x.t())",
        "x.view(12, 4, 6).transpose(0, 1) @ y.view(12, 4, 6).permute(1, 2, 0)");
}

#define HEADS "q = x.view(2, 6, 12, 2).transpose(1, 2); "

static void attention(void **state) {
  (void)state;
  CHECK(HEADS "k = y.view(2, 6, 12, 2).transpose(1, 2); "
              "aten.scaled_dot_product_attention(q, k, q, is_causal=True)",
        HEADS "k = y[:, :8].view(2, 6, 4, 2).transpose(1, 2); "
              "aten.scaled_dot_product_attention(q, k, k, y[:6, :6], enable_gqa=True)");
}

#define BAG(mode, rest)                                                                            \
  "aten.embedding_bag(x, i, torch.tensor([0, 2, 2, 5]), False, " #mode ", False, " rest ")[0]"

static void embeddings(void **state) {
  (void)state;
  CHECK("aten.embedding(x, i.view(2, 3))", "aten.embedding(x.t(), i.int() * 2)",
        BAG(0, "y[0, :6], False"), BAG(1, "None, True, 3"), BAG(2, "None, False"));
}

static void indexing_and_joining(void **state) {
  (void)state;
  CHECK("x[i] + y.index_select(0, i)", "x[:, i] + y[i, i]", "torch.cat([x, y, x[:2]])",
        "torch.stack([x, y], 1)", "x.gather(0, i.view(6, 1).expand(6, 24))", "x.topk(3, 0)[0]",
        "x[y > 0]");
}

static void views(void **state) {
  (void)state;
  CHECK("x[2:9, 3:20:2] * y[:7, :9]", "x[5] + y[:, 7].sum()", "x.t().reshape(-1, 9) * 2",
        "x.unfold(1, 5, 3).exp()", "x.diagonal(2) + y.as_strided([12], [23], 5)",
        "torch.view_as_real(torch.view_as_complex(x.view(12, 12, 2)) * 2j)",
        "x.view(torch.int16)[:, 1::2] >> 12", "x.unsqueeze(0).expand(3, 12, 24).contiguous()");
}

static void writes_reach_every_view(void **state) {
  (void)state;
  CHECK("v = x[3:, ::5]; x.add_(y); x.relu_(); v * 1", "x[:, 5].mul_(y[:, 0]); x + 0",
        "x.diagonal().fill_(3); x.view(-1)[7:40].copy_(y.view(-1)[:33]); x.sum(1)",
        "x.index_copy_(0, i, y[:6]); x.index_put_([None, i], y[:, 6:12], True); x * 1",
        "z = x @ y.t(); w = z[2]; s = z.exp(); z.mul_(s); w + 1",
        "z = x * 2; z.t_(); z[1:].copy_(z[:-1].clone()); z", "y.copy_(x); y[1:3].zero_(); y * 1");
}

static void other_operators_gather_first(void **state) {
  (void)state;
  CHECK("torch.conv1d(x, y.view(4, 12, 6))", "torch.linalg.inv(x[:, :12] + 9 * torch.eye(12))",
        "x.flip(1).roll(5, 0).triu()", "x.sort(1)[0]", "x if x[3, 20] > y[11, 0] else y");
}

/* A random chain of views, read and then written. */
static void random_views_alias_their_base(void **state) {
  (void)state;
  static const char *const steps[] = {".t()",
                                      "[1:]",
                                      "[:, ::2]",
                                      "[:, 1:-1]",
                                      ".reshape(6, -1)",
                                      "[::3]",
                                      "[:, :4]",
                                      "[2:3]",
                                      ".flatten().view(-1, 4)",
                                      ".unflatten(1, [2, -1])[:, 1]",
                                      "[:, 12:]",
                                      "[:, 1::2]",
                                      ".unflatten(1, [-1, 2])[..., 0]"};
  for (int done = 0; done < 12;) {
    char body[256];
    const char *chain[3];
    for (int k = 0; k < WK_COUNT(chain); k++) chain[k] = steps[wk_test_int(0, WK_COUNT(steps) - 1)];
    snprintf(body, sizeof body, "v = x%s%s%s; r = v.exp(); v.mul_(r); r", chain[0], chain[1],
             chain[2]);
    bool is_valid = call(compile(body), operand(), operand());
    wk_error_take(NULL);
    if (is_valid) check(body);
    done += is_valid;
  }
}

/* With x and y in chunks of these dimensions; a negative one leaves it plain. */
static wk_test_traffic traffic_of(const char *body, int x_dim, int y_dim) {
  wk_callable *f = compile(body);
  wk_tensor *x = wk_test_chunk(operand(), x_dim);
  wk_tensor *y = y_dim < 0 ? operand() : wk_test_chunk(operand(), y_dim);
  wk_test_traffic_begin();
  call(f, x, y);
  wk_test_traffic traffic = wk_test_traffic_end();
  assert_succeeded();
  return traffic;
}

static void rules_move_only_what_they_must(void **state) {
  (void)state;
  static const struct {
    const char *body;
    int x_dim, y_dim, reductions, moves, most;
  } rows[] = {
      {"(aten.silu(x) * y + y[0]).t().contiguous().softmax(1)", 1, -1},
      {"x.view(12, 12, 2).transpose(0, 1)[..., 1].sum(1)", 1, -1},
      {"torch.cat([x, y]).cumsum(0)[i]", 1, 1},
      {"x.index_copy_(0, i, y[:6])", 1, 1},
      {"aten.linear(y, x, y[:, 0])", 0, -1},
      {"aten.embedding(x, i) * 2", 1, -1},
      {HEADS "aten.scaled_dot_product_attention(q, q, q).transpose(1, 2).flatten(2) * 2", 1, -1},
      {"aten.dropout(x, 0.5, True)", 0, -1},
      {BAG(2, "None, False"), 1, -1},
      /* Partial sums wait, are added up as they are, and are reduced once. */
      {"(aten.linear(x, y) * 2 - aten.linear(y, x)).sum(0)", 1, 1},
      {"z = aten.linear(x, y) + aten.linear(y, x); z.relu() * z[0]", 1, 1, 1, 0, 12 * 12},
      {"aten.embedding(x, i).relu()", 0, -1, 1, 0, 6 * 24},
      {BAG(1, "None, False") ".relu()", 0, -1, 1, 0, 4 * 24},
      {"x.softmax(1)", 1, -1, 1, 1, 12},
      {"aten.layer_norm(x, [24], y[0])", 1, -1, 3, 0, 12},
      {"x.argmax(1)", 1, -1, 0, 2, 12},
      {"torch.tensor([torch.equal(x, y), torch.allclose(x, y)])", 0, 0, 0, 2, 1},
  };
  for (int i = 0; world_size > 1 && i < WK_COUNT(rows); i++) {
    wk_test_traffic got = traffic_of(rows[i].body, rows[i].x_dim, rows[i].y_dim);
    if (got.reductions > rows[i].reductions || got.moves != rows[i].moves ||
        got.most != rows[i].most)
      fail_msg("%s: %d reductions and %d moves, of up to %d elements", rows[i].body, got.reductions,
               got.moves, (int)got.most);
  }
}

static void equal_and_allclose_see_every_rank(void **state) {
  (void)state;
  wk_tensor *x = operand(), *nearly = unary("aten::clone", x);
  ((float *)wk_tensor_address(nearly))[12 * 24 - 1] *= 1.000001f;
  wk_box rows = box(wk_test_chunk(x, 0)), columns = box(wk_test_chunk(nearly, 1));
  assert_true(WK_CALL("aten::equal", rows, box(x)).boolean);
  assert_true(WK_CALL("aten::allclose", rows, columns).boolean);
  assert_false(WK_CALL("aten::equal", rows, columns).boolean);
  assert_false(WK_CALL("aten::allclose", rows, columns, wk_box_float(0), wk_box_float(0)).boolean);
  assert_succeeded();
}

static void errors_speak_of_the_whole(void **state) {
  (void)state;
  wk_tensor *rows = wk_test_chunk(operand(), 0);
  assert_null(binary("aten::mm", rows, rows));
  assert_failed_with("sizes [12, 24] and [12, 24] cannot be multiplied");
  assert_null(call(compile("aten.embedding(x, i + 1)"), rows, rows));
  assert_failed_with("12 is out of range for size 12");
}

static void list_step(void *text, const wk_step_report *step) {
  wk_text_printf(text, "%s %s\n", step->kernel, step->description);
}

static void the_profile_shows_a_gather(void **state) {
  (void)state;
  wk_executor *executor = executor_of(compile("x.exp().cumsum(0)"));
  for (int dim = 0; dim < 2; dim++) {
    wk_text steps = {0};
    wk_executor_profile(executor, list_step, &steps);
    assert_non_null(run(executor, wk_test_chunk(operand(), dim), operand()));
    bool gathers = dim == 0 && world_size > 1;
    assert_int_equal(!!strstr(steps.data, "aten::cumsum has no sharded rule"), gathers);
    assert_int_equal(!!strstr(steps.data, "all_gather"), gathers);
    wk_text_free(&steps);
  }
}

/* Column-parallel and then row-parallel: each weight's gradient is placed as the weight is. */
static void a_parallel_layers_gradients_stay_sharded(void **state) {
  (void)state;
  wk_tensor *first = wk_autograd_leaf(wk_test_chunk(operand(), 0));
  wk_tensor *second = wk_autograd_leaf(wk_test_chunk(operand(), 1));
  wk_tensor *loss =
      call(compile("aten.linear(aten.linear(torch.ones(3, 24), x).tanh().repeat_interleave(2, 1), "
                   "y).square().sum()"),
           first, second);
  wk_box found =
      wk_autograd_gradients(box(loss), wk_box_list(WK_BOXES(box(first), box(second))), WK_NONE, 0);
  for (int dim = 0; world_size > 1 && dim < 2; dim++) {
    wk_sharding sharding = {sizeof sharding};
    assert_true(wk_sharded_describe(wk_box_at(found, dim).tensor, &sharding));
    assert_int_equal(sharding.kind, WK_SHARDING_CHUNKS);
    assert_int_equal(sharding.dim, dim);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(elementwise_operators),
      WK_TEST(reductions),
      WK_TEST(softmax_and_norms),
      WK_TEST(products),
      WK_TEST(attention),
      WK_TEST(embeddings),
      WK_TEST(indexing_and_joining),
      WK_TEST(views),
      WK_TEST(writes_reach_every_view),
      WK_TEST(other_operators_gather_first),
      WK_TEST(random_views_alias_their_base),
      WK_TEST(rules_move_only_what_they_must),
      WK_TEST(equal_and_allclose_see_every_rank),
      WK_TEST(errors_speak_of_the_whole),
      WK_TEST(the_profile_shows_a_gather),
      WK_TEST(a_parallel_layers_gradients_stay_sharded),
  };
  return WK_RUN_ON_RANKS(tests);
}
