/* The unpickling machine. Every value that it makes belongs to the scope of one load. */
#include "formats/pickle.h"

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"
#include "formats/bytes.h"
#include "tensor/tree.h"

/* clang-format off */
enum {
  MARK = '(', STOP = '.', POP = '0', POP_MARK = '1', BINFLOAT = 'G', BININT = 'J', BININT1 = 'K',
  BININT2 = 'M', NONE = 'N', BINPERSID = 'Q', REDUCE = 'R', BINSTRING = 'T', SHORT_BINSTRING = 'U',
  BINUNICODE = 'X', APPEND = 'a', BUILD = 'b', GLOBAL = 'c', EMPTY_DICT = '}', APPENDS = 'e',
  BINGET = 'h', LONG_BINGET = 'j', EMPTY_LIST = ']', BINPUT = 'q', LONG_BINPUT = 'r', SETITEM = 's',
  TUPLE = 't', EMPTY_TUPLE = ')', SETITEMS = 'u', BINBYTES = 'B', SHORT_BINBYTES = 'C',
  PROTO = 0x80, NEWOBJ, TUPLE1 = 0x85, TUPLE2, TUPLE3, NEWTRUE, NEWFALSE, LONG1,
  SHORT_BINUNICODE = 0x8c, BINUNICODE8, BINBYTES8, EMPTY_SET, ADDITEMS, FROZENSET, NEWOBJ_EX,
  STACK_GLOBAL, MEMOIZE, FRAME, BYTEARRAY8,
};
/* clang-format on */

enum { HIGHEST_PROTOCOL = 5 };

/* A value, and its measure as a tree: the memo lets a short pickle describe an enormous one. */
typedef struct item {
  wk_box value;
  int depth;
  int64_t values;
  bool contained; /* in another value; only a cycle could change it now */
} item;

typedef struct machine {
  const uint8_t *at, *end;
  wk_pickle_hooks *hooks;
  wk_arena arena;
  WK_VECTOR(item *) stack;
  WK_VECTOR(int) marks;
  wk_map memo;
  int64_t recalled; /* the values that the memo has given, including those since dropped */
} machine;

static bool fail_malformed(void) { return wk_fail(WK_ERR_FORMAT, "its pickle is malformed"); }

static const uint8_t *take_bytes(machine *m, uint64_t count) {
  if (count > (uint64_t)(m->end - m->at))
    return wk_fail_null(WK_ERR_FORMAT, "its pickle is cut off");
  m->at += count;
  return m->at - count;
}

static uint64_t take_field(machine *m, size_t size) {
  const uint8_t *bytes = take_bytes(m, size);
  return bytes ? wk_field_read(bytes, size) : 0;
}

static bool push(machine *m, wk_box value) {
  item *made = wk_box_ok(value) ? WK_ARENA_NEW(&m->arena, item) : NULL;
  if (!made) return false;
  *made = (item){.value = value, .depth = 1, .values = 1};
  return WK_PUSH(&m->stack, made);
}

/* The top `count` items, lowest first. */
static item **peek(machine *m, int count) {
  if (count < 0 || count > m->stack.count || !m->stack.at) return fail_malformed(), NULL;
  return m->stack.at + m->stack.count - count;
}

/* The number of items above the last mark, which it removes; -1 if there is none. */
static int take_mark(machine *m) {
  int count = m->marks.count ? m->stack.count - m->marks.at[--m->marks.count] : -1;
  return count < 0 ? -1 : count;
}

static bool drop(machine *m, int count) {
  if (!peek(m, count)) return false;
  m->stack.count -= count;
  return true;
}

static bool check_size(int64_t values) {
  return values <= WK_MAX_EXPANDED_VALUES ||
         wk_fail(WK_ERR_UNSUPPORTED,
                 "its pickle holds a structure that is too large: the limit is %d values",
                 WK_MAX_EXPANDED_VALUES);
}

