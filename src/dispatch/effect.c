#include "dispatch/effect.h"

#include <string.h>

#include "base/error.h"
#include "base/system.h"

static const char class_prefix[] = "__torch__.torch.classes.";

static const char packed_weight_classes[] =
    "quantized.Conv2dPackedParamsBase quantized.Conv3dPackedParamsBase "
    "quantized.EmbeddingPackedParamsBase quantized.LinearPackedParamsBase rnn.CellParamsBase "
    "xnnpack.Conv2dOpContext xnnpack.LinearOpContext xnnpack.TransposeConv2dOpContext";

typedef struct class_record {
  wk_object object;
  wk_class description; /* its name is an interned type's, and so lasts */
  struct class_record *next;
} class_record;

static wk_mutex class_lock = WK_MUTEX_INIT;
static class_record *classes;

/* With the lock held. */
static class_record **link_to(const char *name) {
  class_record **link = &classes;
  while (*link && strcmp((*link)->description.name, name) != 0) link = &(*link)->next;
  return link;
}

/* Zeroed if there is none. */
static wk_class find_class(const char *name) {
  wk_lock(&class_lock);
  const class_record *found = *link_to(name);
  wk_class description = found ? found->description : (wk_class){0};
  wk_unlock(&class_lock);
  return description;
}

/* What follows the prefix of a custom class's name; NULL for any other name. */
static const char *custom_class(const char *name) {
  return strncmp(name, class_prefix, strlen(class_prefix)) == 0 ? name + strlen(class_prefix)
                                                                : NULL;
}

static bool check_class_name(const char *name) {
  const char *rest = custom_class(name);
  if (rest) rest = wk_after_identifier(rest);
  if (rest) rest = *rest == '.' ? wk_after_identifier(rest + 1) : NULL;
  return (rest && !*rest) ||
         wk_fail(WK_ERR_ARGUMENT, "the class name '%s' is not of the form %sNAMESPACE.NAME", name,
                 class_prefix);
}

static void unregister_class(void *self) {
  class_record *record = self;
  wk_lock(&class_lock);
  class_record **link = link_to(record->description.name);
  if (*link == record) *link = record->next;
  wk_unlock(&class_lock);
  wk_dispatch_invalidate();
}

wk_object *wk_class_register(const wk_class *description) {
  const char *name = description->name;
  const wk_type *type =
      check_class_name(name) ? wk_type_named(WK_TYPE_CLASS, name, strlen(name)) : NULL;
  class_record *record = type ? wk_object_new(sizeof *record, unregister_class) : NULL;
  if (!record) return NULL;
  record->description = *description;
  record->description.name = type->text;

  wk_lock(&class_lock);
  class_record **link = link_to(name);
  bool is_new = !*link;
  if (is_new) *link = record;
  wk_unlock(&class_lock);
  wk_dispatch_invalidate();
  return is_new ? &record->object
                : wk_fail_null(WK_ERR_ARGUMENT, "the class %s is already registered", name);
}

static void finalize_opaque(void *self) {
  wk_opaque *opaque = self;
  if (opaque->finalize) opaque->finalize(opaque->data);
}

wk_box wk_box_opaque(const char *class_name) {
  if (wk_failed()) return WK_INVALID;
  wk_class found = class_name ? find_class(class_name) : (wk_class){0};
  if (!found.name)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "no class is registered as %s",
                       class_name ? class_name : "NULL");
  size_t bytes;
  if (__builtin_add_overflow(sizeof(wk_opaque), found.object_size, &bytes)) bytes = SIZE_MAX;
  wk_opaque *opaque = wk_object_new(bytes, finalize_opaque);
  if (opaque) {
    opaque->class_name = found.name;
    opaque->finalize = found.finalize;
  }
  return wk_box_object(WK_BOX_OPAQUE, opaque);
}

void *wk_unbox_opaque(wk_box box, const char *class_name) {
  wk_opaque *opaque = box.kind == WK_BOX_OPAQUE ? box.object : NULL;
  if (opaque && class_name && strcmp(opaque->class_name, class_name) == 0) return opaque->data;
  return wk_fail_null(WK_ERR_ARGUMENT, "expected an object of the class %s, not %s",
                      class_name ? class_name : "NULL",
                      opaque ? opaque->class_name : wk_box_kind_name(box.kind));
}

static bool holds_state(const wk_type *type) {
  for (int i = 0; i < type->count; i++)
    if (holds_state(type->items[i])) return true;
  const char *name = type->kind == WK_TYPE_CLASS ? custom_class(type->text) : NULL;
  return name && !wk_words_contain(packed_weight_classes, name) &&
         !find_class(type->text).packed_weights;
}

bool wk_op_takes_state(const wk_op *op) {
  for (int i = 0; i < op->schema->parameter_count; i++)
    if (holds_state(op->schema->parameters[i].type)) return true;
  return false;
}

static bool is_higher_order(const wk_op *op) {
  return strncmp(op->schema->name, "higher_order::", strlen("higher_order::")) == 0;
}

/* An operator's `effect` is 0 for its default, or else the registered effect plus this. */
enum { OVERRIDDEN = 1 };

wk_effect wk_op_effect(const wk_op *op) {
  int registered = op->effect;
  if (registered) return (wk_effect)(registered - OVERRIDDEN);
  if (is_higher_order(op)) return WK_EFFECT_NONE;
  if (op->facts & WK_OP_ORDERED) return WK_EFFECT_ORDERED;
  bool prints_or_asserts = !(op->facts & WK_OP_USER_DEFINED) && op->schema->result_count == 0 &&
                           !wk_schema_writes(op->schema);
  return prints_or_asserts || wk_op_takes_state(op) ? WK_EFFECT_ORDERED : WK_EFFECT_NONE;
}

bool wk_op_has_effect(const wk_op *op) {
  const wk_schema *schema = op->schema;
  return (op->facts & (WK_OP_RANDOM | WK_OP_WRITES_STATISTICS | WK_OP_USER_DEFINED)) ||
         schema->result_count == 0 || wk_schema_writes(schema) || is_higher_order(op) ||
         wk_schema_takes_function(schema) || wk_op_effect(op) == WK_EFFECT_ORDERED;
}

typedef struct override {
  wk_object object;
  wk_op *op;
} override;

static void restore_default(void *self) {
  ((override *)self)->op->effect = 0;
  wk_dispatch_invalidate();
}

wk_object *wk_effect_register(const wk_op *op, wk_effect effect) {
  if (effect != WK_EFFECT_NONE && effect != WK_EFFECT_ORDERED)
    return wk_fail_null(WK_ERR_ARGUMENT, "%d is not an effect", (int)effect);
  override *made = op ? wk_object_new(sizeof *made, restore_default) : NULL;
  if (!made) return NULL;
  made->op = (wk_op *)op;
  made->op->effect = (int)effect + OVERRIDDEN;
  wk_dispatch_invalidate();
  return &made->object;
}
