/* Branches and loops over subgraphs. A subgraph takes its operands flat and returns a tuple.
 *
 * Each step of a loop has a scope of its own, so what it does not hand on dies with it. Testing a
 * tensor ends a traced region; a loop over a dimension has a known length, and is unrolled. */
#include "base/error.h"
#include "dispatch/dispatch.h"
#include "tensor/tree.h"

/* Some items of a list. */
typedef struct span {
  const wk_box *at;
  int count;
} span;

static span whole(wk_box list) { return (span){list.list->at, list.list->count}; }

static wk_box call(wk_box function, span first, span second, span third) {
  wk_box operands = wk_box_tuple(first.at, first.count);
  for (int i = 0; i < second.count; i++) wk_list_append(operands.list, second.at[i]);
  for (int i = 0; i < third.count; i++) wk_list_append(operands.list, third.at[i]);
  if (wk_failed()) return WK_INVALID;
  wk_box results = wk_callable_call(function.callable, operands.list->at, operands.list->count);
  return !wk_box_ok(results) || wk_box_is_sequence(results) ? results : wk_box_tuple(&results, 1);
}

static bool has_count(wk_box results, int count) {
  return wk_box_ok(results) && (results.list->count == count ||
                                wk_fail(WK_ERR_ARGUMENT, "the subgraph has %d results, not %d",
                                        results.list->count, count));
}

/* False on failure too. */
static bool holds(wk_box test) {
  if (test.kind == WK_BOX_TENSOR && wk_tensor_numel(test.tensor) == 1) {
    wk_box truth = WK_CALL("aten::is_nonzero", test);
    return wk_box_ok(truth) && truth.boolean;
  }
  if (wk_box_is_number(test)) return wk_unbox_real(test) != 0;
  return wk_fail(WK_ERR_ARGUMENT, "the test must be a bool or a tensor with one element");
}

static wk_box cond(const wk_args *args) {
  return call(args->at[holds(args->at[0]) ? 1 : 2], whole(args->at[3]), (span){0}, (span){0});
}

static wk_box while_loop(const wk_args *args) {
  span extra = whole(args->at[3]);
  wk_box carried = wk_box_retain(args->at[2]);
  for (bool going = true; going;) {
    wk_scope scope = wk_scope_begin();
    wk_box test = call(args->at[0], whole(carried), extra, (span){0});
    going = has_count(test, 1) && holds(test.list->at[0]);
    wk_box next = going ? call(args->at[1], whole(carried), extra, (span){0}) : WK_INVALID;
    if ((going = has_count(next, carried.list->count))) {
      wk_box_retain(next);
      wk_box_release(carried);
      carried = next;
    }
    wk_scope_end(scope, NULL);
  }
  wk_box results = wk_failed() ? WK_INVALID : wk_box_tuple(carried.list->at, carried.list->count);
  wk_box_release(carried);
  return results;
}

/* The one loop behind map and both scans. Its body takes the carried values, a slice of each of
 * `xs` and the extra operands, and returns the next carried values and then its outputs. */
typedef struct scan_loop {
  wk_box body, xs, extra;
  int64_t dim;
  bool reverse;
  bool associative; /* the first slices start it, and the carried values are the outputs too */
  wk_box carried;   /* a list, changed in place */
  wk_box columns;   /* for each output, a list of its values so far */
} scan_loop;

/* -1 on failure. */
static int64_t count_steps(const scan_loop *loop) {
  int64_t steps = 0;
  for (int i = 0; i < loop->xs.list->count; i++) {
    const wk_geometry *geo = &loop->xs.list->at[i].tensor->geo;
    int dim;
    if (geo->rank == 0) return wk_fail(WK_ERR_ARGUMENT, "cannot loop over a 0-d tensor"), -1;
    if (!wk_wrap_dim(loop->dim, geo->rank, &dim)) return -1;
    if (i > 0 && geo->sizes[dim] != steps)
      return wk_fail(WK_ERR_ARGUMENT, "the tensors to loop over have the lengths %lld and %lld",
                     (long long)steps, (long long)geo->sizes[dim]),
             -1;
    steps = geo->sizes[dim];
  }
  return steps;
}

static wk_box slice_all(const scan_loop *loop, int64_t index) {
  wk_box slices = wk_box_tuple(NULL, 0);
  for (int i = 0; i < loop->xs.list->count; i++)
    wk_list_append(slices.list, WK_CALL("aten::select.int", loop->xs.list->at[i],
                                        wk_box_int(loop->dim), wk_box_int(index)));
  return wk_failed() ? WK_INVALID : slices;
}

static bool take_results(scan_loop *loop, wk_box results, bool first) {
  wk_list *carried = loop->carried.list, *columns = loop->columns.list;
  int skipped = loop->associative ? 0 : carried->count;
  while (first && skipped + columns->count < results.list->count)
    if (!wk_list_append(columns, wk_box_list(NULL, 0))) return false;
  if (!has_count(results, skipped + columns->count)) return false;
  for (int i = 0; i < carried->count; i++) wk_list_set(carried, i, results.list->at[i]);
  for (int i = 0; i < columns->count; i++)
    if (!wk_list_append(columns->at[i].list, results.list->at[skipped + i])) return false;
  return true;
}

static bool step(scan_loop *loop, int64_t index, bool first) {
  wk_box slices = slice_all(loop, index);
  if (!wk_box_ok(slices)) return false;
  wk_box results = first && loop->associative
                       ? slices
                       : call(loop->body, whole(loop->carried), whole(slices), whole(loop->extra));
  return wk_box_ok(results) && take_results(loop, results, first);
}