/* Accounts for `parts` going into `whole`. It comes first, so that no cycle is ever formed. */
static bool absorb(item *whole, item **parts, int count) {
  for (int i = 0; i < count; i++) {
    parts[i]->contained = true;
    whole->depth = (int)wk_max(whole->depth, parts[i]->depth + 1);
    whole->values += parts[i]->values;
  }
  if (whole->contained) return wk_fail(WK_ERR_UNSUPPORTED, "its pickle holds a cyclic structure");
  return check_size(whole->values) &&
         wk_may_nest(whole->depth - 1, WK_MAX_NESTING, "its pickle's values");
}

/* A hook may give back a part of what it was given, which must then change no more. */
static bool is_held_elsewhere(wk_box value) {
  return wk_box_has_object(value) && wk_references(value.object) > 1;
}

/* Replaces the top `count` items with a value that was made from them. */
static bool replace(machine *m, int count, wk_box value) {
  if (!push(m, value)) return false;
  item **parts = peek(m, count + 1);
  if (!parts || !absorb(parts[count], parts, count)) return false;
  parts[count]->contained = is_held_elsewhere(value);
  parts[0] = parts[count];
  return drop(m, count);
}

static bool push_wide_integer(machine *m, uint64_t size) {
  const uint8_t *bytes = take_bytes(m, size);
  if (!bytes) return false;
  double value = (int8_t)bytes[size - 1];
  for (uint64_t i = size - 1; i-- > 0;) value = value * 256 + bytes[i];
  return push(m, wk_box_float(value));
}

static bool push_integer(machine *m, uint64_t size) {
  if (size > 8) return push_wide_integer(m, size);
  uint64_t sign = size ? UINT64_C(1) << (8 * size - 1) : 0;
  return push(m, wk_box_int((int64_t)((take_field(m, size) ^ sign) - sign)));
}

static bool push_float(machine *m) {
  uint64_t bits = __builtin_bswap64(take_field(m, 8));
  double value;
  memcpy(&value, &bits, sizeof value);
  return push(m, wk_box_float(value));
}

static bool push_string(machine *m, size_t length_size) {
  uint64_t length = take_field(m, length_size);
  const uint8_t *bytes = take_bytes(m, length);
  return bytes && push(m, wk_box_string((const char *)bytes, length));
}

static bool push_line(machine *m) {
  const uint8_t *line = m->at, *newline = memchr(line, '\n', (size_t)(m->end - line));
  if (!newline) return fail_malformed();
  m->at = newline + 1;
  return push(m, wk_box_string((const char *)line, (size_t)(newline - line)));
}

static bool join_global(machine *m) {
  item **parts = peek(m, 2);
  if (!parts || parts[0]->value.kind != WK_BOX_STRING || parts[1]->value.kind != WK_BOX_STRING)
    return fail_malformed();
  wk_text name = {0};
  wk_text_printf(&name, "%.200s.%.200s", parts[0]->value.string->text,
                 parts[1]->value.string->text);
  wk_box global = name.failed ? WK_INVALID : wk_box_string(name.data, name.length);
  wk_text_free(&name);
  return drop(m, 2) && push(m, global);
}

static bool make_tuple(machine *m, int count) {
  item **parts = count ? peek(m, count) : NULL;
  wk_box tuple = wk_box_tuple(NULL, 0);
  for (int i = 0; i < count && !wk_failed(); i++) wk_list_append(tuple.list, parts[i]->value);
  return !wk_failed() && replace(m, count, tuple);
}

/* The container under the top `count` items, which are about to go into it. */
static item **open_container(machine *m, int count) {
  item **parts = peek(m, count < 0 ? -1 : count + 1);
  return parts && absorb(parts[0], parts + 1, count) ? parts : NULL;
}

static bool append_items(machine *m, int count) {
  item **parts = open_container(m, count);
  if (!parts || parts[0]->value.kind != WK_BOX_LIST) return fail_malformed();
  for (int i = 1; i <= count; i++)
    if (!wk_list_append(parts[0]->value.list, parts[i]->value)) return false;
  return drop(m, count);
}

