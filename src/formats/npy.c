/* A file is a signature, a version, the length of a header, and the data. The header is a Python
 * literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }. */
#include "formats/npy.h"

#include <stdlib.h>

#include "base/error.h"
#include "formats/bytes.h"

static const char signature[] = "\x93NUMPY";
enum { VERSION_AT = 6, LENGTH_AT = 8, ALIGNMENT = 64 };

/* NumPy's letter for the kind of each dtype. */
static const char kinds[WK_DTYPE_LIMIT] = {
    [WK_BOOL] = 'b',    [WK_UINT8] = 'u',     [WK_INT8] = 'i',       [WK_INT16] = 'i',
    [WK_INT32] = 'i',   [WK_INT64] = 'i',     [WK_FLOAT16] = 'f',    [WK_FLOAT32] = 'f',
    [WK_FLOAT64] = 'f', [WK_COMPLEX64] = 'c', [WK_COMPLEX128] = 'c',
};

typedef struct element {
  wk_dtype dtype;
  int size;
  bool big_endian, wide_unsigned;
} element;

bool wk_npy_has_signature(const wk_blob *blob) { return wk_blob_starts_with(blob, signature); }

static bool fail_on_header(void) { return wk_fail(WK_ERR_FORMAT, "its .npy header is not valid"); }

/* Where the value of a key starts; at the end of the header if there is none. */
static const char *find_value(const char *header, const char *key) {
  const char *at = strstr(header, key);
  at = at ? strchr(at, ':') : NULL;
  return at ? at + 1 + strspn(at + 1, " ") : "";
}

static bool read_element(const char *text, element *found) {
  if (*text == '[') return wk_fail(WK_ERR_UNSUPPORTED, "it holds a structured array");
  if ((*text != '\'' && *text != '"') || strlen(text) < 4) return fail_on_header();
  char kind = text[2];
  long size = strtol(text + 3, NULL, 10);
  *found = (element){.dtype = WK_INT64, .size = (int)size, .big_endian = text[1] == '>'};
  found->wide_unsigned = kind == 'u' && (size == 2 || size == 4 || size == 8);
  for (int dtype = 0; dtype < WK_DTYPE_LIMIT; dtype++)
    if (kinds[dtype] == kind && wk_dtypes[dtype].size == size)
      return found->dtype = (wk_dtype)dtype, true;
  return found->wide_unsigned ||
         wk_fail(WK_ERR_UNSUPPORTED, "its dtype %.*s is not a kind of number that Wick has",
                 (int)strcspn(text, ",}"), text);
}

static bool read_shape(const char *text, wk_dtype dtype, wk_geometry *geo) {
  if (*text++ != '(') return fail_on_header();
  int64_t sizes[WK_MAX_RANK];
  int rank = 0;
  while (*(text += strspn(text, ", L")) != ')') {
    if (*text < '0' || *text > '9') return fail_on_header();
    if (rank == WK_MAX_RANK)
      return wk_fail(WK_ERR_UNSUPPORTED, "it has more than %d dimensions", WK_MAX_RANK);
    char *end;
    sizes[rank++] = strtoll(text, &end, 10);
    text = end;
  }
  return wk_geometry_init(geo, dtype, rank, sizes);
}

static wk_blob *swap_bytes(const wk_blob *blob, size_t size) {
  void *data;
  wk_blob *swapped = wk_blob_new(blob->size, &data);
  for (size_t start = 0; swapped && start < blob->size; start += size)
    for (size_t i = 0; i < size; i++)
      ((uint8_t *)data)[start + i] = blob->data[start + size - 1 - i];
  return swapped;
}

static void lay_out_column_major(wk_geometry *geo) {
  int order[WK_MAX_RANK];
  for (int d = 0; d < geo->rank; d++) order[d] = geo->rank - 1 - d;
  wk_geometry_lay_out(geo, order);
}

