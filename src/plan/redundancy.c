/* Work that a run need not do: calls that are dead, repeated or constant. */
#include "plan/rewrites.h"

static bool is_pure(const wk_record *record) {
  return record->call.outputs > 0 && !(record->call.kernel->flags & WK_KERNEL_ORDERED);
}

static bool is_dead(const wk_record *record, const bool *read_later) {
  for (int i = 0; i < record->call.outputs; i++) {
    const wk_buffer *output = wk_record_buffer(record, i);
    if (output && (output->role != WK_BUFFER_TEMPORARY || read_later[output->id])) return false;
  }
  return is_pure(record);
}

bool wk_trace_remove_dead(wk_trace *trace) {
  bool *read_later = wk_alloc((size_t)trace->buffers.count, sizeof *read_later);
  if (!read_later) return false;
  for (int time = trace->records.count - 1; time >= 0; time--) {
    wk_record *record = trace->records.at[time];
    if (!wk_record_runs(record)) continue;
    if (is_dead(record, read_later)) {
      wk_record_remove(record);
      continue;
    }
    int first_read = record->call.kernel->flags & WK_KERNEL_UPDATES ? 0 : record->call.outputs;
    for (int i = first_read; i < record->call.count; i++)
      if (wk_record_buffer(record, i)) read_later[wk_record_buffer(record, i)->id] = true;
  }
  wk_free(read_later);
  return true;
}

static void redirect_reads(wk_buffer *buffer, wk_buffer *twin) {
  for (wk_use *use = buffer->uses, *next; use; use = next) {
    next = use->next;
    if (!wk_use_writes(use)) wk_use_move(use, twin);
  }
}

bool wk_trace_merge_repeats(wk_trace *trace) {
  wk_map by_value = {0};
  bool ok = true;
  for (int time = 0; ok && time < trace->records.count; time++) {
    const wk_record *record = trace->records.at[time];
    for (int i = 0; ok && i < record->call.outputs; i++) {
      wk_buffer *output = wk_record_buffer(record, i);
      if (!output || output->write_count != 1 || output->role == WK_BUFFER_EXTERNAL) continue;
      wk_buffer *twin = wk_map_get(&by_value, &output->value, sizeof output->value);
      if (!twin)
        ok = wk_map_put(&by_value, &output->value, sizeof output->value, output);
      else if (output->role == WK_BUFFER_TEMPORARY)
        redirect_reads(output, twin);
    }
  }
  wk_map_free(&by_value);
  return ok;
}

static void fold(wk_buffer *buffer) {
  buffer->role = WK_BUFFER_CONSTANT;
  for (const wk_use *use = buffer->uses; use; use = use->next)
    if (wk_use_writes(use)) use->record->folded = true;
}

/* A temporary is folded when its last write is met, if every write was from constants and nothing
 * looked at it half-made. `writes_met` counts them, and is SPOILED once that cannot be so. */
bool wk_trace_fold_constants(wk_trace *trace) {
  enum { SPOILED = INT32_MIN };
  int *writes_met = wk_alloc((size_t)trace->buffers.count, sizeof *writes_met);
  if (!writes_met) return false;
  for (int time = 0; time < trace->records.count; time++) {
    const wk_record *record = trace->records.at[time];
    if (!wk_record_runs(record)) continue;
    wk_buffer *output = record->call.outputs == 1 ? wk_record_buffer(record, 0) : NULL;
    bool foldable = output && output->role == WK_BUFFER_TEMPORARY && is_pure(record);
    for (int i = 0; i < record->call.count; i++) {
      const wk_buffer *other = wk_record_buffer(record, i);
      if (!other || other == output || other->role == WK_BUFFER_CONSTANT) continue;
      writes_met[other->id] = SPOILED;
      foldable = false;
    }
    if (foldable && ++writes_met[output->id] == output->write_count) fold(output);
  }
  wk_free(writes_met);
  return true;
}
