/* A package's lifetime, and the objects that it makes from an archive's pickles. */
#include "base/error.h"
#include "script/classes.h"

static void finalize_package(void *self) {
  wk_package *package = self;
  for (int i = 0; i < package->classes.count; i++) {
    wk_script_class *owner = package->classes.at[i];
    wk_free(owner->attributes.at);
    wk_free(owner->members.at);
    wk_free(owner->methods.at);
    wk_map_free(&owner->by_name);
    wk_release(owner->members_by_name);
    wk_release(owner->members_by_value);
  }
  wk_free(package->classes.at);
  wk_map_free(&package->by_name);
  wk_release(package->constants);
  wk_release(package->script);
}

wk_package *wk_package_new(int64_t version) {
  wk_package *package = wk_object_new(sizeof *package, finalize_package);
  wk_box storage = package ? wk_box_list(NULL, 0) : WK_INVALID;
  if (!wk_box_ok(storage)) return NULL;
  package->version = version;
  package->script = wk_retain(wk_script_new("code", storage));
  if (!package->script) return NULL;
  package->script->package = package;
  return package;
}

bool wk_package_set_constants(wk_package *package, wk_box constants) {
  if (constants.kind != WK_BOX_TUPLE) return wk_fail(WK_ERR_FORMAT, "the constants are no tuple");
  wk_release(package->constants);
  package->constants = wk_retain(constants.list);
  return true;
}

static bool set_attributes(const wk_script_class *owner, wk_list *object, wk_box state) {
  if (state.kind != WK_BOX_DICT || state.dict->keys->count != owner->attributes.count)
    return wk_fail(WK_ERR_FORMAT, "its state must be a dict of %d attributes",
                   owner->attributes.count);
  for (int i = 0; i < state.dict->keys->count; i++) {
    const char *name = wk_unbox_string(state.dict->keys->at[i], NULL);
    const wk_attribute *attribute = name ? wk_class_attribute(owner, name) : NULL;
    if (!attribute) return name && wk_fail(WK_ERR_FORMAT, "it declares no attribute '%s'", name);
    wk_list_set(object, attribute->slot, state.dict->values->at[i]);
  }
  return true;
}

static bool run_setstate(wk_global *method, wk_box object, wk_box state) {
  return wk_function_compile(method, NULL) &&
         wk_box_ok(wk_script_run_while_loading(method->script, "__setstate__", method->graph,
                                               WK_BOXES(object, state)));
}

wk_box wk_package_restore(wk_package *package, const char *class_name, wk_box state) {
  wk_script_class *owner = wk_package_class(package, class_name);
  if (owner && owner->kind == WK_CLASS_ENUM) return wk_enum_member(package, owner, NULL, state);
  if (!owner || owner->kind > WK_CLASS_MODULE)
    return WK_FAIL_BOX(WK_ERR_FORMAT, "it holds an object of %s, which its code does not define",
                       class_name);
  wk_box object = wk_box_list(&owner->tag, 1);
  for (int i = 0; i < owner->attributes.count; i++) wk_list_append(object.list, WK_NONE);
  wk_global *setstate = wk_class_method(package, owner, "__setstate__");
  if (wk_failed()) return WK_INVALID;
  if (setstate ? run_setstate(setstate, object, state) : set_attributes(owner, object.list, state))
    return object;
  wk_error_prefix("an object of %s", class_name);
  return WK_INVALID;
}

void wk_package_reset(wk_package *package) {
  for (int i = 0; i < package->script->functions.count; i++) {
    wk_global *function = package->script->functions.at[i];
    wk_release(function->graph);
    wk_release(function->signature);
    function->graph = NULL;
    function->signature = NULL;
  }
  for (int i = 0; i < package->classes.count; i++)
    for (int k = 0; k < package->classes.at[i]->attributes.count; k++)
      package->classes.at[i]->attributes.at[k]->folded = false;
  package->dispatched = package->stale = false;
  package->failed_attempts = 0;
}