static bool set_items(machine *m, int count) {
  item **parts = open_container(m, count);
  if (!parts || count % 2 || parts[0]->value.kind != WK_BOX_DICT) return fail_malformed();
  for (int i = 1; i < count; i += 2)
    if (!wk_dict_set(parts[0]->value.dict, parts[i]->value, parts[i + 1]->value)) return false;
  return drop(m, count);
}

static wk_box with_state(machine *m, wk_box instance, wk_box state) {
  if (m->hooks->build) return m->hooks->build(m->hooks, instance, state);
  return wk_pickle_set_state(instance, state) ? instance : WK_INVALID;
}

static bool build(machine *m) {
  item **parts = open_container(m, 1);
  if (!parts) return false;
  /* The attributes of anything else, such as the _metadata of a state dict, are of no use. */
  if (wk_pickle_class(parts[0]->value))
    parts[0]->value = with_state(m, parts[0]->value, parts[1]->value);
  parts[0]->contained = is_held_elsewhere(parts[0]->value);
  return wk_box_ok(parts[0]->value) && drop(m, 1);
}

static bool construct(machine *m) {
  item **parts = peek(m, 2);
  if (!parts || parts[0]->value.kind != WK_BOX_STRING) return fail_malformed();
  const char *name = parts[0]->value.string->text;
  wk_box arguments = parts[1]->value;
  if (arguments.kind == WK_BOX_TUPLE)
    return replace(m, 2, m->hooks->construct(name, arguments.list));
  /* TorchScript gives an enum its value bare, which reads here as its state. */
  wk_box instance = wk_pickle_instance(name, &(wk_list){0});
  return wk_box_ok(instance) && replace(m, 2, with_state(m, instance, arguments));
}

static bool load_persistent(machine *m) {
  item **id = peek(m, 1);
  return id && replace(m, 1, m->hooks->load_persistent(m->hooks, (*id)->value));
}

static bool remember(machine *m, uint64_t index) {
  item **top = peek(m, 1);
  void *key = top ? wk_arena_copy(&m->arena, &index, sizeof index) : NULL;
  return key && wk_map_put(&m->memo, key, sizeof index, *top);
}

static bool recall(machine *m, uint64_t index) {
  item *found = wk_map_get(&m->memo, &index, sizeof index);
  if (!found) return fail_malformed();
  m->recalled += found->values;
  return check_size(m->recalled) && WK_PUSH(&m->stack, found);
}

static bool check_protocol(uint64_t protocol) {
  return protocol <= HIGHEST_PROTOCOL ||
         wk_fail(WK_ERR_UNSUPPORTED, "its pickle has the unknown protocol %d", (int)protocol);
}

