#include "program/attributes.h"

#include "dispatch/dispatch.h"
#include "prims/builtins/objects.h"
#include "program/array.h"
#include "tensor/number.h"
#include "tensor/tree.h"
#include "tensor/wrapper.h"

/* The last of a run's results: how the others nest. It is opaque, so that it is not flattened. */
typedef struct nesting {
  wk_box result, attributes; /* with None for each leaf */
  int output_count;
} nesting;

typedef struct method {
  wk_callable callable;
  wk_callable *function;
  int count; /* of that one's arguments */
} method;

static nesting *nesting_in(void *opaque) {
  void *data = ((wk_opaque *)opaque)->data;
  return data;
}

static void finalize_nesting(void *self) {
  const nesting *own = nesting_in(self);
  wk_box_release(own->result);
  wk_box_release(own->attributes);
}

static wk_box blank(void *unused, wk_box leaf) {
  (void)unused, (void)leaf;
  return WK_NONE;
}

static wk_box new_nesting(wk_box result, wk_box attributes, int output_count) {
  wk_opaque *made = wk_object_new(sizeof *made + sizeof(nesting), finalize_nesting);
  if (!made) return WK_INVALID;
  made->class_name = "nesting";
  *nesting_in(made) = (nesting){wk_box_retain(wk_tree_map(result, blank, NULL)),
                                wk_box_retain(wk_tree_map(attributes, blank, NULL)), output_count};
  return wk_failed() ? WK_INVALID : wk_box_object(WK_BOX_OPAQUE, made);
}

/* A method may give a tensor a history or other sizes, which must not outlast the call. */
static wk_box detached(void *unused, wk_box value) {
  (void)unused;
  return value.kind == WK_BOX_TENSOR ? wk_box_tensor(wk_tensor_alias(value.tensor)) : value;
}

/* The runner is about to overwrite the `old` attributes, so a result that is a view of one is
 * copied; unless it is the attribute numbered `own`, and still lies where it did. */
static wk_box apart_from(const wk_list *old, int own, wk_box leaf) {
  leaf = detached(NULL, leaf);
  for (int i = 0; leaf.kind == WK_BOX_TENSOR && i < old->count; i++) {
    const wk_tensor *attribute = wk_unbox_tensor(old->at[i]);
    if (attribute && attribute->storage == leaf.tensor->storage &&
        !(i == own && wk_geometry_equal(&attribute->geo, &leaf.tensor->geo)))
      return WK_CALL("aten::clone", leaf);
  }
  return leaf;
}

static wk_box flat_results(wk_box result, wk_box attributes, const wk_list *old) {
  wk_box flat = wk_tree_flatten(result), kept = wk_tree_flatten(attributes);
  if (wk_failed()) return WK_INVALID;
  int count = flat.list->count;
  for (int i = 0; i < count; i++) wk_list_set(flat.list, i, apart_from(old, -1, flat.list->at[i]));
  for (int i = 0; i < kept.list->count; i++)
    wk_list_append(flat.list, apart_from(old, i, kept.list->at[i]));
  return wk_list_append(flat.list, new_nesting(result, attributes, count)) ? flat : WK_INVALID;
}

static wk_box call_method(wk_callable *self, const wk_box *args, int count) {
  const method *m = (const method *)self;
  wk_scope scope = wk_scope_begin();
  wk_box own = wk_tree_map(wk_box_list(args, m->count), detached, NULL);
  wk_box old = wk_box_list(args + m->count + 1, count - m->count - 1);
  wk_box given = wk_tree_map(old, detached, NULL), results = WK_INVALID;
  wk_box attributes = wk_failed()
                          ? WK_INVALID
                          : wk_tree_unflatten(args[m->count], given.list->at, given.list->count);
  if (wk_box_ok(attributes)) {
    wk_list *outer = wk_attributes_swap(attributes.list);
    wk_grad_mode mode = wk_grad_mode_set(WK_GRAD_ON);
    wk_box result = wk_callable_call(m->function, own.list->at, own.list->count);
    wk_grad_mode_set(mode);
    wk_attributes_swap(outer);
    results = flat_results(result, attributes, old.list);
  }
  return wk_scope_end_box(scope, results);
}

static void finalize_method(void *self) { wk_release(((method *)self)->function); }

wk_callable *wk_attributes_wrap(const wk_program *program, wk_callable *function) {
  if (!function || !wk_program_method(program)) return function;
  method *m = wk_object_new(sizeof *m, finalize_method);
  if (!m) return NULL;
  m->callable.call = call_method;
  m->function = wk_retain(function);
  m->count = program->targets.count;
  return &m->callable;
}

static int first_leaf(const wk_runner *runner) { return runner->program->targets.count + 1; }

void wk_attributes_forget(wk_runner *runner) {
  while (runner->argument_count >= first_leaf(runner))
    wk_box_release(runner->arguments[--runner->argument_count]);
}

static wk_box copy_of(const wk_array *array) { return wk_box_tensor(wk_tensor_from_array(array)); }

/* A number that varies is an operand of the plan, unless it decides a size or a branch. */
static wk_box own_leaf(wk_box leaf) {
  leaf.varying = wk_box_is_number(leaf);
  if (leaf.kind != WK_BOX_TENSOR) return leaf;
  wk_array array = wk_array_of_box(&leaf);
  return wk_tensor_check_plain(leaf.tensor) ? copy_of(&array) : WK_INVALID;
}

