/* Making a wrapper from its parts, and taking it apart. */
#include <string.h>

#include "autograd/autograd.h"
#include "base/error.h"
#include "tensor/tree.h"
#include "tensor/wrapper.h"

static bool is_given(wk_box value) { return wk_box_ok(value) && !wk_box_is_none(value); }

static bool check_kind(wk_box value, wk_box_kind kind, const char *name) {
  return !is_given(value) || value.kind == kind ||
         wk_fail(WK_ERR_ARGUMENT, "a wrapper's %s must be %s, not %s", name, wk_box_kind_name(kind),
                 wk_box_kind_name(value.kind));
}

static bool check_size(const wk_wrapper_parts *parts) {
  if (!parts) return wk_fail(WK_ERR_ARGUMENT, "the argument 'parts' is NULL");
  return parts->size >= sizeof *parts ||
         wk_fail(WK_ERR_ARGUMENT, "the parts' size is %zu; set it to their sizeof", parts->size);
}

static bool check_class(const wk_subclass *subclass) {
  return (subclass && subclass->size >= sizeof *subclass && subclass->name && subclass->dispatch) ||
         wk_fail(WK_ERR_ARGUMENT, "a subclass needs its size, a name and a dispatch hook");
}

static bool check_inner(const wk_wrapper_parts *parts) {
  if (parts->count < 1 || !parts->names || !parts->tensors)
    return wk_fail(WK_ERR_ARGUMENT, "a %s needs a named inner tensor", parts->subclass->name);
  for (int i = 0; i < parts->count; i++) {
    if (!parts->names[i] || !parts->tensors[i])
      return wk_fail(WK_ERR_ARGUMENT, "inner tensor %d or its name is NULL", i);
    for (int k = 0; k < i; k++)
      if (strcmp(parts->names[i], parts->names[k]) == 0)
        return wk_fail(WK_ERR_ARGUMENT, "two inner tensors are named '%s'", parts->names[i]);
  }
  return true;
}

/* Plans key on metadata, so they would not notice a change in a tensor that it held. */
static bool check_metadata(wk_box value, int depth) {
  if (value.kind == WK_BOX_TENSOR || value.kind == WK_BOX_DICT || value.kind == WK_BOX_CALLABLE)
    return wk_fail(WK_ERR_ARGUMENT, "a wrapper's metadata cannot hold a %s",
                   wk_box_kind_name(value.kind));
  if (depth == WK_MAX_NESTING)
    return wk_fail(WK_ERR_UNSUPPORTED, "a wrapper's metadata is nested more than %d deep", depth);
  for (int i = 0; wk_box_is_sequence(value) && i < value.list->count; i++)
    if (!check_metadata(value.list->at[i], depth + 1)) return false;
  return true;
}

static bool check_parts(const wk_wrapper_parts *parts) {
  return !wk_failed() && check_size(parts) && check_class(parts->subclass) && check_inner(parts) &&
         check_metadata(parts->metadata, 0) && check_kind(parts->dtype, WK_BOX_INT, "dtype") &&
         check_kind(parts->storage_offset, WK_BOX_INT, "storage offset") &&
         check_kind(parts->device, WK_BOX_STRING, "device") &&
         check_kind(parts->layout, WK_BOX_INT, "layout") &&
         check_kind(parts->requires_grad, WK_BOX_BOOL, "requires_grad");
}

/* Their number, or -1. */
static int read_ints(wk_box list, const char *name, int64_t values[WK_MAX_RANK]) {
  bool are_ints = wk_box_is_sequence(list);
  for (int i = 0; are_ints && i < list.list->count; i++)
    are_ints = list.list->at[i].kind == WK_BOX_INT;
  if (are_ints) return wk_unbox_ints(list, values);
  wk_fail(WK_ERR_ARGUMENT, "a wrapper's %s must be a list of ints", name);
  return -1;
}

static bool read_geometry(const wk_wrapper_parts *parts, wk_geometry *geo) {
  *geo = parts->tensors[0]->geo;
  if (is_given(parts->dtype) && !wk_dtype_from_number(parts->dtype.integer, &geo->dtype))
    return false;
  if (is_given(parts->sizes)) {
    int64_t sizes[WK_MAX_RANK];
    int rank = read_ints(parts->sizes, "sizes", sizes);
    if (rank < 0 || !wk_geometry_init(geo, geo->dtype, rank, sizes)) return false;
  }
  int strides =
      is_given(parts->strides) ? read_ints(parts->strides, "strides", geo->strides) : geo->rank;
  if (strides != geo->rank)
    return wk_fail(WK_ERR_ARGUMENT, "got %d sizes but %d strides", geo->rank, strides);
  if (is_given(parts->storage_offset)) geo->offset = parts->storage_offset.integer;
  return true;
}

