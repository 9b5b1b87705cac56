/* What a program takes, gives, holds and uses: the facts behind both forms of its summary. Errors
 * are sticky. */
#pragma once

#include "cli.h"

/* By a port's kind, and by an archive input's. */
extern const char *const kind_names[], *const weight_kinds[];

/* The most used comes first. */
void count_operators(const wk_program *program, tally *totals);
int weight_count(const wk_program *program);
int64_t weight_bytes(const wk_program *program);
/* NULL for a weight that is not quantized. */
const char *quantization_of(wk_tensor *weight);
/* A tensor has one for each dimension, and a number one for its value, where they are known. */
int extent_count(const wk_port *port);
