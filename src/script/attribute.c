/* What follows a dot and is not called: torch.float32, x.shape, x.max(0).values, finfo(d).eps. */
#include <float.h>
#include <math.h>

#include "script/compiler.h"
#include "tensor/dtype.h"

typedef struct named_int {
  const char *name;
  int value;
} named_int;

static const named_int dtype_aliases[] = {{"float", WK_FLOAT32},    {"double", WK_FLOAT64},
                                          {"half", WK_FLOAT16},     {"long", WK_INT64},
                                          {"int", WK_INT32},        {"short", WK_INT16},
                                          {"cfloat", WK_COMPLEX64}, {"cdouble", WK_COMPLEX128}};

/* By PyTorch's numbers. */
static const named_int layouts_and_formats[] = {{"strided", 0},
                                                {"contiguous_format", 0},
                                                {"preserve_format", 1},
                                                {"channels_last", 2},
                                                {"channels_last_3d", 3}};

static int find_named(const named_int *table, int count, const char *name) {
  for (int i = 0; i < count; i++)
    if (wk_same_text(name, table[i].name)) return table[i].value;
  return -1;
}

int wk_dtype_by_name(const char *name) {
  wk_dtype dtype;
  if (wk_dtype_from_name(name, &dtype)) return (int)dtype;
  return find_named(dtype_aliases, WK_COUNT(dtype_aliases), name);
}

wk_value *wk_emit_named_constant(wk_compiler *c, const char *path) {
  static const struct {
    const char *name;
    double value;
  } reals[] = {{"pi", M_PI}, {"e", M_E}, {"tau", 2 * M_PI}, {"inf", INFINITY}, {"nan", NAN}};
  const char *in_torch = wk_after_prefix(path, "torch.");
  const char *name = in_torch ? in_torch : wk_after_prefix(path, "math.");
  for (int i = 0; name && i < WK_COUNT(reals); i++)
    if (wk_same_text(name, reals[i].name)) return wk_emit_constant(c, wk_box_float(reals[i].value));
  if (!in_torch) return NULL;

  int number = find_named(layouts_and_formats, WK_COUNT(layouts_and_formats), name);
  if (number >= 0) return wk_emit_int(c, number);
  number = wk_dtype_by_name(name);
  wk_value *dtype = number >= 0 ? wk_emit_int(c, number) : NULL;
  if (dtype) dtype->name = "dtype"; /* which tells x.view(dtype) from x.view(size) */
  return dtype;
}

static wk_value *emit_dtype_in(wk_compiler *c, wk_value *dtype, wk_dtype_set set) {
  wk_value *shifted = wk_emit_binary(c, ">>", wk_emit_int(c, set), dtype);
  return wk_emit_truth(c, wk_emit_binary(c, "&", shifted, wk_emit_int(c, 1)));
}

/* The fact of torch.finfo called `name`; invalid if there is none. */
static wk_box floating_fact(wk_dtype dtype, const char *name) {
  static const struct {
    double eps, max, tiny;
  } limits[WK_DTYPE_LIMIT] = {[WK_FLOAT16] = {0x1p-10, 0x1.ffcp15, 0x1p-14},
                              [WK_BFLOAT16] = {0x1p-7, 0x1.fep127, FLT_MIN},
                              [WK_FLOAT32] = {FLT_EPSILON, FLT_MAX, FLT_MIN},
                              [WK_FLOAT64] = {DBL_EPSILON, DBL_MAX, DBL_MIN}};
  wk_dtype real = wk_dtypes[dtype].real;
  if (wk_same_text(name, "eps")) return wk_box_float(limits[real].eps);
  if (wk_same_text(name, "max")) return wk_box_float(limits[real].max);
  if (wk_same_text(name, "min")) return wk_box_float(-limits[real].max);
  if (wk_same_text(name, "tiny") || wk_same_text(name, "smallest_normal"))
    return wk_box_float(limits[real].tiny);
  return wk_same_text(name, "bits") ? wk_box_int(8LL * wk_dtype_size(real)) : WK_INVALID;
}

static wk_box integer_fact(wk_dtype dtype, const char *name) {
  int bits = 8 * (int)wk_min(wk_max(wk_dtype_size(dtype), 1), 8);
  int64_t max = dtype == WK_UINT8 ? UINT8_MAX : INT64_MAX >> (64 - bits);
  if (wk_same_text(name, "max")) return wk_box_int(max);
  if (wk_same_text(name, "min")) return wk_box_int(dtype == WK_UINT8 ? 0 : -max - 1);
  return wk_same_text(name, "bits") ? wk_box_int(bits) : WK_INVALID;
}

static wk_box size_fact(wk_dtype dtype, const char *name) {
  return wk_same_text(name, "itemsize") ? wk_box_int(wk_dtype_size(dtype)) : WK_INVALID;
}

