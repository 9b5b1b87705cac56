/* Finding the weights that feed linear layers and embeddings, for whoever would quantize or split
 * them. */
#pragma once

#include "program/program.h"

typedef struct wk_weight_use {
  wk_tensor *weight; /* retained; a plain matrix that the program never writes */
  /* The dimension of a product's outputs, or of a table's entries. It is -1 if uses disagree. */
  int channel_dim;
  bool is_multiplied, is_table;
  bool is_sliced; /* a use takes only some of its channels */
  int order;      /* of its first use, among those of all weights */
} wk_weight_use;

/* In the order of their storages' ids. */
typedef WK_VECTOR(wk_weight_use) wk_weight_uses;

/* Fills a zeroed list, with tied weights once, in a program that is closed over its weights. A
 * weight in the list may have other uses as well. Free the list even after a failure. */
bool wk_program_find_weight_uses(const wk_program *program, wk_weight_uses *uses);
/* NULL for a weight that is not in the list. */
const wk_weight_use *wk_weight_uses_get(const wk_weight_uses *uses, const wk_tensor *weight);
void wk_weight_uses_free(wk_weight_uses *uses);
