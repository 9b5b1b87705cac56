/* Loads a script file or a shared object into a library. Only a caller's path ever leads here:
 * nothing in an archive does. */
#include <string.h>

#include "autograd/derivative.h"
#include "base/file.h"
#include "base/float_mode.h"
#include "base/system.h"
#include "program/api.h"
#include "program/library.h"
#include "script/extension.h"

typedef struct registered_rule {
  const wk_op *op;
  wk_rule *rule;
} registered_rule;

typedef struct loader {
  wk_library *library;
  WK_VECTOR(registered_rule) rules;
} loader;

/* A file's rules for one operator make one derivative, so each takes in those before it. */
static bool add_derivative(void *context, const wk_op *op, const char *parameters,
                           wk_callable *function, wk_schema *signature) {
  loader *l = context;
  wk_rule *earlier = NULL;
  for (int i = 0; i < l->rules.count; i++)
    if (l->rules.at[i].op == op) earlier = l->rules.at[i].rule;
  wk_rule *rule = wk_rule_new(op, parameters, function, signature, earlier);
  return wk_library_keep(l->library, (wk_registration){.handle = wk_rule_register(op, rule)}) &&
         WK_PUSH(&l->rules, (registered_rule){op, rule});
}

static bool load_script(wk_library *library, const char *path, const wk_blob *file) {
  loader l = {library};
  wk_script *script = wk_script_parse(path, (const char *)file->data, file->size);
  wk_object *registered = wk_script_extend(script, add_derivative, &l);
  wk_free(l.rules.at);
  return wk_library_keep(library, (wk_registration){.object = registered});
}

static bool load_plugin(wk_library *library, const char *path) {
  if (!wk_shared_library_offer("wk_library_define", (wk_any_fn *)wk_library_define))
    return wk_fail(WK_ERR_UNSUPPORTED,
                   "it could not reach this copy of Wick: the process has another, or has linked "
                   "this one statically without exporting its functions");
  /* A name with no slash would be searched for among the system's libraries. */
  wk_text name = {0};
  wk_text_printf(&name, "%s%s", strchr(path, '/') ? "" : "./", path);
  const char *reason = "";
  void *plugin = name.failed ? NULL : wk_shared_library_open(name.data, &reason);
  wk_text_free(&name);
  if (!plugin) return wk_fail(WK_ERR_FORMAT, "%s", reason);

  wk_status (*entry)(wk_library *) =
      (wk_status(*)(wk_library *))wk_shared_library_function(plugin, "wk_plugin_register");
  if (!entry) return wk_fail(WK_ERR_FORMAT, "it does not export wk_plugin_register");
  wk_status status = entry(library);
  if (status != WK_OK) return wk_fail(status, "wk_plugin_register failed: %s", wk_error_message());
  return !wk_failed() && wk_library_keep(library, (wk_registration){.shared_object = plugin});
}

static bool load(wk_library *library, const char *path) {
  static const char elf[] = "\177ELF";
  const wk_blob *file = wk_blob_open(path, WK_FILE_MAP);
  if (!file) return false;
  if (file->size < strlen(elf) || memcmp(file->data, elf, strlen(elf)) != 0)
    return load_script(library, path, file);
  return load_plugin(library, path) || wk_error_prefix("%s", path);
}

wk_status wk_library_load(wk_library *library, const char *path) {
  wk_scope scope = wk_api_begin();
  if (wk_api_require(library, "library") && wk_api_require(path, "path")) {
    int before = library->registrations.count;
    wk_float_guard guard;
    wk_float_guard_enter(&guard);
    if (!load(library, path)) wk_library_truncate(library, before);
    wk_float_guard_leave(&guard);
  }
  return wk_api_end(scope);
}
