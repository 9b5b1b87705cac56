#include "dispatch/type.h"

#include <string.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/map.h"
#include "base/system.h"

static const wk_type simple_types[] = {
    {WK_TYPE_NONE, "None"},   {WK_TYPE_BOOL, "bool"},       {WK_TYPE_INT, "int"},
    {WK_TYPE_FLOAT, "float"}, {WK_TYPE_COMPLEX, "complex"}, {WK_TYPE_NUMBER, "Number"},
    {WK_TYPE_STRING, "str"},  {WK_TYPE_TENSOR, "Tensor"},   {WK_TYPE_CALLABLE, "Callable"},
    {WK_TYPE_ANY, "Any"},
};

/* The other types, by their spelling. */
static struct {
  wk_mutex mutex;
  wk_map by_text;
  wk_arena arena;
} interned = {.mutex = WK_MUTEX_INIT};

const wk_type *wk_type_simple(wk_type_kind kind) { return &simple_types[kind]; }

static const wk_type *add_type(wk_type_kind kind, const char *text, size_t length,
                               const wk_type *const *items, int count) {
  wk_type *type = WK_ARENA_NEW(&interned.arena, wk_type);
  if (!type) return NULL;
  type->kind = kind;
  type->count = count;
  type->text = wk_arena_strndup(&interned.arena, text, length);
  type->items = wk_arena_copy(&interned.arena, items, (size_t)count * sizeof(const wk_type *));
  return type->text && type->items && wk_map_put(&interned.by_text, type->text, length, type)
             ? type
             : NULL;
}

/* Bounds the recursion over types and their values. */
static bool check_spelling(const char *text, size_t length) {
  if (length > WK_MAX_TYPE_LENGTH)
    return wk_fail(WK_ERR_UNSUPPORTED, "the type %.60s... is too large: the limit is %d characters",
                   text, WK_MAX_TYPE_LENGTH);
  int depth = 0;
  for (size_t i = 0; i < length && depth < WK_MAX_TYPE_NESTING; i++)
    depth += (text[i] == '[') - (text[i] == ']');
  return depth < WK_MAX_TYPE_NESTING || wk_may_nest(depth, WK_MAX_TYPE_NESTING, "types");
}

static const wk_type *intern(wk_type_kind kind, const char *text, size_t length,
                             const wk_type *const *items, int count) {
  if (!check_spelling(text, length)) return NULL;
  wk_lock(&interned.mutex);
  const wk_type *type = wk_map_get(&interned.by_text, text, length);
  if (!type) type = add_type(kind, text, length, items, count);
  wk_unlock(&interned.mutex);
  return type;
}

static const wk_type *compound(wk_type_kind kind, const char *name, const wk_type *const *items,
                               int count) {
  for (int i = 0; i < count; i++)
    if (!items[i]) return NULL;
  wk_text text = {0};
  wk_text_append(&text, name, strlen(name));
  wk_text_append(&text, "[", 1);
  for (int i = 0; i < count; i++) {
    if (i > 0) wk_text_append(&text, ", ", 2);
    wk_text_append(&text, items[i]->text, strlen(items[i]->text));
  }
  wk_text_append(&text, "]", 1);
  const wk_type *type = text.failed ? NULL : intern(kind, text.data, text.length, items, count);
  wk_text_free(&text);
  return type;
}

const wk_type *wk_type_optional(const wk_type *element) {
  if (element && (element->kind == WK_TYPE_NONE || element->kind == WK_TYPE_ANY ||
                  element->kind == WK_TYPE_OPTIONAL))
    return element;
  return compound(WK_TYPE_OPTIONAL, "Optional", &element, 1);
}

const wk_type *wk_type_list(const wk_type *element) {
  return compound(WK_TYPE_LIST, "List", &element, 1);
}

const wk_type *wk_type_tuple(const wk_type *const *members, int count) {
  return compound(WK_TYPE_TUPLE, "Tuple", members, count);
}

const wk_type *wk_type_dict(const wk_type *key, const wk_type *value) {
  return compound(WK_TYPE_DICT, "Dict", (const wk_type *[]){key, value}, 2);
}

const wk_type *wk_type_named(wk_type_kind kind, const char *name, size_t length) {
  return intern(kind, name, length, NULL, 0);
}

bool wk_type_is_subtype(const wk_type *type, const wk_type *other) {
  if (type == other) return true;
  switch (other->kind) {
    case WK_TYPE_ANY: return true;
    case WK_TYPE_NUMBER: return type->kind >= WK_TYPE_BOOL && type->kind <= WK_TYPE_COMPLEX;
    case WK_TYPE_OPTIONAL:
      return type->kind == WK_TYPE_NONE ||
             wk_type_is_subtype(type->kind == WK_TYPE_OPTIONAL ? type->items[0] : type,
                                other->items[0]);
    case WK_TYPE_TUPLE:
      if (type->kind != WK_TYPE_TUPLE || type->count != other->count) return false;
      for (int i = 0; i < type->count; i++)
        if (!wk_type_is_subtype(type->items[i], other->items[i])) return false;
      return true;
    default: return false;
  }
}

static bool admits_each(const wk_type *type, const wk_list *list) {
  /* Generic list operators are called in loops, and must not look at every element each time. */
  if (type->kind == WK_TYPE_VARIABLE || type->kind == WK_TYPE_ANY) return true;
  for (int i = 0; i < list->count; i++)
    if (!wk_type_admits(type, list->at[i])) return false;
  return true;
}

bool wk_type_admits(const wk_type *type, wk_box value) {
  switch (type->kind) {
    case WK_TYPE_NONE: return value.kind == WK_BOX_NONE;
    case WK_TYPE_BOOL: return value.kind == WK_BOX_BOOL;
    case WK_TYPE_INT: return value.kind == WK_BOX_INT;
    case WK_TYPE_FLOAT: return value.kind == WK_BOX_FLOAT;
    case WK_TYPE_COMPLEX: return value.kind == WK_BOX_COMPLEX;
    case WK_TYPE_NUMBER: return wk_box_is_number(value);
    case WK_TYPE_STRING: return value.kind == WK_BOX_STRING;
    case WK_TYPE_TENSOR: return value.kind == WK_BOX_TENSOR;
    case WK_TYPE_CALLABLE: return value.kind == WK_BOX_CALLABLE;
    case WK_TYPE_ANY:
    case WK_TYPE_VARIABLE: return wk_box_ok(value);
    case WK_TYPE_OPTIONAL: return wk_box_is_none(value) || wk_type_admits(type->items[0], value);
    case WK_TYPE_LIST: return value.kind == WK_BOX_LIST && admits_each(type->items[0], value.list);
    case WK_TYPE_DICT:
      return value.kind == WK_BOX_DICT && admits_each(type->items[0], value.dict->keys) &&
             admits_each(type->items[1], value.dict->values);
    case WK_TYPE_TUPLE:
      if (value.kind != WK_BOX_TUPLE || value.list->count != type->count) return false;
      for (int i = 0; i < type->count; i++)
        if (!wk_type_admits(type->items[i], value.list->at[i])) return false;
      return true;
    case WK_TYPE_CLASS:
      /* An object of a script's class is a list that starts with the name of the class. */
      if (value.kind == WK_BOX_LIST && value.list->count > 0)
        return value.list->at[0].kind == WK_BOX_STRING &&
               strcmp(value.list->at[0].string->text, type->text) == 0 &&
               !strstr(type->text, ".torch.classes.") && strchr(type->text, '.');
      return value.kind == WK_BOX_OPAQUE && ((wk_opaque *)value.object)->class_name == type->text;
  }
  return false;
}
