/* Linear algebra on LAPACK. */
#include "opinfo/built_in/families.h"

#define LAPACK(...)                                                                                \
  PLAIN(__VA_ARGS__, LONG_SUMS, .dtypes = "float32|float64|complex", .needs = "LAPACK")
#define ARBITRARY "the sign or phase of each vector is arbitrary"
#define ANY_PHASE .skips = {{"float64", ARBITRARY}, {DERIVATIVES, ARBITRARY, "complex"}}

static void add_solvers(wk_opinfo_db *db) {
  LAPACK("linalg_solve", .calls = "H(2, 4, 4), T(2, 4, 3); H(3, 3), T(3); H(0, 0), T(0, 2)");
  LAPACK("linalg_solve_triangular",
         .calls = "H(4, 4), T(4, 3), True; H(3, 3), T(2, 3), False, False");
  LAPACK("linalg_inv", .calls = "H(2, 4, 4)", .errors = "T(2, 3) -> square");
  LAPACK("linalg_det", .calls = "H(2, 3, 3)");
  LAPACK("linalg_slogdet", .calls = "H(2, 3, 3)");
  LAPACK("linalg_lu", .calls = "T(2, 4, 3); T(3, 5)");
  LAPACK("linalg_cholesky", .calls = "H(2, 4, 4); H(3, 3), True");
  LAPACK("linalg_ldl_factor", NO_GRADIENT, .calls = "H(4, 4); H(2, 3, 3), True");
  LAPACK("linalg_ldl_solve", NO_GRADIENT,
         .calls = "H(3, 3), long(1, 2, 3), T(3, 2); H(3, 3), long(1, 2, 3), T(3, 2), True");
}

static void add_factorizations(wk_opinfo_db *db) {
  LAPACK("linalg_qr", .calls = "T(2, 5, 3); T(3, 4)");
  LAPACK("linalg_qr", .variant = "complete", NO_GRADIENT, .calls = "T(4, 3), 'complete'");
  LAPACK("ormqr", .calls = "T(4, 3), T(3), T(4, 2); T(4, 3), T(3), T(2, 4), False, True");
  LAPACK("linalg_svd", ANY_PHASE, .calls = "T(2, 4, 3), False; T(3, 5), False; T(3, 3)");
  LAPACK("linalg_svd", .variant = "full", ANY_PHASE, NO_GRADIENT, .calls = "T(2, 4, 3)");
  LAPACK("linalg_svdvals", .calls = "T(2, 4, 3)");
  LAPACK("linalg_eigh", ANY_PHASE, .calls = "H(2, 4, 4); H(3, 3), 'U'");
  LAPACK("linalg_eigvalsh", .calls = "H(2, 4, 4)");
  LAPACK("linalg_eig", .skips = {{"float64 " DERIVATIVES, ARBITRARY}}, .calls = "T(2, 3, 3)");
  LAPACK("linalg_eigvals", .calls = "T(2, 3, 3)",
         .skips = {{"float64", "the order of the eigenvalues is arbitrary"}});
}

void wk_opinfo_add_linalg(wk_opinfo_db *db) {
  add_solvers(db);
  add_factorizations(db);
}
