/* OpInfos: descriptions of operators, from which checks are generated. docs/opinfo.md is the guide.
 *
 *   wk_opinfo info = {"my::soft_sign", .kind = WK_OPINFO_UNARY, .dtypes = "floating"};
 *   if (wk_opinfo_db_new(&db) || wk_opinfo_db_add(db, &info) ||
 *       wk_opinfo_check(wk_opinfo_db_find(db, "my::soft_sign", NULL), NULL))
 *     puts(wk_error_message());
 *
 * The functions are in the static library libwick_opinfo, which links with the static libwick. The
 * types need no library, so a plug-in can carry its OpInfos and still load where libwick is alone.
 * None of this is thread-safe, and as checks change the process's instruction set, no other thread
 * may use Wick while they run. */
#ifndef WICK_OPINFO_H
#define WICK_OPINFO_H

#include <wick/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Descriptions ---- */

typedef struct wk_opinfo_db wk_opinfo_db;

typedef enum wk_opinfo_kind {
  WK_OPINFO_PLAIN,    /* has only the samples that it lists or generates */
  WK_OPINFO_UNARY,    /* elementwise on its first argument */
  WK_OPINFO_BINARY,   /* elementwise on its first two, which broadcast and promote */
  WK_OPINFO_REDUCTION /* works on its first argument along `dim`, and may have a `keepdim` */
} wk_opinfo_kind;

typedef enum wk_opinfo_flag { WK_OPINFO_DEFAULT, WK_OPINFO_YES, WK_OPINFO_NO } wk_opinfo_flag;

/* Random elements are at least `low`, and below `high`. */
typedef struct wk_opinfo_range {
  double low, high;
} wk_opinfo_range;

/* An element passes if |got - expected| <= atol + rtol * |expected|. */
typedef struct wk_opinfo_tolerance {
  const char *dtypes; /* of the result; NULL means all */
  double rtol, atol;
} wk_opinfo_tolerance;

typedef struct wk_opinfo_skip {
  const char *checks; /* names, with spaces between */
  const char *reason;
  const char *dtypes; /* NULL means all */
} wk_opinfo_skip;

/* Changes how some checks are judged. */
typedef struct wk_opinfo_decorator {
  const char *checks, *reason, *dtypes; /* as in a skip */
  double rtol, atol;                    /* unless both are 0, they replace the tolerances */
  bool expects_failure;                 /* then it is a failure if such a check passes */
} wk_opinfo_decorator;

/* What a sample generator is given. Its failures are sticky errors, which need no checks. */
typedef struct wk_sampler {
  wk_dtype dtype; /* the one to make samples for */
  /* Seeded, row-major and uniform. A zeroed range means the OpInfo's domain. */
  wk_tensor *(*random)(struct wk_sampler *self, wk_dtype dtype, wk_opinfo_range range, int rank,
                       const int64_t *sizes);
  /* A call's arguments, as for wk_operator_call. */
  void (*add)(struct wk_sampler *self, const wk_box *args, int count);
  /* A call that must fail, with `words` in its message. */
  void (*add_error)(struct wk_sampler *self, const char *words, const wk_box *args, int count);
} wk_sampler;

enum { WK_OPINFO_LIST_LENGTH = 3 };

/* Only `name` is required: a member that is zero has its default. Strings are not copied.
 * Operators are named by overload, as in "my::op.Tensor", where "aten::" may be left out. Sets of
 * dtypes join with `|` any of bool, integer, floating, complex, real, all and a dtype's name. */
typedef struct wk_opinfo {
  const char *name;
  const char *variant; /* tells apart entries of one name; default "" */
  wk_opinfo_kind kind;
  const char *op;     /* default: the name */
  const char *dtypes; /* to make samples for; default "all" */
  /* An optional library. Where WK_ERR_UNSUPPORTED names it, the checks are skipped. */
  const char *needs;

  /* Samples, besides those of the kind. Calls are arguments as in Python, with `;` between calls,
   * and `T(2, 3)` for a random tensor: "T(2, 3), -1; T(4), dim=0". */
  const char *calls;
  const char *errors; /* calls that must fail, each with its words: "T(2), 5 -> out of range" */
  void (*generate)(wk_sampler *sampler);
  const char *extra;             /* arguments that the kind's samples end with, in turn */
  wk_opinfo_range domain;        /* default -3 to 3 */
  wk_opinfo_range other_domain;  /* of a binary operator's second operand; default: the same */
  wk_opinfo_flag other_is_zero;  /* whether that operand may be an integer zero; default yes */
  wk_opinfo_flag extreme_values; /* whether the kind samples NaN and the limits; default yes */
  wk_opinfo_flag reduces_empty;  /* whether reducing no elements is allowed; default yes */

  /* Other spellings, which must agree with `op`. The last three are by default found from the
   * schemas, and "" means none. */
  const char *aliases; /* with spaces between */
  const char *method;  /* the `name` of a script's `x.name(...)` */
  const char *in_place, *out;

  wk_opinfo_tolerance tolerances[WK_OPINFO_LIST_LENGTH];
  wk_opinfo_skip skips[WK_OPINFO_LIST_LENGTH];
  wk_opinfo_decorator decorators[WK_OPINFO_LIST_LENGTH];

  wk_opinfo_flag scripting;            /* a script can call it; default yes */
  wk_opinfo_flag reverse;              /* it has gradients; default yes */
  wk_opinfo_flag second_order;         /* so do those; default: as `reverse` */
  wk_opinfo_flag forward;              /* it has tangents; default: as `reverse` */
  wk_opinfo_flag forward_over_reverse; /* default: if it has both */
  wk_opinfo_flag in_place_autograd;    /* default: if it has either */

  /* A *reference* describes a decomposition, by naming the entry that it mirrors. Unless its kind
   * is plain, that entry's must be the same. It inherits all that the original was given, except
   * skips and decorators. Then aliases, method, in_place and scripting are cleared, then its own
   * members apply, and last the five autograd flags become NO. */
  const char *mirrors, *mirrors_variant;
  const wk_opinfo_db *mirrors_in; /* default: the global database; it must outlive this entry */
  /* Source text with a `@register_decomposition` for `op`, which is used for the checks alone. By
   * default a reference runs the library's decomposition, or `op` if that is not the original's. */
  const char *script;
  /* Its result aliases an input exactly when the original's does; default yes, but no for the
   * reduction kind. */
  wk_opinfo_flag view_consistency;
} wk_opinfo;

