#include <stdio.h>
#include <string.h>

#include <wick/autograd.h>
#include <wick/grad.h>

#include "program/runner.h"
#include "subclasses/affine.h"
#include "support.h"
#include "tensor/wrapper.h"

#define T(tensor) wk_box_tensor(tensor)
#define CALL(...) wk_unbox_tensor(WK_CALL(__VA_ARGS__))

static wk_tensor *matrix(void) { return wk_test_random(WK_FLOAT32, WK_SHAPE(2, 3)); }
static wk_tensor *pair(void) {
  wk_tensor *a = matrix();
  return wk_wrapper_pair(a, matrix());
}
static wk_tensor *half(wk_tensor *wrapper, const char *name) {
  return wk_wrapper_inner(wrapper, name);
}
static const char *class_of(const wk_tensor *tensor) {
  return wk_tensor_subclass(tensor) ? wk_tensor_subclass(tensor)->name : "Tensor";
}

/* A class that notes the calls which it is offered, and takes those whose names it is told. */
static struct {
  char seen[1024];
  const char *takes;
} spy_state;
static const wk_subclass spy;

static wk_wrapper_parts parts_of(const wk_subclass *subclass, wk_tensor *const *inner) {
  static const char *const names[] = {"inner"};
  return (wk_wrapper_parts){sizeof(wk_wrapper_parts), subclass, 1, names, inner};
}

static wk_tensor *wrap_in(const wk_subclass *subclass, wk_tensor *inner) {
  wk_wrapper_parts parts = parts_of(subclass, &inner);
  return wk_wrapper_from_parts(&parts);
}

static wk_box unwrap_spy(void *unused, wk_box leaf) {
  (void)unused;
  return wk_tensor_subclass(wk_unbox_tensor(leaf)) == &spy ? T(half(leaf.tensor, "inner")) : leaf;
}

static wk_box wrap_spy(void *unused, wk_box leaf) {
  (void)unused;
  return leaf.kind == WK_BOX_TENSOR ? T(wrap_in(&spy, leaf.tensor)) : leaf;
}

static wk_box spy_dispatch(void *user, const char *name, const wk_box *args, int count) {
  (void)user;
  size_t used = strlen(spy_state.seen);
  snprintf(spy_state.seen + used, sizeof spy_state.seen - used, "%s ", name);
  if (!strstr(spy_state.takes, name) && strcmp(spy_state.takes, "all") != 0) return WK_DECLINE;
  wk_box inner = wk_box_map(wk_box_list(args, count), unwrap_spy, NULL);
  return wk_wrapper_correct_aliasing(name, args, count,
                                     wk_box_map(wk_operator_apply(name, inner), wrap_spy, NULL));
}

static const wk_subclass spy = {sizeof spy, "Spy", spy_dispatch};

static wk_tensor *spy_on(wk_tensor *inner, const char *takes) {
  spy_state.seen[0] = 0;
  spy_state.takes = takes;
  return wrap_in(&spy, inner);
}

static void metadata_is_the_inner_tensors_unless_given(void **state) {
  wk_tensor *inner =
      CALL("aten::t", T(CALL("aten::slice.Tensor", T(matrix()), wk_box_int(1), wk_box_int(1))));
  assert_true(wk_geometry_equal(&wk_wrapper_transparent(inner)->geo, &inner->geo));
  assert_true(wk_tensor_requires_grad(wk_wrapper_transparent(wk_autograd_leaf(inner))));

  wk_wrapper_parts parts = parts_of(&spy, &inner);
  parts.sizes = WK_INTS(4, 5);
  parts.strides = WK_INTS(1, 4);
  parts.storage_offset = wk_box_int(7);
  parts.dtype = wk_box_int(WK_FLOAT64);
  parts.device = wk_box_text("cuda:1");
  parts.layout = wk_box_int(1);
  parts.requires_grad = wk_box_bool(true);
  wk_box made = T(wk_wrapper_from_parts(&parts));
  assert_true(
      wk_geometry_equal(&made.tensor->geo, &(wk_geometry){WK_FLOAT64, 2, 7, {4, 5}, {1, 4}}));
  assert_string_equal(wk_unbox_string(WK_CALL("prim::device", made), NULL), "cuda:1");
  assert_int_equal(WK_CALL("prim::layout", made).integer, 1);
  assert_true(WK_CALL("prim::requires_grad", made).boolean);
  assert_null(wk_tensor_array(made.tensor).data);
  assert_failed_with("a Spy has no data");
}

