/* Splits a graph's inputs into constants and arguments. State is any storage that the graph may
 * write, whatever the signature calls it, and every weight that lies in such storage. */
#include "program/closure.h"

#include "passes/passes.h"
#include "program/attributes.h"
#include "tensor/sharing.h"
#include "tensor/wrapper.h"

static void finalize_closure(void *self) {
  wk_closure *function = self;
  wk_release(function->archive);
  wk_release(function->graph);
  wk_release(function->bound);
}

/* The export's checks are made here, so a plan exists only for inputs that pass them, and a run
 * that finds its plan pays nothing for them. None stands for an input that was left out. */
wk_list *wk_closure_inputs(const wk_closure *function, const wk_box *args, int count) {
  if (count != function->count)
    return wk_fail_null(WK_ERR_INTERNAL, "%d arguments instead of %d", count, function->count);
  if (!wk_program_check_inputs(function->archive, args)) return NULL;
  wk_list *inputs = wk_box_list(function->bound->at, function->bound->count).list;
  for (int i = 0; inputs && i < count; i++)
    if (!wk_box_is_none(args[i])) wk_list_set(inputs, function->targets[i], args[i]);
  return inputs;
}

bool wk_closure_check_state(const wk_closure *function, const wk_list *given, const wk_list *used) {
  for (int i = function->input_count; i < function->count; i++) {
    int at = function->targets[i];
    const wk_tensor *before = given->at[at].tensor, *after = used->at[at].tensor;
    if (before->storage != after->storage || !wk_geometry_equal(&before->geo, &after->geo))
      return wk_fail(WK_ERR_UNSUPPORTED,
                     "the program changes the sizes, strides or storage of '%s' in place, but "
                     "only the elements of state can change",
                     function->archive->inputs[at].name);
  }
  return true;
}

static wk_box call_closure(wk_callable *self, const wk_box *args, int count) {
  const wk_closure *function = (const wk_closure *)self;
  const wk_list *given = wk_closure_inputs(function, args, count);
  wk_list *used = given ? wk_box_list(given->at, given->count).list : NULL;
  for (int i = function->input_count; used && i < count; i++)
    wk_list_set(used, function->targets[i], wk_box_tensor(wk_tensor_alias(args[i].tensor)));
  if (wk_failed()) return WK_INVALID;
  wk_box outputs = wk_callable_call(&function->graph->callable, used->at, used->count);
  return wk_box_ok(outputs) && wk_closure_check_state(function, given, used)
             ? wk_closure_finish(function, outputs)
             : WK_INVALID;
}

bool wk_program_make_function(wk_program *program) {
  int count = program->targets.count;
  wk_closure *function =
      wk_object_new(sizeof *function + (size_t)count * sizeof(int), finalize_closure);
  if (!function) return false;
  function->callable.call = call_closure;
  function->archive = wk_retain(program->archive);
  function->graph = wk_retain(program->graph);
  function->bound = wk_retain(program->bound);
  if (program->origin)
    function->finish_output = ((const wk_closure *)program->origin->function)->finish_output;
  function->count = count;
  function->input_count = program->ports[WK_ROLE_INPUT].count;
  for (int i = 0; i < count; i++) function->targets[i] = program->targets.at[i];
  program->function = wk_retain(function);
  return true;
}

bool wk_program_make_planner(wk_program *program, int capacity) {
  program->runnable = wk_retain(wk_attributes_wrap(program, program->function));
  return (program->planner = wk_retain(wk_planner_new(program->runnable, capacity))) != NULL;
}

bool wk_program_describe(wk_program *program, const char *name, const wk_geometry *geo,
                         wk_port *port) {
  wk_extent *extents = wk_arena_alloc(&program->arena, (size_t)geo->rank, sizeof *extents);
  for (int d = 0; extents && d < geo->rank; d++) extents[d].min = extents[d].max = geo->sizes[d];
  *port = (wk_port){name, name, WK_KIND_TENSOR, geo->dtype, geo->rank, extents, geo->strides, true};
  return extents;
}

bool wk_program_add_state(wk_program *program, int index, const char *name) {
  wk_port port;
  return name &&
         wk_program_describe(program, name, &program->bound->at[index].tensor->geo, &port) &&
         WK_PUSH(&program->ports[WK_ROLE_STATE], port) && WK_PUSH(&program->targets, index);
}

static bool spread_over_storages(const wk_list *bound, bool *written) {
  wk_sharers sharers = {0};
  if (!wk_sharers_link(&sharers, bound->at, bound->count)) return false;
  wk_sharers_spread(&sharers, written);
  wk_free(sharers.at);
  return true;
}

static bool find_state(wk_program *program, const bool *written) {
  const wk_list *bound = program->bound;
  for (int i = 0; i < program->ports[WK_ROLE_INPUT].count; i++) {
    wk_port *input = &program->ports[WK_ROLE_INPUT].at[i];
    input->written = written[program->targets.at[i]] && input->kind == WK_KIND_TENSOR;
    program->writes_inputs |= input->written;
  }
  for (int i = 0; i < bound->count; i++) {
    if (written[i] && bound->at[i].kind > WK_BOX_TENSOR) {
      const char *name = program->graph->body->inputs.at[i]->name;
      return wk_fail(WK_ERR_UNSUPPORTED,
                     "the program changes '%s', but only a plain tensor can "
                     "be state",
                     name ? name : "a weight");
    }
    if (written[i] && bound->at[i].kind == WK_BOX_TENSOR &&
        !wk_program_add_state(program, i, program->archive->inputs[i].name))
      return false;
  }
  return true;
}

bool wk_program_close_over_weights(wk_program *program) {
  bool *written = wk_alloc((size_t)program->bound->count + 1, sizeof *written);
  /* An export with missing operators never runs, and what they write is unknown. */
  bool done = written &&
              ((program->missing.count > 0 && !wk_program_method(program)) ||
               wk_graph_find_written_inputs(program->graph, written)) &&
              spread_over_storages(program->bound, written) && find_state(program, written) &&
              wk_program_make_function(program);
  wk_free(written);
  return done;
}
