#include "tensor/wrapper.h"

#include "base/error.h"
#include "base/memory.h"

static void finalize_wrapper(void *self) {
  wk_wrapper *wrapper = self;
  for (int i = 0; i < wrapper->count; i++) wk_release(wrapper->tensors[i]);
  wk_release(wrapper->names);
  wk_box_release(wrapper->metadata);
  wk_box_release(wrapper->device);
}

/* Its inner tensors are to be filled in. */
static wk_tensor *hollow(wk_storage *storage, const wk_geometry *geo, const wk_wrapper *like) {
  size_t count = (size_t)like->count;
  wk_tensor *tensor = wk_tensor_over(storage, geo);
  wk_wrapper *made =
      tensor ? wk_object_new(sizeof *made + count * (sizeof(wk_tensor *) + sizeof(char *)),
                             finalize_wrapper)
             : NULL;
  if (!made) return NULL;
  made->subclass = like->subclass;
  made->names = wk_retain(like->names);
  made->metadata = wk_box_retain(like->metadata);
  made->device = wk_box_retain(like->device);
  made->layout = like->layout;
  made->depth = like->depth;
  made->count = like->count;
  made->name_texts = (const char **)(made->tensors + count);
  for (size_t i = 0; i < count; i++) made->name_texts[i] = like->names->at[i].string->text;
  tensor->wrapper = wk_retain(made);
  return tensor;
}

wk_tensor *wk_wrapper_over(wk_storage *storage, const wk_geometry *geo, const wk_wrapper *like,
                           wk_tensor *const *tensors) {
  wk_tensor *made = hollow(storage, geo, like);
  for (int i = 0; made && i < like->count; i++)
    if (!(made->wrapper->tensors[i] = wk_retain(wk_tensor_alias(tensors[i])))) return NULL;
  return made;
}

const wk_subclass *wk_tensor_subclass(const wk_tensor *tensor) {
  return tensor && tensor->wrapper ? tensor->wrapper->subclass : NULL;
}

bool wk_tensor_check_plain(const wk_tensor *tensor) {
  return tensor->storage->kind != WK_STORAGE_WRAPPER ||
         wk_fail(WK_ERR_ARGUMENT, "a %s has no data of its own",
                 tensor->wrapper ? tensor->wrapper->subclass->name : "view of a wrapper");
}

bool wk_tensors_same_class(const wk_tensor *a, const wk_tensor *b) {
  const wk_wrapper *x = a->wrapper, *y = b->wrapper;
  if (!x || !y) return x == y;
  if (x->subclass != y->subclass || x->count != y->count || !wk_box_same(x->metadata, y->metadata))
    return false;
  for (int i = 0; i < x->count; i++)
    if (!wk_tensors_same_class(x->tensors[i], y->tensors[i])) return false;
  return true;
}

bool wk_tensor_visit_plain(wk_tensor *tensor, wk_plain_visitor *visit, void *context) {
  if (!tensor->wrapper) return visit(context, tensor);
  for (int i = 0; i < tensor->wrapper->count; i++)
    if (!wk_tensor_visit_plain(tensor->wrapper->tensors[i], visit, context)) return false;
  return true;
}

wk_tensor *wk_tensor_map_storages(wk_tensor *tensor, wk_storage_fn *map, void *context) {
  if (!tensor) return NULL;
  const wk_wrapper *wrapper = tensor->wrapper;
  if (!wrapper) {
    wk_tensor *plain = wk_tensor_over(map(context, tensor->storage), &tensor->geo);
    if (plain) plain->is_number = tensor->is_number;
    return plain;
  }
  wk_tensor *made = hollow(tensor->storage, &tensor->geo, wrapper);
  for (int i = 0; made && i < wrapper->count; i++) {
    wk_tensor *inner = wk_tensor_map_storages(wrapper->tensors[i], map, context);
    if (!(made->wrapper->tensors[i] = wk_retain(inner))) return NULL;
  }
  return made;
}

static wk_storage *unchanged(void *unused, wk_storage *storage) {
  (void)unused;
  return storage;
}

wk_tensor *wk_tensor_alias(wk_tensor *tensor) {
  return wk_tensor_map_storages(tensor, unchanged, NULL);
}

static bool add_version(void *sum, wk_tensor *plain) {
  *(uint64_t *)sum += plain->storage->version;
  return true;
}

uint64_t wk_tensor_version(wk_tensor *tensor) {
  uint64_t sum = 0;
  wk_tensor_visit_plain(tensor, add_version, &sum);
  return sum;
}
