/* Finds the classes and functions in an archive's files. PyTorch prints one declaration to a line,
 * indented by two spaces inside a class, so nothing is parsed until it is needed. */
#include <stdio.h>

#include "base/error.h"
#include "script/classes.h"

typedef struct outliner {
  wk_package *package;
  wk_arena *arena;
  const char *scope; /* "__torch__.torch.nn" */
  wk_span rest;
} outliner;

static const char *qualify(outliner *o, const char *scope, const char *name, size_t length) {
  size_t size = strlen(scope) + length + sizeof ".";
  if (!wk_script_check_name(wk_span_source(o->rest), size - 1)) return NULL;
  char *joined = wk_arena_alloc(o->arena, size, 1);
  if (joined) snprintf(joined, size, "%s.%.*s", scope, (int)length, name);
  return joined;
}

/* From `start` in the current line to its end. */
static wk_span rest_of_line(const outliner *o, const char *start) {
  wk_span span = o->rest;
  span.start = start;
  span.end = start + strcspn(start, "\n");
  return span;
}

/* Takes the function that is indented so far. Returns its qualified name. */
static const char *outline_function(outliner *o, const char *scope, size_t indent) {
  wk_span text = rest_of_line(o, o->rest.start + indent);
  const char *name = text.start + strlen("def ");
  name = qualify(o, scope, name, strcspn(name, "(\n"));
  do text.end = wk_next_line(text.end);
  while (*text.end == '\n' || strspn(text.end, " ") > indent);
  wk_span_advance(&o->rest, text.end);
  /* A hook is printed twice: as a method, and as a function of the same name. */
  wk_script *script = o->package->script;
  if (!name || wk_script_find_function(script, name, strlen(name))) return name;
  return wk_script_declare_function(script, name, text) ? name : NULL;
}

static wk_attribute *add_entry(outliner *o, wk_attributes *list, const char *name, wk_span text) {
  wk_attribute entry = {name, list->count + 1, text};
  wk_attribute *added = name ? wk_arena_copy(o->arena, &entry, sizeof entry) : NULL;
  return added && WK_PUSH(list, added) ? added : NULL;
}

static bool add_attribute(outliner *o, wk_script_class *owner, const char *name, wk_span text) {
  wk_attribute *added = add_entry(o, &owner->attributes, name, text);
  return added && wk_map_put(&owner->by_name, name, strlen(name), added);
}

/* `__annotations__["NAME"] = TYPE`, for a name that is no identifier. */
static bool outline_quoted(outliner *o, wk_script_class *owner, wk_span line) {
  for (const char *at = line.start; at < line.end; at++) {
    const char *type = wk_after_prefix(at, "\"] = ");
    if (type)
      return add_attribute(o, owner,
                           wk_arena_strndup(o->arena, line.start, (size_t)(at - line.start)),
                           rest_of_line(o, type));
  }
  return wk_script_fail(wk_span_source(line), "this attribute has no type");
}

/* `NAME : TYPE` or `NAME = VALUE`. PyTorch has already put each Final value where it is used. */
static bool outline_declaration(outliner *o, wk_script_class *owner, const char *line) {
  static const char *const lists[] = {
      "__parameters__ = ", "__buffers__ = ", "__forward_pre_hooks__ = ", "__forward_hooks__ = "};
  for (int i = 0; i < WK_COUNT(lists); i++)
    if (wk_after_prefix(line, lists[i])) owner->lists[i] = rest_of_line(o, line + strlen(lists[i]));
  const char *quoted = wk_after_prefix(line, "__annotations__[\"");
  if (quoted) return outline_quoted(o, owner, rest_of_line(o, quoted));

  size_t length = strcspn(line, " \n");
  const char *name = wk_arena_strndup(o->arena, line, length);
  const char *type = wk_after_prefix(line + length, " : ");
  const char *value = wk_after_prefix(line + length, " = ");
  if (type && !wk_after_prefix(type, "Final["))
    return add_attribute(o, owner, name, rest_of_line(o, type));
  if (value && owner->kind == WK_CLASS_ENUM)
    return add_entry(o, &owner->members, name, rest_of_line(o, value));
  return name;
}

