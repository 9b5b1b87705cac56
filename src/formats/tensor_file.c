/* Chooses among the formats of tensor files. */
#include "formats/tensor_file.h"

#include <strings.h>

#include "base/error.h"
#include "formats/bytes.h"
#include "formats/npy.h"
#include "formats/pickle.h"
#include "formats/safetensors.h"
#include "formats/sniff.h"
#include "formats/torch_save.h"
#include "prims/copy.h"
#include "tensor/wrapper.h"

static bool check_plain(wk_box value) {
  const char *name = wk_pickle_class(value);
  return !name ||
         wk_fail(
             WK_ERR_UNSUPPORTED,
             "its pickle calls %s; only tensors and plain data are read, so save a state_dict()",
             name);
}

/* Adds the tensors of `saved` under names that start with `name`. Other data is passed over. */
static bool collect_tensors(wk_dict *tensors, const wk_dict *saved, wk_text *name) {
  size_t prefix = name->length;
  for (int i = 0; i < saved->keys->count; i++) {
    wk_box key = saved->keys->at[i], value = saved->values->at[i];
    if (!check_plain(value)) return false;
    name->length = prefix;
    if (prefix) wk_text_printf(name, ".");
    if (key.kind == WK_BOX_STRING)
      wk_text_append(name, key.string->text, key.string->length);
    else
      wk_box_print(name, key);
    if (name->failed) return false;
    if (value.kind == WK_BOX_DICT && !collect_tensors(tensors, value.dict, name)) return false;
    if (value.kind != WK_BOX_TENSOR) continue;
    key = wk_box_string(wk_text_string(name), name->length);
    if (!wk_box_ok(key) || !wk_dict_set(tensors, key, value)) return false;
  }
  return true;
}

static wk_box read_state_dict(wk_blob *blob, wk_storage_kind kind) {
  wk_box saved = wk_torch_save_read(wk_zip_open(blob), kind);
  if (!wk_box_ok(saved) || saved.kind == WK_BOX_TENSOR) return saved;
  if (!check_plain(saved)) return WK_INVALID;
  if (saved.kind != WK_BOX_DICT)
    return WK_FAIL_BOX(WK_ERR_FORMAT, "it holds a %s, and not a tensor or a dict of tensors",
                       wk_box_kind_name(saved.kind));
  wk_box tensors = wk_box_dict();
  wk_text name = {0};
  bool collected = wk_box_ok(tensors) && collect_tensors(tensors.dict, saved.dict, &name);
  wk_text_free(&name);
  return collected ? tensors : WK_INVALID;
}

static wk_box read_any(wk_blob *blob, wk_storage_kind kind) {
  wk_format format = wk_format_sniff(blob);
  switch (format) {
    case WK_FORMAT_NPY: return wk_box_tensor(wk_npy_read(blob, kind));
    case WK_FORMAT_NPZ: return wk_npz_read(wk_zip_open(blob), kind);
    case WK_FORMAT_SAFETENSORS: return wk_safetensors_read(blob, kind);
    case WK_FORMAT_TORCH_SAVE: return read_state_dict(blob, kind);
    default:
      wk_format_refuse(format, "a file of tensors (.npy, .npz, safetensors or a state dict)");
      return WK_INVALID;
  }
}

wk_box wk_tensor_file_read(wk_blob *blob, wk_storage_kind kind) {
  if (!blob || wk_failed()) return WK_INVALID;
  wk_scope scope = wk_scope_begin();
  return wk_scope_end_box(scope, read_any(blob, kind));
}

static bool has_ending(const char *path, const char *ending) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, ending) == 0;
}

/* The same tensors, row-major and of dtypes that the format has. */
static wk_dict *make_storable(const wk_dict *tensors, bool has_bfloat16) {
  wk_box storable = wk_box_dict();
  for (int i = 0; wk_box_ok(storable) && i < tensors->keys->count; i++) {
    wk_box name = tensors->keys->at[i];
    wk_tensor *tensor = wk_unbox_tensor(tensors->values->at[i]);
    if (name.kind != WK_BOX_STRING || !tensor || wk_tensor_is_fake(tensor))
      return wk_fail_null(WK_ERR_ARGUMENT, "only named tensors that have data can be written");
    if (tensor->wrapper)
      return wk_fail_null(WK_ERR_UNSUPPORTED, "'%s' is a %s, and a file holds only plain tensors",
                          name.string->text, tensor->wrapper->subclass->name);
    if (tensor->geo.dtype == WK_BFLOAT16 && !has_bfloat16)
      tensor = wk_tensor_cast(tensor, WK_FLOAT32);
    tensor = wk_tensor_contiguous(tensor);
    if (!tensor || !wk_dict_set(storable.dict, name, wk_box_tensor(tensor))) return NULL;
  }
  return storable.dict;
}

static bool write_any(const char *path, const wk_dict *tensors) {
  bool npy = has_ending(path, ".npy"), npz = has_ending(path, ".npz");
  if (npy && tensors->keys->count != 1)
    return wk_fail(WK_ERR_ARGUMENT,
                   "%s: an .npy file holds one tensor, and there are %d; use .npz or .safetensors",
                   path, tensors->keys->count);
  tensors = make_storable(tensors, !npy && !npz);
  wk_writer *file = tensors ? wk_writer_open(path) : NULL;
  if (!file) return false;
  bool written = npy   ? wk_npy_write(file, tensors->values->at[0].tensor)
                 : npz ? wk_npz_write(file, tensors)
                       : wk_safetensors_write(file, tensors);
  return written && wk_writer_commit(file);
}

bool wk_tensor_file_write(const char *path, const wk_dict *tensors) {
  if (!tensors || wk_failed()) return false;
  wk_scope scope = wk_scope_begin();
  bool written = write_any(path, tensors);
  wk_scope_end(scope, NULL);
  return written;
}
