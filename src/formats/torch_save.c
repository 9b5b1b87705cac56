/* The fixed list of names that PyTorch's pickles use to rebuild tensors. */
#include "formats/torch_save.h"

#include "base/error.h"
#include "formats/bytes.h"
#include "formats/custom_classes.h"
#include "formats/pickle.h"
#include "subclasses/affine.h"

typedef struct reader {
  wk_pickle_hooks hooks;
  const wk_zip *zip;
  const char *name;          /* of the pickle, and of the folder of its storages */
  wk_torch_classes *classes; /* optional */
  wk_storage_kind kind;
  wk_map storages; /* by key; the pickle's scope keeps both alive */
} reader;

static const struct {
  const char *name;
  wk_dtype dtype;
} storage_classes[] = {
    {"FloatStorage", WK_FLOAT32},
    {"DoubleStorage", WK_FLOAT64},
    {"HalfStorage", WK_FLOAT16},
    {"BFloat16Storage", WK_BFLOAT16},
    {"LongStorage", WK_INT64},
    {"IntStorage", WK_INT32},
    {"ShortStorage", WK_INT16},
    {"CharStorage", WK_INT8},
    {"ByteStorage", WK_UINT8},
    {"BoolStorage", WK_BOOL},
    {"ComplexFloatStorage", WK_COMPLEX64},
    {"ComplexDoubleStorage", WK_COMPLEX128},
    {"UntypedStorage", WK_UINT8},
    {"QInt8Storage", WK_INT8},
    {"QUInt8Storage", WK_UINT8},
    {"QInt32Storage", WK_INT32},
    {"QUInt4x2Storage", WK_UINT8},
};

/* From a global that names a storage class or a dtype. */
static bool read_dtype(const wk_string *global, wk_dtype *dtype) {
  const char *dot = strrchr(global->text, '.'), *name = dot ? dot + 1 : global->text;
  for (int i = 0; i < WK_COUNT(storage_classes); i++)
    if (strcmp(name, storage_classes[i].name) == 0) return *dtype = storage_classes[i].dtype, true;
  return wk_dtype_from_name(name, dtype) ||
         wk_fail(WK_ERR_UNSUPPORTED, "it holds a tensor of %s, which Wick lacks", global->text);
}

/* Whether the list starts with values of the kinds that `pattern` spells: string, int, real number,
 * Tensor, tuple (in parentheses) or anything (.). */
static bool matches(const wk_list *list, const char *pattern) {
  static const char letters[] = {
      [WK_BOX_STRING] = 's', [WK_BOX_INT] = 'i',   [WK_BOX_FLOAT] = 'r',
      [WK_BOX_TENSOR] = 'T', [WK_BOX_TUPLE] = '(', [WK_BOX_CALLABLE] = 0};
  if ((size_t)list->count < strlen(pattern)) return false;
  for (int i = 0; pattern[i]; i++)
    if (pattern[i] != '.' && pattern[i] != letters[list->at[i].kind]) return false;
  return true;
}

/* Gives each 4-bit level a byte of its own. */
static wk_storage *split_nibbles(const wk_storage *packed) {
  wk_storage *levels = packed ? wk_storage_new(2 * packed->bytes) : NULL;
  if (!levels) return NULL;
  for (size_t i = 0; i < levels->bytes; i++)
    ((uint8_t *)levels->data)[i] = ((const uint8_t *)packed->data)[i / 2] >> i % 2 * 4 & 0xf;
  levels->kind = packed->kind;
  return levels;
}

/* ("storage", class, key, device, count) gives a flat tensor over the whole storage. The device is
 * ignored, so that what was saved on a GPU loads. */
