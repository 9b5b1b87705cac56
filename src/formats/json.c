/* The only file that knows json-c. */
#include "formats/json.h"

#include <json_object.h>
#include <json_tokener.h>
#include <json_util.h>
#include <limits.h>
#include <linkhash.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/object.h"

/* Each subgraph of a program adds seven levels. */
enum { DEEPEST = 400 };

typedef struct document {
  wk_object object;
  json_object *root;
} document;

static void finalize_document(void *self) { json_object_put(((document *)self)->root); }

wk_json *wk_json_parse(const void *text, size_t length) {
  if (length >= INT_MAX) return wk_fail_null(WK_ERR_UNSUPPORTED, "its JSON is larger than 2 GB");
  document *parsed = wk_failed() ? NULL : wk_object_new(sizeof *parsed, finalize_document);
  if (!parsed) return NULL;
  json_tokener *tokener = json_tokener_new_ex(DEEPEST);
  if (!tokener) return wk_fail_null(WK_ERR_MEMORY, "out of memory");
  parsed->root = json_tokener_parse_ex(tokener, text, (int)length);
  size_t stop = json_tokener_get_parse_end(tokener);
  /* Only a terminator tells the tokener that a bare number or word has ended. */
  if (json_tokener_get_error(tokener) == json_tokener_continue)
    parsed->root = json_tokener_parse_ex(tokener, "", 1);
  enum json_tokener_error error = json_tokener_get_error(tokener);
  json_tokener_free(tokener);
  if (error == json_tokener_success) return parsed->root;
  return wk_fail_null(WK_ERR_FORMAT, "its JSON is not valid at byte %zu: %s", stop,
                      json_tokener_error_desc(error));
}

static bool expect(const wk_json *value, json_type type) {
  return json_object_is_type(value, type) ||
         wk_fail(WK_ERR_FORMAT, "its JSON has %s where %s is expected",
                 json_type_to_name(json_object_get_type(value)), json_type_to_name(type));
}

wk_json *wk_json_find(const wk_json *object, const char *key) {
  return object && expect(object, json_type_object) ? json_object_object_get(object, key) : NULL;
}

wk_json *wk_json_get(const wk_json *object, const char *key) {
  wk_json *value = wk_json_find(object, key);
  return value ? value : wk_fail_null(WK_ERR_FORMAT, "its JSON lacks \"%s\"", key);
}

int wk_json_count(const wk_json *array) {
  return array && expect(array, json_type_array) ? (int)json_object_array_length(array) : 0;
}

wk_json *wk_json_at(const wk_json *array, int index) {
  if (index < wk_json_count(array)) return json_object_array_get_idx(array, (size_t)index);
  return wk_fail_null(WK_ERR_FORMAT, "an array in its JSON lacks item %d", index);
}

bool wk_json_next(const wk_json *object, wk_json_member *member) {
  if (!object || !expect(object, json_type_object) || wk_failed()) return false;
  const struct lh_entry *entry = member->position
                                     ? lh_entry_next((const struct lh_entry *)member->position)
                                     : lh_table_head(json_object_get_object(object));
  if (entry) *member = (wk_json_member){lh_entry_k(entry), lh_entry_v(entry), entry};
  return entry != NULL;
}

wk_json_member wk_json_variant(const wk_json *object) {
  wk_json_member member = {.key = ""};
  if (!wk_json_next(object, &member)) wk_fail(WK_ERR_FORMAT, "its JSON has an empty union");
  return member;
}

bool wk_json_is_string(const wk_json *value) {
  return json_object_is_type(value, json_type_string);
}
bool wk_json_is_int(const wk_json *value) { return json_object_is_type(value, json_type_int); }
bool wk_json_is_object(const wk_json *value) {
  return json_object_is_type(value, json_type_object);
}
bool wk_json_is_array(const wk_json *value) { return json_object_is_type(value, json_type_array); }

const char *wk_json_string(const wk_json *value) {
  return expect(value, json_type_string) ? json_object_get_string((wk_json *)value) : "";
}

size_t wk_json_string_length(const wk_json *value) {
  return (size_t)json_object_get_string_len(value);
}

int64_t wk_json_int(const wk_json *value) {
  /* A Python bool is an int, and may be written where one is declared. */
  if (json_object_is_type(value, json_type_boolean)) return json_object_get_boolean(value);
  return expect(value, json_type_int) ? json_object_get_int64(value) : 0;
}

bool wk_json_bool(const wk_json *value) {
  return expect(value, json_type_boolean) && json_object_get_boolean(value);
}

double wk_json_double(const wk_json *value) {
  if (wk_json_is_string(value)) {
    const char *word = wk_json_string(value);
    if (strcmp(word, "Infinity") == 0) return INFINITY;
    if (strcmp(word, "-Infinity") == 0) return -INFINITY;
    if (strcmp(word, "NaN") == 0) return NAN;
  }
  return wk_json_is_int(value) || expect(value, json_type_double) ? json_object_get_double(value)
                                                                  : 0;
}
