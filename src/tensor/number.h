/* Python scalars among tensors: single elements, wrapped numbers and type promotion. */
#pragma once

#include "tensor/box.h"

/* The address of the element at a row-major position, in a tensor that has data. */
void *wk_element_at(const wk_tensor *tensor, int64_t position);
/* One element as a bool, int, float or complex box. */
wk_box wk_element_load(wk_dtype dtype, const void *element);
/* Stores a number with the conversion of Tensor.to(): it truncates and wraps, and never fails. */
void wk_element_store(wk_dtype dtype, void *element, wk_box number);
/* Fails where PyTorch refuses a Scalar argument because `dtype` cannot hold it. */
bool wk_number_check_fits(wk_box number, wk_dtype dtype);

/* bool, int64, float64 or complex128. */
wk_dtype wk_number_dtype(wk_box number);
/* A 0-d tensor of that dtype with `is_number` set. It is a literal unless the number is varying. */
wk_tensor *wk_number_wrap(wk_box number);

/* torch.result_type, accumulated operand by operand from a zeroed state. Tensors with dimensions
 * outrank 0-d tensors, which outrank Python scalars, unless a higher category is at stake. */
typedef struct wk_promotion {
  bool seen[3];
  wk_dtype dtype[3];
} wk_promotion;

/* Takes tensors, numbers and lists of them, and ignores anything else. */
void wk_promotion_add(wk_promotion *promotion, wk_box operand);
/* float32 if there was no operand. */
wk_dtype wk_promotion_result(const wk_promotion *promotion);
wk_dtype wk_result_type(const wk_box *operands, int count);