static void bad_parts_are_refused(void **state) {
  wk_tensor *inner = matrix();
  wk_wrapper_parts parts = parts_of(&spy, &inner);
  parts.strides = WK_INTS(1);
  assert_null(wk_wrapper_from_parts(&parts));
  assert_failed_with("2 sizes but 1 strides");
  parts = parts_of(&spy, &inner);
  parts.metadata = wk_box_list(WK_BOXES(T(inner)));
  assert_null(wk_wrapper_from_parts(&parts));
  assert_failed_with("metadata cannot hold");
  assert_null(wrap_in(&(wk_subclass){sizeof(wk_subclass), "Mute"}, inner));
  assert_failed_with("dispatch hook");
  assert_null(wk_wrapper_pair(inner, CALL("aten::t", T(inner))));
  assert_failed_with("float32[3, 2] with strides [1, 3] and offset 0");
  while (inner) inner = wk_wrapper_transparent(inner);
  assert_failed_with("nest at most");
}

static void hook_finds_wrappers_in_lists_and_keywords(void **state) {
  wk_tensor *x = matrix(), *both = pair();
  wk_tensor *joined = CALL("aten::cat", wk_box_list(WK_BOXES(T(x), T(both))));
  assert_close(half(joined, "b"),
               CALL("aten::cat", wk_box_list(WK_BOXES(T(x), T(half(both, "b"))))), 0);
  wk_box clamped = wk_operator_call_keywords("aten::clamp.Tensor", WK_BOXES(T(x), T(both)),
                                             (const char *[]){NULL, "max"});
  assert_close(half(clamped.tensor, "a"), CALL("aten::minimum", T(x), T(half(both, "a"))), 0);
}

static wk_box count_wrappers(void *unused, const wk_box *args, int count) {
  return wk_box_int(wk_tensor_subclass(args[0].dict->values->at[0].tensor) != NULL);
}

static void custom_kernel_gets_no_wrapper_inside_a_dict(void **state) {
  wk_library *library = NULL;
  assert_int_equal(wk_library_new(&library), WK_OK);
  assert_int_equal(wk_library_define(library, "test::count(Dict(str, Tensor) d) -> int", NULL),
                   WK_OK);
  assert_int_equal(wk_library_kernel(library, "test::count", count_wrappers, NULL, NULL), WK_OK);
  wk_box dict = wk_box_dict();
  wk_dict_set(dict.dict, wk_box_text("key"), T(pair()));
  wk_box counted = WK_CALL("test::count", dict);
  assert_succeeded();
  assert_int_equal(counted.integer, 0);
  wk_library_free(library);
}

static void declined_call_goes_to_next_class_then_decomposition_then_fails(void **state) {
  wk_tensor *x = matrix();
  /* The pair is asked second, and offers each half to the spy again. */
  wk_tensor *shy = spy_on(x, "");
  assert_null(CALL("aten::add.Tensor", T(shy), T(pair())));
  assert_string_equal(spy_state.seen, "aten::add.Tensor aten::add.Tensor ");
  assert_failed_with("aten::add.Tensor: not implemented for Spy");

  wk_tensor *squared =
      CALL("aten::square", T(spy_on(x, "aten::pow.Tensor_Scalar aten::mul.Tensor")));
  assert_non_null(strstr(spy_state.seen, "aten::square aten::"));
  assert_close(half(squared, "inner"), CALL("aten::square", T(x)), 0);
}

static wk_box call_again(void *user, const char *name, const wk_box *args, int count) {
  bool before = wk_thread_set_subclass_dispatch(!user);
  wk_box result = wk_operator_call(name, args, count);
  wk_thread_set_subclass_dispatch(before);
  return result;
}

