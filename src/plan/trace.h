/* A trace: the kernel calls of one region, in order, over buffers.
 *
 * A buffer is what was one storage, and an operand is a window on it. A buffer may be written many
 * times, so aliasing and mutation need no model of their own: a pass that moves a read or a write
 * asks what else touches the buffer in between. A record keeps its place, its `time`, for good. */
#pragma once

#include "base/hash.h"
#include "base/map.h"
#include "base/vector.h"
#include "dispatch/kernel.h"
#include "graph/graph.h"

typedef enum wk_buffer_role {
  WK_BUFFER_TEMPORARY, /* seen by this region alone, so passes may do as they like with it */
  WK_BUFFER_RESULT,    /* made here and used afterwards */
  WK_BUFFER_EXTERNAL,  /* was there before: an input, state, or an earlier region's result */
  WK_BUFFER_CONSTANT,  /* a weight, a literal, or folded from those */
} wk_buffer_role;

/* What a constant was made from, which decides how long it is worth keeping. */
enum {
  WK_FROM_WEIGHTS = 1 << 0,
  WK_FROM_SIZES = 1 << 1, /* a generated tensor or a slice: other input sizes may need another */
};

typedef struct wk_buffer {
  int id;
  wk_buffer_role role;
  size_t bytes;
  wk_storage *storage;  /* the storage that it stands for, if any; retained */
  wk_storage *contents; /* a constant's data, once it is known; retained */
  wk_storage *memo;     /* what a small buffer held when it was last evaluated; retained */
  wk_hash value;        /* equal for buffers that end up holding the same bytes */
  unsigned ancestry;
  struct wk_use *uses; /* in no order */
  int use_count, write_count;
} wk_buffer;

typedef struct wk_use {
  struct wk_record *record;
  wk_buffer *buffer; /* NULL for an absent operand */
  struct wk_use *previous, *next;
} wk_use;

typedef struct wk_record {
  wk_call call;     /* has no kernel once the record is removed */
  wk_geometry *geo; /* call.geo, writable */
  wk_use *operands;
  int capacity;
  int time;
  int effects_before; /* ordered calls that come before it */
  bool folded;        /* makes a constant, so it runs during planning if at all */
  const wk_node *origin;
} wk_record;

typedef struct wk_trace {
  wk_arena arena;
  WK_VECTOR(wk_record *) records; /* by time */
  WK_VECTOR(wk_buffer *) buffers; /* by id */
  wk_map by_storage;
  int threads, effects;
  wk_hash key; /* equal for traces that the same plan can run */
} wk_trace;

/* A call under construction. It is large, so it is not zeroed. */
typedef struct wk_draft {
  wk_call call;
  wk_geometry geo[WK_MAX_OPERANDS];
  wk_buffer *buffers[WK_MAX_OPERANDS];
} wk_draft;

void wk_trace_free(wk_trace *trace);

/* Recording. The buffer that stands for a storage: if there is one; and made if there is none. */
wk_buffer *wk_trace_find(const wk_trace *trace, const wk_storage *storage);
wk_buffer *wk_trace_buffer_of(wk_trace *trace, wk_storage *storage);
bool wk_trace_record(wk_trace *trace, const wk_call *call, wk_tensor *const *operands);
/* Ends the recording. Fake storage that anyone else still holds becomes a result. */
void wk_trace_close(wk_trace *trace);

/* Rewriting. A draft borrows its parameters until it is committed. */
void wk_draft_begin(wk_draft *draft, const wk_trace *trace, const wk_kernel *kernel, int outputs,
                    const void *params, size_t params_size);
void wk_draft_copy(wk_draft *draft, const wk_record *record);
/* Sets an operand, making any that it skips absent. */
void wk_draft_set(wk_draft *draft, int operand, wk_buffer *buffer, const wk_geometry *window);
bool wk_draft_is_accepted(const wk_draft *draft);

wk_buffer *wk_trace_add_buffer(wk_trace *trace, wk_buffer_role role, const wk_geometry *dense);
bool wk_record_rewrite(wk_trace *trace, wk_record *record, const wk_draft *draft);
void wk_record_remove(wk_record *record);
/* Adds a folded call, whose operands are all constants. */
bool wk_trace_add_folded(wk_trace *trace, const wk_draft *draft);
void wk_use_move(wk_use *use, wk_buffer *buffer);

/* Whether every use of `buffer` can follow a move as in wk_window_rebase, its kernel accepting
 * that; and the move, to `home`. `except` is optional and left alone. That the values stay the same
 * is the caller's concern. */
bool wk_buffer_can_relocate(const wk_buffer *buffer, const wk_geometry *from, const wk_geometry *to,
                            const wk_record *except);
void wk_buffer_relocate(wk_buffer *buffer, const wk_geometry *from, wk_buffer *home,
                        const wk_geometry *to, const wk_record *except);

/* Questions. */
static inline bool wk_record_runs(const wk_record *record) {
  return record->call.kernel && !record->folded;
}
static inline wk_buffer *wk_record_buffer(const wk_record *record, int operand) {
  return operand < record->call.count ? record->operands[operand].buffer : NULL;
}
static inline int wk_use_operand(const wk_use *use) { return (int)(use - use->record->operands); }
static inline bool wk_use_writes(const wk_use *use) {
  return wk_use_operand(use) < use->record->call.outputs;
}
static inline const wk_geometry *wk_use_window(const wk_use *use) {
  return &use->record->geo[wk_use_operand(use)];
}

/* Passes leave alone a buffer with more uses than this, so that planning stays linear. */
enum { WK_MAX_EXAMINED_USES = 512 };

/* The record that writes the buffer, if only one does. */
wk_record *wk_buffer_sole_writer(const wk_buffer *buffer);
/* The one read of a temporary that is written once; otherwise NULL. */
wk_use *wk_buffer_sole_read(const wk_buffer *buffer);
/* Whether a call at a time in (after, until] may write into the window. */
bool wk_buffer_is_written(const wk_buffer *buffer, const wk_geometry *window, int after, int until);
/* Whether the record would read the same values later, and not clash with a write there. */
bool wk_record_can_wait(const wk_record *record, int time);

/* Tells the pending error which node a failed call came from, if that is known. Always false. */
bool wk_error_attribute(const wk_node *origin);
