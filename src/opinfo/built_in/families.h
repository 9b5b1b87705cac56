/* The built-in database. Its entries are statements rather than rows of tables: a table's pointers
 * would have to be relocated at each start of a program that links them. */
#pragma once

#include "opinfo/database.h"

/* Errors are sticky. */
void wk_opinfo_add_built_ins(wk_opinfo_db *db);

void wk_opinfo_add_unary(wk_opinfo_db *db);
void wk_opinfo_add_binary(wk_opinfo_db *db);
void wk_opinfo_add_reductions(wk_opinfo_db *db);
void wk_opinfo_add_shapes(wk_opinfo_db *db);
void wk_opinfo_add_creation(wk_opinfo_db *db);
void wk_opinfo_add_indexing(wk_opinfo_db *db);
void wk_opinfo_add_products(wk_opinfo_db *db);
void wk_opinfo_add_quantized_weights(wk_opinfo_db *db);
void wk_opinfo_add_linalg(wk_opinfo_db *db);
void wk_opinfo_add_layers(wk_opinfo_db *db);
void wk_opinfo_add_images(wk_opinfo_db *db);

/* Each takes a name and then other members, and adds to `db`. The loop ends the life of the
 * literal, so that all entries share one place on the stack. */
#define PLAIN(...)                                                                                 \
  do wk_opinfo_insert(db, &(wk_opinfo){.name = __VA_ARGS__});                                      \
  while (0)
#define UNARY(...) PLAIN(__VA_ARGS__, .kind = WK_OPINFO_UNARY)
#define BINARY(...) PLAIN(__VA_ARGS__, .kind = WK_OPINFO_BINARY)
#define REDUCTION(...) PLAIN(__VA_ARGS__, .kind = WK_OPINFO_REDUCTION)
/* In place of a name: UNARY(REFERENCE("exp"), ...). */
#define REFERENCE(original) "refs." original, .mirrors = (original), .mirrors_in = db

/* The files of ops/references/, which the build embeds. */
extern const unsigned char wk_references_elementwise[], wk_references_indexing[],
    wk_references_linear[], wk_references_pooling[], wk_references_quantized[],
    wk_references_reductions[];
#define SCRIPT(file) .script = (const char *)wk_references_##file

#define FLOATS .dtypes = "floating"
#define FULL_WIDTH .dtypes = "float32|float64"
#define INEXACT .dtypes = "floating|complex"
#define REALS .dtypes = "real"
#define NUMBERS .dtypes = "integer|floating|complex"
#define REAL_NUMBERS .dtypes = "integer|floating"
#define INTEGERS .dtypes = "integer"
#define BITS .dtypes = "bool|integer"
/* For an operator that only moves elements: a dtype of each size. */
#define EACH_SIZE .dtypes = "bool|bfloat16|float32|int64|complex128"

#define POSITIVE .domain = {0.25, 4}
#define WITHIN_ONE .domain = {-0.95, 0.95}
#define NO_EXTREMES .extreme_values = WK_OPINFO_NO
#define NO_GRADIENT .reverse = WK_OPINFO_NO
#define DERIVATIVES "reverse second_order forward forward_over_reverse"
#define READS_DATA .skips = {{"fake", "what it does depends on its data"}}
/* Where terms cancel, the error follows their size rather than that of their sum. */
#define LONG_SUMS                                                                                  \
  .tolerances = {                                                                                  \
      {"float32|complex64", 1e-4, 1e-4}, {"float16", 2e-3, 2e-3}, {"bfloat16", 1.6e-2, 1.6e-2}}
