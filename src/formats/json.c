/* The only file that knows json-c.
 *
 * json-c takes its memory from malloc, and when that fails its parser may crash or drop a value
 * unnoticed. So the most that each piece of text can cost is reserved before json-c sees it. */
#include "formats/json.h"

#include <json_object.h>
#include <json_tokener.h>
#include <json_util.h>
#include <limits.h>
#include <linkhash.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/object.h"
#include "base/text.h"

typedef struct document {
  wk_object object;
  json_object *root;
  size_t reserved;
} document;

static void finalize_document(void *self) {
  document *parsed = self;
  json_object_put(parsed->root);
  wk_memory_unreserve(parsed->reserved);
}

typedef struct reader {
  document *parsed;
  json_tokener *tokener;
  const char *start, *at, *end;
  const char *entered, *deferred;
  int depth;
} reader;

static void *fail_here(const reader *r, const char *why) {
  return wk_fail_null(WK_ERR_FORMAT, "its JSON is not valid at byte %td: %s", r->at - r->start,
                      why);
}

/* The next character that is not white space; NUL at the end. */
static char peek(reader *r) {
  while (r->at < r->end && *r->at && strchr(" \t\r\n", *r->at)) r->at++;
  return r->at < r->end ? *r->at : '\0';
}

static bool accept(reader *r, char wanted) { return peek(r) == wanted && r->at++; }

static bool may_nest(int depth) {
  return wk_may_nest(depth, WK_MAX_JSON_NESTING, "its JSON's arrays and objects");
}

/* The quote that ends the string whose text starts at `at`; `end` if there is none. */
static const char *find_closing_quote(const char *at, const char *end) {
  for (; at < end && *at != '"'; at++) at += *at == '\\' && at + 1 < end;
  return at;
}

/* The next key or value runs up to a comma, a colon or a bracket that is not its own. */
static size_t measure_item(const reader *r) {
  const char *at = r->at;
  for (int depth = 0; at < r->end; at += at < r->end) {
    if (*at == '"')
      at = find_closing_quote(at + 1, r->end);
    else if (*at == '{' || *at == '[')
      depth++;
    else if (*at == '}' || *at == ']' ? depth-- == 0 : (*at == ',' || *at == ':') && depth == 0)
      break;
  }
  return (size_t)(at - r->at);
}

/* What json-c allocates, with malloc's own overhead, and while its tables and buffers double. */
enum { VALUE_COST = 128, MEMBER_COST = 224, ARRAY_COST = 384, OBJECT_COST = 832, BYTE_COST = 4 };

static size_t most_cost(const char *text, size_t length) {
  static const uint16_t costs[UCHAR_MAX + 1] = {['{'] = OBJECT_COST + VALUE_COST,
                                                ['['] = ARRAY_COST + VALUE_COST,
                                                [','] = VALUE_COST,
                                                [':'] = MEMBER_COST};
  size_t cost = VALUE_COST + BYTE_COST * length;
  for (size_t i = 0; i < length; i++) cost += costs[(unsigned char)text[i]];
  return cost;
}

static bool reserve(const reader *r, size_t bytes) {
  if (!wk_memory_reserve(bytes)) return false;
  r->parsed->reserved += bytes;
  return true;
}

static json_object *read_value(reader *r) {
  size_t length = measure_item(r);
  if (!reserve(r, most_cost(r->at, length))) return NULL;
  json_tokener_reset(r->tokener);
  json_object *value = json_tokener_parse_ex(r->tokener, r->at, (int)length);
  r->at += json_tokener_get_parse_end(r->tokener);
  /* Only a terminator tells the tokener that a bare number or word has ended. */
  if (json_tokener_get_error(r->tokener) == json_tokener_continue)
    value = json_tokener_parse_ex(r->tokener, "", 1);
  enum json_tokener_error error = json_tokener_get_error(r->tokener);
  if (error == json_tokener_error_depth) may_nest(WK_MAX_JSON_NESTING);
  return error == json_tokener_success ? value : fail_here(r, json_tokener_error_desc(error));
}