static void hook_reaches_the_plain_operator_with_dispatch_off(void **state) {
  static const wk_subclass plain = {sizeof plain, "Plain", call_again, NULL, "off", true};
  wk_box wrapper = T(wrap_in(&plain, matrix()));
  assert_int_equal(WK_CALL("aten::numel", wrapper).integer, 6);
  assert_null(CALL("aten::neg", wrapper));
  assert_failed_with("a Plain has no data");
  assert_null(CALL("aten::neg", WK_CALL("aten::t", wrapper)));
  assert_failed_with("has no data");

  static const wk_subclass endless = {sizeof endless, "Endless", call_again};
  assert_int_equal(WK_CALL("aten::numel", T(wrap_in(&endless, matrix()))).integer, 6);
  assert_null(CALL("aten::neg", T(wrap_in(&endless, matrix()))));
  assert_failed_with("aten::neg");
}

static void in_place_returns_its_wrapper_and_views_alias(void **state) {
  wk_tensor *both = pair(), *b = CALL("aten::clone", T(half(both, "b")));
  wk_tensor *row = CALL("aten::select.int", T(both), wk_box_int(0), wk_box_int(1));
  assert_ptr_equal(row->storage, both->storage);
  assert_ptr_equal(CALL("aten::neg_", T(row)), row);
  assert_true(wk_test_at(half(both, "b"), 4) == -wk_test_at(b, 4));

  assert_ptr_equal(CALL("aten::t_", T(both)), both);
  assert_true(wk_geometry_equal(&both->geo, &(wk_geometry){WK_FLOAT32, 2, 0, {3, 2}, {1, 3}}));
  assert_true(wk_geometry_equal(&both->geo, &half(both, "a")->geo));
  assert_ptr_not_equal(CALL("aten::reshape", T(both), WK_INTS(6))->storage, both->storage);

  wk_tensor *out = wk_wrapper_transparent(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(0)));
  assert_ptr_equal(CALL("aten::neg.out", T(wk_wrapper_transparent(b)), T(out)), out);
  assert_int_equal(wk_tensor_size(out, 1), 3);
  assert_close(half(out, "a"), CALL("aten::neg", T(b)), 0);
  assert_null(CALL("aten::add_.Tensor", T(b), T(pair())));
  assert_failed_with("cannot be written into the plain tensor 'self'");
}

static wk_box call_unary(const char *name, const wk_box *args) {
  return wk_box_tuple(WK_BOXES(WK_CALL(name, args[0])));
}
static wk_box negate(wk_callable *self, const wk_box *args, int count) {
  return call_unary("aten::neg", args);
}
static wk_box exponentiate(wk_callable *self, const wk_box *args, int count) {
  return call_unary("aten::exp", args);
}

static wk_tensor *choose(wk_tensor *test, wk_tensor *operand) {
  wk_callable *first = wk_object_new(sizeof *first, NULL);
  wk_callable *second = wk_object_new(sizeof *second, NULL);
  first->call = negate;
  second->call = exponentiate;
  wk_box results =
      WK_CALL("higher_order::cond", T(test), wk_box_object(WK_BOX_CALLABLE, first),
              wk_box_object(WK_BOX_CALLABLE, second), wk_box_list(WK_BOXES(T(operand))));
  return wk_unbox_tensor(wk_box_at(results, 0));
}

static void aliasing_is_not_corrected_for_the_arguments_of_another_operator(void **state) {
  wk_box both = T(pair());
  wk_wrapper_correct_aliasing("aten::permute", WK_BOXES(both, wk_box_int(1)), both);
  assert_failed_with("argument 'dims' must be");
}

static void channels_follow_a_quantized_tensor_that_is_reshaped_in_place(void **state) {
  wk_tensor *scales = wk_test_tensor(WK_FLOAT64, WK_SHAPE(3), WK_VALUES(0.5, 0.1, 0.02));
  wk_tensor *q = wk_affine_per_channel(wk_test_random(WK_INT8, WK_SHAPE(3, 3)), scales,
                                       wk_test_random(WK_INT64, WK_SHAPE(3)), 0);
  wk_tensor *turned = CALL("aten::t", T(CALL("aten::dequantize.self", T(q))));
  assert_close(CALL("aten::dequantize.self", WK_CALL("aten::t_", T(q))), turned, 0);
  assert_null(CALL("aten::resize_", T(q), WK_INTS(9)));
  assert_failed_with("per channel");
  assert_close(CALL("aten::dequantize.self", T(q)), turned, 0);
}