static bool execute(machine *m, int opcode) {
  switch (opcode) {
    case PROTO: return check_protocol(take_field(m, 1));
    case FRAME: return take_bytes(m, 8) != NULL;
    case MARK: return WK_PUSH(&m->marks, m->stack.count);
    case POP: return drop(m, 1);
    case POP_MARK: return drop(m, take_mark(m));

    case NONE: return push(m, WK_NONE);
    case NEWTRUE:
    case NEWFALSE: return push(m, wk_box_bool(opcode == NEWTRUE));
    case BININT1: return push(m, wk_box_int((int64_t)take_field(m, 1)));
    case BININT2: return push(m, wk_box_int((int64_t)take_field(m, 2)));
    case BININT: return push_integer(m, 4);
    case LONG1: return push_integer(m, take_field(m, 1));
    case BINFLOAT: return push_float(m);
    case SHORT_BINSTRING:
    case SHORT_BINBYTES:
    case SHORT_BINUNICODE: return push_string(m, 1);
    case BINSTRING:
    case BINBYTES:
    case BINUNICODE: return push_string(m, 4);
    case BINBYTES8:
    case BYTEARRAY8:
    case BINUNICODE8: return push_string(m, 8);

    case EMPTY_TUPLE: return make_tuple(m, 0);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3: return make_tuple(m, opcode - TUPLE1 + 1);
    case FROZENSET:
    case TUPLE: return make_tuple(m, take_mark(m));
    case EMPTY_SET:
    case EMPTY_LIST: return push(m, wk_box_list(NULL, 0));
    case APPEND: return append_items(m, 1);
    case ADDITEMS:
    case APPENDS: return append_items(m, take_mark(m));
    case EMPTY_DICT: return push(m, wk_box_dict());
    case SETITEM: return set_items(m, 2);
    case SETITEMS: return set_items(m, take_mark(m));

    case GLOBAL: /* NOLINTNEXTLINE(misc-redundant-expression): the module, then the name */
      return push_line(m) && push_line(m) && join_global(m);
    case STACK_GLOBAL: return join_global(m);
    case REDUCE:
    case NEWOBJ: return construct(m);
    case NEWOBJ_EX: return drop(m, 1) && construct(m);
    case BUILD: return build(m);
    case BINPERSID: return load_persistent(m);

    case BINPUT: return remember(m, take_field(m, 1));
    case LONG_BINPUT: return remember(m, take_field(m, 4));
    case MEMOIZE: return remember(m, m->memo.count);
    case BINGET: return recall(m, take_field(m, 1));
    case LONG_BINGET: return recall(m, take_field(m, 4));
    default: return wk_fail(WK_ERR_UNSUPPORTED, "its pickle has the unknown opcode 0x%02x", opcode);
  }
}

static wk_box run(machine *m) {
  for (;;) {
    int opcode = (int)take_field(m, 1);
    if (wk_failed()) return WK_INVALID;
    if (opcode == STOP) return peek(m, 1) ? (*peek(m, 1))->value : WK_INVALID;
    if (!execute(m, opcode)) return WK_INVALID;
  }
}

wk_box wk_pickle_load(const uint8_t *data, size_t size, wk_pickle_hooks *hooks) {
  machine m = {.at = data, .end = data + size, .hooks = hooks};
  wk_scope scope = wk_scope_begin();
  wk_box result = wk_scope_end_box(scope, run(&m));
  wk_free(m.stack.at);
  wk_free(m.marks.at);
  wk_map_free(&m.memo);
  wk_arena_free(&m.arena);
  return result;
}

wk_box wk_pickle_instance(const char *name, const wk_list *arguments) {
  wk_box instance = wk_box_dict(), class_name = wk_box_text(name);
  wk_box keys[] = {wk_box_text(WK_PICKLE_CLASS), wk_box_text(WK_PICKLE_ARGUMENTS)};
  wk_box values = wk_box_tuple(arguments->at, arguments->count);
  if (wk_failed() || !wk_dict_set(instance.dict, keys[0], class_name) ||
      !wk_dict_set(instance.dict, keys[1], values))
    return WK_INVALID;
  return instance;
}

bool wk_pickle_set_state(wk_box instance, wk_box state) {
  /* A class with slots has a pair of dicts. */
  int count = state.kind == WK_BOX_TUPLE ? state.list->count : 1;
  for (int part = 0; part < count; part++) {
    wk_box attributes = state.kind == WK_BOX_TUPLE ? state.list->at[part] : state;
    for (int i = 0; attributes.kind == WK_BOX_DICT && i < attributes.dict->keys->count; i++)
      if (!wk_dict_set(instance.dict, attributes.dict->keys->at[i], attributes.dict->values->at[i]))
        return false;
  }
  return true;
}

const char *wk_pickle_class(wk_box value) {
  if (value.kind != WK_BOX_DICT || value.dict->keys->count == 0) return NULL;
  wk_box key = value.dict->keys->at[0], name = value.dict->values->at[0];
  bool named = key.kind == WK_BOX_STRING && strcmp(key.string->text, WK_PICKLE_CLASS) == 0;
  return named && name.kind == WK_BOX_STRING ? name.string->text : NULL;
}
