#include "plan/constants.h"

#include "base/cpu.h"
#include "base/system.h"
#include "plan/window.h"

typedef struct wk_stored {
  wk_hash recipe;
  wk_storage *storage;
  bool lasting; /* needed whatever the input sizes, so kept even while no plan uses it */
} stored;

static void discard(stored *entry) {
  wk_release(entry->storage);
  wk_free(entry);
}

void wk_store_sweep(wk_store *store) {
  int kept = 0;
  for (int i = 0; i < store->entries.count; i++) {
    stored *entry = store->entries.at[i];
    if (entry->lasting || wk_references(entry->storage) > 1) {
      store->entries.at[kept++] = entry;
      continue;
    }
    wk_map_remove(&store->by_recipe, &entry->recipe, sizeof entry->recipe);
    discard(entry);
  }
  store->entries.count = kept;
}

void wk_store_trim(wk_store *store) {
  wk_release(store->staging);
  store->staging = NULL;
}

void wk_store_free(wk_store *store) {
  for (int i = 0; i < store->entries.count; i++) discard(store->entries.at[i]);
  wk_free(store->entries.at);
  wk_map_free(&store->by_recipe);
  wk_slab_free(&store->slab);
  *store = (wk_store){0};
}

static wk_storage *look_up(const wk_store *store, wk_hash recipe) {
  const stored *entry = wk_map_get(&store->by_recipe, &recipe, sizeof recipe);
  return entry ? entry->storage : NULL;
}

static wk_storage *remember(wk_store *store, wk_hash recipe, wk_storage *storage, bool lasting) {
  if (!storage || !WK_RESERVE(&store->entries, store->entries.count + 1)) return NULL;
  stored *entry = WK_NEW(stored);
  if (!entry) return NULL;
  *entry = (stored){recipe, wk_retain(storage), lasting};
  if (!wk_map_put(&store->by_recipe, &entry->recipe, sizeof recipe, entry)) {
    discard(entry);
    return NULL;
  }
  store->entries.at[store->entries.count++] = entry;
  return storage;
}

void wk_constant_evict(const wk_storage *contents, const wk_geometry *window) {
  if (contents->file_backed)
    wk_pages_evict((char *)contents->data + wk_window_start(window),
                   (size_t)(wk_geometry_span(window) * wk_dtype_size(window->dtype)));
}

wk_storage *wk_constant_contents(wk_store *store, wk_buffer *buffer) {
  if (buffer->contents) return buffer->contents;
  wk_storage *contents = look_up(store, buffer->value);
  if (!contents) {
    contents = wk_buffer_evaluate(buffer, NULL);
    if (buffer->ancestry & WK_FROM_WEIGHTS)
      contents = remember(store, buffer->value, contents, false);
  }
  return buffer->contents = wk_retain(contents);
}

/* A folded source is needed only until it is packed. Each takes the place of the last, since fresh
 * pages cost more than the folding does. */
static const wk_storage *stage(wk_store *store, wk_buffer *buffer) {
  if (buffer->contents || (store->staging && store->staging->bytes < buffer->bytes))
    wk_store_trim(store);
  if (buffer->contents) return buffer->contents;
  if (!store->staging) store->staging = wk_retain(wk_storage_new(buffer->bytes));
  return store->staging ? wk_buffer_evaluate(buffer, store->staging) : NULL;
}

static bool pack(wk_store *store, const wk_record *record, int operand, wk_storage *packed) {
  wk_scope scope = wk_scope_begin();
  const wk_geometry *window = &record->geo[operand];
  const wk_storage *source = packed ? stage(store, wk_record_buffer(record, operand)) : NULL;
  if (source) {
    record->call.kernel->pack(&record->call, operand,
                              (char *)source->data + wk_window_start(window), packed->data,
                              wk_context_current()->pool);
    wk_constant_evict(source, window);
  }
  wk_scope_end(scope, NULL);
  return source;
}

wk_storage *wk_constant_packed(wk_store *store, const wk_record *record, int operand, size_t bytes,
                               uint64_t format) {
  const wk_buffer *buffer = wk_record_buffer(record, operand);
  wk_hash recipe = buffer->value;
  wk_hash_word(&recipe, (uintptr_t)record->call.kernel);
  wk_hash_word(&recipe, (uint64_t)operand << 8 | wk_isa_current());
  wk_hash_word(&recipe, format);
  wk_hash_geometry(&recipe, &record->geo[operand]);
  wk_storage *packed = look_up(store, recipe);
  if (packed) return packed;

  bool lasting =
      buffer->ancestry == WK_FROM_WEIGHTS && wk_window_spans(&record->geo[operand], buffer->bytes);
  packed = lasting ? wk_slab_cut(&store->slab, bytes) : wk_storage_new(bytes);
  return pack(store, record, operand, packed) ? remember(store, recipe, packed, lasting) : NULL;
}
