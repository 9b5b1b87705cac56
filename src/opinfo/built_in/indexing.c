/* Gathering, scattering and searching by index or mask. */
#include "opinfo/built_in/families.h"

#define BY_MASKS .dtypes = "int64|float32", SCRIPT(indexing)

static void add_gathers(wk_opinfo_db *db) {
  PLAIN("index_select", EACH_SIZE,
        .calls = "T(5, 37), 0, I5(7); T(2, 5, 3), 1, I5(4); T(3, 5), -1, I5(9); T(5), 0, I5(0)",
        .errors = "T(3), 0, long(3) -> out of");
  PLAIN("gather", EACH_SIZE, .calls = "T(3, 5), 1, I5(3, 7); T(5, 4), 0, I5(2, 3); T(), 0, I1()",
        .errors = "T(3), 0, long(-1) -> out of");
  PLAIN("embedding", EACH_SIZE, .calls = "T(5, 37), I5(2, 3); T(5, 4), I5()",
        .errors = "T(3, 2), long(3) -> out of",
        .skips = {{DERIVATIVES, "embedding_dense_backward takes real dtypes", "complex"}});
  PLAIN("index.Tensor", EACH_SIZE,
        .calls = "T(5, 4), [I5(2, 3)]; T(3, 5, 4), [None, I5(2, 1), I4(3)];"
                 "T(3, 5, 4), [I3(2), None, I4(2)]; T(4), [long(-1, 0)]");
  PLAIN("index.Tensor", .variant = "mask", EACH_SIZE, READS_DATA,
        .calls = "T(5, 4), [B(5)]; T(3, 5, 4), [None, B(5, 4)]");
  PLAIN(REFERENCE("index_select"), BY_MASKS);
  PLAIN("take", EACH_SIZE, .calls = "T(3, 4), I12(2, 3)");
  PLAIN("take_along_dim", EACH_SIZE, .calls = "T(3, 5), I5(3, 2), 1");
  PLAIN("masked_select", EACH_SIZE, READS_DATA, .calls = "T(3, 5), B(5)");
  PLAIN("one_hot", .dtypes = "int64", .calls = "I5(2, 3), 5");
  PLAIN("embedding_bag", FLOATS, .calls = "T(5, 7), I5(6), long(0, 2, 2), False, 1");
  PLAIN("nonzero", EACH_SIZE, READS_DATA, NO_GRADIENT, .calls = "T(3, 4, 2); T(); T(0, 2)");
  PLAIN("nonzero_static", EACH_SIZE, NO_GRADIENT, .calls = "T(3, 4), 5; T(2, 3), 9, 7");
  PLAIN(REFERENCE("nonzero_static"), BY_MASKS);
}

/* Where an index repeats, the order of additions is open. */
#define ADDS .dtypes = "int32|int64|float32|float64|complex64"

static void add_scatters(wk_opinfo_db *db) {
  PLAIN("scatter.src", EACH_SIZE, .calls = "T(3, 5), 1, D5(3, 4), T(3, 4); T(5), 0, D5(2), T(7)",
        .errors = "T(3), 0, long(3), T(1) -> out of");
  PLAIN("scatter.value", EACH_SIZE, .calls = "T(3, 5), 1, I5(3, 4), 1");
  PLAIN("scatter_add", ADDS,
        .calls = "T(3, 5), 1, I5(3, 7), T(3, 7); T(5, 9), 0, I5(4, 9), T(4, 9)");
  PLAIN("scatter_reduce.two", .dtypes = "int64|float32|float64",
        .calls = "T(3, 5), 1, I5(3, 7), T(3, 7), 'amax'; T(5), 0, I5(7), T(7), 'prod';"
                 "T(5), 0, I5(7), T(7), 'mean', False; T(5), 0, I5(7), T(7), 'amin', False");
  PLAIN(REFERENCE("scatter_add"), BY_MASKS);
  PLAIN("index_put", EACH_SIZE,
        .calls = "T(5, 37), [D5(3)], T(3, 37); T(3, 5), [None, D5(2)], T(); T(3, 4), [B(3)], T()");
  PLAIN("index_put", .variant = "accumulate", ADDS, .calls = "T(5, 4), [I5(7)], T(7, 4), True");
  PLAIN("index_copy", EACH_SIZE, .calls = "T(2, 5, 3), 1, D5(2), T(2, 2, 3)");
  PLAIN("index_add", ADDS, .calls = "T(5, 3), 0, I5(7), T(7, 3), 2");
  PLAIN("index_fill.int_Scalar", EACH_SIZE, .calls = "T(3, 5), 1, I5(2), 1");
  PLAIN("masked_scatter", EACH_SIZE, .calls = "T(3, 4), B(4), T(12)");
}

void wk_opinfo_add_indexing(wk_opinfo_db *db) {
  add_gathers(db);
  add_scatters(db);
}
