#include "tensor/box.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/vector.h"

wk_box wk_scope_end_box(wk_scope scope, wk_box result) {
  if (wk_box_has_object(result)) return wk_scope_end(scope, result.object) ? result : WK_INVALID;
  wk_scope_end(scope, NULL);
  return result;
}

static bool check_items(const void *items, size_t count) {
  return items || count == 0 || wk_fail(WK_ERR_ARGUMENT, "the items to box are NULL");
}

wk_box wk_box_string(const char *text, size_t length) {
  if (!check_items(text, length)) return WK_INVALID;
  if (length > PTRDIFF_MAX)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "a string cannot have %zu bytes", length);
  wk_string *string = wk_object_new(sizeof *string + length + 1, NULL);
  if (!string) return WK_INVALID;
  string->length = length;
  if (length) memcpy(string->text, text, length);
  return wk_box_object(WK_BOX_STRING, string);
}

wk_box wk_box_text(const char *text) {
  return text ? wk_box_string(text, strlen(text))
              : WK_FAIL_BOX(WK_ERR_ARGUMENT, "a string is NULL");
}

const char *wk_unbox_string(wk_box box, size_t *length) {
  if (box.kind != WK_BOX_STRING)
    return wk_fail_null(WK_ERR_ARGUMENT, "expected a str, not %s", wk_box_kind_name(box.kind));
  if (length) *length = box.string->length;
  return box.string->text;
}

static bool is_last_holder(wk_box box) {
  const wk_list *items = wk_box_children(box);
  return items && wk_references(box.object) == 1 && wk_references(items) == 1;
}

/* A loop can nest values without bound, so inner lists wait in a chain and not on the stack. */
static void finalize_list(void *self) {
  wk_list *waiting = NULL;
  for (wk_list *list = self; list;) {
    for (int i = 0; i < list->count; i++) {
      if (is_last_holder(list->at[i])) {
        wk_list *inner = wk_retain(wk_box_children(list->at[i]));
        inner->next_to_free = waiting;
        waiting = inner;
      }
      wk_box_release(list->at[i]);
    }
    wk_free(list->at);
    if (list != self) wk_free(list);
    list = waiting;
    if (list) waiting = list->next_to_free;
  }
}

static wk_list *new_list(const void *items, int capacity) {
  if (capacity < 0) return wk_fail_null(WK_ERR_ARGUMENT, "a list cannot have %d items", capacity);
  if (!check_items(items, (size_t)capacity)) return NULL;
  wk_list *list = wk_object_new(sizeof *list, finalize_list);
  return list && WK_RESERVE(list, capacity) ? list : NULL;
}

bool wk_list_append(wk_list *list, wk_box item) {
  if (!list || !wk_box_ok(item) || !WK_PUSH(list, item)) return false;
  wk_box_retain(item);
  return true;
}

bool wk_list_set(wk_list *list, int index, wk_box item) {
  if (!wk_box_ok(item)) return false;
  wk_box old = list->at[index];
  list->at[index] = wk_box_retain(item);
  wk_box_release(old);
  return true;
}

static wk_box sequence(wk_box_kind kind, const wk_box *items, int count) {
  wk_list *list = new_list(items, count);
  for (int i = 0; list && i < count; i++)
    if (!wk_list_append(list, items[i])) return WK_INVALID;
  return wk_box_object(kind, list);
}

wk_box wk_box_list(const wk_box *items, int count) { return sequence(WK_BOX_LIST, items, count); }
wk_box wk_box_tuple(const wk_box *items, int count) { return sequence(WK_BOX_TUPLE, items, count); }

wk_box wk_box_ints(int count, const int64_t *values) {
  wk_list *list = new_list(values, count);
  for (int i = 0; list && i < count; i++) list->at[list->count++] = wk_box_int(values[i]);
  return wk_box_object(WK_BOX_LIST, list);
}

int wk_box_count(wk_box box) {
  if (wk_box_is_sequence(box)) return box.list->count;
  wk_fail(WK_ERR_ARGUMENT, "expected a list or a tuple, not %s", wk_box_kind_name(box.kind));
  return 0;
}

wk_box wk_box_at(wk_box box, int index) {
  int count = wk_box_count(box);
  if (index >= 0 && index < count) return box.list->at[index];
  return WK_FAIL_BOX(WK_ERR_ARGUMENT, "there is no item %d among %d", index, count);
}

int wk_unbox_ints(wk_box list, int64_t values[WK_MAX_RANK]) {
  if (!wk_box_is_sequence(list)) {
    wk_fail(WK_ERR_ARGUMENT, "expected a list of ints, not %s", wk_box_kind_name(list.kind));
    return -1;
  }
  if (list.list->count > WK_MAX_RANK) {
    wk_fail(WK_ERR_UNSUPPORTED, "a tensor has at most %d dimensions, but a list names %d",
            WK_MAX_RANK, list.list->count);
    return -1;
  }
  for (int i = 0; i < list.list->count; i++) values[i] = list.list->at[i].integer;
  return list.list->count;
}

