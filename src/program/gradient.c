/* The gradient of a program, as a program: its ports, and the choice of what to differentiate. */
#include <string.h>

#include <wick/grad.h>

#include "program/differentiated.h"

typedef struct builder {
  wk_program *origin, *program;
  WK_VECTOR(int) wrt; /* inputs of the graph */
} builder;

static bool add_gradient(builder *b, int graph_input, wk_port port) {
  const char *name = wk_program_join_names(b->program, "grad_", port.name);
  port = (wk_port){name, "", WK_KIND_TENSOR, port.dtype, port.rank, port.sizes};
  return port.name && WK_PUSH(&b->wrt, graph_input) &&
         WK_PUSH(&b->program->ports[WK_ROLE_OUTPUT], port);
}

/* A script's inputs have no dtype until they are given. */
static bool is_differentiable(const wk_port *port) {
  return port->kind == WK_KIND_TENSOR &&
         (port->rank == WK_NO_RANK || !wk_dtype_is_exact(port->dtype));
}

static bool describe_weight(builder *b, int index, wk_port *port) {
  const wk_tensor *weight = wk_unbox_tensor(b->origin->bound->at[index]);
  *port = (wk_port){.name = b->origin->archive->inputs[index].name, .kind = WK_KIND_NONE};
  return !weight || wk_program_describe(b->program, port->name, &weight->geo, port);
}

static int weight_count(const wk_program *program) {
  return program->archive ? program->archive->weight_count : 0;
}

static bool add_named(builder *b, const char *name) {
  if (!wk_api_require(name, "wrt")) return false;
  wk_port port = {0};
  int input = wk_program_find(b->origin, WK_ROLE_INPUT, name), at = -1;
  if (input >= 0) {
    port = b->origin->ports[WK_ROLE_INPUT].at[input];
    at = b->origin->targets.at[input];
  }
  for (int i = 0; at < 0 && i < weight_count(b->origin); i++)
    if (strcmp(b->origin->archive->inputs[i].name, name) == 0 && describe_weight(b, i, &port))
      at = i;
  if (at < 0)
    return wk_fail(WK_ERR_ARGUMENT, "the program has no input or parameter named '%s'", name);
  if (!is_differentiable(&port))
    return wk_fail(WK_ERR_ARGUMENT, "'%s' is not a floating-point tensor, so it has no gradient",
                   name);
  return add_gradient(b, at, port);
}

static bool choose_gradients(builder *b, const wk_gradient_options *options) {
  const wk_program *origin = b->origin;
  if (options->wrt_count > 0 && !wk_api_require(options->wrt, "wrt")) return false;
  for (int i = 0; i < options->wrt_count; i++)
    if (!add_named(b, options->wrt[i])) return false;
  wk_port port;
  for (int i = 0; options->parameters && i < weight_count(origin) && !wk_failed(); i++)
    if (origin->archive->inputs[i].kind == WK_PT2_PARAMETER && describe_weight(b, i, &port) &&
        is_differentiable(&port))
      add_gradient(b, i, port);
  bool by_default = options->wrt_count <= 0 && !options->parameters;
  for (int i = 0; by_default && i < origin->ports[WK_ROLE_INPUT].count && !wk_failed(); i++)
    if (is_differentiable(&origin->ports[WK_ROLE_INPUT].at[i]))
      add_gradient(b, origin->targets.at[i], origin->ports[WK_ROLE_INPUT].at[i]);
  return !wk_failed() && (b->wrt.count > 0 ||
                          wk_fail(WK_ERR_ARGUMENT, "the program has no floating-point %s",
                                  by_default ? "input; name its parameters instead" : "parameter"));
}

/* They feed no input of the graph, and come before the state. */
static bool add_cotangent(builder *b, int output) {
  wk_program *program = b->program;
  const wk_port *of = &b->origin->ports[WK_ROLE_OUTPUT].at[output];
  const char *name = wk_program_join_names(program, "cotangent_", of->name + strlen("output_"));
  wk_port port = {name, name, WK_KIND_TENSOR, of->dtype, WK_NO_RANK, .optional = true};
  int at = program->ports[WK_ROLE_INPUT].count;
  if (!port.name || !WK_PUSH(&program->ports[WK_ROLE_INPUT], port) ||
      !WK_PUSH(&program->targets, -1))
    return false;
  int *targets = program->targets.at;
  memmove(targets + at + 1, targets + at,
          (size_t)(program->targets.count - 1 - at) * sizeof *targets);
  targets[at] = -1;
  return true;
}

static bool build(builder *b, const wk_gradient_options *options) {
  const wk_program *origin = b->origin;
  int outputs = origin->ports[WK_ROLE_OUTPUT].count;
  if (options->cotangents && outputs == 0)
    return wk_fail(WK_ERR_ARGUMENT, "cotangents need a program whose outputs can be counted");
  if (!choose_gradients(b, options)) return false;
  for (int i = 0; i < outputs; i++)
    if (!WK_PUSH(&b->program->ports[WK_ROLE_OUTPUT], origin->ports[WK_ROLE_OUTPUT].at[i]) ||
        (options->cotangents && !add_cotangent(b, i)))
      return false;
  wk_differentiation wanted = {origin->ports[WK_ROLE_INPUT].count,
                               options->cotangents ? outputs : 0, b->wrt.at, b->wrt.count};
  b->program->function =
      wk_retain(wk_closure_differentiate((wk_closure *)origin->function, &wanted));
  return wk_program_make_planner(b->program, 0);
}

wk_status wk_program_gradient(wk_program *program, const wk_gradient_options *options,
                              wk_program **gradient) {
  wk_scope scope = wk_api_begin();
  if (!wk_api_require(gradient, "gradient")) return wk_api_end(scope);
  *gradient = NULL;
  wk_gradient_options chosen;
  if (wk_api_require(program, "program") && wk_api_read_options(&chosen, sizeof chosen, options)) {
    builder b = {program, wk_program_derive(program)};
    if (b.program && build(&b, &chosen)) *gradient = wk_retain(b.program);
    wk_free(b.wrt.at);
  }
  return wk_api_end(scope);
}