static void control_flow_takes_wrappers(void **state) {
  wk_tensor *yes = wk_test_tensor(WK_BOOL, 0, NULL, WK_VALUES(1));
  wk_tensor *no = wk_test_tensor(WK_BOOL, 0, NULL, WK_VALUES(0));
  wk_tensor *both = pair(), *chosen = choose(wk_wrapper_pair(yes, no), both);
  assert_close(half(chosen, "a"), CALL("aten::neg", T(half(both, "a"))), 0);
  assert_close(half(chosen, "b"), CALL("aten::exp", T(half(both, "b"))), 0);

  wk_tensor *leaf = wk_autograd_leaf(both), *y = choose(wk_wrapper_pair(no, no), leaf);
  wk_tensor *gradient = wk_autograd_gradients(T(y), T(leaf), WK_NONE, 0).tensor;
  assert_close(half(gradient, "b"), half(chosen, "b"), 0);
}

static void unflatten_inverts_flatten_and_needs_sizes_for_fakes(void **state) {
  wk_tensor *both = pair();
  wk_wrapper_parts parts = {sizeof parts};
  assert_true(wk_wrapper_flatten(both, &parts));
  assert_int_equal(parts.count, 2);
  assert_string_equal(parts.names[1], "b");
  wk_tensor *again = wk_wrapper_unflatten(&parts, WK_NONE, WK_NONE);
  assert_true(wk_tensors_same_class(again, both));
  assert_close(half(again, "b"), half(both, "b"), 0);

  wk_fake_mode_set(true);
  wk_tensor *fakes[] = {wk_tensor_empty(WK_FLOAT32, WK_SHAPE(6)),
                        wk_tensor_empty(WK_FLOAT32, WK_SHAPE(6))};
  wk_fake_mode_set(false);
  parts.tensors = fakes;
  assert_null(wk_wrapper_unflatten(&parts, WK_INTS(6), WK_NONE));
  assert_failed_with("sizes and strides of the TwoTensor must be given");
  assert_int_equal(wk_tensor_size(wk_wrapper_unflatten(&parts, WK_INTS(6), WK_INTS(1)), 0), 6);
}

static void wrappers_print_their_classes(void **state) {
  wk_tensor *one = wk_test_tensor(WK_INT64, WK_SHAPE(1), WK_VALUES(1));
  wk_box text = WK_CALL("aten::str", T(wk_wrapper_transparent(wk_wrapper_pair(one, one))));
  assert_string_equal(wk_unbox_string(text, NULL),
                      "WrapperSubclass(TwoTensor(tensor([1]), tensor([1])))");
}

/* Slices, a write through a view, and a plain operand. */
static wk_tensor *gradient_of(wk_tensor *x, wk_tensor *plain, wk_box cotangent) {
  wk_tensor *leaf = wk_autograd_leaf(x), *y = CALL("aten::mul.Tensor", T(leaf), T(plain));
  wk_box top = WK_CALL("aten::select.int", T(y), wk_box_int(0), wk_box_int(0));
  WK_CALL("aten::mul_.Tensor", top,
          WK_CALL("aten::select.int", T(leaf), wk_box_int(0), wk_box_int(1)));
  return wk_unbox_tensor(wk_autograd_gradients(WK_CALL("aten::sin", T(y)), T(leaf), cotangent, 0));
}

static void gradients_flow_through_wrappers(void **state) {
  wk_tensor *both = pair(), *plain = matrix();
  wk_tensor *gradient = gradient_of(wk_wrapper_transparent(both), plain, WK_NONE);
  assert_close(half(half(gradient, "a"), "a"), gradient_of(half(both, "a"), plain, WK_NONE), 0);
  assert_close(half(half(gradient, "a"), "b"), gradient_of(half(both, "b"), plain, WK_NONE), 0);

  wk_tensor *leaf = wk_autograd_leaf(both), *saved = pair();
  wk_box y = WK_CALL("aten::mul.Tensor", T(leaf), T(saved));
  WK_CALL("aten::zero_", T(saved));
  wk_autograd_gradients(y, T(leaf), WK_NONE, 0);
  assert_failed_with("overwritten by an in-place operator");
}

