/* The machinery of autograd, on a few simple rules: views, writes, higher orders and memory. */
#include <string.h>

#include "autograd/autograd.h"
#include "base/memory.h"
#include "plan/executor.h"
#include "script/script.h"
#include "support.h"

#define FUNCTION(body)                                                                             \
  "import torch\nfrom torch import Tensor\ndef f(x: Tensor) -> Tensor:\n" body "\n"

static wk_callable *compile(const char *source) {
  wk_graph *graph =
      wk_script_compile(wk_script_parse("test.py", source, strlen(source)), "f", NULL);
  assert_succeeded();
  return &graph->callable;
}

static wk_box box(wk_tensor *tensor) { return wk_box_tensor(tensor); }

static wk_tensor *apply(wk_callable *f, wk_tensor *x) {
  return x ? wk_unbox_tensor(wk_callable_call(f, WK_BOXES(box(x)))) : NULL;
}

static wk_tensor *gradient_of(wk_tensor *y, wk_tensor *x, bool create_graph) {
  wk_tensor *gradient = NULL;
  wk_autograd_grad(&(wk_backward_request){&y, NULL, 1, create_graph}, &x, 1, &gradient);
  return gradient;
}

/* A function, differentiated `order` times. Each time it is the sum of its elements that is. */
typedef struct derivative {
  wk_callable callable;
  wk_callable *function;
  int order;
} derivative;

static wk_box call_derivative(wk_callable *self, const wk_box *args, int count) {
  const derivative *d = (derivative *)self;
  wk_tensor *x = wk_autograd_leaf(args[0].tensor), *y = apply(d->function, x);
  for (int i = 0; i < d->order; i++) y = gradient_of(y, x, i + 1 < d->order);
  return WK_CALL("aten::detach", box(y));
}

static wk_callable *differentiated(wk_callable *function, int order) {
  derivative *d = wk_object_new(sizeof *d, NULL);
  if (!d) return NULL;
  d->callable.call = call_derivative;
  d->function = function;
  d->order = order;
  return &d->callable;
}

static wk_tensor *difference_along(wk_callable *f, wk_tensor *x, wk_tensor *direction) {
  const double step = 1e-6;
  wk_box ends[2];
  for (int i = 0; i < 2; i++) {
    wk_box moved =
        WK_CALL("aten::add.Tensor", box(x), box(direction), wk_box_float(i ? -step : step));
    ends[i] = box(apply(f, wk_unbox_tensor(moved)));
  }
  wk_box change = WK_CALL("aten::sub.Tensor", ends[0], ends[1]);
  return wk_unbox_tensor(WK_CALL("aten::div.Scalar", change, wk_box_float(2 * step)));
}

static wk_tensor *total(wk_tensor *x) { return wk_unbox_tensor(WK_CALL("aten::sum", box(x))); }

static const char *const programs[] = {
    FUNCTION("  return (x * x[0] / (x.exp() + x[:, :1] + 3)).sum(0)"),
    FUNCTION("  return x.t().reshape(6, 2).exp()[1::2] * x.diagonal()[:, None].expand(3, 2)"),
    FUNCTION("  return x.flatten().unfold(0, 5, 2).exp() * x.flatten()[3:8]"),
    FUNCTION("  return torch.cat([x.exp(), torch.ones(3, 1, dtype=x.dtype), x[:, 1:] * x[:, :3]], "
             "1).exp()"),
    FUNCTION("  y = x * 2\n  row = y[1]\n  y.mul_(y)\n  y[:, 2] = x[:, 0].exp()\n  y[2] = 1.0\n"
             "  row.mul_(x[2])\n  return y * row"),
    FUNCTION("  y = torch.zeros(4, 3, dtype=x.dtype)\n  early = y[1:]\n  y.t().copy_(x.exp())\n"
             "  y.t_()\n  return early * y[:, :3]"),
    FUNCTION(
        "  z = torch.view_as_complex(x.view(3, 2, 2))\n  return torch.view_as_real((z * z).exp())"),
};

static void three_orders_and_forward_mode_match_finite_differences(void **state) {
  for (int i = 0; i < WK_COUNT(programs); i++) {
    wk_callable *f = compile(programs[i]);
    wk_tensor *x = wk_test_random(WK_FLOAT64, WK_SHAPE(3, 4));
    wk_tensor *v = wk_test_random(WK_FLOAT64, WK_SHAPE(3, 4));
    for (int order = 1; order <= 3; order++) {
      wk_box product = WK_CALL("aten::mul.Tensor", box(apply(differentiated(f, order), x)), box(v));
      assert_close(total(wk_unbox_tensor(product)),
                   total(difference_along(differentiated(f, order - 1), x, v)), 1e-6);
    }
    wk_tensor *leaf = wk_autograd_leaf(x), *y = apply(f, leaf), *tangent = NULL;
    wk_tensor *outputs[] = {y, gradient_of(y, leaf, true)};
    for (int order = 0; order < 2; order++) {
      wk_autograd_jvp(&outputs[order], 1, &leaf, &v, 1, &tangent);
      assert_close(tangent, difference_along(differentiated(f, order), x, v), 1e-6);
    }
  }
}

