/* Random programs of views, writes, copies and products give the same results, and leave the same
 * arguments, planned as they do operator by operator. */
#include <math.h>
#include <stdlib.h>

#include "plan/executor.h"
#include "prims/copy.h"
#include "support.h"

enum { PROGRAMS = 4000, INPUTS = 3, STEPS = 14, SIDE = 4 };

typedef struct program {
  wk_callable callable;
  uint64_t seed;
  wk_box weight, filter, scale;
} program;

/* Every value of a program has sizes [SIDE, SIDE, SIDE], so that any step can take any of them. */
typedef struct builder {
  const program *program;
  uint64_t random;
  wk_box values[INPUTS + STEPS];
  int count;
} builder;

static int pick(builder *b, int choices) {
  b->random = b->random * 6364136223846793005 + 1442695040888963407;
  return (int)((b->random >> 33) % (uint64_t)choices);
}

/* Mostly the latest, as chains are what the passes look for. */
static wk_box operand(builder *b) {
  return b->values[pick(b, 2) ? b->count - 1 : pick(b, b->count)];
}

static wk_box integer(int64_t value) { return wk_box_int(value); }

static wk_box half_of(wk_box x, int dim, int which) {
  return WK_CALL("aten::narrow", x, integer(dim), integer(which * SIDE / 2), integer(SIDE / 2));
}

static wk_box view_step(builder *b, wk_box x) {
  int dim = pick(b, 3), other = pick(b, 3);
  switch (pick(b, 3)) {
    case 0: return WK_CALL("aten::transpose.int", x, integer(dim), integer(other));
    case 1: {
      wk_box split = WK_CALL("aten::reshape", x, wk_box_ints(WK_SHAPE(2, 16, 2)));
      wk_box turned = WK_CALL("aten::transpose.int", split, integer(dim), integer(other));
      return WK_CALL("aten::reshape", turned, wk_box_ints(WK_SHAPE(SIDE, SIDE, SIDE)));
    }
    default: {
      wk_box slice = WK_CALL("aten::narrow", x, integer(dim), integer(other), integer(1));
      return WK_CALL("aten::contiguous", WK_CALL("aten::expand_as", slice, x));
    }
  }
}

static wk_box pure_step(builder *b, wk_box x, wk_box y) {
  int dim = pick(b, 3), which = pick(b, 2);
  const program *p = b->program;
  switch (pick(b, 12)) {
    case 0: return WK_CALL("aten::add.Tensor", x, y);
    case 1: return WK_CALL("aten::mul.Tensor", x, WK_CALL("aten::tanh", y));
    case 2: return WK_CALL("aten::relu", x);
    case 3: return WK_CALL("aten::clone", x);
    case 4: return WK_CALL("aten::mul.Tensor", x, which ? p->scale : wk_box_float(0.5));
    case 5: return WK_CALL("aten::add.Tensor", x, p->scale);
    case 6: return WK_CALL("aten::linear", x, p->weight);
    case 7: return WK_CALL("aten::conv1d", x, p->filter, WK_NONE, integer(1), integer(1));
    case 8: return WK_CALL("aten::softmax.int", x, integer(dim));
    case 9: return WK_CALL("aten::bmm", WK_CALL("aten::tanh", x), y);
    case 10: return WK_CALL("aten::full_like", x, wk_box_float(which));
    default: {
      wk_box halves = wk_box_list(WK_BOXES(half_of(x, dim, which), half_of(y, dim, 0)));
      return WK_CALL("aten::cat", halves, integer(dim));
    }
  }
}

static wk_box write_step(builder *b, wk_box x, wk_box y) {
  int dim = pick(b, 3), which = pick(b, 2);
  wk_box rows = WK_CALL("aten::arange", integer(SIDE / 2));
  switch (pick(b, 6)) {
    case 0: return WK_CALL("aten::add_.Tensor", x, y);
    case 1: return WK_CALL("aten::copy_", x, y);
    case 2: return WK_CALL("aten::copy_", y, x);
    case 3: WK_CALL("aten::copy_", half_of(x, dim, which), half_of(y, dim, 1)); return y;
    case 4: WK_CALL("aten::neg_", half_of(x, dim, which)); return x;
    default: return WK_CALL("aten::index_copy", x, integer(dim), rows, half_of(y, dim, which));
  }
}

static wk_box run_program(wk_callable *self, const wk_box *args, int count) {
  builder b = {(program *)self, ((program *)self)->seed};
  while (b.count < count) b.values[b.count] = args[b.count], b.count++;
  while (b.count < WK_COUNT(b.values) && !wk_failed()) {
    wk_box x = operand(&b), y = b.values[pick(&b, b.count)];
    int kind = pick(&b, 40);
    if (kind == 0)
      x = WK_CALL("aten::add.Tensor", x, WK_CALL("aten::item", WK_CALL("aten::mean", y)));
    wk_box made = kind < 22   ? pure_step(&b, x, y)
                  : kind < 30 ? view_step(&b, x)
                              : write_step(&b, x, y);
    b.values[b.count++] = made;
  }
  wk_box some = b.values[pick(&b, b.count)];
  return wk_box_tuple(WK_BOXES(b.values[b.count - 1], some));
}

static wk_box weight(int rank, const int64_t *sizes) {
  wk_tensor *tensor = wk_test_random(WK_FLOAT32, rank, sizes);
  tensor->storage->kind = WK_STORAGE_WEIGHT;
  return wk_box_tensor(tensor);
}

static bool all_close(const wk_box *got, const wk_box *want, int count) {
  for (int i = 0; i < count; i++)
    if (!wk_test_close(got[i].tensor, want[i].tensor, 1e-4)) return false;
  return true;
}

static void print_step(void *user, const wk_step_report *step) {
  print_error("%s %s\n", step->kernel, step->description);
}

static void check_program(program *p) {
  wk_executor *executor = wk_executor_new(wk_planner_new(&p->callable, 0));
  /* The second run finds its plans cached. */
  for (int run = 0; run < 2; run++) {
    wk_box eager[INPUTS], planned[INPUTS];
    for (int i = 0; i < INPUTS; i++) {
      eager[i] = wk_box_tensor(wk_test_random(WK_FLOAT32, WK_SHAPE(SIDE, SIDE, SIDE)));
      planned[i] = wk_box_tensor(wk_tensor_clone(eager[i].tensor));
    }
    if (p->seed % 8 == 0) eager[1] = eager[0], planned[1] = planned[0];
    wk_box want = wk_callable_call(&p->callable, eager, INPUTS);
    const wk_list *got = wk_executor_run(executor, wk_context_current(), planned, INPUTS);
    assert_succeeded();
    if (all_close(got->at, want.list->at, 2) && all_close(planned, eager, INPUTS)) continue;
    wk_executor_describe(executor, print_step, NULL, NULL);
    fail_msg("program %d differs on run %d", (int)p->seed, run);
  }
}

static void planned_equals_eager(void **state) {
  const char *wanted = getenv("WICK_RANDOM_PROGRAMS");
  uint64_t programs = wanted ? strtoull(wanted, NULL, 10) : PROGRAMS;
  program *p = wk_object_new(sizeof *p, NULL);
  p->callable.call = run_program;
  p->weight = weight(WK_SHAPE(SIDE, SIDE));
  p->filter = weight(WK_SHAPE(SIDE, SIDE, 3));
  p->scale = weight(WK_SHAPE(SIDE));
  for (p->seed = 0; p->seed < programs; p->seed++) {
    wk_scope scope = wk_scope_begin();
    check_program(p);
    wk_scope_end(scope, NULL);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {WK_TEST(planned_equals_eager)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
