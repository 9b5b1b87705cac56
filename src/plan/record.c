/* Appending to a trace. Each buffer's value is numbered as it is written, and that one hash serves
 * to find repeated work, to name folded constants across plans, and to key the whole trace. */
#include "plan/trace.h"

#include "base/cpu.h"
#include "plan/window.h"

static wk_buffer *add_buffer(wk_trace *trace, wk_buffer_role role, size_t bytes) {
  wk_buffer *buffer = WK_ARENA_NEW(&trace->arena, wk_buffer);
  if (!buffer || !WK_PUSH(&trace->buffers, buffer)) return NULL;
  buffer->id = trace->buffers.count - 1;
  buffer->role = role;
  buffer->bytes = bytes;
  wk_hash_word(&buffer->value, bytes);
  return buffer;
}

wk_buffer *wk_trace_add_buffer(wk_trace *trace, wk_buffer_role role, const wk_geometry *dense) {
  return add_buffer(trace, role, (size_t)(wk_geometry_numel(dense) * wk_dtype_size(dense->dtype)));
}

/* Makes `buffer` the one that stands for the storage from now on. */
static bool assign(wk_trace *trace, wk_buffer *buffer, wk_storage *storage) {
  if (!buffer || !wk_map_put(&trace->by_storage, &storage->id, sizeof storage->id, buffer))
    return false;
  buffer->storage = wk_retain(storage);
  return true;
}

wk_buffer *wk_trace_find(const wk_trace *trace, const wk_storage *storage) {
  return wk_map_get(&trace->by_storage, &storage->id, sizeof storage->id);
}

wk_buffer *wk_trace_buffer_of(wk_trace *trace, wk_storage *storage) {
  static const wk_buffer_role roles[] = {
      [WK_STORAGE_VARIABLE] = WK_BUFFER_EXTERNAL,
      [WK_STORAGE_WEIGHT] = WK_BUFFER_CONSTANT,
      [WK_STORAGE_LITERAL] = WK_BUFFER_CONSTANT,
      [WK_STORAGE_FAKE] = WK_BUFFER_TEMPORARY,
  };
  wk_buffer *buffer = wk_trace_find(trace, storage);
  if (buffer) return buffer;
  buffer = add_buffer(trace, roles[storage->kind], storage->bytes);
  if (!assign(trace, buffer, storage)) return NULL;

  wk_hash_word(&buffer->value, storage->kind);
  if (storage->kind == WK_STORAGE_VARIABLE) wk_hash_word(&buffer->value, (uint64_t)buffer->id);
  if (storage->kind == WK_STORAGE_LITERAL)
    wk_hash_bytes(&buffer->value, storage->data, storage->bytes);
  if (storage->kind == WK_STORAGE_WEIGHT) {
    wk_hash_word(&buffer->value, storage->id);
    buffer->ancestry = WK_FROM_WEIGHTS;
  }
  if (wk_storage_is_constant(storage)) buffer->contents = wk_retain(storage);
  return buffer;
}

static void number_outputs(wk_trace *trace, const wk_record *record) {
  const wk_call *call = &record->call;
  wk_hash value = {0};
  wk_hash_word(&value, (uintptr_t)call->kernel);
  wk_hash_bytes(&value, call->params, call->params_size);
  if (call->kernel->flags & WK_KERNEL_ORDERED) wk_hash_word(&value, (uint64_t)++trace->effects);

  unsigned ancestry = call->count == call->outputs ? WK_FROM_SIZES : 0;
  for (int i = 0; i < call->count; i++) {
    const wk_buffer *buffer = record->operands[i].buffer;
    wk_hash_word(&trace->key, buffer ? (uint64_t)buffer->id : UINT64_MAX);
    wk_hash_geometry(&value, &call->geo[i]);
    if (!buffer) continue;
    wk_hash_mix(&value, buffer->value);
    ancestry |= buffer->ancestry;
    if (i >= call->outputs && !wk_window_spans(&call->geo[i], buffer->bytes))
      ancestry |= WK_FROM_SIZES;
  }
  wk_hash_mix(&trace->key, value);
  for (int i = 0; i < call->outputs; i++) {
    wk_buffer *output = record->operands[i].buffer;
    wk_hash_word(&value, (uint64_t)i);
    if (!output) continue;
    output->value = value;
    output->ancestry = ancestry;
  }
}

static bool append(wk_trace *trace, const wk_draft *draft, bool folded) {
  wk_record *record = WK_ARENA_NEW(&trace->arena, wk_record);
  if (!record || !WK_PUSH(&trace->records, record)) return false;
  record->time = trace->records.count - 1;
  record->effects_before = trace->effects;
  record->folded = folded;
  record->origin = wk_interpreter_current_node();
  if (!wk_record_rewrite(trace, record, draft)) return false;
  number_outputs(trace, record);
  return true;
}

bool wk_trace_add_folded(wk_trace *trace, const wk_draft *draft) {
  return append(trace, draft, true);
}

/* A write over the whole of a temporary leaves nothing of its old value, so it begins a new buffer.
 * That turns the in-place operators of most models into ordinary values. */
static wk_buffer *renew_if_replaced(wk_trace *trace, wk_buffer *buffer, const wk_geometry *window) {
  bool replaced = buffer->role == WK_BUFFER_TEMPORARY && buffer->use_count > 0 &&
                  wk_window_covers(window, buffer->bytes);
  if (!replaced) return buffer;
  wk_buffer *fresh = add_buffer(trace, WK_BUFFER_TEMPORARY, buffer->bytes);
  if (!assign(trace, fresh, buffer->storage)) return NULL;
  wk_release(buffer->storage);
  buffer->storage = NULL;
  return fresh;
}

bool wk_trace_record(wk_trace *trace, const wk_call *call, wk_tensor *const *operands) {
  wk_draft draft;
  wk_draft_begin(&draft, trace, call->kernel, call->outputs, call->params, call->params_size);
  /* Inputs first, since they see a buffer as it was before this call. */
  for (int i = call->count - 1; i >= 0; i--) {
    wk_buffer *buffer = operands[i] ? wk_trace_buffer_of(trace, operands[i]->storage) : NULL;
    if (buffer && i < call->outputs && !(call->kernel->flags & WK_KERNEL_UPDATES))
      buffer = renew_if_replaced(trace, buffer, &call->geo[i]);
    if (operands[i] && !buffer) return false;
    wk_draft_set(&draft, i, buffer, &call->geo[i]);
  }
  return append(trace, &draft, false);
}

void wk_trace_close(wk_trace *trace) {
  wk_hash_word(&trace->key, (uint64_t)trace->threads);
  wk_hash_word(&trace->key, wk_isa_current());
  for (int i = 0; i < trace->buffers.count; i++) {
    wk_buffer *buffer = trace->buffers.at[i];
    if (buffer->role == WK_BUFFER_TEMPORARY && buffer->storage &&
        wk_references(buffer->storage) > 1)
      buffer->role = WK_BUFFER_RESULT;
    wk_hash_word(&trace->key, buffer->role);
    /* The passes may lay it out anew. */
    wk_release(buffer->memo);
    buffer->memo = NULL;
  }
}
