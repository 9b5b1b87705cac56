/* Changes one member of a program's archive, as what it is: a value in the JSON of a graph or of
 * its weights, a word or a line of code, or else bytes. The result is a valid zip. */
#include <json.h>

#include "base/vector.h"
#include "formats/bytes.h"
#include "formats/zip.h"
#include "fuzz.h"

enum { ROOM_TO_GROW = 64 };

/* Where a value lies. An item of an array has the array's key. */
typedef struct place {
  json_object *parent, *value;
  const char *key;
  int index; /* -1 in an object */
} place;

typedef struct document {
  wk_fuzz_dice *dice;
  WK_VECTOR(place) places;
} document;

static void list_places(document *d, json_object *parent, const char *key) {
  if (json_object_is_type(parent, json_type_array)) {
    for (int i = 0; i < (int)json_object_array_length(parent); i++) {
      place item = {parent, json_object_array_get_idx(parent, (size_t)i), key, i};
      if (WK_PUSH(&d->places, item)) list_places(d, item.value, key);
    }
  } else if (json_object_is_type(parent, json_type_object)) {
    json_object_iter member;
    json_object_object_foreachC(parent, member) {
      /* These are half of a graph's text, and say little about what it does. */
      bool is_dull = wk_words_contain("metadata tensor_values device", member.key);
      if (is_dull && wk_fuzz_roll(d->dice, 6)) continue;
      if (WK_PUSH(&d->places, (place){parent, member.val, member.key, -1}))
        list_places(d, member.val, member.key);
    }
  }
}

static place any_place(document *d) { return d->places.at[wk_fuzz_roll(d->dice, d->places.count)]; }

/* A copy of a value from elsewhere: if there is one, of one that has the same role. */
static json_object *borrow(document *d, place like) {
  place other = any_place(d);
  for (int tries = wk_fuzz_roll(d->dice, 8) ? 200 : 0; tries > 0; tries--) {
    if (strcmp(other.key, like.key) == 0 && (other.index < 0) == (like.index < 0)) break;
    other = any_place(d);
  }
  json_object *copy = NULL;
  if (other.value) json_object_deep_copy(other.value, &copy, NULL);
  return copy;
}

static wk_blob *change_bytes(wk_fuzz_dice *dice, const void *bytes, size_t size) {
  void *data;
  wk_blob *room = wk_blob_new(size + ROOM_TO_GROW, &data);
  if (!room) return NULL;
  return wk_blob_slice(room, 0, dice->change_bytes(memcpy(data, bytes, size), size, room->size));
}

static json_object *other_value(document *d, place at) {
  if (json_object_is_type(at.value, json_type_int))
    return json_object_new_int64(wk_fuzz_other_int(d->dice, json_object_get_int64(at.value)));
  if (json_object_is_type(at.value, json_type_double))
    return json_object_new_double((double)wk_fuzz_other_int(d->dice, 1) / 2);
  if (json_object_is_type(at.value, json_type_boolean))
    return json_object_new_boolean(!json_object_get_boolean(at.value));
  if (!json_object_is_type(at.value, json_type_string) || wk_fuzz_roll(d->dice, 3))
    return borrow(d, at);
  const wk_blob *text = change_bytes(d->dice, json_object_get_string(at.value),
                                     (size_t)json_object_get_string_len(at.value));
  return text ? json_object_new_string_len((const char *)text->data, (int)text->size) : NULL;
}

static void change_place(document *d, place at) {
  enum { REMOVE, ADD, WAYS = 8 };
  int way = wk_fuzz_roll(d->dice, WAYS);
  if (at.index >= 0 && way == REMOVE)
    json_object_array_del_idx(at.parent, (size_t)at.index, 1);
  else if (at.index >= 0 && way == ADD)
    json_object_array_add(at.parent, borrow(d, at));
  else if (at.index >= 0)
    json_object_array_put_idx(at.parent, (size_t)at.index, other_value(d, at));
  else
    json_object_object_add(at.parent, at.key, way == REMOVE ? NULL : other_value(d, at));
}

static wk_blob *change_json(wk_fuzz_dice *dice, const wk_blob *content) {
  wk_box text = wk_box_string((const char *)content->data, content->size);
  json_tokener *tokener = json_tokener_new_ex(200);
  json_object *root =
      wk_box_ok(text) ? json_tokener_parse_ex(tokener, text.string->text, -1) : NULL;
  json_tokener_free(tokener);
  document d = {dice};
  list_places(&d, root, "");
  wk_blob *changed = NULL;
  if (d.places.count > 0) {
    /* Most other changes end the load, so numbers get more than their share. */
    place at = any_place(&d);
    for (int tries = wk_fuzz_roll(dice, 2) * 50; tries > 0; tries--)
      if (!wk_words_contain("as_int as_ints as_scalar_type dtype", at.key)) at = any_place(&d);
    change_place(&d, at);
    size_t length;
    const char *json = json_object_to_json_string_length(root, JSON_C_TO_STRING_PLAIN, &length);
    changed = wk_blob_copy(json, length);
  }
  wk_free(d.places.at);
  json_object_put(root);
  return changed;
}

/* Mostly the graph or the code, and otherwise what describes the weights. */
static int choose_member(const wk_zip *zip, wk_fuzz_dice *dice) {
  int role = wk_fuzz_roll(dice, 8), chosen = wk_fuzz_roll(dice, zip->count);
  for (int tries = role == 0 ? 0 : 50; tries > 0; tries--) {
    const char *name = zip->members[chosen].name;
    bool of_weights = wk_ends_with(name, "_config.json") || wk_ends_with(name, "data.pkl");
    if (role == 1 ? of_weights
                  : !of_weights && (wk_ends_with(name, ".json") || wk_ends_with(name, ".py")))
      break;
    chosen = wk_fuzz_roll(dice, zip->count);
  }
  return chosen;
}

static wk_blob *change_member(wk_fuzz_dice *dice, const char *name, wk_blob *content) {
  wk_blob *changed = NULL;
  if (wk_ends_with(name, ".json") && wk_fuzz_roll(dice, 20)) changed = change_json(dice, content);
  if (wk_ends_with(name, ".py")) changed = wk_fuzz_mutate_source(content, dice);
  return changed ? changed : change_bytes(dice, content->data, content->size);
}

wk_blob *wk_fuzz_mutate_archive(wk_blob *input, wk_fuzz_dice *dice) {
  const wk_zip *zip = wk_zip_open(input);
  if (!zip || zip->count == 0) return NULL;
  int chosen = choose_member(zip, dice);
  wk_fuzz_zip out = {0};
  for (int i = 0; i < zip->count; i++) {
    const char *name = zip->members[i].name;
    wk_blob *content = wk_zip_read(zip, &zip->members[i]);
    if (content && i == chosen) content = change_member(dice, name, content);
    if (content) wk_fuzz_zip_add(&out, name - zip->folder_length, content->data, content->size);
  }
  return wk_fuzz_zip_finish(&out);
}
