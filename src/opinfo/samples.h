/* The samples of an entry for one dtype: those of its kind, its calls and its generator. */
#pragma once

#include "base/vector.h"
#include "dispatch/schema.h"
#include "opinfo/database.h"

typedef struct wk_sample {
  wk_box args;       /* a list, with one for each parameter; operators get only duplicates of it */
  const char *error; /* the words that it must fail with; NULL if it must succeed */
  bool dtype_bound;  /* a wider dtype would rightly give another result */
} wk_sample;

typedef struct wk_samples {
  wk_sampler sampler; /* first, since generators hold its address */
  const wk_opinfo *info;
  const wk_schema *schema;
  uint64_t random_state;
  WK_VECTOR(wk_sample) made;
} wk_samples;

/* What the samples hold belongs to the current scope. Free `made.at`, after a failure too. */
bool wk_samples_make(wk_samples *samples, const wk_opinfo_entry *entry, const wk_schema *schema,
                     wk_dtype dtype, uint64_t seed);

/* ---- For the makers of samples. Errors are sticky. ---- */

/* The arguments of a call, as they are gathered. */
typedef struct wk_sample_call {
  int count;
  wk_box args[WK_MAX_PARAMETERS];
  const char *names[WK_MAX_PARAMETERS]; /* NULL for a positional one */
  const char *error;
  bool dtype_bound;
} wk_sample_call;

void wk_sample_call_push(wk_sample_call *call, const char *name, wk_box value);
void wk_samples_add(wk_samples *samples, const wk_sample_call *call);

wk_tensor *wk_samples_tensor(wk_samples *samples, wk_dtype dtype, wk_opinfo_range range, int rank,
                             const int64_t *sizes);

/* notation.c. Adds one call of a text such as an OpInfo's `calls` to `call`. Returns the text after
 * it, which is "" after the last call and after a failure. */
const char *wk_sample_call_read(wk_samples *samples, const char *text, wk_sample_call *call);

/* kinds.c */
void wk_samples_add_kind(wk_samples *samples, wk_opinfo_kind kind);