static void gradient_of_another_class_is_coerced_or_refused(void **state) {
  wk_tensor *both = pair(), *plain = matrix(), *seed = matrix();
  wk_box wrapped = T(wk_wrapper_transparent(seed));
  wk_tensor *want = gradient_of(half(both, "b"), plain, T(seed));
  assert_close(gradient_of(half(both, "b"), plain, wrapped), want, 0);
  assert_close(half(gradient_of(both, plain, wrapped), "b"), want, 0);
  assert_null(gradient_of(plain, plain, T(pair())));
  assert_failed_with("its output, Tensor, but was given TwoTensor(Tensor, Tensor)");
  assert_null(gradient_of(spy_on(plain, "all"), plain, wrapped));
  assert_failed_with("Spy(Tensor), but was given WrapperSubclass(Tensor)");
}

/* ---- Programs ---- */

static wk_runner *start(wk_program *program, bool eager) {
  wk_runner *runner = NULL;
  wk_runner_new(program, &(wk_runner_options){sizeof(wk_runner_options), .eager = eager}, &runner);
  wk_program_free(program);
  return runner;
}

static wk_runner *script_runner(const char *source, bool eager) {
  wk_program *program = NULL;
  wk_program_load_memory(source, strlen(source), NULL, &program);
  return start(program, eager);
}

static const char scaled[] = "def main(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:\n"
                             "    y.add_(1)\n"
                             "    return torch.relu(x @ y.t()) * 2, x.t()\n";

static void planned_run_calls_no_hook(void **state) {
  wk_runner *runner = script_runner(scaled, false), *eager = script_runner(scaled, true);
  wk_box earlier = WK_NONE, owed = WK_NONE;
  for (int run = 0; run < 3; run++) {
    wk_tensor *x = matrix(), *y = matrix(), *copy = CALL("aten::clone", T(y));
    wk_box got = wk_runner_call(runner, WK_BOXES(T(spy_on(x, "all")), T(spy_on(y, "all"))));
    assert_int_equal(spy_state.seen[0] != 0, run == 0);
    wk_box want = wk_runner_call(eager, WK_BOXES(T(x), T(copy)));
    for (int i = 0; i < 2; i++)
      assert_close(half(wk_box_at(got, i).tensor, "inner"), wk_box_at(want, i).tensor, 1e-6);
    assert_close(y, copy, 0);
    if (run == 0) earlier = wk_box_at(got, 0), owed = wk_box_at(want, 0);
  }
  wk_box other = wk_runner_call(runner, WK_BOXES(T(pair()), T(matrix())));
  assert_string_equal(class_of(wk_box_at(other, 0).tensor), "TwoTensor");
  wk_runner_free(runner);
  wk_runner_free(eager);
  assert_close(half(earlier.tensor, "inner"), owed.tensor, 1e-6);
}

static void regions_hand_wrappers_on(void **state) {
  wk_runner *runner = script_runner("def main(x: Tensor) -> Tensor:\n"
                                    "    y = x.exp()\n"
                                    "    return y * 2 if bool(y.sum() > 0) else y\n",
                                    false);
  wk_tensor *both = pair(), *got = wk_box_at(wk_runner_call(runner, WK_BOXES(T(both))), 0).tensor;
  wk_box grown = WK_CALL("aten::exp", T(half(both, "b")));
  assert_close(half(got, "b"), CALL("aten::add.Tensor", grown, grown), 1e-6);
  wk_runner_call(runner, WK_BOXES(wk_box_int(1)));
  assert_failed_with("input 'x': it must be a tensor");
  wk_runner_free(runner);
}

static wk_tensor *wrap_weight(void *wrap, const char *name, wk_tensor *weight) {
  return wrap && !wk_dtype_is_exact(weight->geo.dtype) ? wk_wrapper_transparent(weight) : weight;
}

static wk_program *load_wrapped(const char *path, bool wrapped) {
  wk_program *program = NULL;
  wk_load_options options = {sizeof options, .map_weight = wrap_weight,
                             .map_weight_user = wrapped ? "yes" : NULL};
  wk_program_load(path, &options, &program);
  return program;
}

static wk_tensor *first_output(wk_runner *runner, wk_tensor *input) {
  wk_tensor *output = wk_unbox_tensor(wk_box_at(wk_runner_call(runner, WK_BOXES(T(input))), 0));
  return wk_tensor_subclass(output) ? half(output, "a") : output;
}

