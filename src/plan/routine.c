/* Signatures, and the routines that serve them. */
#include "base/cpu.h"
#include "base/error.h"
#include "plan/planner.h"
#include "plan/window.h"
#include "tensor/tree.h"
#include "tensor/wrapper.h"

static void hash_tensor(wk_hash *hash, const wk_arguments *args, int index) {
  const wk_tensor *tensor = args->flat[index].tensor;
  const wk_storage *storage = tensor->storage;
  wk_hash_geometry(hash, &tensor->geo);
  wk_hash_word(hash, storage->bytes << 1 | tensor->is_number);
  if (wk_storage_is_constant(storage)) wk_hash_word(hash, storage->id);
  wk_hash_word(hash, (uint64_t)args->sharers->at[index]);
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
  } else if (value.kind == WK_BOX_DICT) {
    hash_value(hash, wk_box_object(WK_BOX_LIST, value.dict->keys));
    hash_value(hash, wk_box_object(WK_BOX_LIST, value.dict->values));
  } else if (value.kind == WK_BOX_OPAQUE) {
    wk_hash_word(hash, (uintptr_t)value.object);
  }
}

/* All of a wrapper but the plain tensors inside it. */
static void hash_class(wk_hash *hash, const wk_tensor *tensor) {
  const wk_wrapper *wrapper = tensor ? tensor->wrapper : NULL;
  wk_hash_word(hash, (uintptr_t)wk_tensor_subclass(tensor));
  if (!wrapper) return;
  wk_hash_geometry(hash, &tensor->geo);
  wk_hash_word(hash, (uint64_t)wrapper->layout);
  hash_value(hash, wrapper->device);
  hash_value(hash, wrapper->metadata);
  hash_value(hash, wk_box_object(WK_BOX_LIST, wrapper->names));
  for (int i = 0; i < wrapper->count; i++) hash_class(hash, wrapper->tensors[i]);
}

wk_hash wk_signature_of(const wk_context *context, const wk_arguments *args) {
  wk_hash hash = {0};
  wk_hash_word(&hash, wk_dispatch_generation());
  wk_hash_word(&hash, (uint64_t)wk_pool_threads(context->pool) << 8 | wk_isa_current());
  for (int i = 0; i < args->flat_count; i++) {
    if (args->flat[i].kind == WK_BOX_TENSOR)
      hash_tensor(&hash, args, i);
    else
      hash_value(&hash, args->flat[i]);
  }
  for (int i = 0; args->flat != args->given && i < args->count; i++)
    hash_class(&hash, wk_unbox_tensor(args->given[i]));
  return hash;
}

static void finalize_routine(void *self) {
  wk_routine *routine = self;
  for (int i = 0; i < routine->port_count; i++) wk_release(routine->ports[i].fixed);
  wk_free(routine->ports);
  wk_free(routine->result_ports.at);
  wk_release(routine->results);
  wk_release(routine->classes);
  wk_release(routine->plan);
}

static void add_port(wk_routine *routine, const wk_buffer *buffer) {
  wk_routine_port *port = &routine->ports[routine->port_count++];
  port->bytes = buffer->bytes;
  if (buffer->role != WK_BUFFER_RESULT) {
    port->kind = WK_PORT_FIXED;
    return;
  }
  port->kind = WK_PORT_RESULT;
  port->offset = routine->result_bytes;
  /* An overflow becomes a size that fails to allocate. */
  if (__builtin_add_overflow(port->offset, wk_align(port->bytes), &routine->result_bytes))
    routine->result_bytes = SIZE_MAX;
}

static wk_storage *blank_storage(void *unused, wk_storage *storage) {
  (void)unused;
  return wk_storage_borrow(NULL, storage->bytes, WK_STORAGE_FAKE, NULL);
}

static bool keep_classes(wk_routine *routine, const wk_arguments *args) {
  routine->classes = wk_retain(wk_box_list(NULL, 0).list);
  for (int i = 0; i < args->count && !wk_failed(); i++) {
    wk_tensor *tensor = wk_unbox_tensor(args->given[i]);
    if (wk_tensor_subclass(tensor))
      wk_list_append(routine->classes,
                     wk_box_tensor(wk_tensor_map_storages(tensor, blank_storage, NULL)));
  }
  return !wk_failed();
}

typedef struct builder {
  wk_routine *routine;
  const wk_trace *trace;
  int *port_of; /* each buffer's, or -1 */
} builder;

/* False, with no error, if the plan writes something that is neither an argument nor a result. */
static bool add_ports(const builder *b, const wk_arguments *args) {
  wk_routine_port *ports = b->routine->ports;
  wk_buffer *const *buffers = b->trace->buffers.at;
  for (int id = 0; id < b->trace->buffers.count; id++) {
    b->port_of[id] = wk_buffer_is_port(buffers[id]) ? b->routine->port_count : -1;
    if (b->port_of[id] >= 0) add_port(b->routine, buffers[id]);
  }
  for (int i = 0; i < args->flat_count; i++) {
    const wk_tensor *tensor = wk_unbox_tensor(args->flat[i]);
    const wk_buffer *buffer = tensor ? wk_trace_find(b->trace, tensor->storage) : NULL;
    if (buffer && buffer->role == WK_BUFFER_EXTERNAL)
      ports[b->port_of[buffer->id]] =
          (wk_routine_port){WK_PORT_ARGUMENT, i, .bytes = buffer->bytes};
  }
  for (int id = 0; id < b->trace->buffers.count; id++) {
    if (b->port_of[id] < 0 || ports[b->port_of[id]].kind != WK_PORT_FIXED) continue;
    if (buffers[id]->write_count > 0) return false;
    ports[b->port_of[id]].fixed = wk_retain(buffers[id]->storage);
  }
  return true;
}

static wk_storage *result_storage(void *context, wk_storage *storage) {
  const builder *b = context;
  int port = b->port_of[wk_trace_find(b->trace, storage)->id];
  if (port < 0) return storage;
  return WK_PUSH(&b->routine->result_ports, port) ? blank_storage(NULL, storage) : NULL;
}

static wk_box result_leaf(void *context, wk_box leaf) {
  if (leaf.kind != WK_BOX_TENSOR) return leaf;
  return wk_box_tensor(wk_tensor_map_storages(leaf.tensor, result_storage, context));
}

wk_routine *wk_routine_new(const wk_trace *trace, wk_plan *plan, const wk_arguments *args,
                           const wk_list *leaves) {
  size_t buffers = (size_t)trace->buffers.count, ports = 0;
  for (size_t id = 0; id < buffers; id++) ports += wk_buffer_is_port(trace->buffers.at[id]);
  wk_routine *routine = wk_object_new(sizeof *routine, finalize_routine);
  if (!routine) return NULL;
  routine->plan = wk_retain(plan);
  builder b = {routine, trace};
  bool ok = (routine->ports = wk_alloc(ports, sizeof *routine->ports)) &&
            (b.port_of = wk_alloc(buffers, sizeof *b.port_of)) && keep_classes(routine, args) &&
            add_ports(&b, args);
  wk_box traced = wk_box_object(WK_BOX_LIST, (void *)leaves);
  if (ok) routine->results = wk_retain(wk_tree_map(traced, result_leaf, &b).list);
  wk_free(b.port_of);
  return routine->results ? routine : NULL;
}
