/* The header maps each name to its dtype, its shape and the range of its bytes in the data. */
#include "formats/safetensors.h"

#include "base/error.h"
#include "formats/bytes.h"
#include "formats/json.h"

enum { LENGTH_SIZE = 8 };

/* "C128" is Wick's own: the format has no name for complex128. */
static const char metadata_key[] = "__metadata__";

static const char *const dtype_names[WK_DTYPE_LIMIT] = {
    [WK_BOOL] = "BOOL",   [WK_UINT8] = "U8",    [WK_INT8] = "I8",       [WK_INT16] = "I16",
    [WK_INT32] = "I32",   [WK_INT64] = "I64",   [WK_FLOAT16] = "F16",   [WK_BFLOAT16] = "BF16",
    [WK_FLOAT32] = "F32", [WK_FLOAT64] = "F64", [WK_COMPLEX64] = "C64", [WK_COMPLEX128] = "C128",
};
/* By size in bytes. */
static const char *const unsigned_names[] = {[2] = "U16", [4] = "U32", [8] = "U64"};

bool wk_safetensors_has_signature(const wk_blob *blob) {
  return blob->size > LENGTH_SIZE && wk_field_read(blob->data, LENGTH_SIZE) <= UINT32_MAX &&
         blob->data[LENGTH_SIZE] == '{';
}

static int find_name(const char *const *names, int count, const char *name) {
  for (int i = 0; i < count; i++)
    if (names[i] && strcmp(names[i], name) == 0) return i;
  return -1;
}

static bool read_shape(const wk_json *shape, wk_dtype dtype, wk_geometry *geo) {
  int64_t sizes[WK_MAX_RANK];
  int rank = wk_json_count(shape);
  for (int d = 0; d < rank && d < WK_MAX_RANK; d++) sizes[d] = wk_json_int(wk_json_at(shape, d));
  return !wk_failed() && wk_geometry_init(geo, dtype, rank, sizes);
}

/* `unclaimed` is how much of the data the tensors so far have left. */
static wk_tensor *read_tensor(const wk_json *entry, wk_blob *data, uint64_t *unclaimed,
                              wk_storage_kind kind) {
  const char *name = wk_json_get_string(entry, "dtype");
  int dtype = find_name(dtype_names, WK_COUNT(dtype_names), name);
  int size = dtype >= 0 ? wk_dtypes[dtype].size
                        : find_name(unsigned_names, WK_COUNT(unsigned_names), name);
  if (size < 0) return wk_fail_null(WK_ERR_UNSUPPORTED, "Wick lacks its dtype %s", name);

  const wk_json *range = wk_json_get(entry, "data_offsets");
  uint64_t begin = (uint64_t)wk_json_int(wk_json_at(range, 0));
  uint64_t bytes = (uint64_t)wk_json_int(wk_json_at(range, 1)) - begin;
  wk_geometry geo;
  if (!read_shape(wk_json_get(entry, "shape"), dtype >= 0 ? (wk_dtype)dtype : WK_INT64, &geo))
    return NULL;
  if (bytes != (uint64_t)wk_geometry_numel(&geo) * (uint64_t)size)
    return wk_fail_null(WK_ERR_FORMAT, "it has %lld bytes, which does not suit %s %s",
                        (long long)bytes, name, wk_sizes_text(&geo).text);

  wk_blob *elements = wk_blob_slice(data, begin, bytes);
  if (elements && __builtin_sub_overflow(*unclaimed, bytes, unclaimed))
    return wk_fail_null(WK_ERR_FORMAT, "the bytes of its tensors overlap");
  wk_storage *storage = dtype >= 0 ? wk_storage_from_blob(elements, kind, size)
                                   : wk_storage_from_unsigned(elements, size, kind);
  return storage ? wk_tensor_over(storage, &geo) : NULL;
}