static wk_box stack_column(const scan_loop *loop, wk_box column) {
  if (wk_box_is_none(column.list->at[0])) return WK_NONE;
  wk_box dim = wk_box_int(loop->associative ? loop->dim : 0);
  wk_box stacked = WK_CALL("aten::stack", column, dim);
  return loop->reverse ? WK_CALL("aten::flip", stacked, wk_box_list(&dim, 1)) : stacked;
}

/* A slice of zeros, which is the sum of no slices. */
static wk_box zero_slice(void *loop, wk_box x) {
  return WK_CALL("aten::sum.dim_IntList", x, WK_INTS(((const scan_loop *)loop)->dim),
                 wk_box_bool(false), wk_box_int(x.tensor->geo.dtype));
}

static wk_box stack_of_none(wk_box like) {
  if (wk_box_is_none(like)) return WK_NONE;
  wk_box zero = wk_box_int(0);
  return WK_CALL("aten::slice.Tensor", WK_CALL("aten::unsqueeze", like, zero), zero, zero, zero);
}

/* With no step to take, the body runs once on zeros, for the outputs' sizes and dtypes. */
static wk_box scan_nothing(scan_loop *loop, span initial) {
  wk_box results = wk_box_tuple(initial.at, initial.count);
  if (loop->associative) return results;
  wk_box slices = wk_tree_map(loop->xs, zero_slice, loop);
  if (wk_failed()) return WK_INVALID;
  wk_box trial = call(loop->body, initial, whole(slices), whole(loop->extra));
  for (int i = initial.count; wk_box_ok(trial) && i < trial.list->count; i++)
    wk_list_append(results.list, stack_of_none(trial.list->at[i]));
  return wk_failed() ? WK_INVALID : results;
}

static wk_box run_scan(scan_loop loop, span initial) {
  int64_t steps = count_steps(&loop);
  if (steps == 0) return scan_nothing(&loop, initial);
  loop.carried = wk_box_list(initial.at, initial.count);
  loop.columns = wk_box_list(NULL, 0);
  for (int64_t i = 0; i < steps && !wk_failed(); i++) {
    wk_scope scope = wk_scope_begin();
    step(&loop, loop.reverse ? steps - 1 - i : i, i == 0);
    wk_scope_end(scope, NULL);
  }
  if (wk_failed()) return WK_INVALID;
  wk_box results = wk_box_tuple(loop.carried.list->at, loop.associative ? 0 : initial.count);
  for (int i = 0; i < loop.columns.list->count; i++)
    wk_list_append(results.list, stack_column(&loop, loop.columns.list->at[i]));
  return results;
}

static wk_box map(const wk_args *args) {
  scan_loop loop = {args->at[0], args->at[1], args->at[2]};
  if (count_steps(&loop) == 0)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "cannot map over a dimension of size 0");
  return run_scan(loop, (span){0});
}

enum { WITH_DIM = 1 };

static wk_box scan(const wk_args *args) {
  scan_loop loop = {args->at[0], args->at[2], args->at[args->count - 1]};
  if (args->tag == WITH_DIM) loop.dim = args->at[3].integer, loop.reverse = args->at[4].boolean;
  return run_scan(loop, whole(args->at[1]));
}

/* In order, as one thread would add up: the body is written for one slice at a time. */
static wk_box associative_scan(const wk_args *args) {
  scan_loop loop = {args->at[0], args->at[1], args->at[args->count - 1], .associative = true};
  if (args->tag == WITH_DIM) loop.dim = args->at[2].integer;
  return run_scan(loop, whole(args->at[1]));
}

/* The tag is the position of the body. Its operands follow the schema's parameters. */
static wk_box call_body(const wk_args *args) {
  int first = args->op->schema->parameter_count;
  return call(args->at[args->tag], (span){args->at + first, args->count - first}, (span){0},
              (span){0});
}

static wk_box call_with_grad_mode(const wk_args *args) {
  wk_grad_mode before = wk_grad_mode_set(args->at[0].boolean ? WK_GRAD_ON : WK_GRAD_OFF);
  wk_box result = call_body(args);
  wk_grad_mode_set(before);
  return result;
}

static wk_box call_on_list(const wk_args *args) {
  return call(args->at[0], whole(args->at[1]), (span){0}, (span){0});
}

const wk_primitive wk_control_primitives[] = {
    {"higher_order::cond(Any pred, Callable true_fn, Callable false_fn, Any[] operands) -> ...",
     cond},
    {"higher_order::while_loop(Callable cond_fn, Callable body_fn, Any[] carried_inputs, "
     "Any[] additional_inputs=[]) -> ...",
     while_loop},
    {"higher_order::map_impl(Callable f, Tensor[] xs, Any[] pos_args) -> ...", map},
    {"higher_order::scan(Callable combine_fn, Any[] init, Tensor[] xs, Any[] additional_inputs) -> "
     "...",
     scan},
    {"higher_order::scan.dim(Callable combine_fn, Any[] init, Tensor[] xs, int dim, bool reverse, "
     "Any[] additional_inputs) -> ...",
     scan, WITH_DIM},
    {"higher_order::associative_scan(Callable combine_fn, Tensor[] xs, Any[] additional_inputs=[]) "
     "-> ...",
     associative_scan},
    {"higher_order::associative_scan.dim(Callable combine_fn, Tensor[] xs, int dim, "
     "Any[] additional_inputs=[]) -> ...",
     associative_scan, WITH_DIM},
    {"higher_order::call(Callable body, ...) -> ...", call_body, 0},
    {"higher_order::invoke_subgraph(Callable subgraph, str? identifier, ...) -> ...", call_body, 0},
    {"higher_order::wrap_with_set_grad_enabled(bool enabled, Callable body, ...) -> ...",
     call_with_grad_mode, 1},
    {"higher_order::hints_wrapper(Callable body, Any[] operands) -> ...", call_on_list},
    {0},
};
