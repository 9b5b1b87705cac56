/* Checked access to JSON, over json-c.
 *
 * A value of the wrong type, or an absent one, records WK_ERR_FORMAT and reads as empty: NULL, "",
 * 0 or false. So accessors nest, and a reader checks wk_failed() before it acts on what it read. */
#pragma once

#include "base/common.h"

typedef struct json_object wk_json;

/* The document belongs to the innermost scope. JSON's null is NULL. */
wk_json *wk_json_parse(const void *text, size_t length);

/* The same, except that the items of some containers stay as text until they are opened. json-c
 * takes fifteen times the size of the text, so a graph is best read a node at a time. The
 * containers are the members named in `deferred`, of the root or of the members named in `entered`;
 * both are lists of words. */
wk_json *wk_json_parse_lazily(const void *text, size_t length, const char *entered,
                              const char *deferred);
/* Parses the JSON in a string, as such an item is. Any other value is returned as it is. */
const wk_json *wk_json_open(const wk_json *value);

/* A member that may be absent or null, and one that may not. */
wk_json *wk_json_find(const wk_json *object, const char *key);
wk_json *wk_json_get(const wk_json *object, const char *key);

/* An array's length, where NULL counts as empty, and an item. */
int wk_json_count(const wk_json *array);
wk_json *wk_json_at(const wk_json *array, int index);

/* Steps through an object, in the document's order: start with a zeroed member. */
typedef struct wk_json_member {
  const char *key;
  wk_json *value;
  const void *position;
} wk_json_member;
bool wk_json_next(const wk_json *object, wk_json_member *member);
/* The first member of an object that stands for a tagged union. */
wk_json_member wk_json_variant(const wk_json *object);

bool wk_json_is_string(const wk_json *value);
bool wk_json_is_int(const wk_json *value);
bool wk_json_is_object(const wk_json *value);
bool wk_json_is_array(const wk_json *value);

const char *wk_json_string(const wk_json *value);
size_t wk_json_string_length(const wk_json *value);
int64_t wk_json_int(const wk_json *value);
bool wk_json_bool(const wk_json *value);
/* A number, or one of the strings "Infinity", "-Infinity" and "NaN". */
double wk_json_double(const wk_json *value);

static inline const char *wk_json_get_string(const wk_json *object, const char *key) {
  return wk_json_string(wk_json_get(object, key));
}
static inline int64_t wk_json_get_int(const wk_json *object, const char *key) {
  return wk_json_int(wk_json_get(object, key));
}