wk_box wk_safetensors_read(wk_blob *blob, wk_storage_kind kind) {
  if (!wk_blob_slice(blob, 0, LENGTH_SIZE)) return WK_INVALID;
  wk_blob *text = wk_blob_slice(blob, LENGTH_SIZE, wk_field_read(blob->data, LENGTH_SIZE));
  if (!text) return WK_INVALID;
  size_t start = LENGTH_SIZE + text->size;
  wk_blob *data = wk_blob_slice(blob, start, blob->size - start);
  const wk_json *header = wk_json_parse(text->data, text->size);

  wk_box tensors = wk_box_dict();
  uint64_t unclaimed = blob->size - start;
  for (wk_json_member entry = {0}; wk_json_next(header, &entry);) {
    if (strcmp(entry.key, metadata_key) == 0) continue;
    wk_tensor *tensor = read_tensor(entry.value, data, &unclaimed, kind);
    if (!tensor) return wk_error_prefix("tensor %s", entry.key), WK_INVALID;
    wk_box name = wk_box_text(entry.key);
    if (wk_box_ok(name)) wk_dict_set(tensors.dict, name, wk_box_tensor(tensor));
  }
  return wk_failed() ? WK_INVALID : tensors;
}

/* The data holds the tensors with the largest elements first, so that all are aligned with no gaps.
 * This finds where those of each element size start. */
static void place_groups(const wk_list *tensors, size_t starts[WK_LARGEST_ELEMENT + 1]) {
  for (int i = 0; i < tensors->count; i++)
    for (int size = wk_dtype_size(tensors->at[i].tensor->geo.dtype) / 2; size > 0; size /= 2)
      starts[size] += wk_tensor_bytes(tensors->at[i].tensor);
}

static wk_text make_header(const wk_dict *tensors) {
  size_t next[WK_LARGEST_ELEMENT + 1] = {0};
  place_groups(tensors->values, next);
  wk_text out = {0};
  wk_text_printf(&out, "{");
  for (int i = 0; i < tensors->keys->count; i++) {
    const wk_string *name = tensors->keys->at[i].string;
    const wk_tensor *tensor = tensors->values->at[i].tensor;
    size_t *offset = &next[wk_dtype_size(tensor->geo.dtype)], begin = *offset;
    *offset += wk_tensor_bytes(tensor);
    if (i) wk_text_printf(&out, ",");
    wk_text_quoted(&out, name->text, name->length);
    wk_text_printf(&out, ":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%zu,%zu]}",
                   dtype_names[tensor->geo.dtype], wk_sizes_text(&tensor->geo).text, begin,
                   *offset);
  }
  wk_text_printf(&out, "}%*s", (int)(LENGTH_SIZE - 1 - out.length % LENGTH_SIZE), "");
  return out;
}

static bool check_names(const wk_list *names) {
  for (int i = 0; i < names->count; i++) {
    const wk_string *name = names->at[i].string;
    if (!wk_is_utf8(name->text, name->length) || strcmp(name->text, metadata_key) == 0)
      return wk_fail(WK_ERR_ARGUMENT, "a safetensors file cannot hold a tensor named '%s'",
                     name->text);
  }
  return true;
}

bool wk_safetensors_write(wk_writer *file, const wk_dict *tensors) {
  if (!check_names(tensors->keys)) return false;
  wk_text header = make_header(tensors);
  wk_writer_append(file, &(uint64_t){header.length}, LENGTH_SIZE);
  wk_writer_append(file, header.data, header.length);
  wk_text_free(&header);
  for (int size = WK_LARGEST_ELEMENT; size > 0; size /= 2)
    for (int i = 0; i < tensors->values->count; i++) {
      const wk_tensor *tensor = tensors->values->at[i].tensor;
      if (wk_dtype_size(tensor->geo.dtype) == size)
        wk_writer_append(file, wk_tensor_address(tensor), wk_tensor_bytes(tensor));
    }
  return !wk_failed();
}
