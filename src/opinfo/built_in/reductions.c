/* Reductions, scans, softmax and sorting: operators along a dimension. */
#include "opinfo/built_in/families.h"

#define NEEDS_ELEMENTS .reduces_empty = WK_OPINFO_NO
/* Products of many such factors neither overflow nor vanish. */
#define NEAR_ONE .domain = {0.75, 1.25}
#define LOOPED .dtypes = "int64|float32|float64", SCRIPT(reductions)

static void add_totals(wk_opinfo_db *db) {
  REDUCTION("sum.dim_IntList", LONG_SUMS);
  REDUCTION("mean.dim", INEXACT);
  REDUCTION("prod.dim_int", NEAR_ONE);
  REDUCTION("amax", REALS, NEEDS_ELEMENTS);
  REDUCTION("amin", REALS, NEEDS_ELEMENTS);
  REDUCTION("argmax", REAL_NUMBERS, NEEDS_ELEMENTS, NO_GRADIENT);
  REDUCTION("argmin", REAL_NUMBERS, NEEDS_ELEMENTS, NO_GRADIENT);
  REDUCTION(REFERENCE("sum.dim_IntList"), LOOPED);
  REDUCTION(REFERENCE("amax"), LOOPED);
  REDUCTION("sum", LONG_SUMS);
  REDUCTION("mean", INEXACT);
  REDUCTION("max", REALS, NEEDS_ELEMENTS);
  REDUCTION("max.dim", REALS, NEEDS_ELEMENTS);
  REDUCTION("min.dim", REALS, NEEDS_ELEMENTS);
  REDUCTION("aminmax", REALS, NEEDS_ELEMENTS);
  REDUCTION("any.dims", NO_GRADIENT);
  REDUCTION("all.dims", NO_GRADIENT);
  REDUCTION("count_nonzero.dim_IntList", EACH_SIZE, NO_GRADIENT);
  REDUCTION("nansum", FLOATS);
  REDUCTION("logsumexp", FLOATS, .aliases = "special_logsumexp");
  REDUCTION("var.correction", INEXACT, .extra = "; correction=0");
  REDUCTION("std.correction", INEXACT);
  REDUCTION("var_mean.correction", FLOATS, .extra = "correction=0");
  REDUCTION("linalg_vector_norm", INEXACT, .extra = "; ord=1; ord=3");
}

static void add_scans(wk_opinfo_db *db) {
  REDUCTION("cumsum", NUMBERS, LONG_SUMS);
  REDUCTION("cumprod", NUMBERS, NEAR_ONE);
  REDUCTION("cummax", REALS);
  REDUCTION("cummin", REALS);
  REDUCTION("logcumsumexp", FLOATS);
  REDUCTION(REFERENCE("cumsum"), LOOPED);

  REDUCTION("softmax.int", FLOATS, .aliases = "special_softmax", .calls = "T(3, 300), 1");
  REDUCTION("log_softmax.int", FLOATS, .aliases = "special_log_softmax", .calls = "T(3, 300), 1");
  REDUCTION("_safe_softmax", FLOATS);
  REDUCTION(REFERENCE("softmax.int"));
  REDUCTION(REFERENCE("log_softmax.int"));
  REDUCTION(REFERENCE("_safe_softmax"));
}

static void add_sorting(wk_opinfo_db *db) {
  PLAIN("wick::order", REALS, NO_GRADIENT,
        .calls = "T(3, 37), 1, 37, False; T(9, 4), 0, 3, True; T(70), 0, 1, True",
        .errors = "T(3), 0, 4, False -> cannot take");
  PLAIN("wick::search_sorted", REAL_NUMBERS, NO_GRADIENT,
        .calls = "S(9), T(2, 5), False; S(2, 9), T(2, 5), True");
  PLAIN(REFERENCE("wick::order"), LOOPED);
  PLAIN(REFERENCE("wick::search_sorted"), LOOPED);
  REDUCTION("sort", REALS, .extra = "; descending=True");
  REDUCTION("argsort", .dtypes = "int32|float32", NO_GRADIENT);
  REDUCTION("median.dim", .dtypes = "int32|float32|float64", NEEDS_ELEMENTS);
  PLAIN("mode", .dtypes = "int32|float32", .calls = "T(2, 37); T(5, 3), 0, True");
  PLAIN("topk", REAL_NUMBERS, .calls = "T(3, 37), 5; T(9, 4), 2, 0, False");
  PLAIN("kthvalue", REAL_NUMBERS, .calls = "T(3, 9), 2; T(9, 4), 9, 0, True");
  PLAIN("searchsorted.Tensor", REAL_NUMBERS, NO_GRADIENT, .calls = "S(9), T(2, 5); S(9), 1");
  PLAIN("bucketize.Tensor", REAL_NUMBERS, NO_GRADIENT, .calls = "T(2, 5), S(9), right=True");
  PLAIN("_unique2", .dtypes = "int32|float32", NO_GRADIENT, READS_DATA,
        .calls = "T(3, 7), True, True, True");
}

void wk_opinfo_add_reductions(wk_opinfo_db *db) {
  add_totals(db);
  add_scans(db);
  add_sorting(db);
}
