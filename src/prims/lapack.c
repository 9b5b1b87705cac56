/* LAPACK's Fortran interface, with 32-bit integers. It is opened on first use, since OpenBLAS is
 * ten times Wick's size and most programs never need it. */
#include "prims/lapack.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"

typedef wk_lapack_problem problem;

enum { MAX_ARGUMENTS = 16 }; /* with the lengths: what geev takes */
#define FOUR_POINTERS const void *, const void *, const void *, const void *
typedef void fortran_fn(FOUR_POINTERS, FOUR_POINTERS, FOUR_POINTERS, FOUR_POINTERS);

/* Fortran takes every argument by address, and after them the length of each string, which here is
 * always 1. A callee ignores surplus arguments, so one type serves every routine. */
static void call_fortran(const problem *p, const void *const *given, int count) {
  const void *a[MAX_ARGUMENTS];
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): a length, in a slot of the same width */
  for (int i = 0; i < MAX_ARGUMENTS; i++) a[i] = i < count ? given[i] : (const void *)(uintptr_t)1;
  ((fortran_fn *)p->function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10],
                              a[11], a[12], a[13], a[14], a[15]);
}

#define CALL(p, ...)                                                                               \
  call_fortran(p, (const void *[]){__VA_ARGS__}, WK_COUNT(((const void *[]){__VA_ARGS__})))
/* The pairs of arguments that recur. */
#define SIZES(i) &p->at[i].rows, &p->at[i].columns
#define MATRIX(i) p->at[i].data, &p->at[i].lead
#define WORK p->work, &p->work_count

static const int one = 1, minus_one = -1;

static bool is_complex(const problem *p) { return wk_dtype_is_complex(p->dtype); }
static const char *triangle(bool upper) { return upper ? "U" : "L"; }

static void getrf(problem *p) { CALL(p, SIZES(0), MATRIX(0), p->at[1].data, p->at[2].data); }

static void getrs(problem *p) {
  CALL(p, p->flags[0] ? "C" : "N", SIZES(0), MATRIX(1), p->at[2].data, MATRIX(0), &p->info);
}

static void laswp(problem *p) {
  CALL(p, &p->at[0].columns, MATRIX(0), &one, &p->at[1].rows, p->at[1].data, &minus_one);
}

static void potrf(problem *p) {
  CALL(p, triangle(p->flags[0]), &p->at[0].rows, MATRIX(0), p->at[1].data);
}

static void trsm(problem *p) {
  static const float unit_f32[2] = {1, 0};
  static const double unit_f64[2] = {1, 0};
  const void *alpha = wk_dtypes[p->dtype].real == WK_FLOAT32 ? (const void *)unit_f32 : unit_f64;
  CALL(p, "L", triangle(p->flags[0]), "N", p->flags[1] ? "U" : "N", SIZES(0), alpha, MATRIX(1),
       MATRIX(0));
}

static void sytrf(problem *p) {
  CALL(p, "L", &p->at[0].rows, MATRIX(0), p->at[1].data, WORK, p->at[2].data);
}

static void sytrs(problem *p) {
  CALL(p, "L", SIZES(0), MATRIX(1), p->at[2].data, MATRIX(0), &p->info);
}

static void geqrf(problem *p) { CALL(p, SIZES(0), MATRIX(0), p->at[1].data, WORK, &p->info); }

static void orgqr(problem *p) {
  CALL(p, SIZES(0), &p->at[1].rows, MATRIX(0), p->at[1].data, WORK, &p->info);
}

static void ormqr(problem *p) {
  const char *adjoint = is_complex(p) ? "C" : "T";
  CALL(p, "L", p->flags[0] ? adjoint : "N", SIZES(0), &p->at[2].rows, MATRIX(1), p->at[2].data,
       MATRIX(0), WORK, &p->info);
}

