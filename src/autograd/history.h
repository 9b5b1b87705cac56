/* The record of how tracked tensors were made.
 *
 * Views leave no record and need no rules. A result of a node is a geometry on some storage, and an
 * edge is a window on such a result, so any chain of views is undone in one step: the gradient is
 * added into that window of the result's gradient. */
#pragma once

#include "autograd/derivative.h"

typedef struct wk_history wk_history;

typedef struct wk_edge {
  wk_history *source; /* retained */
  int output;
  int parameter; /* of the operator, for which the tensor was given */
  wk_geometry window;
} wk_edge;

/* What one rule needs of a call: a value for each of its parameters, None for a gradient. */
typedef struct wk_saved {
  const wk_rule *rule; /* retained */
  wk_list *values;     /* retained; NULL once it is freed */
  uint64_t versions;
} wk_saved;

typedef enum wk_history_kind {
  WK_HISTORY_LEAF,
  WK_HISTORY_CALL,
  /* A write into part of a tensor. Edge 0 is the part's new value, and edge 1, if the tensor was
   * tracked, is its old one. */
  WK_HISTORY_WRITE,
} wk_history_kind;

struct wk_history {
  wk_object object;
  wk_history_kind kind;
  uint64_t sequence; /* above that of every node which it has an edge to */
  const wk_op *op;
  int output_count, edge_count, saved_count;
  wk_geometry *outputs;
  wk_edge *edges;
  wk_saved *saved;
  wk_tensor *accumulated; /* a leaf's; retained */
  wk_history *next_dead;
};

/* With room for that many of each. The outputs are to be filled in, the rest to be added. */
wk_history *wk_history_new(wk_history_kind kind, int outputs, int edges, int rules);
/* Adds an edge to the present history of a tracked tensor. */
void wk_history_link(wk_history *history, wk_tensor *tensor, int parameter);

/* Keeps what a rule needs. The arguments are as they were before the call. */
bool wk_history_save(wk_history *history, const wk_rule *rule, const wk_box *args,
                     const wk_box *results);
/* Calls a rule on what was saved for it. An absent gradient is NULL. */
wk_box wk_history_apply(wk_history *history, const wk_saved *saved, wk_tensor *const *gradients);
void wk_history_free_saved(wk_history *history);

/* A row-major tensor with the dtype and sizes of `like`, in which every element is `value`. */
wk_tensor *wk_autograd_filled(const wk_geometry *like, int64_t value);
/* The same, in the class of `like`. */
wk_tensor *wk_autograd_filled_like(wk_tensor *like, int64_t value);
