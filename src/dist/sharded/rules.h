/* What the files of sharded rules share. A rule gives an invalid box, with no error, to leave the
 * call to the next. */
#pragma once

#include "dist/sharded/axes.h"
#include "dist/sharded/sharded.h"

/* For `self` split along a dimension that is reduced. */
wk_box wk_sharded_reduce_across(const wk_sharded_args *args, const wk_operand_axes *self,
                                const wk_placement *split, const wk_geometry *result);

/* This rank's term of an embedding: the rows that it holds, and zeros for the others. `split` is
 * exclusive. */
wk_tensor *wk_sharded_look_up(wk_group *group, wk_tensor *table, const wk_placement *split,
                              wk_tensor *indices);
wk_box wk_sharded_embedding_bag(const wk_sharded_args *args);

static inline bool wk_sharded_is_op(const wk_sharded_args *args, const char *name) {
  return strcmp(args->op->schema->name, name) == 0;
}

static inline wk_box wk_sharded_result(wk_group *group, const wk_geometry *geo,
                                       wk_placement placement, wk_box local) {
  return wk_box_tensor(wk_sharded_wrap(group, geo, &(wk_part){placement, wk_unbox_tensor(local)}));
}