static void gesdd(problem *p, const char *job) {
  if (is_complex(p))
    CALL(p, job, SIZES(0), MATRIX(0), p->at[1].data, MATRIX(2), MATRIX(3), WORK, p->reals, p->ints,
         &p->info);
  else
    CALL(p, job, SIZES(0), MATRIX(0), p->at[1].data, MATRIX(2), MATRIX(3), WORK, p->ints, &p->info);
}

static void gesdd_values(problem *p) { gesdd(p, "N"); }
static void gesdd_reduced(problem *p) { gesdd(p, "S"); }
static void gesdd_full(problem *p) { gesdd(p, "A"); }

static void syevd(problem *p) {
  const char *job = p->flags[1] ? "V" : "N", *side = triangle(p->flags[0]);
  const int *n = &p->at[0].rows;
  if (is_complex(p))
    CALL(p, job, side, n, MATRIX(0), p->at[1].data, WORK, p->reals, &p->real_count, p->ints,
         &p->int_count, &p->info);
  else
    CALL(p, job, side, n, MATRIX(0), p->at[1].data, WORK, p->ints, &p->int_count, &p->info);
}

/* The imaginary parts of a real matrix's eigenvalues have a result of their own. */
static void geev(problem *p, const char *job) {
  const int *n = &p->at[0].rows;
  void *values = p->at[1].data, *imaginary = p->at[2].data, *no_left_vectors = p->work;
  if (is_complex(p))
    CALL(p, "N", job, n, MATRIX(0), values, no_left_vectors, &one, MATRIX(3), WORK, p->reals,
         &p->info);
  else
    CALL(p, "N", job, n, MATRIX(0), values, imaginary, no_left_vectors, &one, MATRIX(3), WORK,
         &p->info);
}

static void geev_values(problem *p) { geev(p, "N"); }
static void geev_vectors(problem *p) { geev(p, "V"); }

/* clang-format off */
#define OVERWRITTEN(sizes) {sizes, WK_LAPACK_OVERWRITTEN, WK_LAPACK_NUMBER}
#define MADE(sizes, element) {sizes, WK_LAPACK_MADE, WK_LAPACK_##element}
#define READ(sizes, element) {sizes, WK_LAPACK_READ, WK_LAPACK_##element}
#define LDL_FACTOR \
  sytrf, {OVERWRITTEN("nn"), MADE("n", BLOCK_PIVOT), MADE("", INFO)}, .has_workspace = true
#define LDL_SOLVE sytrs, {OVERWRITTEN("mn"), READ("mm", NUMBER), READ("m", BLOCK_PIVOT)}
#define ITERATES .has_workspace = true, .iterates = true

