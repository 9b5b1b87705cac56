/* The built-in decompositions and derivatives. Start-up must not grow with them, so nothing is
 * parsed to find one: a search of the text for decorators gives an index, and then only the
 * function that is wanted, and those that it calls, are parsed and compiled. */
#include "script/library.h"

#include <stdio.h>

#include "base/error.h"
#include "script/module.h"
#include "script/registry.h"

typedef enum purpose { DECOMPOSITION, DERIVATIVE, PURPOSES } purpose;

static const char decorator[] = "\n@register_";

typedef struct location {
  wk_built_in_file *file;
  const char *options;  /* the decorator's text after the operator */
  const char *function; /* the text at its name */
  const struct location *next;
} location;

static wk_mutex lock = WK_MUTEX_INIT; /* over the index while it is built, and each file's script */
static wk_map locations[PURPOSES];    /* keyed by text such as "aten.add.Tensor", where it lies */
static wk_arena arena;
static bool indexed;

static bool index_file(wk_built_in_file *file) {
  for (const char *at = (const char *)file->text; (at = strstr(at, decorator));) {
    at += strlen(decorator);
    wk_map *index = &locations[wk_after_prefix(at, "derivative") ? DERIVATIVE : DECOMPOSITION];
    at += strcspn(at, "(");
    at += strspn(at, "( \n");
    const char *short_form = wk_after_prefix(at, "torch.ops."), *line = strstr(at, "\ndef ");
    if (short_form) at = short_form;
    if (!line) break;
    size_t length = strcspn(at, ",)\n");
    location entry = {file, at + length, line + strlen("\ndef "), wk_map_get(index, at, length)};
    location *found = wk_arena_copy(&arena, &entry, sizeof entry);
    if (!found || !wk_map_put(index, at, length, found)) return false;
  }
  return true;
}

static bool build_index(void) {
  wk_lock(&lock);
  wk_built_in_file *file = wk_built_in_files;
  while (!indexed && file->text && index_file(file)) file++;
  bool ready = indexed |= !file->text;
  for (int i = 0; !ready && i < PURPOSES; i++) wk_map_free(&locations[i]);
  wk_unlock(&lock);
  return ready;
}

static const location *look_up(const wk_op *op, purpose wanted) {
  const wk_schema *schema = op->schema;
  const char *colons = strchr(schema->base_name, ':');
  if (!colons || !build_index()) return NULL;
  wk_operator_name key;
  snprintf(key, sizeof key, "%.*s.%s.%s", (int)(colons - schema->base_name), schema->base_name,
           colons + 2, *schema->overload ? schema->overload : "default");
  return wk_map_get(&locations[wanted], key, strlen(key));
}

wk_script *wk_built_in_module(const char *name, size_t length) {
  for (wk_built_in_file *file = wk_built_in_files; file->text; file++)
    if (strncmp(file->module, name, length) == 0 && !file->module[length])
      return wk_built_in_script(file);
  return NULL;
}

wk_script *wk_built_in_script(wk_built_in_file *file) {
  wk_lock(&lock);
  if (!file->script) {
    wk_scope scope = wk_scope_begin();
    file->script =
        wk_retain(wk_script_outline(file->file, (const char *)file->text, wk_built_in_module));
    wk_scope_end(scope, NULL);
  }
  wk_script *script = file->script;
  wk_unlock(&lock);
  return script;
}

bool wk_built_in_has_decomposition(const wk_op *op) { return look_up(op, DECOMPOSITION) != NULL; }

wk_callable *wk_built_in_compile_decomposition(const wk_op *op) {
  const location *found = look_up(op, DECOMPOSITION);
  if (!found) return wk_fail_null(WK_ERR_UNSUPPORTED, "%s has no decomposition", op->schema->name);
  return wk_script_decomposition(wk_built_in_script(found->file), found->function,
                                 strcspn(found->function, "("), op);
}

bool wk_built_in_visit_derivatives(const wk_op *op, wk_derivative_visitor *visit, void *context) {
  for (const location *at = look_up(op, DERIVATIVE); at; at = at->next) {
    wk_operator_name name, parameters;
    const char *quoted = at->options + strspn(at->options, ", \n\"");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(at->function, "("), at->function);
    snprintf(parameters, sizeof parameters, "%.*s", (int)strcspn(quoted, "\")"), quoted);
    wk_schema *signature = NULL;
    wk_graph *graph = wk_script_compile(wk_built_in_script(at->file), name, &signature);
    if (!graph || !visit(context, parameters, &graph->callable, signature)) return false;
  }
  return !wk_failed();
}

wk_graph *wk_built_in_function(const char *module, const char *name) {
  return wk_script_compile(wk_built_in_module(module, strlen(module)), name, NULL);
}