static wk_box load_storage(wk_pickle_hooks *hooks, wk_box id) {
  reader *r = (reader *)hooks;
  if (id.kind != WK_BOX_TUPLE || !matches(id.list, "sss"))
    return WK_FAIL_BOX(WK_ERR_FORMAT, "its pickle refers to something that is not a storage");
  wk_dtype dtype = WK_UINT8;
  if (!read_dtype(id.list->at[1].string, &dtype)) return WK_INVALID;

  const wk_string *key = id.list->at[2].string;
  size_t length = strlen(key->text); /* a member's name ends at a NUL too */
  wk_storage *storage = wk_map_get(&r->storages, key->text, length);
  if (!storage) {
    wk_blob *bytes = wk_zip_read_named(r->zip, "%s/%s", r->name, key->text);
    storage = wk_storage_from_blob(bytes, r->kind, WK_LARGEST_ELEMENT);
    if (wk_ends_with(id.list->at[1].string->text, "QUInt4x2Storage"))
      storage = split_nibbles(storage);
    if (!storage || !wk_map_put(&r->storages, key->text, length, storage)) return WK_INVALID;
  }
  return wk_box_tensor(wk_tensor_over_all(storage, dtype));
}

static int read_ints(const wk_list *list, int64_t values[WK_MAX_RANK]) {
  for (int i = 0; i < list->count; i++) {
    if (i == WK_MAX_RANK || list->at[i].kind != WK_BOX_INT) return -1;
    values[i] = list->at[i].integer;
  }
  return list->count;
}

/* Lazy conjugation or negation, which PyTorch saves as a dict of flags. */
static bool has_view_flags(const wk_list *args) {
  wk_box last = args->at[args->count - 1];
  return args->count > 6 && last.kind == WK_BOX_DICT && last.dict->keys->count > 0;
}

/* (storage, offset, sizes, strides, requires_grad, hooks), and in version 3 a dtype. */
static wk_box rebuild_tensor(const wk_list *args) {
  wk_tensor *flat = args->at[0].tensor;
  if (flat->wrapper) return WK_FAIL_BOX(WK_ERR_FORMAT, "its pickle takes a tensor for a storage");
  wk_geometry geo = {.dtype = flat->geo.dtype, .offset = args->at[1].integer};
  geo.rank = read_ints(args->at[2].list, geo.sizes);
  if (geo.rank < 0 || read_ints(args->at[3].list, geo.strides) != geo.rank)
    return WK_FAIL_BOX(WK_ERR_FORMAT, "its pickle gives a tensor invalid sizes or strides");
  if (matches(args, "......s") && !read_dtype(args->at[6].string, &geo.dtype)) return WK_INVALID;
  if (has_view_flags(args))
    return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "it holds a lazily conjugated or negated tensor; call "
                                           "resolve_conj() and resolve_neg() before saving");
  return wk_box_tensor(wk_tensor_view(flat, &geo));
}

/* As a plain tensor, with (scheme, scale, zero point) or (scheme, scales, zero points, axis) after
 * its strides. */
static wk_box rebuild_quantized(const wk_list *args) {
  wk_box plain = wk_box_tuple(args->at, 4);
  wk_tensor *levels = wk_box_ok(plain) ? wk_unbox_tensor(rebuild_tensor(plain.list)) : NULL;
  const wk_list *parameters = args->at[4].list;
  const wk_box *at = parameters->at;
  if (matches(parameters, "sri")) return wk_box_tensor(wk_affine_per_tensor(levels, at[1], at[2]));
  if (matches(parameters, "sTTi"))
    return wk_box_tensor(wk_affine_per_channel(levels, at[1].tensor, at[2].tensor, at[3].integer));
  return WK_FAIL_BOX(WK_ERR_FORMAT, "its pickle gives a quantized tensor invalid parameters");
}

static wk_box rebuild_wrapper(const wk_list *args) {
  return wk_pickle_instance(args->at[0].string->text, args);
}

static wk_box construct(const char *name, const wk_list *args);

/* (function, class, its arguments, attributes). */
static wk_box rebuild_from_type(const wk_list *args) {
  const char *function = args->at[0].string->text;
  wk_box value = construct(function, args->at[2].list);
  if (!wk_pickle_class(value)) return value;
  /* An instance that is not new could be a part of its own attributes. */
  if (wk_references(value.object) > 1) return WK_FAIL_BOX(WK_ERR_FORMAT, "its pickle is malformed");
  return wk_pickle_set_state(value, args->at[3]) ? value : WK_INVALID;
}

static wk_box make_dict(const wk_list *args) {
  (void)args;
  return wk_box_dict();
}