wk_tensor *wk_npy_read(wk_blob *blob, wk_storage_kind kind) {
  if (!blob) return NULL;
  if (!wk_npy_has_signature(blob) || blob->size < LENGTH_AT + 4) return fail_on_header(), NULL;
  int version = blob->data[VERSION_AT];
  if (version < 1 || version > 3)
    return wk_fail_null(WK_ERR_UNSUPPORTED, "it has the unknown .npy version %d", version);
  size_t length_size = version == 1 ? 2 : 4, start = LENGTH_AT + length_size;
  wk_blob *bytes = wk_blob_slice(blob, start, wk_field_read(blob->data + LENGTH_AT, length_size));
  wk_box header = bytes ? wk_box_string((const char *)bytes->data, bytes->size) : WK_INVALID;

  element type = {0};
  wk_geometry geo;
  if (!wk_box_ok(header) || !read_element(find_value(header.string->text, "descr"), &type) ||
      !read_shape(find_value(header.string->text, "shape"), type.dtype, &geo))
    return NULL;
  if (wk_after_prefix(find_value(header.string->text, "fortran_order"), "True"))
    lay_out_column_major(&geo);

  wk_blob *data = wk_blob_slice(blob, start + bytes->size,
                                (uint64_t)wk_geometry_numel(&geo) * (uint64_t)type.size);
  if (data && type.big_endian)
    data = swap_bytes(data, (size_t)type.size / (wk_dtype_is_complex(type.dtype) ? 2 : 1));
  wk_storage *storage = type.wide_unsigned ? wk_storage_from_unsigned(data, type.size, kind)
                                           : wk_storage_from_blob(data, kind, type.size);
  return storage ? wk_tensor_over(storage, &geo) : NULL;
}

wk_box wk_npz_read(const wk_zip *zip, wk_storage_kind kind) {
  wk_box tensors = zip ? wk_box_dict() : WK_INVALID;
  for (int i = 0; wk_box_ok(tensors) && i < zip->count; i++) {
    const wk_zip_member *member = &zip->members[i];
    const char *ending = strrchr(member->name, '.');
    if (!ending || strcmp(ending, ".npy") != 0) continue;
    wk_blob *content = wk_zip_read(zip, member);
    if (!content) return WK_INVALID;
    wk_tensor *tensor = wk_npy_read(content, kind);
    if (!tensor) return wk_error_prefix("member %s", member->name), WK_INVALID;
    const char *name = member->name - zip->folder_length;
    wk_box key = wk_box_string(name, (size_t)(ending - name));
    if (!wk_box_ok(key) || !wk_dict_set(tensors.dict, key, wk_box_tensor(tensor)))
      return WK_INVALID;
  }
  return tensors;
}

static wk_text make_header(const wk_geometry *geo) {
  int size = wk_dtype_size(geo->dtype);
  wk_text out = {0};
  wk_text_append(&out, signature, VERSION_AT);
  wk_field_append(&out, 1, 4); /* version 1.0, and room for the length */
  wk_text_printf(&out, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                 size == 1 ? '|' : '<', kinds[geo->dtype], size);
  for (int d = 0; d < geo->rank; d++)
    wk_text_printf(&out, d ? ", %lld" : "%lld", (long long)geo->sizes[d]);
  wk_text_printf(&out, geo->rank == 1 ? ",), }" : "), }");
  wk_text_printf(&out, "%*s\n", (int)(ALIGNMENT - 1 - out.length % ALIGNMENT), "");
  if (!out.failed)
    memcpy(out.data + LENGTH_AT, &(uint16_t){(uint16_t)(out.length - LENGTH_AT - 2)}, 2);
  return out;
}

bool wk_npy_write(wk_writer *file, const wk_tensor *tensor) {
  wk_text header = make_header(&tensor->geo);
  wk_writer_append(file, header.data, header.length);
  wk_text_free(&header);
  return wk_writer_append(file, wk_tensor_address(tensor), wk_tensor_bytes(tensor));
}

bool wk_npz_write(wk_writer *file, const wk_dict *tensors) {
  wk_zip_writer zip = {file};
  for (int i = 0; i < tensors->keys->count && !wk_failed(); i++) {
    const wk_tensor *tensor = tensors->values->at[i].tensor;
    wk_text name = {0}, header = make_header(&tensor->geo);
    wk_text_printf(&name, "%s.npy", tensors->keys->at[i].string->text);
    if (!wk_failed())
      wk_zip_append(&zip, name.data, &header, wk_tensor_address(tensor), wk_tensor_bytes(tensor));
    wk_text_free(&name);
    wk_text_free(&header);
  }
  return wk_zip_finish(&zip);
}
