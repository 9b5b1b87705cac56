#include "prims/formula.h"

#include <assert.h>
#include <string.h>

#include "base/error.h"
#include "tensor/number.h"

/* Plans compare programs as bytes, so padding is zeroed. */
static wk_term append(wk_formula *f, wk_opcode opcode, wk_dtype dtype, wk_term a, wk_term b,
                      wk_term c) {
  assert(f->length < WK_MAX_INSTRUCTIONS);
  wk_instruction *instruction = &f->program[f->length];
  memset(instruction, 0, sizeof *instruction);
  instruction->opcode = (uint16_t)opcode;
  instruction->dtype = (uint16_t)dtype;
  instruction->args[0] = (uint32_t)a;
  instruction->args[1] = (uint32_t)b;
  instruction->args[2] = (uint32_t)c;
  return f->length++;
}

wk_box wk_fixed_number(wk_box operand) {
  if (wk_box_is_number(operand)) return operand.varying ? WK_INVALID : operand;
  const wk_tensor *tensor = wk_unbox_tensor(operand);
  if (!tensor || !tensor->is_number || tensor->storage->kind != WK_STORAGE_LITERAL)
    return WK_INVALID;
  return wk_element_load(tensor->geo.dtype, wk_tensor_address(tensor));
}

static wk_term constant(wk_formula *f, wk_box number, wk_dtype dtype) {
  wk_term term = append(f, WK_OPCODE_CONSTANT, dtype, 0, 0, 0);
  wk_instruction *instruction = &f->program[term];
  if (dtype == WK_BOOL) {
    bool truth;
    wk_element_store(WK_BOOL, &truth, number);
    instruction->integer = truth;
  } else if (wk_dtype_is_exact(dtype)) {
    wk_element_store(WK_INT64, &instruction->integer, number);
  } else {
    wk_dtype widest = wk_dtype_is_complex(dtype) ? WK_COMPLEX128 : WK_FLOAT64;
    wk_element_store(widest, instruction->parts, number);
  }
  return term;
}

static wk_term load(wk_formula *f, wk_tensor *tensor) {
  for (wk_term term = 0; term < f->length; term++) {
    const wk_instruction *instruction = &f->program[term];
    if (instruction->opcode == WK_OPCODE_LOAD && f->inputs[instruction->args[0] - 1] == tensor)
      return term;
  }
  assert(f->input_count < WK_MAX_VECTOR_INPUTS);
  f->inputs[f->input_count++] = tensor;
  return append(f, WK_OPCODE_LOAD, tensor->geo.dtype, f->input_count, 0, 0);
}

wk_term wk_formula_operand(wk_formula *f, wk_box operand, wk_dtype dtype) {
  wk_box number = wk_fixed_number(operand);
  if (wk_box_ok(number)) return constant(f, number, dtype);
  wk_tensor *tensor =
      wk_box_is_number(operand) ? wk_number_wrap(operand) : wk_unbox_tensor(operand);
  if (!tensor) return constant(f, wk_box_int(0), dtype); /* never run: an error is pending */
  return wk_formula_cast(f, load(f, tensor), dtype);
}

wk_term wk_formula_cast(wk_formula *f, wk_term term, wk_dtype dtype) {
  return f->program[term].dtype == dtype ? term : append(f, WK_OPCODE_CAST, dtype, term, 0, 0);
}

wk_term wk_formula_unary(wk_formula *f, wk_opcode opcode, wk_term a) {
  return append(f, opcode, f->program[a].dtype, a, 0, 0);
}

wk_term wk_formula_binary(wk_formula *f, wk_opcode opcode, wk_term a, wk_term b) {
  return append(f, opcode, wk_opcode_compares(opcode) ? WK_BOOL : f->program[a].dtype, a, b, 0);
}

wk_term wk_formula_where(wk_formula *f, wk_term condition, wk_term a, wk_term b) {
  return append(f, WK_OPCODE_WHERE, f->program[a].dtype, condition, a, b);
}

wk_tensor *wk_formula_store(wk_formula *f, wk_tensor *target) {
  if (!target || wk_failed()) return NULL;
  wk_formula_cast(f, f->length - 1, target->geo.dtype);
  wk_tensor *operands[1 + WK_MAX_VECTOR_INPUTS] = {target};
  for (int i = 0; i < f->input_count; i++)
    operands[1 + i] = wk_tensor_expand(f->inputs[i], target->geo.rank, target->geo.sizes);
  size_t bytes = (size_t)f->length * sizeof *f->program;
  bool ok = wk_launch(&wk_elementwise_kernel, f->program, bytes, 1, operands, 1 + f->input_count);
  return ok ? target : NULL;
}

/* 0 along the dimensions that `input` lacks or is stretched in. */
static int64_t stride_along(const wk_geometry *input, const wk_geometry *result, int dim) {
  int own = dim - (result->rank - input->rank);
  return own >= 0 && input->sizes[own] == result->sizes[dim] ? input->strides[own] : 0;
}

/* Positive if dimension `a` belongs outside `b`, negative if inside, and 0 if no input tells. */
static int compare_dimensions(const wk_formula *f, const wk_geometry *result, int a, int b) {
  for (int i = 0; i < f->input_count; i++) {
    int64_t along_a = stride_along(&f->inputs[i]->geo, result, a);
    int64_t along_b = stride_along(&f->inputs[i]->geo, result, b);
    if (along_a == 0 || along_b == 0) continue;
    if (along_a != along_b) return along_a > along_b ? 1 : -1;
    if (result->sizes[a] > result->sizes[b]) return 1;
  }
  return 0;
}

/* Row-major, but for the order that the inputs show; the earlier input has the first say. */
static void follow_input_layout(const wk_formula *f, wk_geometry *result) {
  bool row_major = true;
  for (int i = 0; i < f->input_count; i++)
    row_major &=
        wk_geometry_is_contiguous(&f->inputs[i]->geo) &&
        (f->inputs[i]->geo.rank == 0 || wk_geometry_same_sizes(&f->inputs[i]->geo, result));
  int order[WK_MAX_RANK];
  for (int d = 0; d < result->rank; d++) order[d] = d;
  for (int next = result->rank - 2; next >= 0 && !row_major; next--) {
    for (int at = next, inner = next + 1; inner < result->rank; inner++) {
      int verdict = compare_dimensions(f, result, order[inner], order[at]);
      if (verdict < 0) break;
      if (verdict == 0) continue;
      int moved = order[at];
      order[at] = order[inner];
      order[at = inner] = moved;
    }
  }
  wk_geometry_lay_out(result, order);
}

wk_tensor *wk_formula_evaluate(wk_formula *f, wk_dtype dtype) {
  wk_geometry shape = {.dtype = dtype}, result;
  for (int i = 0; i < f->input_count; i++)
    if (!wk_geometry_broadcast(&shape, &f->inputs[i]->geo)) return NULL;
  if (!wk_geometry_init(&result, dtype, shape.rank, shape.sizes)) return NULL;
  follow_input_layout(f, &result);
  return wk_formula_store(f, wk_tensor_empty_strided(&result));
}