static wk_box make_complex(const wk_list *args) {
  return wk_box_complex(args->at[0].real, args->at[1].real);
}

static wk_box first_argument(const wk_list *args) { return args->at[0]; }

static const struct {
  const char *name, *pattern;
  wk_box (*construct)(const wk_list *args);
} constructors[] = {
    {"torch._utils._rebuild_tensor", "Ti((", rebuild_tensor},
    {"torch._utils._rebuild_tensor_v2", "Ti((", rebuild_tensor},
    {"torch._utils._rebuild_tensor_v3", "Ti((..s", rebuild_tensor},
    {"torch._utils._rebuild_qtensor", "Ti(((", rebuild_quantized},
    {"torch._utils._rebuild_parameter", "T", first_argument},
    {"torch._utils._rebuild_parameter_with_state", "T", first_argument},
    {"torch._utils._rebuild_wrapper_subclass", "s", rebuild_wrapper},
    {"torch._tensor._rebuild_from_type_v2", "ss(.", rebuild_from_type},
    {"torch.jit._pickle.build_boollist", ".", first_argument},
    {"torch.jit._pickle.build_doublelist", ".", first_argument},
    {"torch.jit._pickle.build_intlist", ".", first_argument},
    {"torch.jit._pickle.build_tensorlist", ".", first_argument},
    {"torch.jit._pickle.restore_type_tag", ".", first_argument},
    {"torch.Size", "(", first_argument},
    {"torch.device", "s", first_argument},
    {"torch.serialization._get_layout", "s", first_argument},
    {"_codecs.encode", "s", first_argument},
    {"collections.OrderedDict", "", make_dict},
    {"collections.defaultdict", "", make_dict},
    {"collections.Counter", ".", first_argument},
    {"__builtin__.bytearray", "s", first_argument},
    {"builtins.bytearray", "s", first_argument},
    {"__builtin__.set", ".", first_argument},
    {"builtins.set", ".", first_argument},
    {"__builtin__.complex", "rr", make_complex},
    {"builtins.complex", "rr", make_complex},
};

static wk_box construct(const char *name, const wk_list *args) {
  for (int i = 0; i < WK_COUNT(constructors); i++)
    if (strcmp(name, constructors[i].name) == 0 && matches(args, constructors[i].pattern))
      return constructors[i].construct(args);
  return wk_pickle_instance(name, args);
}

static wk_box build(wk_pickle_hooks *hooks, wk_box instance, wk_box state) {
  reader *r = (reader *)hooks;
  const char *name = wk_pickle_class(instance);
  const char *custom = wk_after_prefix(name, WK_CUSTOM_CLASS_PREFIX);
  if (custom) return wk_custom_class_restore(custom, state);
  if (r->classes) return r->classes->restore(r->classes, name, state);
  return wk_pickle_set_state(instance, state) ? instance : WK_INVALID;
}

bool wk_torch_check_byte_order(const wk_zip *zip) {
  const wk_zip_member *member = wk_zip_find(zip, "byteorder");
  if (!member) return true;
  wk_blob *order = wk_zip_read(zip, member);
  return order && (wk_blob_starts_with(order, "little") ||
                   wk_fail(WK_ERR_UNSUPPORTED, "it was saved on a big-endian machine"));
}

static wk_box read_pickle(reader r) {
  wk_blob *pickle =
      r.zip && wk_torch_check_byte_order(r.zip) ? wk_zip_read_named(r.zip, "%s.pkl", r.name) : NULL;
  if (!pickle) return WK_INVALID;
  r.hooks = (wk_pickle_hooks){load_storage, construct, build};
  wk_box value = wk_pickle_load(pickle->data, pickle->size, &r.hooks);
  wk_map_free(&r.storages);
  return value;
}

wk_box wk_torch_save_read(const wk_zip *zip, wk_storage_kind kind) {
  return read_pickle((reader){.zip = zip, .name = "data", .kind = kind});
}

wk_box wk_torch_pickle_read(const wk_zip *zip, const char *name, wk_torch_classes *classes) {
  return read_pickle(
      (reader){.zip = zip, .name = name, .classes = classes, .kind = WK_STORAGE_WEIGHT});
}
