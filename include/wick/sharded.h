/* Tensors whose elements are divided among the ranks of a group. docs/sharded-tensors.md is the
 * guide, and the rules of <wick/tensor.h> hold.
 *
 *   wk_sharding by_rows = {sizeof by_rows, WK_SHARDING_CHUNKS, .dim = 0};
 *   wk_tensor *w = wk_sharded_from_full(world, &by_rows, weight);
 *   wk_tensor *y = wk_sharded_gather(wk_relu(wk_linear(x, w, WK_NONE)));
 *
 * A ShardedTensor has the sizes and strides of the whole, and any operator takes it. Such a call
 * may communicate, so every rank makes it, in the same order. A plain tensor beside it must be the
 * same on every rank, and a result that is the same on every rank is a plain tensor. */
#ifndef WICK_SHARDED_H
#define WICK_SHARDED_H

#include <wick/dist.h>
#include <wick/library.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Shardings ---- */

/* A box of elements, and the rank that holds it. */
typedef struct wk_shard {
  int rank;
  int64_t offsets[WK_MAX_RANK], sizes[WK_MAX_RANK];
} wk_shard;

typedef enum wk_sharding_kind {
  WK_SHARDING_CHUNKS,     /* each rank in turn holds a stretch of one dimension */
  WK_SHARDING_ENUMERATED, /* a list of shards, with no overlap and no gap */
  WK_SHARDING_REPLICATED, /* each rank holds everything */
  WK_SHARDING_PARTIAL     /* each rank holds a term, and the tensor is their sum */
} wk_sharding_kind;

/* Which rank holds what. It must be the same on every rank. */
typedef struct wk_sharding {
  size_t size; /* the sizeof this structure, which lets later versions add members */
  wk_sharding_kind kind;
  /* For chunks. `sizes` has each rank's, which may be 0; or is NULL, for those of torch.chunk. */
  int dim;
  const int64_t *sizes;
  /* For an enumeration. A rank may hold any number of shards. */
  const wk_shard *shards;
  int shard_count;
} wk_sharding;

/* ---- Making one. These do not communicate. ---- */

/* Copies this rank's part of `full`. Gradients flow back to it. */
WK_API wk_tensor *wk_sharded_from_full(wk_group *group, const wk_sharding *sharding,
                                       wk_tensor *full);

/* From this rank's shards, in the sharding's order, which are copied. Unless it is an enumeration,
 * a rank has one, and may leave it out if it is empty. `sizes` are those of the whole. */
WK_API wk_tensor *wk_sharded_from_local(wk_group *group, const wk_sharding *sharding,
                                        wk_dtype dtype, int rank, const int64_t *sizes,
                                        wk_tensor *const *shards, int count);

/* Fills `local` in place, with the elements of `shard`. To fail, it leaves an error pending. */
typedef void wk_shard_initializer(void *user, const wk_shard *shard, wk_tensor *local);
/* Calls `initialize` on each of this rank's shards, so no rank ever has the whole. With NULL the
 * elements are zero. */
WK_API wk_tensor *wk_sharded_from_initializer(wk_group *group, const wk_sharding *sharding,
                                              wk_dtype dtype, int rank, const int64_t *sizes,
                                              wk_shard_initializer *initialize, void *user);

/* ---- Moving its elements. These are collective, and can be differentiated. ---- */

/* The whole, as a new plain tensor on every rank. A plain tensor is returned as it is. */
WK_API wk_tensor *wk_sharded_gather(wk_tensor *tensor);
/* A copy with another sharding. Each element is sent only to where it is needed. */
WK_API wk_tensor *wk_sharded_reshard(wk_tensor *tensor, const wk_sharding *sharding);

/* ---- Looking inside. These do not communicate. ---- */

/* NULL, with no error, unless it is a ShardedTensor. Fails if its group has been freed. */
WK_API wk_group *wk_sharded_group(wk_tensor *tensor);

/* Fills in `sharding`, whose `size` the caller sets, with arrays that belong to the scope. Whatever
 * the kind, it lists the shards of all ranks, except empty ones; a box that several ranks hold is
 * listed for each. Fails for a view that cuts across the shards, which can still be resharded. */
WK_API bool wk_sharded_describe(wk_tensor *tensor, wk_sharding *sharding);
/* The shard at `index` in that list, where it lies, to read or write. Fails unless it is this
 * rank's. Every rank must ask for its term of a partial sum, or none. */
WK_API wk_tensor *wk_sharded_local(wk_tensor *tensor, int index);

/* ---- Operators ---- */

/* wk_operator_call_keywords for a call that must be a sharded one; `keywords` may be NULL. As
 * before every sharded operator, all arguments are searched, nested ones too. It fails if there is
 * none, if none is sharded, or if they belong to different groups. */
WK_API wk_box wk_sharded_call(const char *name, const wk_box *args, int count,
                              const char *const *keywords);

/* Answers the calls of an operator that have a ShardedTensor among their arguments, in place of
 * Wick's rule. Like a decomposition it runs while a plan is made, and below autograd. */
WK_API wk_status wk_library_sharded(wk_library *library, const char *name,
                                    wk_function *implementation, void *user,
                                    wk_registration **handle);
/* Makes it a default operator, as size, dim and is_contiguous are: the plain operator runs with
 * subclass dispatch off. It answers for the whole tensor, and cannot communicate or read data. */
WK_API wk_status wk_library_sharded_default(wk_library *library, const char *name,
                                            wk_registration **handle);

/* ---- Programs ---- */

typedef struct wk_split_options {
  size_t size;
  const char *plan; /* the path of a plan file, which overrides the choice by weights' names */
} wk_split_options;

/* Collective: wk_program_load_in_group, with the weights and state split among the ranks as the
 * program's dataflow suggests. Each rank gives a run the same inputs, and gets whole outputs. */
WK_API wk_status wk_program_load_sharded(const char *path, const wk_load_options *options,
                                         wk_group *group, const wk_split_options *split_options,
                                         wk_program **program);

#ifdef __cplusplus
}
#endif
#endif
