/* Walks a module before its code is compiled, to learn which attributes hold one value in every
 * object of their class, and which classes may stand behind an interface. */
#include "base/error.h"
#include "base/limits.h"
#include "script/classes.h"

typedef struct surveyor {
  wk_package *package;
  int depth;
  int64_t values; /* a __setstate__ can make cycles, and trees that share all their branches */
} surveyor;

static bool survey(surveyor *s, wk_box value, bool escaping);

static bool survey_object(surveyor *s, wk_script_class *owner, const wk_list *object) {
  bool is_first = !owner->surveyed && owner->kind == WK_CLASS_MODULE;
  owner->surveyed = true;
  for (int i = 0; i < owner->attributes.count; i++) {
    wk_attribute *attribute = owner->attributes.at[i];
    wk_box value = object->at[attribute->slot];
    if (is_first && value.kind <= WK_BOX_STRING) attribute->shared = value;
    if (!wk_box_same(attribute->shared, value)) attribute->shared = WK_INVALID;
  }
  for (int i = 0; i < owner->attributes.count; i++) {
    wk_attribute *attribute = owner->attributes.at[i];
    wk_box value = object->at[attribute->slot];
    if (value.kind <= WK_BOX_STRING) continue;
    const wk_type *type = wk_attribute_type(s->package, attribute);
    if (!type || !survey(s, value, strstr(type->text, WK_INTERFACE_PREFIX))) return false;
  }
  return true;
}

static bool survey(surveyor *s, wk_box value, bool escaping) {
  if (!wk_may_nest(s->depth, WK_MAX_NESTING, "objects")) return false;
  if (++s->values > WK_MAX_EXPANDED_VALUES)
    return wk_fail(WK_ERR_UNSUPPORTED, "its objects are too large: the limit is %d values",
                   WK_MAX_EXPANDED_VALUES);
  if (value.kind == WK_BOX_TENSOR && value.tensor->storage->kind == WK_STORAGE_VARIABLE)
    value.tensor->storage->kind = WK_STORAGE_WEIGHT;
  if (value.kind == WK_BOX_DICT) value = wk_box_object(WK_BOX_TUPLE, value.dict->values);
  if (!wk_box_is_sequence(value)) return true;
  wk_script_class *owner = wk_class_of_object(s->package, value);
  if (owner) owner->escapes |= escaping;
  s->depth++;
  bool done = !owner || survey_object(s, owner, value.list);
  for (int i = 0; done && !owner && i < value.list->count; i++)
    done = survey(s, value.list->at[i], escaping);
  s->depth--;
  return done;
}

bool wk_package_survey(wk_package *package, wk_box root) {
  /* What __setstate__ assigned is settled by now. */
  wk_package_reset(package);
  for (int i = 0; i < package->classes.count; i++)
    for (int k = 0; k < package->classes.at[i]->attributes.count; k++)
      package->classes.at[i]->attributes.at[k]->changes = false;
  surveyor s = {package};
  return survey(&s, wk_box_object(WK_BOX_TUPLE, package->constants), false) &&
         survey(&s, root, false);
}
