/* The arithmetic of reductions. It is Wick's own, since MPI has no 16-bit floats, and promises no
 * order of summation: not even the same one on every rank. */
#include <stdalign.h>

#include "dist/collectives.h"
#include "kernels/rows.h"

enum { BLOCK = 512, WIDEST = 8 };
enum {
  INEXACT = WK_SET_FLOATING | WK_SET_COMPLEX,
  EXACT = WK_SET_BOOL | WK_SET_INTEGER,
};

static const struct {
  const char *name;
  wk_dtype_set dtypes;
  wk_opcode opcode, boolean_opcode;
} ops[] = {
    [WK_GROUP_SUM] = {"sum", WK_SET_ALL, WK_OPCODE_ADD, WK_OPCODE_OR},
    [WK_GROUP_AVG] = {"avg", INEXACT, WK_OPCODE_ADD},
    [WK_GROUP_PRODUCT] = {"product", WK_SET_REAL, WK_OPCODE_MUL, WK_OPCODE_AND},
    [WK_GROUP_MIN] = {"min", WK_SET_REAL, WK_OPCODE_MINIMUM, WK_OPCODE_AND},
    [WK_GROUP_MAX] = {"max", WK_SET_REAL, WK_OPCODE_MAXIMUM, WK_OPCODE_OR},
    [WK_GROUP_BAND] = {"band", EXACT, WK_OPCODE_AND, WK_OPCODE_AND},
    [WK_GROUP_BOR] = {"bor", EXACT, WK_OPCODE_OR, WK_OPCODE_OR},
    [WK_GROUP_BXOR] = {"bxor", EXACT, WK_OPCODE_XOR, WK_OPCODE_XOR},
};

const char *wk_group_op_name(wk_group_op op) {
  return (unsigned)op < WK_COUNT(ops) ? ops[op].name : NULL;
}

bool wk_group_op_parse(const char *name, wk_dtype dtype, wk_group_op *op) {
  for (int i = 0; i < WK_COUNT(ops); i++) {
    if (strcmp(ops[i].name, name) != 0) continue;
    *op = (wk_group_op)i;
    return wk_dtype_check(dtype, ops[i].dtypes) || wk_error_prefix("%s", name);
  }
  return wk_fail(WK_ERR_ARGUMENT,
                 "'%s' is no reduction: choose sum, avg, product, min, max, band, bor or bxor",
                 name);
}

static wk_row_fn *row_for(wk_group_op op, wk_dtype wide) {
  const wk_row_table *rows = wk_rows_kernels();
  if (wide == WK_BOOL) return rows->boolean[ops[op].boolean_opcode];
  return (wide == WK_INT64     ? rows->i64
          : wide == WK_FLOAT32 ? rows->f32
                               : rows->f64)[ops[op].opcode];
}

typedef union block {
  alignas(WK_CACHE_LINE) char bytes[BLOCK * WIDEST];
  float f32[BLOCK];
  double f64[BLOCK];
} block;

/* Fills the block with `divisor`, and returns the row that divides by it. */
static wk_row_fn *prepare_division(block *divisors, wk_dtype wide, int divisor) {
  for (int i = 0; wide == WK_FLOAT32 && i < BLOCK; i++) divisors->f32[i] = (float)divisor;
  for (int i = 0; wide == WK_FLOAT64 && i < BLOCK; i++) divisors->f64[i] = divisor;
  return (wide == WK_FLOAT32 ? wk_rows_kernels()->f32 : wk_rows_kernels()->f64)[WK_OPCODE_DIV];
}

/* Copies where the dtypes are the same. */
static void convert(void *to, wk_dtype to_dtype, const void *from, wk_dtype dtype, int64_t count) {
  if (dtype == to_dtype)
    memcpy(to, from, (size_t)(count * wk_dtype_size(dtype)));
  else
    wk_moves_kernels()->convert[dtype][to_dtype](to, &from, count);
}

void wk_group_op_apply(wk_group_op op, wk_dtype dtype, void *result, const char *const *terms,
                       int term_count, int64_t count) {
  if (wk_dtype_is_complex(dtype)) count *= 2;
  dtype = wk_dtypes[dtype].real;
  wk_dtype wide =
      wk_dtype_category(dtype) == WK_CATEGORY_INTEGER ? WK_INT64 : wk_dtype_widened(dtype);
  wk_row_fn *row = row_for(op, wide);
  block total, widened, divisors;
  wk_row_fn *divide = op == WK_GROUP_AVG ? prepare_division(&divisors, wide, term_count) : NULL;
  for (int64_t done = 0; done < count; done += BLOCK) {
    int64_t length = wk_min(BLOCK, count - done), offset = done * wk_dtype_size(dtype);
    convert(&total, wide, terms[0] + offset, dtype, length);
    for (int k = 1; k < term_count; k++) {
      const void *pair[] = {&total, dtype == wide ? terms[k] + offset : widened.bytes};
      if (dtype != wide) convert(&widened, wide, terms[k] + offset, dtype, length);
      row(&total, pair, length);
    }
    if (divide) divide(&total, (const void *[]){&total, &divisors}, length);
    convert((char *)result + offset, dtype, &total, wide, length);
  }
}
