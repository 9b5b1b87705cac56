/* ShardedTensor from the inside.
 *
 * What is sharded is a storage. Every wrapper on it holds the same dense *root*: that tensor's
 * geometry, its placement and this rank's local tensor. A view differs only in its outer geometry,
 * from which its own placement is worked out when it is used. So every view aliases its base, even
 * one that cuts across the shards: reading it gathers the root, and writing it puts that back.
 *
 * Unless it says otherwise, a function that takes a tensor also takes one that is not sharded, as
 * being the same on every rank. */
#pragma once

#include "dispatch/operator.h"
#include "dist/sharded/exchange.h"
#include "tensor/wrapper.h"

extern const wk_subclass wk_sharded_class;

static inline bool wk_is_sharded(const wk_tensor *tensor) {
  return wk_tensor_subclass(tensor) == &wk_sharded_class;
}

/* A new root with the sizes of `geo`, and the order of its strides. It takes the local tensor over,
 * or a copy if that lies in another order. */
wk_tensor *wk_sharded_wrap(wk_group *group, const wk_geometry *geo, const wk_part *part);

/* A split of a dense weight that leaves it *uncut*, where it lies in a mapped file. A rank reads
 * just its own part, so the other pages never become resident, and its own are given back once they
 * are packed. A copy of the part would stay beside the packed form. */
wk_tensor *wk_sharded_wrap_uncut(wk_group *group, const wk_placement *split, wk_tensor *weight);

/* An uninitialised tensor with the metadata and geometry of a sharded one. */
wk_tensor *wk_sharded_empty_twin(wk_tensor *tensor);

/* How a sharded tensor is placed. False, with no error, for a view that cuts across the shards. */
bool wk_sharded_own_placement(wk_group *group, wk_tensor *tensor, wk_placement *placement);
/* The same for a reader, to whom a partial sum that has been reduced is whole. */
bool wk_sharded_placement(wk_group *group, wk_tensor *tensor, wk_placement *placement);
/* Whether wk_sharded_localize would gather or exchange its elements. Reducing does not count. */
bool wk_sharded_must_move(wk_group *group, wk_tensor *tensor, const wk_placement *to);
/* Its local tensor under any placement, for reading. It communicates if it must. */
wk_tensor *wk_sharded_localize(wk_group *group, wk_tensor *tensor, const wk_placement *to);

/* A sharded tensor's own placement and local tensor, which may be written; or false likewise. */
bool wk_sharded_open(wk_group *group, wk_tensor *tensor, wk_part *part);
/* The same for a user, who may write it at any later time. */
bool wk_sharded_lend(wk_group *group, wk_tensor *tensor, wk_part *part);
/* Whether writing the local tensor would leave other elements that the rank keeps out of date. */
bool wk_sharded_is_uncut(const wk_tensor *tensor);

/* Writing a sharded tensor through its whole root: that, as a plain tensor, which is not filled in
 * if the caller `overwrites` every element of `tensor` and the root has no others; the window of
 * `tensor` on it; and putting each rank's part back. */
wk_tensor *wk_sharded_check_out(wk_group *group, wk_tensor *tensor, bool overwrites);
wk_tensor *wk_sharded_window(wk_tensor *whole_root, const wk_tensor *tensor);
bool wk_sharded_check_in(wk_group *group, wk_tensor *tensor, wk_tensor *whole_root);

/* A call that has passed the validation. */
typedef struct wk_sharded_args {
  wk_group *group;
  const wk_op *op;
  const wk_box *at;
  int count;
} wk_sharded_args;

/* Wick's own answer to it: by a rule, or else on whole tensors. It declines an operator that is to
 * be met in its parts. */
wk_box wk_sharded_apply_rule(const wk_sharded_args *args);
/* Runs it on whole tensors. One that `overwrites` does not read what it writes. */
wk_box wk_sharded_fall_back(const wk_sharded_args *args, bool overwrites);
