/* Dicts: keys and values in the order of their insertion. A small one is searched from its start,
 * and a large one through a hash table, since a file may have any number of names. */
#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/vector.h"
#include "tensor/box.h"

enum { FEW_KEYS = 16 };

static void finalize_dict(void *self) {
  wk_dict *dict = self;
  wk_release(dict->keys);
  wk_release(dict->values);
  wk_free(dict->slots);
}

wk_box wk_box_dict(void) {
  wk_dict *dict = wk_object_new(sizeof *dict, finalize_dict);
  bool made = dict && (dict->keys = wk_retain(wk_box_list(NULL, 0).list)) &&
              (dict->values = wk_retain(wk_box_list(NULL, 0).list));
  return wk_box_object(WK_BOX_DICT, made ? dict : NULL);
}

static void hash_real(wk_hash *hash, double real) {
  if (!isnan(real)) wk_hash_bytes(hash, &real, sizeof real);
}

/* Keys that wk_box_same finds equal add the same to the hash. Lists and dicts, which may change,
 * add nothing. */
static void hash_key(wk_hash *hash, wk_box key, int depth) {
  enum { DEEPEST = 16 };
  if (key.kind == WK_BOX_STRING) wk_hash_bytes(hash, key.string->text, key.string->length);
  if (key.kind == WK_BOX_BOOL) wk_hash_word(hash, key.boolean);
  if (key.kind == WK_BOX_INT) wk_hash_word(hash, (uint64_t)key.integer);
  if (key.kind == WK_BOX_FLOAT || key.kind == WK_BOX_COMPLEX) hash_real(hash, key.parts[0]);
  if (key.kind == WK_BOX_COMPLEX) hash_real(hash, key.parts[1]);
  if (key.kind == WK_BOX_TENSOR || key.kind == WK_BOX_OPAQUE)
    wk_hash_word(hash, (uintptr_t)key.object);
  for (int i = 0; key.kind == WK_BOX_TUPLE && depth < DEEPEST && i < key.list->count; i++)
    hash_key(hash, key.list->at[i], depth + 1);
}

/* The slot that has the key's position, or the empty one where that belongs. */
static int *find_slot(const wk_dict *dict, wk_box key) {
  wk_hash hash = {0};
  hash_key(&hash, key, 0);
  for (size_t i = hash.low;; i++) {
    int *slot = &dict->slots[i & (dict->slot_count - 1)];
    if (*slot < 0 || wk_box_same(dict->keys->at[*slot], key)) return slot;
  }
}

static void fill_slots(wk_dict *dict) {
  memset(dict->slots, -1, dict->slot_count * sizeof *dict->slots);
  for (int i = 0; i < dict->keys->count; i++) *find_slot(dict, dict->keys->at[i]) = i;
}

/* Keeps the table at most half full, with one more key. */
static bool reserve_slot(wk_dict *dict) {
  size_t count = (size_t)dict->keys->count;
  if (count < FEW_KEYS || 2 * count < dict->slot_count) return true;
  size_t grown = dict->slots ? 2 * dict->slot_count : (size_t)4 * FEW_KEYS;
  int *slots = wk_realloc(dict->slots, grown, sizeof *slots);
  if (!slots) return false;
  dict->slots = slots;
  dict->slot_count = grown;
  fill_slots(dict);
  return true;
}

int wk_dict_find(const wk_dict *dict, wk_box key) {
  if (dict->slots) return *find_slot(dict, key);
  for (int i = 0; i < dict->keys->count; i++)
    if (wk_box_same(dict->keys->at[i], key)) return i;
  return -1;
}

bool wk_dict_set(wk_dict *dict, wk_box key, wk_box value) {
  if (!dict || !wk_box_ok(key) || !wk_box_ok(value)) return false;
  int at = wk_dict_find(dict, key), count = dict->keys->count;
  if (at >= 0) return wk_list_set(dict->values, at, value);
  if (!reserve_slot(dict) || !WK_RESERVE(dict->values, (int64_t)count + 1) ||
      !wk_list_append(dict->keys, key))
    return false;
  if (dict->slots) *find_slot(dict, key) = count;
  return wk_list_append(dict->values, value);
}

wk_box wk_dict_get(const wk_dict *dict, wk_box key) {
  int at = wk_dict_find(dict, key);
  return at < 0 ? WK_INVALID : dict->values->at[at];
}

void wk_dict_reindex(wk_dict *dict) {
  if (dict->slots) fill_slots(dict);
}
