/* Signatures, and the routines that serve them. */
#include "base/cpu.h"
#include "plan/planner.h"
#include "plan/window.h"

/* The first argument that is a tensor on this storage, or -1. */
static int find_argument(const wk_box *args, int count, const wk_storage *storage) {
  for (int i = 0; i < count; i++)
    if (args[i].kind == WK_BOX_TENSOR && args[i].tensor->storage == storage) return i;
  return -1;
}

static void hash_tensor(wk_hash *hash, const wk_box *args, int index) {
  const wk_tensor *tensor = args[index].tensor;
  const wk_storage *storage = tensor->storage;
  wk_hash_geometry(hash, &tensor->geo);
  wk_hash_word(hash, storage->bytes << 1 | tensor->is_number);
  if (wk_storage_is_constant(storage)) wk_hash_word(hash, storage->id);
  wk_hash_word(hash, (uint64_t)find_argument(args, index, storage));
}

static void hash_value(wk_hash *hash, wk_box value) {
  wk_hash_word(hash, value.kind);
  if (value.kind == WK_BOX_BOOL) {
    wk_hash_word(hash, value.boolean);
  } else if (wk_box_is_number(value)) {
    wk_hash_bytes(hash, value.parts, (value.kind == WK_BOX_COMPLEX ? 2 : 1) * sizeof(double));
  } else if (value.kind == WK_BOX_STRING) {
    wk_hash_bytes(hash, value.string->text, value.string->length);
  } else if (wk_box_is_sequence(value)) {
    wk_hash_word(hash, (uint64_t)value.list->count);
    for (int i = 0; i < value.list->count; i++) hash_value(hash, value.list->at[i]);
  }
}

wk_hash wk_signature_of(const wk_context *context, const wk_box *args, int count) {
  wk_hash hash = {0};
  wk_hash_word(&hash, wk_dispatch_generation());
  wk_hash_word(&hash, (uint64_t)wk_pool_threads(context->pool) << 8 | wk_isa_current());
  for (int i = 0; i < count; i++) {
    if (args[i].kind == WK_BOX_TENSOR)
      hash_tensor(&hash, args, i);
    else
      hash_value(&hash, args[i]);
  }
  return hash;
}

static void finalize_routine(void *self) {
  wk_routine *routine = self;
  for (int i = 0; i < routine->port_count; i++) wk_release(routine->ports[i].fixed);
  for (int i = 0; i < routine->leaf_count; i++) wk_box_release(routine->leaves[i].value);
  wk_free(routine->ports);
  wk_free(routine->leaves);
  wk_release(routine->plan);
}

static bool add_port(wk_routine *routine, const wk_buffer *buffer, const wk_box *args, int count) {
  wk_routine_port *port = &routine->ports[routine->port_count++];
  port->bytes = buffer->bytes;
  if (buffer->role == WK_BUFFER_RESULT) {
    port->kind = WK_PORT_RESULT;
    port->offset = routine->result_bytes;
    /* An overflow becomes a size that fails to allocate. */
    if (__builtin_add_overflow(port->offset, wk_align(port->bytes), &routine->result_bytes))
      routine->result_bytes = SIZE_MAX;
    return true;
  }
  port->argument = find_argument(args, count, buffer->storage);
  port->kind = port->argument >= 0 ? WK_PORT_ARGUMENT : WK_PORT_FIXED;
  if (port->kind == WK_PORT_FIXED) port->fixed = wk_retain(buffer->storage);
  return port->kind == WK_PORT_ARGUMENT || buffer->write_count == 0;
}

wk_routine *wk_routine_new(const wk_trace *trace, wk_plan *plan, const wk_box *args, int count,
                           const wk_list *leaves) {
  size_t buffers = (size_t)trace->buffers.count, ports = 0;
  for (size_t id = 0; id < buffers; id++) ports += wk_buffer_is_port(trace->buffers.at[id]);
  wk_routine *routine = wk_object_new(sizeof *routine, finalize_routine);
  if (!routine) return NULL;
  routine->plan = wk_retain(plan);
  int *port_of = NULL;
  bool ok = (routine->ports = wk_alloc(ports, sizeof *routine->ports)) &&
            (routine->leaves = wk_alloc((size_t)leaves->count, sizeof *routine->leaves)) &&
            (port_of = wk_alloc(buffers, sizeof *port_of));

  for (size_t id = 0; ok && id < buffers; id++) {
    const wk_buffer *buffer = trace->buffers.at[id];
    port_of[id] = wk_buffer_is_port(buffer) ? routine->port_count : -1;
    if (port_of[id] >= 0) ok = add_port(routine, buffer, args, count);
  }
  for (int i = 0; ok && i < leaves->count; i++) {
    wk_leaf *leaf = &routine->leaves[routine->leaf_count++];
    const wk_tensor *tensor = wk_unbox_tensor(leaves->at[i]);
    leaf->port = tensor ? port_of[wk_trace_find(trace, tensor->storage)->id] : -1;
    if (leaf->port >= 0)
      leaf->window = tensor->geo;
    else
      leaf->value = wk_box_retain(leaves->at[i]);
  }
  wk_free(port_of);
  return ok ? routine : NULL;
}