static void planned_gradients_equal_eager_ones(void **state) {
  for (int i = 0; i < WK_COUNT(programs); i++) {
    for (int order = 1; order <= 2; order++) {
      wk_callable *f = differentiated(compile(programs[i]), order);
      wk_box x = box(wk_test_random(WK_FLOAT64, WK_SHAPE(3, 4)));
      const wk_list *got =
          wk_executor_run(wk_executor_new(wk_planner_new(f, 0)), wk_context_current(), &x, 1);
      assert_succeeded();
      assert_close(got->at[0].tensor, apply(f, x.tensor), 1e-12);
    }
  }
}

static wk_tensor *pair(double a, double b) {
  return wk_test_tensor(WK_FLOAT64, WK_SHAPE(2), WK_VALUES(a, b));
}

static void leaves_accumulate_and_saved_tensors_are_freed(void **state) {
  wk_tensor *x = wk_autograd_leaf(pair(1, 2));
  wk_tensor *y = apply(compile(FUNCTION("  return x * x + x * x.detach()")), x);
  assert_true(wk_autograd_backward(&(wk_backward_request){&y, NULL, 1, .retain_graph = true}));
  assert_true(wk_autograd_backward(&(wk_backward_request){&y, NULL, 1}));
  assert_close(wk_autograd_accumulated(x), pair(6, 12), 0);
  assert_false(wk_autograd_backward(&(wk_backward_request){&y, NULL, 1}));
  assert_failed_with("freed by an earlier backward pass");
  wk_autograd_clear(x);
  assert_null(wk_autograd_accumulated(x));
}

static void nothing_is_tracked_with_gradients_off(void **state) {
  wk_box x = box(wk_autograd_leaf(pair(1, 2)));
  wk_grad_mode mode = wk_grad_mode_set(WK_GRAD_OFF);
  wk_box view = WK_CALL("aten::alias", x), value = WK_CALL("aten::exp", x);
  WK_CALL("aten::mul_.Scalar", x, wk_box_int(2));
  wk_grad_mode_set(mode);
  assert_false(wk_tensor_is_tracked(view.tensor) || wk_tensor_is_tracked(value.tensor));
  assert_close(x.tensor, pair(2, 4), 0);
  WK_CALL("aten::mul_.Scalar", x, wk_box_int(2));
  assert_failed_with("a leaf that requires a gradient");
}

static void an_overwritten_tensor_names_the_operator_that_saved_it(void **state) {
  wk_callable *f = compile(FUNCTION("  y = x.exp()\n  y[0] += 1\n  return y"));
  assert_null(apply(differentiated(f, 1), pair(1, 2)));
  assert_failed_with("the derivative of aten::exp: a tensor that it saved has been overwritten");
}

static void a_long_history_is_differentiated_and_freed_without_recursion(void **state) {
  wk_callable *f = compile(FUNCTION("  for i in range(100000):\n    x = -x\n  return x"));
  apply(differentiated(compile(FUNCTION("  return -x")), 1), pair(1, 2));
  wk_tensor *x = pair(1, 2), *ones = pair(1, 1);
  int64_t live = wk_memory_live_blocks();
  wk_scope scope = wk_scope_begin();
  assert_close(apply(differentiated(f, 1), x), ones, 0);
  wk_scope_end(scope, NULL);
  assert_true(wk_memory_live_blocks() < live + 1000);
}

static void differentiate_twice(void *function) {
  wk_callable *f = differentiated(function, 2);
  if (f) apply(f, wk_test_random(WK_FLOAT64, WK_SHAPE(3, 4)));
}

static void autograd_survives_any_failed_allocation(void **state) {
  wk_test_each_allocation_failure(differentiate_twice, compile(programs[4]));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(three_orders_and_forward_mode_match_finite_differences),
      WK_TEST(planned_gradients_equal_eager_ones),
      WK_TEST(leaves_accumulate_and_saved_tensors_are_freed),
      WK_TEST(nothing_is_tracked_with_gradients_off),
      WK_TEST(an_overwritten_tensor_names_the_operator_that_saved_it),
      WK_TEST(a_long_history_is_differentiated_and_freed_without_recursion),
      WK_TEST(autograd_survives_any_failed_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