/* ---- Databases ---- */

/* The built-in entries, made at the first call, and whatever has been added to them. */
WK_API wk_status wk_opinfo_db_global(wk_opinfo_db **db);
/* An empty database of your own. */
WK_API wk_status wk_opinfo_db_new(wk_opinfo_db **db);
/* Accepts NULL, and leaves the global database alone. */
WK_API void wk_opinfo_db_free(wk_opinfo_db *db);

/* Entries in the order of their adding, with their flags and other defaults filled in. They last as
 * long as the database. NULL when there is none; a NULL variant means "". */
WK_API int wk_opinfo_db_count(const wk_opinfo_db *db);
WK_API const wk_opinfo *wk_opinfo_db_at(const wk_opinfo_db *db, int index);
WK_API const wk_opinfo *wk_opinfo_db_find(const wk_opinfo_db *db, const char *name,
                                          const char *variant);

typedef struct wk_opinfo_table {
  size_t entry_size; /* sizeof(wk_opinfo), which lets later versions add members */
  int count;
  const wk_opinfo *entries;
} wk_opinfo_table;

/* Adds every entry, in order, or on failure none. Fails for a name and variant that `db` has. An
 * operator need not be defined until its check. */
WK_API wk_status wk_opinfo_db_add_table(wk_opinfo_db *db, const wk_opinfo_table *table);

/* The same for one entry. */
static inline wk_status wk_opinfo_db_add(wk_opinfo_db *db, const wk_opinfo *info) {
  const wk_opinfo_table table = {sizeof *info, 1, info};
  return wk_opinfo_db_add_table(db, &table);
}

/* A plug-in exports an array of OpInfos with `WK_OPINFO_EXPORT(array);`. Its host looks up the
 * table of this name, and keeps the plug-in loaded while the entries are in use. */
#define WK_OPINFO_SYMBOL "wk_plugin_opinfos"
WK_API extern const wk_opinfo_table wk_plugin_opinfos;
#define WK_OPINFO_EXPORT(array)                                                                    \
  const wk_opinfo_table wk_plugin_opinfos = {sizeof(wk_opinfo),                                    \
                                             (int)(sizeof(array) / sizeof(wk_opinfo)), array}

/* ---- Checks ---- */

/* The names of the checks, and what each compares. NULL past the last. */
WK_API const char *wk_opinfo_check_name(int index);
WK_API const char *wk_opinfo_check_summary(int index);

typedef enum wk_opinfo_verdict {
  WK_OPINFO_PASSED,
  WK_OPINFO_FAILED,
  WK_OPINFO_SKIPPED /* or failed as expected */
} wk_opinfo_verdict;

/* One check on the samples of one dtype. A check that applies to none has no outcome. */
typedef struct wk_opinfo_outcome {
  const wk_opinfo *info;
  const char *check;
  wk_dtype dtype;
  wk_opinfo_verdict verdict;
  int samples;         /* how many passed */
  const char *message; /* the first failure and its sample, the reason for a skip, or "" */
} wk_opinfo_outcome;

typedef struct wk_opinfo_options {
  size_t size;        /* the sizeof this structure */
  const char *checks; /* names, with spaces between; default: all. `samples` always runs. */
  const char *dtypes; /* default "all" */
  uint64_t seed;
  void (*report)(void *user, const wk_opinfo_outcome *outcome); /* optional */
  void *report_user;
} wk_opinfo_options;

/* Runs the checks of a database's entry. `options` may be NULL. If any fails, the status is
 * WK_ERR_RUNTIME and the message tells of the first. Any other error is in the description. */
WK_API wk_status wk_opinfo_check(const wk_opinfo *info, const wk_opinfo_options *options);

#ifdef __cplusplus
}
#endif
#endif