/* As large as the inner tensor's at least, so that as_strided reaches as far in both. */
static wk_storage *new_storage(const wk_geometry *geo, const wk_tensor *inner) {
  size_t bytes;
  if (!wk_geometry_measure(geo, &bytes)) return NULL;
  if (inner->geo.dtype == geo->dtype && inner->storage->bytes > bytes)
    bytes = inner->storage->bytes;
  return wk_storage_borrow(NULL, bytes, WK_STORAGE_WRAPPER, NULL);
}

static bool describe(const wk_wrapper_parts *parts, wk_wrapper *like) {
  const wk_wrapper *first = parts->tensors[0]->wrapper;
  like->subclass = parts->subclass;
  like->count = parts->count;
  like->metadata = is_given(parts->metadata) ? parts->metadata : WK_NONE;
  like->device = is_given(parts->device) ? parts->device : first ? first->device : WK_NONE;
  like->layout = is_given(parts->layout) ? parts->layout.integer : first ? first->layout : 0;
  like->names = wk_box_list(NULL, 0).list;
  like->depth = 1;
  for (int i = 0; i < parts->count; i++) {
    const wk_wrapper *inner = parts->tensors[i]->wrapper;
    if (inner) like->depth = (int)wk_max(like->depth, inner->depth + 1);
    if (!wk_list_append(like->names, wk_box_text(parts->names[i]))) return false;
  }
  return like->depth <= WK_MAX_WRAPPER_DEPTH ||
         wk_fail(WK_ERR_UNSUPPORTED, "wrappers nest at most %d deep", WK_MAX_WRAPPER_DEPTH);
}

/* What a hook makes gets its history from the call that the hook answers. */
static bool requires_grad(const wk_wrapper_parts *parts, wk_dtype dtype) {
  if (is_given(parts->requires_grad)) return parts->requires_grad.boolean;
  return wk_grad_mode_get() != WK_GRAD_BELOW && wk_tensor_is_tracked(parts->tensors[0]) &&
         !wk_dtype_is_exact(dtype);
}

wk_tensor *wk_wrapper_from_parts(const wk_wrapper_parts *parts) {
  wk_geometry geo;
  wk_wrapper like = {0};
  if (!check_parts(parts) || !read_geometry(parts, &geo) || !describe(parts, &like)) return NULL;
  wk_tensor *made =
      wk_wrapper_over(new_storage(&geo, parts->tensors[0]), &geo, &like, parts->tensors);
  return made && requires_grad(parts, geo.dtype) ? wk_autograd_leaf(made) : made;
}

static const wk_wrapper *wrapper_of(const wk_tensor *tensor) {
  if (wk_failed()) return NULL;
  if (tensor && tensor->wrapper) return tensor->wrapper;
  return wk_fail_null(WK_ERR_ARGUMENT, "expected a wrapper, but got %s",
                      tensor ? "a plain tensor" : "NULL");
}

wk_tensor *wk_wrapper_inner(wk_tensor *wrapper, const char *name) {
  const wk_wrapper *inside = wrapper_of(wrapper);
  if (!inside) return NULL;
  for (int i = 0; name && i < inside->count; i++)
    if (strcmp(inside->name_texts[i], name) == 0) return inside->tensors[i];
  return wk_fail_null(WK_ERR_ARGUMENT, "a %s has no inner tensor named '%s'",
                      inside->subclass->name, name ? name : "");
}

bool wk_wrapper_flatten(wk_tensor *wrapper, wk_wrapper_parts *parts) {
  const wk_wrapper *inside = wrapper_of(wrapper);
  if (!inside || !check_size(parts)) return false;
  *parts = (wk_wrapper_parts){.size = parts->size,
                              .subclass = inside->subclass,
                              .count = inside->count,
                              .names = inside->name_texts,
                              .tensors = inside->tensors,
                              .metadata = inside->metadata,
                              .storage_offset = wk_box_int(wrapper->geo.offset),
                              .dtype = wk_box_int(wrapper->geo.dtype),
                              .device = inside->device,
                              .layout = wk_box_int(inside->layout)};
  return true;
}

static bool has_data(void *unused, wk_tensor *plain) {
  (void)unused;
  return !wk_tensor_is_fake(plain);
}

wk_tensor *wk_wrapper_unflatten(const wk_wrapper_parts *parts, wk_box sizes, wk_box strides) {
  if (!check_parts(parts)) return NULL;
  for (int i = 0; !(is_given(sizes) && is_given(strides)) && i < parts->count; i++)
    if (!wk_tensor_visit_plain(parts->tensors[i], has_data, NULL))
      return wk_fail_null(WK_ERR_ARGUMENT,
                          "'%s' is fake, so the outer sizes and strides of the %s must be given",
                          parts->names[i], parts->subclass->name);
  wk_wrapper_parts whole = *parts;
  whole.sizes = sizes;
  whole.strides = strides;
  return wk_wrapper_from_parts(&whole);
}
