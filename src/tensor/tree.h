/* Nested lists, tuples and dicts as trees. Anything else, None included, is a leaf. */
#pragma once

#include <wick/subclass.h>

#include "base/limits.h"
#include "tensor/box.h"

/* A list of the leaves, depth first; a dict's in insertion order. */
wk_box wk_tree_flatten(wk_box tree);
/* A tree shaped like `shape` with the given leaves, which must be as many as it has. */
wk_box wk_tree_unflatten(wk_box shape, const wk_box *leaves, int count);

/* A new tree with `map` applied to each leaf. An invalid result stops it. */
wk_box wk_tree_map(wk_box tree, wk_leaf_fn *map, void *context);

/* Fails if storing `item` in the container with these items would make a value hold itself, which
 * would never be freed. */
bool wk_tree_may_store(const wk_list *items, wk_box item);
