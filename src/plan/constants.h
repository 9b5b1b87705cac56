/* The values of constants: computed on demand, packed, and shared between plans. */
#pragma once

#include "plan/trace.h"
#include "tensor/slab.h"

/* What has been derived from a program's weights, by the hash of its recipe. Zeroed, it is empty.
 * Its user holds a lock. */
typedef struct wk_store {
  wk_map by_recipe;
  WK_VECTOR(struct wk_stored *) entries;
  wk_slab slab;        /* where lasting entries are cut from */
  wk_storage *staging; /* holds each folded weight until it is packed */
} wk_store;

/* Drops the entries that depend on sizes and that no plan uses any more. */
void wk_store_sweep(wk_store *store);
/* Gives back the memory that serves only while a plan is being compiled. */
void wk_store_trim(wk_store *store);
void wk_store_free(wk_store *store);

/* The data of a constant buffer; and one constant operand of a record, in its kernel's packed form.
 * Both are borrowed or in the current scope. */
wk_storage *wk_constant_contents(wk_store *store, wk_buffer *buffer);
wk_storage *wk_constant_packed(wk_store *store, const wk_record *record, int operand, size_t bytes,
                               uint64_t format);

/* Runs the calls that have made `buffer` so far, into storage in the current scope. NULL with no
 * error if they depend on anything but constants, or if it is not folded yet and they are many.
 * `room` is optional storage, which a large result takes. */
wk_storage *wk_buffer_evaluate(wk_buffer *buffer, wk_storage *room);

/* Gives back the pages under a window on a mapped weight, once what derives from it is made. */
void wk_constant_evict(const wk_storage *contents, const wk_geometry *window);