/* An item as a string of its text. */
static json_object *read_text(reader *r) {
  size_t length = measure_item(r);
  json_object *text =
      reserve(r, VALUE_COST + length) ? json_object_new_string_len(r->at, (int)length) : NULL;
  r->at += length;
  return text ? text : wk_fail_null(WK_ERR_MEMORY, "out of memory");
}

static json_object *read_container(reader *r, bool as_text);

static json_object *read_member(reader *r, const char *key) {
  bool is_deferred = wk_words_contain(r->deferred, key);
  return is_deferred || wk_words_contain(r->entered, key) ? read_container(r, is_deferred)
                                                          : read_value(r);
}

static void read_item(reader *r, json_object *container, bool as_text) {
  json_object *key = wk_json_is_object(container) ? read_value(r) : NULL;
  const char *name = wk_json_is_object(container) ? wk_json_string(key) : NULL;
  if (name && !accept(r, ':')) fail_here(r, "a colon is expected");
  json_object *value = wk_failed() ? NULL
                       : as_text   ? read_text(r)
                                   : read_member(r, name ? name : "");
  if (name ? json_object_object_add(container, name, value)
           : json_object_array_add(container, value)) {
    json_object_put(value);
    wk_fail(WK_ERR_MEMORY, "out of memory");
  }
  json_object_put(key);
}

/* After a failure, what was read so far. */
static json_object *read_container(reader *r, bool as_text) {
  bool is_object = peek(r) == '{';
  if (!is_object && peek(r) != '[') return read_value(r);
  if (!may_nest(r->depth)) return NULL;
  char closing = is_object ? '}' : ']';
  if (!reserve(r, most_cost(r->at, 1))) return NULL;
  json_object *container = is_object ? json_object_new_object() : json_object_new_array();
  if (!container) return wk_fail_null(WK_ERR_MEMORY, "out of memory");
  r->at++;
  if (accept(r, closing)) return container;
  r->depth++;
  do read_item(r, container, as_text);
  while (!wk_failed() && accept(r, ','));
  r->depth--;
  if (!accept(r, closing)) fail_here(r, "a comma or a closing bracket is expected");
  return container;
}

wk_json *wk_json_parse_lazily(const void *text, size_t length, const char *entered,
                              const char *deferred) {
  if (length >= INT_MAX) return wk_fail_null(WK_ERR_UNSUPPORTED, "its JSON is larger than 2 GB");
  document *parsed = wk_failed() ? NULL : wk_object_new(sizeof *parsed, finalize_document);
  if (!parsed) return NULL;
  reader r = {parsed,
              json_tokener_new_ex(WK_MAX_JSON_NESTING),
              text,
              text,
              (const char *)text + length,
              entered,
              deferred};
  if (!r.tokener) return wk_fail_null(WK_ERR_MEMORY, "out of memory");
  parsed->root = *deferred ? read_container(&r, false) : read_value(&r);
  json_tokener_free(r.tokener);
  if (peek(&r)) fail_here(&r, "more follows its end");
  return wk_failed() ? NULL : parsed->root;
}

wk_json *wk_json_parse(const void *text, size_t length) {
  return wk_json_parse_lazily(text, length, "", "");
}

const wk_json *wk_json_open(const wk_json *value) {
  if (!wk_json_is_string(value)) return value;
  return wk_json_parse(wk_json_string(value), wk_json_string_length(value));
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
/* json-c also keeps integers up to 2^64, and would give those as INT64_MAX. */
bool wk_json_is_int(const wk_json *value) {
  return json_object_is_type(value, json_type_int) && json_object_get_uint64(value) <= INT64_MAX;
}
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
  if (wk_json_is_int(value)) return json_object_get_int64(value);
  if (expect(value, json_type_int))
    wk_fail(WK_ERR_UNSUPPORTED, "the integer %llu does not fit in int64",
            (unsigned long long)json_object_get_uint64(value));
  return 0;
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
  bool is_number = json_object_is_type(value, json_type_int) || expect(value, json_type_double);
  return is_number ? json_object_get_double(value) : 0;
}