static wk_class_kind kind_of_base(const char *base) {
  if (wk_after_prefix(base, "(Module)")) return WK_CLASS_MODULE;
  if (wk_after_prefix(base, "(NamedTuple)")) return WK_CLASS_NAMED_TUPLE;
  if (wk_after_prefix(base, "(Enum)")) return WK_CLASS_ENUM;
  bool declares =
      wk_after_prefix(base, "(Interface)") || wk_after_prefix(base, "(ModuleInterface)");
  return declares ? WK_CLASS_INTERFACE : WK_CLASS_PLAIN;
}

static wk_script_class *begin_class(outliner *o, const char *header) {
  size_t length = strcspn(header, "(:\n");
  wk_script_class made = {qualify(o, o->scope, header, length), kind_of_base(header + length)};
  if (!made.name) return NULL;
  if (wk_package_class(o->package, made.name))
    return wk_script_fail(wk_span_source(o->rest), "%s is defined twice", made.name), NULL;
  made.tag = wk_box_text(made.name);
  wk_script_class *owner = wk_arena_copy(o->arena, &made, sizeof made);
  if (!owner || !wk_list_append(o->package->script->storage.list, made.tag) ||
      !WK_PUSH(&o->package->classes, owner) ||
      !wk_map_put(&o->package->by_name, made.name, strlen(made.name), owner))
    return NULL;
  bool ready = made.kind != WK_CLASS_ENUM || (add_attribute(o, owner, "name", (wk_span){0}) &&
                                              add_attribute(o, owner, "value", (wk_span){0}));
  return ready ? owner : NULL;
}

static bool outline_class(outliner *o, const char *header) {
  wk_script_class *owner = begin_class(o, header);
  if (!owner) return false;
  wk_span_advance(&o->rest, wk_next_line(header));
  for (const char *line; *(line = o->rest.start) == ' ' || *line == '\n';) {
    size_t indent = strspn(line, " ");
    if (wk_after_prefix(line + indent, "def ")) {
      const char *name = outline_function(o, owner->name, indent);
      if (!name || !WK_PUSH(&owner->methods, name + strlen(owner->name) + 1)) return false;
    } else {
      if (!outline_declaration(o, owner, line + indent)) return false;
      wk_span_advance(&o->rest, wk_next_line(line));
    }
  }
  return true;
}

/* "code/__torch__/torch/nn.py" gives "__torch__.torch.nn". */
static const char *scope_of(wk_arena *arena, const char *file) {
  const char *start = strchr(file, '/'), *end = strrchr(file, '.');
  start = start ? start + 1 : file;
  char *scope = wk_arena_strndup(arena, start, end > start ? (size_t)(end - start) : strlen(start));
  for (char *slash = scope; slash && (slash = strchr(slash, '/'));) *slash = '.';
  return scope;
}

bool wk_package_add_file(wk_package *package, const char *file, const char *text, size_t length) {
  if (length > INT32_MAX || memchr(text, '\0', length))
    return wk_fail(WK_ERR_FORMAT, "%s is not text", file);
  wk_script *script = package->script;
  outliner o = {package, &script->arena, scope_of(&script->arena, file)};
  if (!wk_list_append(script->storage.list, wk_source_store(file, text, length, &o.rest)))
    return false;
  /* The classes of C++ have no code. */
  if (o.scope && wk_after_prefix(o.scope, "__torch__.torch.classes.")) return true;
  while (*o.rest.start && !wk_failed()) {
    const char *header = wk_after_prefix(o.rest.start, "class ");
    if (header)
      outline_class(&o, header);
    else if (wk_after_prefix(o.rest.start, "def "))
      outline_function(&o, o.scope, 0);
    else
      wk_span_advance(&o.rest, wk_next_line(o.rest.start));
  }
  return !wk_failed();
}
