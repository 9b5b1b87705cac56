/* Follows dotted names through imports and aliases, and maps them to operators. A name that a file
 * does not define stands for itself, so `torch`, `math` and `Tensor` need no import. */
#include <stdio.h>

#include "script/module.h"

enum { MAX_STEPS = 32 }; /* bounds a cycle of aliases */

typedef struct prefix_rule {
  const char *prefix, *replacement;
} prefix_rule;

static bool resolve(const wk_script *script, const wk_syntax *name, wk_reference *out, int steps);

static bool set_path(wk_reference *out, const char *path) {
  static const prefix_rule spellings[] = {
      {".registry.", ""},       {"__torch__.", ""},     {"wick.", ""},
      {"torch._decomp.", ""},   {"typing.", ""},        {"builtins.", ""},
      {"numbers.", ""},         {"torch.types.", ""},   {"torch.jit._decompositions.", ""},
      {"collections.abc.", ""}, {"torch.ops.", "ops."}, {"aten.", "ops.aten."}};
  const char *head = "";
  for (int i = 0; i < WK_COUNT(spellings); i++) {
    const char *rest = wk_after_prefix(path, spellings[i].prefix);
    if (!rest) continue;
    head = spellings[i].replacement;
    path = rest;
  }
  out->global = NULL;
  return snprintf(out->path, sizeof out->path, "%s%s", head, path) < (int)sizeof out->path;
}

/* The global that an import such as ".common.wrap_dim" names, if there is one. */
static wk_global *find_imported(const wk_script *script, const char *path) {
  const char *dot = strrchr(path, '.');
  if (*path != '.' || dot == path || !script->find_sibling) return NULL;
  wk_script *sibling = script->find_sibling(path + 1, (size_t)(dot - path - 1));
  return sibling ? wk_map_get(&sibling->globals, dot + 1, strlen(dot + 1)) : NULL;
}

static bool resolve_global(wk_global *global, wk_reference *out, int steps) {
  if (global->imported) {
    wk_global *source = steps < MAX_STEPS ? find_imported(global->script, global->imported) : NULL;
    return source ? resolve_global(source, out, steps + 1) : set_path(out, global->imported);
  }
  const wk_syntax *assignment = global->assignment;
  if (!assignment || !resolve(global->script, assignment->right, out, steps + 1)) {
    out->global = global;
    out->path[0] = '\0';
  }
  return true;
}

static bool resolve(const wk_script *script, const wk_syntax *name, wk_reference *out, int steps) {
  if (steps >= MAX_STEPS) return false;
  if (name->kind == WK_SYNTAX_NAME) {
    wk_global *global = wk_map_get(&script->globals, name->text, strlen(name->text));
    return global ? resolve_global(global, out, steps) : set_path(out, name->text);
  }
  if (name->kind != WK_SYNTAX_ATTRIBUTE || !resolve(script, name->left, out, steps + 1) ||
      out->global)
    return false;
  char path[sizeof out->path];
  return snprintf(path, sizeof path, "%s.%s", out->path, name->text) < (int)sizeof path &&
         set_path(out, path);
}

bool wk_script_resolve(const wk_script *script, const wk_syntax *name, wk_reference *reference) {
  return resolve(script, name, reference, 0);
}

bool wk_path_operator(const char *path, wk_operator_name name) {
  static const prefix_rule modules[] = {{"torch.linalg.", "linalg_"},
                                        {"torch.fft.", "fft_"},
                                        {"torch.special.", "special_"},
                                        {"torch.nn.functional.", ""},
                                        {"torch.", ""}};
  const char *rest = wk_after_prefix(path, "ops.");
  /* A class's name stands for its constructor. */
  const char *class_name = wk_after_prefix(path, "torch.classes.");
  if (class_name) rest = class_name;
  const char *dot = rest ? strchr(rest, '.') : NULL;
  if (dot) {
    snprintf(name, sizeof(wk_operator_name), "%.*s::%s%s", (int)(dot - rest), rest, dot + 1,
             class_name ? ".default" : "");
    return true;
  }
  for (int i = 0; i < WK_COUNT(modules); i++) {
    rest = wk_after_prefix(path, modules[i].prefix);
    if (!rest || strchr(rest, '.')) continue;
    snprintf(name, sizeof(wk_operator_name), "aten::%s%s", modules[i].replacement, rest);
    return true;
  }
  return false;
}

const wk_op *wk_overload_lookup(const char *name) {
  const char *dot = strchr(name, '.');
  if (!dot || !wk_same_text(dot, ".default")) return wk_op_lookup(name);
  wk_operator_name base;
  snprintf(base, sizeof base, "%.*s", (int)(dot - name), name);
  return wk_op_lookup(base);
}
