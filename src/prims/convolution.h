/* The parameters of wk_convolution_kernel (epilogue.h), which computes in float32.
 *
 * The input may have any strides but that of its channels. The pixels of the output and of the
 * residual must each be evenly spaced, though the space may be wider than their channels, as in one
 * part of a concatenation. The window's trailing padding follows from the output's sizes, so a
 * zero padding of the input, even or not, can be absorbed by changing the leading one. */
#pragma once

#include "kernels/convolution.h"
#include "prims/epilogue.h"

typedef struct wk_convolution_params {
  wk_activation activation;
  int32_t groups;
  wk_window window;
} wk_convolution_params;

/* A call of the kernel as plain data, for kernels that run several convolutions band by band. */
wk_convolution wk_convolution_of(const wk_call *call);