/* Looks a fact up, at run time, in a constant list that has it for every dtype. */
static wk_value *emit_dtype_fact(wk_compiler *c, wk_value *dtype, const char *name,
                                 wk_box (*fact)(wk_dtype, const char *), wk_dtype_set accepted) {
  wk_box facts[WK_DTYPE_LIMIT];
  for (int i = 0; i < WK_DTYPE_LIMIT; i++) facts[i] = fact((wk_dtype)i, name);
  if (!wk_box_ok(facts[0])) return NULL;
  const wk_type *type = wk_type_simple(facts[0].kind == WK_BOX_INT ? WK_TYPE_INT : WK_TYPE_FLOAT);
  wk_emit_check(c, emit_dtype_in(c, dtype, accepted), "this dtype does not have that attribute");
  wk_box list = wk_box_list(facts, WK_DTYPE_LIMIT);
  return WK_EMIT(c, "aten::__getitem__", wk_block_add_constant(c->block, list, wk_type_list(type)),
                 dtype);
}

/* Each of these gives NULL, with no error, for a name that it does not have. */

static wk_value *dtype_attribute(wk_compiler *c, wk_value *dtype, const char *name) {
  if (wk_same_text(name, "is_floating_point")) return emit_dtype_in(c, dtype, WK_SET_FLOATING);
  if (wk_same_text(name, "is_complex")) return emit_dtype_in(c, dtype, WK_SET_COMPLEX);
  return emit_dtype_fact(c, dtype, name, size_fact, WK_SET_ALL);
}

static wk_value *tensor_attribute(wk_compiler *c, wk_value *tensor, const char *name) {
  static const struct {
    const char *name, *op;
  } properties[] = {{"shape", "aten::size"},
                    {"ndim", "aten::dim"},
                    {"dtype", "prim::dtype"},
                    {"device", "prim::device"},
                    {"layout", "prim::layout"},
                    {"T", "aten::numpy_T"},
                    {"H", "aten::matrix_H"},
                    {"mT", "aten::mT"},
                    {"mH", "aten::mH"},
                    {"real", "aten::real"},
                    {"imag", "aten::imag"},
                    {"data", "aten::detach"},
                    {"itemsize", "aten::element_size"},
                    {"requires_grad", "prim::requires_grad"}};
  for (int i = 0; i < WK_COUNT(properties); i++)
    if (wk_same_text(name, properties[i].name)) return WK_EMIT(c, properties[i].op, tensor);
  return NULL;
}

static wk_value *named_result(wk_compiler *c, wk_value *tuple, const char *name) {
  const wk_node *node = wk_made_by(tuple, WK_NODE_OPERATOR);
  for (int i = 0; node && i < node->op->schema->result_count; i++) {
    if (!wk_same_text(name, node->op->schema->results[i].name)) continue;
    wk_value **items = wk_emit_unpack(c, tuple, tuple->type->count);
    return items ? items[i] : NULL;
  }
  return NULL;
}

static wk_value *lower_limit(wk_compiler *c, const wk_syntax *node, bool floating) {
  const wk_syntax *argument = node->left->items;
  if (wk_syntax_count(argument) != 1) return WK_REFUSE(c, "finfo and iinfo take one dtype");
  wk_value *dtype =
      wk_coerce(c, wk_lower_expression(c, argument), wk_type_simple(WK_TYPE_INT), "a dtype");
  wk_value *limit = floating ? emit_dtype_fact(c, dtype, node->text, floating_fact,
                                               WK_SET_FLOATING | WK_SET_COMPLEX)
                             : emit_dtype_fact(c, dtype, node->text, integer_fact, WK_SET_INTEGER);
  return limit ? limit : WK_REFUSE(c, "there is no limit called '%s'", node->text);
}

wk_value *wk_lower_attribute(wk_compiler *c, const wk_syntax *node) {
  wk_reference callee;
  if (node->left->kind == WK_SYNTAX_CALL && wk_compiler_resolve(c, node->left->left, &callee)) {
    bool floating = wk_same_text(callee.path, "torch.finfo");
    if (floating || wk_same_text(callee.path, "torch.iinfo")) return lower_limit(c, node, floating);
  }
  wk_value *owner = wk_lower_expression(c, node->left), *value = NULL;
  if (!owner) return NULL;
  if (wk_value_is_object(c, owner)) return wk_emit_get_attribute(c, owner, node->text);
  if (wk_value_is(owner, WK_TYPE_TENSOR)) value = tensor_attribute(c, owner, node->text);
  if (wk_value_is(owner, WK_TYPE_TUPLE)) value = named_result(c, owner, node->text);
  if (wk_value_is(owner, WK_TYPE_INT)) value = dtype_attribute(c, owner, node->text);
  return value ? value : WK_REFUSE(c, "%s has no attribute '%s'", owner->type->text, node->text);
}