bool wk_unbox_dims(wk_box dims, int rank, uint32_t *named) {
  bool several = wk_box_is_sequence(dims);
  *named = 0;
  for (int i = 0; i < (several ? dims.list->count : 1); i++) {
    int dim;
    if (!wk_wrap_dim((several ? dims.list->at[i] : dims).integer, rank, &dim)) return false;
    if (*named >> dim & 1)
      return wk_fail(WK_ERR_ARGUMENT, "dimension %d appears more than once", dim);
    *named |= 1u << dim;
  }
  return true;
}

static bool same_real(double a, double b) {
  return (a == b && signbit(a) == signbit(b)) || (isnan(a) && isnan(b));
}

static bool same_items(const wk_list *a, const wk_list *b) {
  if (a == b) return true;
  if (a->count != b->count || !wk_check_stack("values")) return false;
  for (int i = 0; i < a->count; i++)
    if (!wk_box_same(a->at[i], b->at[i])) return false;
  return true;
}

bool wk_box_same(wk_box a, wk_box b) {
  if (a.kind != b.kind) return false;
  switch (a.kind) {
    case WK_BOX_INVALID:
    case WK_BOX_NONE: return true;
    case WK_BOX_BOOL: return a.boolean == b.boolean;
    case WK_BOX_INT: return a.integer == b.integer;
    case WK_BOX_FLOAT: return same_real(a.real, b.real);
    case WK_BOX_COMPLEX:
      return same_real(a.parts[0], b.parts[0]) && same_real(a.parts[1], b.parts[1]);
    case WK_BOX_STRING:
      return a.string->length == b.string->length &&
             memcmp(a.string->text, b.string->text, a.string->length) == 0;
    case WK_BOX_LIST:
    case WK_BOX_TUPLE: return same_items(a.list, b.list);
    case WK_BOX_DICT:
      return same_items(a.dict->keys, b.dict->keys) && same_items(a.dict->values, b.dict->values);
    default: return a.object == b.object;
  }
}

const char *wk_box_kind_name(wk_box_kind kind) {
  static const char *const names[] = {
      [WK_BOX_INVALID] = "nothing", [WK_BOX_NONE] = "None",     [WK_BOX_BOOL] = "bool",
      [WK_BOX_INT] = "int",         [WK_BOX_FLOAT] = "float",   [WK_BOX_COMPLEX] = "complex",
      [WK_BOX_STRING] = "str",      [WK_BOX_TENSOR] = "Tensor", [WK_BOX_LIST] = "list",
      [WK_BOX_TUPLE] = "tuple",     [WK_BOX_DICT] = "dict",     [WK_BOX_CALLABLE] = "function",
      [WK_BOX_OPAQUE] = "object",
  };
  return names[kind];
}

static void print_string(wk_text *out, const wk_string *string) {
  bool has_single = memchr(string->text, '\'', string->length);
  char quote = has_single && !memchr(string->text, '"', string->length) ? '"' : '\'';
  wk_text_append(out, &quote, 1);
  for (size_t i = 0; i < string->length; i++) {
    char c = string->text[i];
    if (c == quote || c == '\\' || c == '\n' || c == '\t')
      wk_text_printf(out, "\\%c", c == '\n' ? 'n' : c == '\t' ? 't' : c);
    else if ((unsigned char)c < ' ')
      wk_text_printf(out, "\\x%02x", (unsigned)c);
    else
      wk_text_append(out, &c, 1);
  }
  wk_text_append(out, &quote, 1);
}

/* `keys` is NULL unless the items are a dict's. */
static void print_items(wk_text *out, const char *open, const wk_list *keys, const wk_list *items,
                        const char *close) {
  if (!wk_check_stack("values")) out->failed = true;
  wk_text_printf(out, "%s", open);
  for (int i = 0; i < items->count && !out->failed; i++) {
    if (i > 0) wk_text_printf(out, ", ");
    if (keys) {
      wk_box_print(out, keys->at[i]);
      wk_text_printf(out, ": ");
    }
    wk_box_print(out, items->at[i]);
  }
  wk_text_printf(out, "%s", close);
}

void wk_box_print(wk_text *out, wk_box box) {
  switch (box.kind) {
    case WK_BOX_BOOL: wk_text_printf(out, "%s", box.boolean ? "True" : "False"); break;
    case WK_BOX_INT: wk_text_printf(out, "%" PRId64, box.integer); break;
    case WK_BOX_FLOAT: wk_text_float(out, box.real); break;
    case WK_BOX_COMPLEX: wk_text_printf(out, "(%.17g%+.17gj)", box.parts[0], box.parts[1]); break;
    case WK_BOX_STRING: print_string(out, box.string); break;
    case WK_BOX_TENSOR:
      wk_text_printf(out, "%s%s", wk_dtype_name(box.tensor->geo.dtype),
                     wk_sizes_text(&box.tensor->geo).text);
      break;
    case WK_BOX_LIST: print_items(out, "[", NULL, box.list, "]"); break;
    case WK_BOX_TUPLE:
      print_items(out, "(", NULL, box.list, box.list->count == 1 ? ",)" : ")");
      break;
    case WK_BOX_DICT: print_items(out, "{", box.dict->keys, box.dict->values, "}"); break;
    default: wk_text_printf(out, "%s", wk_box_kind_name(box.kind));
  }
}
