#include "summary.h"

#include "subclasses/quantized.h"
#include "tensor/wrapper.h"

const char *const kind_names[] = {"tensor", "number", "string", "none"};
const char *const weight_kinds[] = {"parameter", "buffer", "constant"};

static bool count_operator(void *totals, const wk_node *node) {
  return node->kind != WK_NODE_OPERATOR || tally_add(totals, node->op->schema->name, 1, 0);
}

void count_operators(const wk_program *program, tally *totals) {
  if (wk_graph_visit(program->graph, count_operator, totals)) tally_sort(totals);
}

int weight_count(const wk_program *program) {
  return program->archive ? program->archive->weight_count : 0;
}

static bool add_bytes(void *total, wk_tensor *plain) {
  *(int64_t *)total += (int64_t)plain->storage->bytes;
  return true;
}

const char *quantization_of(wk_tensor *weight) {
  return wk_tensor_is_quantized(weight) ? wk_weight_format_name(wk_quantized_format(weight)) : NULL;
}

/* Tied weights and views count once. */
int64_t weight_bytes(const wk_program *program) {
  wk_map counted = {0};
  int64_t bytes = 0;
  for (int i = 0; i < weight_count(program); i++) {
    wk_tensor *weight = wk_unbox_tensor(program->bound->at[i]);
    const uint64_t *id = weight ? &weight->storage->id : NULL;
    if (id && !wk_map_get(&counted, id, sizeof *id) && wk_map_put(&counted, id, sizeof *id, weight))
      wk_tensor_visit_plain(weight, add_bytes, &bytes);
  }
  wk_map_free(&counted);
  return bytes;
}

int extent_count(const wk_port *port) {
  return !port->sizes ? 0 : port->kind == WK_KIND_NUMBER ? 1 : port->rank;
}
