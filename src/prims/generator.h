/* The stream of random bits. For the same seed it is that of PyTorch's CPU generator. */
#pragma once

#include "dispatch/context.h"

void wk_generator_seed(wk_generator *generator, uint64_t seed);
uint32_t wk_generator_next32(wk_generator *generator);
uint64_t wk_generator_next64(wk_generator *generator);
/* Uniform in [0, 1), from 53 bits; and standard normal. */
double wk_generator_unit(wk_generator *generator);
double wk_generator_normal(wk_generator *generator);