static wk_tensor *sample_for(const wk_program *program) {
  const wk_port *port = wk_program_port(program, WK_ROLE_INPUT, 0);
  int64_t sizes[WK_MAX_RANK];
  for (int d = 0; d < port->rank; d++) sizes[d] = port->sizes[d].min;
  return wk_test_random(port->dtype, port->rank, sizes);
}

static int steps_of(const wk_runner *runner) {
  wk_plan_summary summary = {0};
  assert_true(wk_executor_describe(runner->executor, NULL, NULL, &summary));
  return summary.steps;
}

static void weights_and_state_may_be_wrappers(void **state) {
  for (int eager = 0; eager < 2; eager++) {
    wk_program *plain = load_wrapped(WK_FIXTURES "/listener.pt2", false);
    wk_tensor *input = sample_for(plain);
    wk_runner *want = start(plain, eager);
    wk_runner *got = start(load_wrapped(WK_FIXTURES "/listener.pt2", true), eager);
    wk_tensor *first = first_output(want, input);
    assert_close(first_output(got, input), first, 1e-6);
    assert_close(first_output(got, input), first_output(want, input), 1e-6);
    if (!eager) assert_int_equal(steps_of(got), steps_of(want));
    wk_runner_reset(got);
    assert_close(first_output(got, input), first, 1e-6);
    wk_array array;
    assert_int_equal(wk_runner_state(got, 0, &array), WK_ERR_ARGUMENT);
    wk_runner_free(want);
    wk_runner_free(got);
  }
  assert_null(load_wrapped(WK_FIXTURES "/accumulator.pt2", true));
  assert_non_null(strstr(wk_error_message(), "'total': the program writes it, and another"));
}

static void gradient_program_takes_wrappers(void **state) {
  wk_program *program = NULL, *gradient = NULL;
  const char source[] = "def main(x: Tensor) -> Tensor:\n    return x[0].sin() * x[1]\n";
  assert_int_equal(wk_program_load_memory(source, strlen(source), NULL, &program), WK_OK);
  assert_int_equal(wk_program_gradient(program, NULL, &gradient), WK_OK);
  wk_program_free(program);
  wk_runner *runner = start(gradient, false);
  wk_tensor *both = pair();
  wk_box gradients = wk_runner_call(runner, WK_BOXES(T(both)));
  assert_close(half(wk_box_at(gradients, 0).tensor, "b"), first_output(runner, half(both, "b")), 0);
  wk_runner_free(runner);
}

static void use_wrappers(void *runner) {
  wk_tensor *both = wk_wrapper_transparent(pair());
  gradient_of(both, matrix(), WK_NONE);
  wk_runner_call(runner, WK_BOXES(T(both), T(pair())));
  WK_CALL("aten::t_", T(both));
}

static void wrappers_survive_any_failed_allocation(void **state) {
  wk_runner *runner = script_runner(scaled, false);
  wk_test_each_allocation_failure(use_wrappers, runner);
  wk_runner_free(runner);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(metadata_is_the_inner_tensors_unless_given),
      WK_TEST(bad_parts_are_refused),
      WK_TEST(hook_finds_wrappers_in_lists_and_keywords),
      WK_TEST(custom_kernel_gets_no_wrapper_inside_a_dict),
      WK_TEST(declined_call_goes_to_next_class_then_decomposition_then_fails),
      WK_TEST(hook_reaches_the_plain_operator_with_dispatch_off),
      WK_TEST(in_place_returns_its_wrapper_and_views_alias),
      WK_TEST(aliasing_is_not_corrected_for_the_arguments_of_another_operator),
      WK_TEST(channels_follow_a_quantized_tensor_that_is_reshaped_in_place),
      WK_TEST(control_flow_takes_wrappers),
      WK_TEST(unflatten_inverts_flatten_and_needs_sizes_for_fakes),
      WK_TEST(wrappers_print_their_classes),
      WK_TEST(gradients_flow_through_wrappers),
      WK_TEST(gradient_of_another_class_is_coerced_or_refused),
      WK_TEST(planned_run_calls_no_hook),
      WK_TEST(regions_hand_wrappers_on),
      WK_TEST(weights_and_state_may_be_wrappers),
      WK_TEST(gradient_program_takes_wrappers),
      WK_TEST(wrappers_survive_any_failed_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
