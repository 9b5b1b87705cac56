/* The program is traced on fake inputs of its example sizes, which sees through views and
 * decompositions. But a trace takes one branch, guesses where it needs data, and cannot start
 * without sizes. So the graph is also scanned, for the usual operators, along all of its paths. */
#include "program/weight_uses.h"

#include <stdlib.h>
#include <string.h>

#include "dispatch/dispatch.h"
#include "dispatch/kernel.h"
#include "plan/window.h"
#include "program/rehearsal.h"
#include "subclasses/weight_use.h"
#include "tensor/wrapper.h"

enum { UNUSED = -1, MOST_SCANNED_NODES = 1 << 22, MAX_SCAN_DEPTH = 64 };

typedef struct finder {
  wk_mode mode;
  wk_weight_uses *uses; /* every candidate, used or not */
  int used;
  int64_t scanned;
} finder;

/* Where the uses on that storage begin, or would. */
static int first_on(const wk_weight_uses *uses, const wk_storage *storage) {
  int low = 0, high = uses->count;
  while (low < high) {
    int middle = low + (high - low) / 2;
    if (uses->at[middle].weight->storage->id < storage->id)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool lies_on(const wk_weight_uses *uses, int index, const wk_storage *storage) {
  return index < uses->count && uses->at[index].weight->storage == storage;
}

const wk_weight_use *wk_weight_uses_get(const wk_weight_uses *uses, const wk_tensor *weight) {
  for (int i = first_on(uses, weight->storage); lies_on(uses, i, weight->storage); i++)
    if (wk_geometry_equal(&uses->at[i].weight->geo, &weight->geo)) return &uses->at[i];
  return NULL;
}

void wk_weight_uses_free(wk_weight_uses *uses) {
  for (int i = 0; i < uses->count; i++) wk_release(uses->at[i].weight);
  wk_free(uses->at);
  *uses = (wk_weight_uses){0};
}

static void note_use(finder *f, const wk_weight_operand *operand) {
  const wk_storage *storage = operand->tensor->storage;
  for (int i = first_on(f->uses, storage); lies_on(f->uses, i, storage); i++) {
    wk_weight_use *use = &f->uses->at[i];
    for (int dim = 0; dim < 2; dim++) {
      wk_geometry whole = wk_weight_matrix(&use->weight->geo, dim);
      if (wk_weight_first_channel(&whole, &operand->matrix) < 0) continue;
      use->channel_dim = use->order == UNUSED || use->channel_dim == dim ? dim : -1;
      if (use->order == UNUSED) use->order = f->used++;
      use->is_table |= operand->is_table;
      use->is_multiplied |= !operand->is_table;
      use->is_sliced |= operand->matrix.sizes[0] != whole.sizes[0];
      break;
    }
  }
}

/* ---- The trace ---- */

/* What replaces a weight has a storage of its own, in which as_strided would find other values. */
static void note_if_strided(finder *f, const wk_op *op, const wk_tensor *self) {
  if (!self || !wk_after_prefix(op->schema->name, "aten::as_strided")) return;
  const wk_storage *storage = self->storage;
  for (int i = first_on(f->uses, storage); lies_on(f->uses, i, storage); i++) {
    wk_weight_use *use = &f->uses->at[i];
    if (wk_window_covers(&use->weight->geo, storage->bytes)) continue;
    use->channel_dim = -1;
    if (use->order == UNUSED) use->order = f->used++;
  }
}

static wk_box watch_call(wk_mode *mode, const wk_op *op, const wk_box *args, int count) {
  if (count > 0) note_if_strided((finder *)mode, op, wk_unbox_tensor(args[0]));
  wk_weight_operand operand;
  if (wk_weight_operand_of(op, args, &operand)) note_use((finder *)mode, &operand);
  wk_mode_push(mode);
  wk_box result = wk_op_answer(op, args, count);
  wk_mode_pop();
  return result;
}

/* ---- The scan, in which only weights, their views and constants have values ---- */

static const struct {
  const char *name;
  int operand, channel_dim;
} users[] = {
    {"aten::linear", 1, 0}, {"aten::addmm", 2, 1},     {"aten::mm", 1, 1},
    {"aten::matmul", 1, 1}, {"aten::embedding", 0, 0},
};

static void scan_graph(finder *f, const wk_graph *graph, const wk_box *args, int count, int depth);

/* Control flow passes its last operands, in lists or not, to each of its graphs. */
static void scan_callees(finder *f, const wk_box *args, int count, int depth) {
  wk_list *leaves = wk_box_list(NULL, 0).list;
  for (int i = 0; i < count; i++) {
    bool is_list = wk_box_is_sequence(args[i]);
    for (int k = 0; k < (is_list ? args[i].list->count : 1); k++)
      wk_list_append(leaves, is_list ? args[i].list->at[k] : args[i]);
  }
  for (int i = 0; !wk_failed() && i < leaves->count; i++)
    if (leaves->at[i].kind == WK_BOX_CALLABLE)
      scan_graph(f, wk_callable_graph(leaves->at[i].callable), leaves->at, leaves->count,
                 depth + 1);
}

static wk_box scan_operator(finder *f, const wk_op *op, const wk_box *args, int count, int depth) {
  const wk_schema *schema = op->schema;
  if (wk_schema_takes_function(schema)) scan_callees(f, args, count, depth);
  if (count > 0) note_if_strided(f, op, wk_unbox_tensor(args[0]));
  for (int i = 0; i < WK_COUNT(users); i++) {
    wk_tensor *weight =
        strcmp(schema->name, users[i].name) == 0 ? wk_unbox_tensor(args[users[i].operand]) : NULL;
    if (weight && weight->geo.rank == 2)
      note_use(f, &(wk_weight_operand){weight, wk_weight_matrix(&weight->geo, users[i].channel_dim),
                                       users[i].operand == 0});
  }
  bool is_view =
      schema->result_count == 1 && schema->results[0].alias_sets && !wk_schema_writes(schema);
  if (!is_view || count == 0 || args[0].kind != WK_BOX_TENSOR) return WK_NONE;
  wk_box view = wk_op_call(op, args, count);
  wk_rehearsal_forgive();
  return wk_box_ok(view) ? view : WK_NONE;
}

static wk_box scan_node(finder *f, const wk_node *node, const wk_list *args, int depth) {
  switch (node->kind) {
    case WK_NODE_CONSTANT: return node->constant;
    case WK_NODE_OPERATOR: return scan_operator(f, node->op, args->at, args->count, depth);
    case WK_NODE_LIST:
    case WK_NODE_TUPLE: return wk_box_list(args->at, args->count);
    case WK_NODE_REFINE:
    case WK_NODE_UNPACK: return args->at[0];
    case WK_NODE_CALL:
      scan_graph(f, wk_callable_graph(node->constant.callable), args->at, args->count, depth + 1);
      return WK_NONE;
    default: return WK_NONE;
  }
}

/* `values` is by id, with None for what is unknown. */
static void scan_block(finder *f, const wk_block *block, wk_list *values, int depth) {
  for (const wk_node *node = block->first;
       node && !wk_failed() && f->scanned++ < MOST_SCANNED_NODES; node = node->next) {
    wk_scope scope = wk_scope_begin();
    wk_list *args = wk_box_list(NULL, 0).list;
    for (int i = 0; i < node->inputs.count; i++)
      wk_list_append(args, values->at[node->inputs.at[i]->id]);
    wk_box result = wk_failed() ? WK_INVALID : scan_node(f, node, args, depth);
    bool unpacks = node->kind == WK_NODE_UNPACK;
    int known = !unpacks ? 1 : wk_box_is_sequence(result) ? result.list->count : 0;
    for (int i = 0; i < known && i < node->outputs.count; i++)
      wk_list_set(values, node->outputs.at[i]->id, unpacks ? result.list->at[i] : result);
    wk_scope_end(scope, NULL);
    for (int i = 0; i < 2 && node->blocks[i]; i++)
      scan_block(f, node->blocks[i], values, depth + 1);
  }
}

/* The graph, if there is one, takes the last of `args`. */
static void scan_graph(finder *f, const wk_graph *graph, const wk_box *args, int count, int depth) {
  if (!graph || graph->body->inputs.count > count || depth > MAX_SCAN_DEPTH) return;
  const wk_values *inputs = &graph->body->inputs;
  wk_list *values = wk_box_list(NULL, 0).list;
  for (int i = 0; i < graph->value_count; i++) wk_list_append(values, WK_NONE);
  f->scanned += graph->value_count;
  for (int i = 0; !wk_failed() && i < inputs->count; i++)
    wk_list_set(values, inputs->at[i]->id, args[count - inputs->count + i]);
  scan_block(f, graph->body, values, depth);
}

/* Of those on one storage, the program's order stays. */
static int compare_storages(const void *a, const void *b) {
  const wk_weight_use *x = a, *y = b;
  uint64_t first = x->weight->storage->id, second = y->weight->storage->id;
  return first != second ? (first > second) - (first < second) : x->order - y->order;
}

static bool list_candidates(const wk_program *program, wk_weight_uses *uses) {
  if (!WK_RESERVE(uses, program->bound->count)) return false;
  int count = 0;
  for (int i = 0; i < program->bound->count; i++) {
    wk_tensor *weight = wk_unbox_tensor(program->bound->at[i]);
    if (weight && weight->geo.rank == 2 && !weight->wrapper && !wk_program_is_state(program, i))
      uses->at[count++] = (wk_weight_use){weight, .order = i};
  }
  if (count > 1) qsort(uses->at, (size_t)count, sizeof *uses->at, compare_storages);
  for (int i = 0; i < count; i++) {
    wk_tensor *weight = uses->at[i].weight;
    if (!wk_weight_uses_get(uses, weight))
      uses->at[uses->count++] = (wk_weight_use){wk_retain(weight), .order = UNUSED};
  }
  return true;
}

static void drop_unused(wk_weight_uses *uses) {
  int kept = 0;
  for (int i = 0; i < uses->count; i++)
    if (uses->at[i].order == UNUSED)
      wk_release(uses->at[i].weight);
    else
      uses->at[kept++] = uses->at[i];
  uses->count = kept;
}

bool wk_program_find_weight_uses(const wk_program *program, wk_weight_uses *uses) {
  if (!list_candidates(program, uses)) return false;
  finder f = {{watch_call}, uses};
  wk_scope scope = wk_scope_begin();
  const wk_list *inputs = uses->count > 0 ? wk_rehearsal_inputs(program) : NULL;
  if (inputs) wk_rehearse(program, inputs, &f.mode);
  wk_recorder *recorder = wk_recorder_swap(NULL);
  wk_mode *modes = wk_mode_swap(NULL);
  bool was_fake = wk_fake_mode_set(true);
  if (uses->count > 0) scan_graph(&f, program->graph, program->bound->at, program->bound->count, 0);
  wk_fake_mode_set(was_fake);
  wk_mode_swap(modes);
  wk_recorder_swap(recorder);
  wk_scope_end(scope, NULL);
  drop_unused(uses);
  return !wk_failed();
}