const wk_lapack_routine wk_lapack_routines[WK_LAPACK_ROUTINES] = {
    [WK_GETRF] = {"getrf", "getrf", getrf, {OVERWRITTEN("mn"), MADE("k", PIVOT), MADE("", INFO)}},
    [WK_GETRS] = {"getrs", "getrs", getrs,
                  {OVERWRITTEN("mn"), READ("mm", NUMBER), READ("m", PIVOT)}},
    [WK_LASWP] = {"laswp", "laswp", laswp, {OVERWRITTEN("mn"), READ("k", PIVOT)}, "km"},
    [WK_POTRF] = {"potrf", "potrf", potrf, {OVERWRITTEN("nn"), MADE("", INFO)}},
    [WK_TRSM] = {"trsm", "trsm", trsm, {OVERWRITTEN("mn"), READ("mm", NUMBER)}},
    [WK_SYTRF] = {"sytrf", "sytrf", LDL_FACTOR},
    [WK_HETRF] = {"sytrf", "hetrf", LDL_FACTOR},
    [WK_SYTRS] = {"sytrs", "sytrs", LDL_SOLVE},
    [WK_HETRS] = {"sytrs", "hetrs", LDL_SOLVE},
    [WK_GEQRF] = {"geqrf", "geqrf", geqrf, {OVERWRITTEN("mn"), MADE("k", NUMBER)},
                  .has_workspace = true},
    [WK_ORGQR] = {"orgqr", "ungqr", orgqr, {OVERWRITTEN("mn"), READ("k", NUMBER)}, "knm",
                  .has_workspace = true},
    /* It changes the reflectors, and puts them back. */
    [WK_ORMQR] = {"ormqr", "unmqr", ormqr,
                  {OVERWRITTEN("mn"), OVERWRITTEN("mk"), READ("k", NUMBER)}, "km",
                  .has_workspace = true},
    [WK_GESDD_VALUES] = {"gesdd", "gesdd", gesdd_values,
                         {OVERWRITTEN("mn"), MADE("k", REAL)}, ITERATES},
    [WK_GESDD_REDUCED] = {"gesdd", "gesdd", gesdd_reduced,
                          {OVERWRITTEN("mn"), MADE("k", REAL), MADE("mk", NUMBER),
                           MADE("kn", NUMBER)}, ITERATES},
    [WK_GESDD_FULL] = {"gesdd", "gesdd", gesdd_full,
                       {OVERWRITTEN("mn"), MADE("k", REAL), MADE("mm", NUMBER),
                        MADE("nn", NUMBER)}, ITERATES},
    [WK_SYEVD] = {"syevd", "heevd", syevd, {OVERWRITTEN("nn"), MADE("n", REAL)}, ITERATES},
    [WK_GEEV_VALUES] = {"geev", "geev", geev_values,
                        {OVERWRITTEN("nn"), MADE("n", NUMBER), MADE("n", REAL)}, ITERATES},
    [WK_GEEV_VECTORS] = {"geev", "geev", geev_vectors,
                         {OVERWRITTEN("nn"), MADE("n", NUMBER), MADE("n", REAL),
                          MADE("nn", NUMBER)}, ITERATES},
};
/* clang-format on */

static const char dtype_letters[] = "sdcz";
static wk_any_fn *functions[WK_LAPACK_ROUTINES][4];

wk_any_fn *wk_lapack_function(wk_lapack_id id, wk_dtype dtype) {
  return functions[id][2 * wk_dtype_is_complex(dtype) + (wk_dtypes[dtype].real == WK_FLOAT64)];
}

static bool find_functions(void *library, const char *file) {
  for (int id = 0; id < WK_LAPACK_ROUTINES; id++)
    for (int i = 0; dtype_letters[i]; i++) {
      const wk_lapack_routine *routine = &wk_lapack_routines[id];
      char name[16];
      snprintf(name, sizeof name, "%c%s_", dtype_letters[i],
               i < 2 ? routine->real_name : routine->complex_name);
      functions[id][i] = wk_shared_library_function(library, name);
      if (!functions[id][i])
        return wk_fail(WK_ERR_UNSUPPORTED, "%s is not a whole LAPACK: it lacks %s", file, name);
    }
  return true;
}

static bool load(void) {
  static const char *const usual[] = {"liblapack.so.3", "libopenblas.so.0", "libflexiblas.so.3",
                                      "liblapack.so"};
  const char *chosen = secure_getenv("WICK_LAPACK"), *reason;
  if (chosen && *chosen) {
    void *library = wk_shared_library_open(chosen, &reason);
    return library ? find_functions(library, chosen)
                   : wk_fail(WK_ERR_UNSUPPORTED,
                             "cannot open the LAPACK that WICK_LAPACK names: %s", reason);
  }
  for (int i = 0; i < WK_COUNT(usual); i++) {
    void *library = wk_shared_library_open(usual[i], &reason);
    if (library) return find_functions(library, usual[i]);
  }
  return wk_fail(WK_ERR_UNSUPPORTED,
                 "this operator needs LAPACK, and none was found: install one (on Debian, "
                 "libopenblas0 or liblapack3), or set WICK_LAPACK to its path");
}

bool wk_lapack_open(void) {
  static wk_mutex mutex = WK_MUTEX_INIT;
  static bool is_open;
  wk_lock(&mutex);
  bool ok = is_open = is_open || load();
  wk_unlock(&mutex);
  return ok;
}
