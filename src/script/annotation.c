/* The types that annotations spell. */
#include <stdio.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/memory.h"
#include "script/classes.h"
#include "script/compiler.h"

/* An alias is read again at each use, so a few lines can spell a tree of any size. */
typedef struct reading {
  int depth, parts;
} reading;

static const wk_type *read_type(const wk_script *script, const wk_syntax *node, reading *r);

static const wk_type *refuse(const wk_syntax *node, const char *why) {
  wk_script_fail(node->source, "%s", why);
  return NULL;
}

static bool is_either(const char *path, const char *a, const char *b) {
  return wk_same_text(path, a) || wk_same_text(path, b);
}

static const wk_type *named_type(const char *path, const wk_syntax *node) {
  static const struct {
    const char *path;
    wk_type_kind kind;
  } names[] = {{"Tensor", WK_TYPE_TENSOR},
               {"torch.Tensor", WK_TYPE_TENSOR},
               {"int", WK_TYPE_INT},
               {"float", WK_TYPE_FLOAT},
               {"bool", WK_TYPE_BOOL},
               {"complex", WK_TYPE_COMPLEX},
               {"Number", WK_TYPE_NUMBER},
               {"str", WK_TYPE_STRING},
               {"Any", WK_TYPE_ANY},
               {"NoneType", WK_TYPE_NONE},
               {"number", WK_TYPE_NUMBER},
               {"Scalar", WK_TYPE_NUMBER},
               {"Device", WK_TYPE_STRING},
               {"torch.SymInt", WK_TYPE_INT},
               {"torch.dtype", WK_TYPE_INT},
               {"torch.layout", WK_TYPE_INT},
               {"torch.device", WK_TYPE_STRING},
               {"torch.memory_format", WK_TYPE_INT}};
  for (int i = 0; i < WK_COUNT(names); i++)
    if (wk_same_text(path, names[i].path)) return wk_type_simple(names[i].kind);
  if (wk_same_text(path, "torch.Size")) return wk_type_list(wk_type_simple(WK_TYPE_INT));
  if (is_either(path, "Generator", "torch.Generator"))
    return wk_type_named(WK_TYPE_CLASS, "Generator", strlen("Generator"));
  if (wk_after_prefix(path, "torch.classes.")) {
    wk_operator_name name;
    snprintf(name, sizeof name, "__torch__.%s", path);
    return wk_type_named(WK_TYPE_CLASS, name, strlen(name));
  }
  wk_script_fail(node->source, "'%s' is not a type that scripts have", path);
  return NULL;
}

static const wk_type *union_type(const wk_script *script, const wk_type *a, const wk_type *b,
                                 const wk_syntax *node) {
  if (!a || !b) return NULL;
  const wk_type *joined = wk_type_join(a, b);
  /* An archive's code tests and casts such a value before each use. */
  if (script->package &&
      !(joined && wk_type_is_subtype(a, joined) && wk_type_is_subtype(b, joined)))
    return wk_type_simple(WK_TYPE_ANY);
  if (!joined)
    wk_script_fail(node->source, "a union of %s and %s is not supported: only None and numbers mix",
                   a->text, b->text);
  return joined;
}

static const wk_type *apply_generic(const wk_script *script, const char *path,
                                    const wk_type **members, int count, const wk_syntax *node) {
  if (count == 1 && (is_either(path, "list", "List") || wk_same_text(path, "Sequence")))
    return wk_type_list(members[0]);
  if (count == 1 && wk_same_text(path, "Optional")) return wk_type_optional(members[0]);
  /* What `fork` starts runs at once, so a future is its value. */
  if (count == 1 && wk_words_contain("Final Future Await", path)) return members[0];
  if (count == 2 && is_either(path, "dict", "Dict")) return wk_type_dict(members[0], members[1]);
  if (is_either(path, "tuple", "Tuple")) return wk_type_tuple(members, count);
  if (count > 0 && wk_same_text(path, "Union")) {
    for (int i = 1; i < count; i++) members[0] = union_type(script, members[0], members[i], node);
    return members[0];
  }
  wk_script_fail(node->source, "'%s' with %d argument(s) is not a type", path, count);
  return NULL;
}

/* `members` has room for each of the arguments. */
static const wk_type *read_generic(const wk_script *script, const wk_syntax *node,
                                   const wk_syntax *arguments, const wk_type **members,
                                   reading *r) {
  wk_reference generic;
  if (!wk_script_resolve(script, node->left, &generic)) return refuse(node, "this is not a type");
  int count = 0;
  for (const wk_syntax *item = arguments; item; item = item->next) {
    /* A tuple of any length, `tuple[T, ...]`, is held as a list. */
    if (item->kind == WK_SYNTAX_ELLIPSIS && count == 1 && is_either(generic.path, "tuple", "Tuple"))
      return wk_type_list(members[0]);
    if (!(members[count++] = read_type(script, item, r))) return NULL;
  }
  return apply_generic(script, generic.path, members, count, node);
}

static const wk_type *generic_type(const wk_script *script, const wk_syntax *node, reading *r) {
  const wk_syntax *arguments =
      node->right->kind == WK_SYNTAX_TUPLE ? node->right->items : node->right;
  const wk_type **members = wk_alloc((size_t)wk_syntax_count(arguments), sizeof(const wk_type *));
  const wk_type *type = members ? read_generic(script, node, arguments, members, r) : NULL;
  wk_free(members);
  return type;
}

static const wk_type *read_by_kind(const wk_script *script, const wk_syntax *node, reading *r) {
  if (node->kind == WK_SYNTAX_CONSTANT && wk_box_is_none(node->constant))
    return wk_type_simple(WK_TYPE_NONE);
  if (node->kind == WK_SYNTAX_SUBSCRIPT) return generic_type(script, node, r);
  if (node->kind == WK_SYNTAX_BINARY && wk_same_text(node->text, "|")) {
    const wk_type *left = read_type(script, node->left, r);
    return union_type(script, left, read_type(script, node->right, r), node);
  }
  if (node->kind == WK_SYNTAX_STRING) return named_type(node->text, node);
  const wk_type *declared = script->package ? wk_package_named_type(script->package, node) : NULL;
  if (declared || wk_failed()) return declared;
  wk_reference name;
  if (!wk_script_resolve(script, node, &name)) return refuse(node, "this is not a type");
  if (!name.global) return named_type(name.path, node);
  if (!name.global->assignment) return refuse(node, "a function is not a type");
  return read_type(name.global->script, name.global->assignment->right, r);
}

static const wk_type *read_type(const wk_script *script, const wk_syntax *node, reading *r) {
  if (wk_failed() || !wk_script_may_nest(node->source, r->depth, WK_MAX_TYPE_NESTING)) return NULL;
  if (++r->parts > WK_MAX_TYPE_LENGTH) return refuse(node, "this type has too many parts");
  r->depth++;
  const wk_type *type = read_by_kind(script, node, r);
  r->depth--;
  return type;
}

const wk_type *wk_annotation_type(const wk_script *script, const wk_syntax *annotation) {
  return read_type(script, annotation, &(reading){0});
}
