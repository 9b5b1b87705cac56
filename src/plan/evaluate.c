/* Running part of a trace during planning: the calls that one buffer depends on, in their order. */
#include <stdlib.h>

#include "base/error.h"

#include "plan/constants.h"
#include "plan/window.h"

/* Each link of a long chain may be asked for, as a loop's counter is. So that the chain is not run
 * again each time, small values are remembered; and where a tracer asks, which can end its
 * region instead, only so many calls are run. */
enum { LARGEST_MEMO = 4096, MOST_CALLS_WHILE_TRACING = 1024 };

typedef struct needed {
  wk_buffer *buffer;
  wk_storage *storage; /* retained from its first use to its last */
  int last_use;
} needed;

typedef struct evaluation {
  int most_records;
  wk_arena arena;
  wk_map by_id;
  WK_VECTOR(needed *) buffers;
  WK_VECTOR(const wk_record *) records;
} evaluation;

static needed *find(const evaluation *e, const wk_buffer *buffer) {
  return buffer ? wk_map_get(&e->by_id, &buffer->id, sizeof buffer->id) : NULL;
}

/* A second write makes a memo stale. */
static wk_storage *known_contents(const wk_buffer *buffer) {
  return buffer->contents ? buffer->contents : buffer->write_count == 1 ? buffer->memo : NULL;
}

static bool require(evaluation *e, wk_buffer *buffer, int time) {
  if (!buffer || known_contents(buffer)) return true;
  if (buffer->role == WK_BUFFER_EXTERNAL) return false;
  needed *entry = find(e, buffer);
  if (!entry) {
    entry = WK_ARENA_NEW(&e->arena, needed);
    if (!entry || !WK_PUSH(&e->buffers, entry)) return false;
    entry->buffer = buffer;
    if (!wk_map_put(&e->by_id, &buffer->id, sizeof buffer->id, entry)) return false;
  }
  if (time > entry->last_use) entry->last_use = time;
  return true;
}

static bool require_writers(evaluation *e, const wk_buffer *buffer) {
  for (const wk_use *use = buffer->uses; use; use = use->next) {
    const wk_record *record = use->record;
    if (!wk_use_writes(use)) continue;
    if (record->call.outputs > 1 || (record->call.kernel->flags & WK_KERNEL_ORDERED)) return false;
    if (e->records.count == e->most_records || !WK_PUSH(&e->records, record)) return false;
    for (int i = 0; i < record->call.count; i++)
      if (!require(e, wk_record_buffer(record, i), record->time)) return false;
  }
  return true;
}

static int compare_times(const void *a, const void *b) {
  return (*(const wk_record *const *)a)->time - (*(const wk_record *const *)b)->time;
}

static wk_storage *storage_of(needed *entry) {
  if (entry->storage) return entry->storage;
  wk_scope scope = wk_scope_begin();
  entry->storage = wk_retain(wk_storage_new(entry->buffer->bytes));
  wk_scope_end(scope, NULL);
  return entry->storage;
}

static bool run(evaluation *e, const wk_record *record) {
  void *data[WK_MAX_OPERANDS] = {0};
  for (int i = 0; i < record->call.count; i++) {
    const wk_buffer *buffer = wk_record_buffer(record, i);
    if (!buffer) continue;
    needed *entry = find(e, buffer);
    const wk_storage *storage = entry ? storage_of(entry) : known_contents(buffer);
    if (!storage) return false;
    data[i] = (char *)storage->data + wk_window_start(&record->geo[i]);
  }
  if (!wk_call_run_once(&record->call, data, wk_context_current()))
    return wk_error_attribute(record->origin);

  for (int i = 0; i < record->call.count; i++) {
    wk_buffer *buffer = wk_record_buffer(record, i);
    needed *entry = find(e, buffer);
    if (i < record->call.outputs && entry && buffer->write_count == 1 &&
        buffer->bytes <= LARGEST_MEMO)
      buffer->memo = wk_retain(entry->storage);
    if (buffer && buffer->contents) wk_constant_evict(buffer->contents, &record->geo[i]);
    if (!entry || entry->last_use != record->time) continue;
    wk_release(entry->storage);
    entry->storage = NULL;
  }
  return true;
}

wk_storage *wk_buffer_evaluate(wk_buffer *buffer, wk_storage *room) {
  if (known_contents(buffer)) return wk_scope_adopt(wk_retain(known_contents(buffer)));
  if (buffer->bytes <= LARGEST_MEMO) room = NULL;
  evaluation e = {buffer->role == WK_BUFFER_CONSTANT ? INT32_MAX : MOST_CALLS_WHILE_TRACING};
  bool ok = require(&e, buffer, INT32_MAX);
  if (ok) find(&e, buffer)->storage = wk_retain(room);
  for (int i = 0; ok && i < e.buffers.count; i++) ok = require_writers(&e, e.buffers.at[i]->buffer);
  if (ok && e.records.count > 1)
    qsort(e.records.at, (size_t)e.records.count, sizeof(const wk_record *), compare_times);
  for (int i = 0; ok && i < e.records.count; i++) ok = run(&e, e.records.at[i]);
  wk_storage *result = ok ? wk_scope_adopt(wk_retain(storage_of(find(&e, buffer)))) : NULL;

  for (int i = 0; i < e.buffers.count; i++) wk_release(e.buffers.at[i]->storage);
  wk_free(e.buffers.at);
  wk_free(e.records.at);
  wk_map_free(&e.by_id);
  wk_arena_free(&e.arena);
  return result;
}
