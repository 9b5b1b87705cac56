/* The structure of a trace: adding, rewriting and asking about its records and buffers. */
#include "plan/trace.h"

#include "base/error.h"
#include "plan/window.h"

void wk_trace_free(wk_trace *trace) {
  for (int i = 0; i < trace->buffers.count; i++) {
    wk_release(trace->buffers.at[i]->storage);
    wk_release(trace->buffers.at[i]->contents);
    wk_release(trace->buffers.at[i]->memo);
  }
  wk_free(trace->records.at);
  wk_free(trace->buffers.at);
  wk_map_free(&trace->by_storage);
  wk_arena_free(&trace->arena);
  *trace = (wk_trace){.threads = trace->threads};
}

void wk_draft_begin(wk_draft *draft, const wk_trace *trace, const wk_kernel *kernel, int outputs,
                    const void *params, size_t params_size) {
  draft->call = (wk_call){.kernel = kernel,
                          .outputs = outputs,
                          .geo = draft->geo,
                          .params = params,
                          .params_size = params_size,
                          .threads = trace->threads};
}

void wk_draft_copy(wk_draft *draft, const wk_record *record) {
  draft->call = record->call;
  draft->call.geo = draft->geo;
  for (int i = 0; i < record->call.count; i++) {
    draft->geo[i] = record->geo[i];
    draft->buffers[i] = record->operands[i].buffer;
  }
}

void wk_draft_set(wk_draft *draft, int operand, wk_buffer *buffer, const wk_geometry *window) {
  static const wk_geometry absent = {.rank = WK_ABSENT};
  for (; draft->call.count <= operand; draft->call.count++) {
    draft->geo[draft->call.count] = absent;
    draft->buffers[draft->call.count] = NULL;
  }
  draft->geo[operand] = buffer ? *window : absent;
  draft->buffers[operand] = buffer;
}

bool wk_draft_is_accepted(const wk_draft *draft) {
  const wk_kernel *kernel = draft->call.kernel;
  return kernel->accepts ? kernel->accepts(&draft->call) : kernel->flags & WK_KERNEL_ANY_STRIDES;
}

void wk_use_move(wk_use *use, wk_buffer *buffer) {
  if (use->buffer) {
    *(use->previous ? &use->previous->next : &use->buffer->uses) = use->next;
    if (use->next) use->next->previous = use->previous;
    use->buffer->use_count--;
    use->buffer->write_count -= wk_use_writes(use);
  }
  *use = (wk_use){use->record, buffer, NULL, buffer ? buffer->uses : NULL};
  if (!buffer) return;
  if (use->next) use->next->previous = use;
  buffer->uses = use;
  buffer->use_count++;
  buffer->write_count += wk_use_writes(use);
}

void wk_record_remove(wk_record *record) {
  for (int i = 0; i < record->call.count; i++) wk_use_move(&record->operands[i], NULL);
  record->call = (wk_call){0};
}

bool wk_record_rewrite(wk_trace *trace, wk_record *record, const wk_draft *draft) {
  int count = draft->call.count;
  const void *params = wk_arena_copy(&trace->arena, draft->call.params, draft->call.params_size);
  wk_record_remove(record);
  if (count > record->capacity) {
    record->geo = wk_arena_alloc(&trace->arena, (size_t)count, sizeof *record->geo);
    record->operands = wk_arena_alloc(&trace->arena, (size_t)count, sizeof *record->operands);
    record->capacity = record->geo && record->operands ? count : 0;
  }
  if (!params || count > record->capacity) return false;

  record->call = draft->call;
  record->call.geo = record->geo;
  record->call.params = params;
  for (int i = 0; i < count; i++) {
    record->geo[i] = draft->geo[i];
    record->operands[i].record = record;
    wk_use_move(&record->operands[i], draft->buffers[i]);
  }
  return true;
}

static bool survives_move(const wk_record *record, const wk_buffer *buffer, const wk_geometry *from,
                          const wk_geometry *to) {
  wk_draft draft;
  wk_draft_copy(&draft, record);
  bool same_strides = true;
  for (int i = 0; i < draft.call.count; i++) {
    if (draft.buffers[i] != buffer) continue;
    if (!wk_window_rebase(&record->geo[i], from, to, &draft.geo[i])) return false;
    same_strides &= wk_windows_same_strides(&record->geo[i], &draft.geo[i]);
  }
  return same_strides || wk_draft_is_accepted(&draft);
}

bool wk_buffer_can_relocate(const wk_buffer *buffer, const wk_geometry *from, const wk_geometry *to,
                            const wk_record *except) {
  for (const wk_use *use = buffer->uses; use; use = use->next)
    if (use->record != except && !survives_move(use->record, buffer, from, to)) return false;
  return true;
}

void wk_buffer_relocate(wk_buffer *buffer, const wk_geometry *from, wk_buffer *home,
                        const wk_geometry *to, const wk_record *except) {
  /* Either may be one of the windows that change. */
  wk_geometry before = *from, after = *to;
  /* If it is folded, other plans must not take its bytes for those of the old layout. */
  if (home == buffer) wk_hash_geometry(&buffer->value, &after);
  for (wk_use *use = buffer->uses, *next; use; use = next) {
    next = use->next;
    if (use->record == except) continue;
    wk_geometry *window = &use->record->geo[wk_use_operand(use)];
    wk_window_rebase(window, &before, &after, window);
    if (home != buffer) wk_use_move(use, home);
  }
}

wk_record *wk_buffer_sole_writer(const wk_buffer *buffer) {
  if (!buffer || buffer->write_count != 1 || buffer->use_count > WK_MAX_EXAMINED_USES) return NULL;
  const wk_use *use = buffer->uses;
  while (!wk_use_writes(use)) use = use->next;
  return use->record;
}

wk_use *wk_buffer_sole_read(const wk_buffer *buffer) {
  if (!buffer || buffer->role != WK_BUFFER_TEMPORARY) return NULL;
  if (buffer->write_count != 1 || buffer->use_count != 2) return NULL;
  wk_use *first = buffer->uses, *second = first->next;
  wk_use *read = wk_use_writes(first) ? second : first, *write = read == first ? second : first;
  return write->record->time < read->record->time ? read : NULL;
}

bool wk_buffer_is_written(const wk_buffer *buffer, const wk_geometry *window, int after,
                          int until) {
  if (buffer->write_count == 0 || buffer->role == WK_BUFFER_CONSTANT) return false;
  if (buffer->use_count > WK_MAX_EXAMINED_USES) return true;
  for (const wk_use *use = buffer->uses; use; use = use->next) {
    int time = use->record->time;
    if (wk_use_writes(use) && time > after && time <= until &&
        wk_windows_may_overlap(window, wk_use_window(use)))
      return true;
  }
  return false;
}

bool wk_record_can_wait(const wk_record *record, int time) {
  for (int i = record->call.outputs; i < record->call.count; i++) {
    const wk_buffer *input = record->operands[i].buffer;
    if (input && wk_buffer_is_written(input, &record->geo[i], record->time, time)) return false;
  }
  return true;
}

bool wk_error_attribute(const wk_node *origin) {
  if (!origin) return false;
  if (origin->op) wk_error_prefix("%s", origin->op->schema->name);
  return wk_error_locate(&origin->source);
}
