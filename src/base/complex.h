/* <complex.h>, with the CMPLX that glibc gives only to GCC. Unlike x + I * y,
 * it keeps infinities. */
#pragma once

#include <complex.h>

#ifndef CMPLX
#define CMPLX(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))
#endif
