/* The built-in decompositions. Start-up must not grow with them, so nothing is parsed to find one:
 * a search of the text for decorators gives an index, and then only the function that is wanted,
 * and those that it calls, are parsed and compiled. */
#include "script/library.h"

#include <stdio.h>

#include "base/error.h"
#include "script/module.h"
#include "script/registry.h"

static const char decorator[] = "\n@register_decomposition(";

typedef struct location {
  wk_library_file *file;
  const char *function; /* the text at its name */
} location;

static wk_mutex lock = WK_MUTEX_INIT; /* over the index while it is built, and each file's script */
static wk_map locations;              /* keyed by text such as "aten.add.Tensor", where it lies */
static wk_arena arena;
static bool indexed;

static bool index_file(wk_library_file *file) {
  for (const char *at = (const char *)file->text; (at = strstr(at, decorator));) {
    at += strlen(decorator);
    at += strspn(at, " \n");
    const char *short_form = wk_after_prefix(at, "torch.ops."), *line = strstr(at, "\ndef ");
    if (short_form) at = short_form;
    if (!line) break;
    location *found =
        wk_arena_copy(&arena, &(location){file, line + strlen("\ndef ")}, sizeof *found);
    if (!found || !wk_map_put(&locations, at, strcspn(at, ",)\n"), found)) return false;
  }
  return true;
}

static bool build_index(void) {
  wk_lock(&lock);
  wk_library_file *file = wk_library_files;
  while (!indexed && file->text && index_file(file)) file++;
  bool ready = indexed |= !file->text;
  wk_unlock(&lock);
  return ready;
}

static const location *look_up(const wk_op *op) {
  const wk_schema *schema = op->schema;
  const char *colons = strchr(schema->base_name, ':');
  if (!colons || !build_index()) return NULL;
  wk_operator_name key;
  snprintf(key, sizeof key, "%.*s.%s.%s", (int)(colons - schema->base_name), schema->base_name,
           colons + 2, *schema->overload ? schema->overload : "default");
  return wk_map_get(&locations, key, strlen(key));
}

static wk_script *find_module(const char *name, size_t length) {
  for (wk_library_file *file = wk_library_files; file->text; file++)
    if (strncmp(file->module, name, length) == 0 && !file->module[length])
      return wk_library_script(file);
  return NULL;
}

wk_script *wk_library_script(wk_library_file *file) {
  wk_lock(&lock);
  if (!file->script) {
    wk_scope scope = wk_scope_begin();
    file->script = wk_retain(wk_script_outline(file->file, (const char *)file->text, find_module));
    wk_scope_end(scope, NULL);
  }
  wk_script *script = file->script;
  wk_unlock(&lock);
  return script;
}

bool wk_library_has_decomposition(const wk_op *op) { return look_up(op) != NULL; }

wk_callable *wk_library_compile_decomposition(const wk_op *op) {
  const location *found = look_up(op);
  if (!found) return wk_fail_null(WK_ERR_UNSUPPORTED, "%s has no decomposition", op->schema->name);
  return wk_script_decomposition(wk_library_script(found->file), found->function,
                                 strcspn(found->function, "("), op);
}