/* Replaces all of the runner's attributes with copies of these, or on failure none. */
static bool install(wk_runner *runner, wk_box shape, const wk_box *leaves, int count) {
  wk_scope scope = wk_scope_begin();
  wk_list *fresh = wk_box_list(&shape, 1).list;
  for (int i = 0; i < count && !wk_failed(); i++) wk_list_append(fresh, own_leaf(leaves[i]));
  size_t room = (size_t)wk_max(first_leaf(runner) + (int64_t)count, runner->argument_count);
  wk_box *arguments = wk_failed() ? NULL : wk_realloc(runner->arguments, room, sizeof *arguments);
  if (arguments) {
    runner->arguments = arguments;
    wk_attributes_forget(runner);
    for (int i = 0; i < fresh->count; i++)
      arguments[runner->argument_count++] = wk_box_retain(fresh->at[i]);
  }
  wk_scope_end(scope, NULL);
  return arguments;
}

static const wk_box *initial_value(const wk_program *program, int index) {
  const wk_entry_attribute *attribute = &wk_program_method(program)->attributes.at[index];
  return attribute->weight < 0 ? &attribute->initial : &program->bound->at[attribute->weight];
}

bool wk_attributes_start(wk_runner *runner) {
  const wk_entry *entry = wk_program_method(runner->program);
  if (!entry || runner->argument_count >= first_leaf(runner)) return true;
  wk_scope scope = wk_scope_begin();
  wk_box initial = wk_box_list(NULL, 0);
  for (int i = 0; i < entry->attributes.count; i++)
    wk_list_append(initial.list, *initial_value(runner->program, i));
  wk_box shape = wk_tree_map(initial, blank, NULL), leaves = wk_tree_flatten(initial);
  bool started = !wk_failed() && install(runner, shape, leaves.list->at, leaves.list->count);
  wk_scope_end(scope, NULL);
  return started;
}

static bool fits_in_place(wk_box old, wk_box leaf) {
  if (leaf.kind != WK_BOX_TENSOR) return true;
  return old.kind == WK_BOX_TENSOR && !leaf.tensor->wrapper &&
         old.tensor->geo.dtype == leaf.tensor->geo.dtype &&
         wk_geometry_same_sizes(&old.tensor->geo, &leaf.tensor->geo);
}

static void overwrite(wk_box *old, wk_box leaf) {
  if (leaf.kind != WK_BOX_TENSOR) {
    wk_box kept = wk_box_retain(own_leaf(leaf));
    wk_box_release(*old);
    *old = kept;
    return;
  }
  wk_array target = wk_array_of_box(old), source = wk_array_of_box(&leaf);
  if (target.data != source.data) wk_array_copy(&target, &source);
}

const wk_list *wk_attributes_take(wk_runner *runner, const wk_list *results) {
  if (!results || !wk_program_method(runner->program)) return results;
  const nesting *nested = nesting_in(results->at[results->count - 1].object);
  const wk_box *leaves = results->at + nested->output_count;
  int count = results->count - 1 - nested->output_count;
  wk_box *old = runner->arguments + first_leaf(runner);
  bool is_steady = wk_box_same(old[-1], nested->attributes);
  for (int i = 0; is_steady && i < count; i++) is_steady = fits_in_place(old[i], leaves[i]);
  for (int i = 0; is_steady && i < count; i++) overwrite(&old[i], leaves[i]);
  if (!is_steady && !install(runner, nested->attributes, leaves, count)) return NULL;
  runner->method_outputs.at = results->at;
  runner->method_outputs.count = nested->output_count;
  runner->result_nesting = nested->result;
  return &runner->method_outputs;
}

const wk_box *wk_attribute_value(const wk_runner *runner, int index) {
  if (runner->argument_count < first_leaf(runner)) return initial_value(runner->program, index);
  return &runner->arguments[first_leaf(runner) + index];
}

static wk_box value_for_port(const wk_port *port, const wk_array *array) {
  if (array->rank == WK_NO_RANK)
    return port->optional ? WK_NONE : WK_FAIL_BOX(WK_ERR_ARGUMENT, "it cannot be None");
  if (port->kind == WK_KIND_TENSOR) return copy_of(array);
  wk_geometry geo;
  wk_box number;
  return wk_array_geometry(array, &geo) && wk_port_read_number(port, array, &geo, &number)
             ? number
             : WK_INVALID;
}

bool wk_attribute_assign(wk_runner *runner, int index, const wk_array *value) {
  wk_scope scope = wk_scope_begin();
  wk_box fresh = value_for_port(
      wk_program_port(runner->program, WK_ROLE_STATE, runner->state_count + index), value);
  if (wk_box_ok(fresh) && wk_attributes_start(runner)) {
    wk_box *old = &runner->arguments[first_leaf(runner) + index];
    wk_box_release(*old);
    *old = wk_box_retain(fresh);
  }
  wk_scope_end(scope, NULL);
  return !wk_failed();
}

wk_box wk_runner_nest(const wk_runner *runner, const wk_box *leaves, int count) {
  return wk_tree_unflatten(runner->result_nesting, leaves, count);
}
