/* The units of a program's work: sets of elements that must lie on one rank.
 *
 * A *tag* stands for some elements of a tensor, such as one output channel of a layer at every
 * position. Tags that meet in a computation are united, so in the end a unit is a head of
 * attention, say, with all the rows of the weights that serve it. A *family* is the tags of the
 * layers that are connected, and its units are dealt out to the ranks. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "dist/sharded/axes.h"
#include "dist/sharded/placement.h"

enum { WK_TAG_DIMS = WK_AXIS_SUMMED + 1, WK_MOST_TAGS = 1 << 20 };

/* A small tensor of tags, which broadcasts to the tensor that it describes. */
typedef struct wk_tags {
  const int *ids; /* NULL if it has none */
  int family;
  int64_t sizes[WK_TAG_DIMS], strides[WK_TAG_DIMS]; /* 1 and 0 where they do not vary */
} wk_tags;

/* Tags that were made together. The first batch of a family stands for it. */
typedef struct wk_tag_batch {
  int first, count, parent;
  int seed; /* the weight that began the family */
  /* 0, or when an operator first needed all of the family's units together: the number that the
   * next product with a weight would have. */
  int mixed_before;
} wk_tag_batch;

typedef struct wk_tag_need {
  int user, needed;
} wk_tag_need;

/* Zeroed, it is empty. Functions that can fail leave an error pending, and give no tags. */
typedef struct wk_units {
  wk_arena arena;
  WK_VECTOR(int) parents;
  WK_VECTOR(wk_tag_batch) batches;
  WK_VECTOR(wk_tag_need) needs;
  wk_holders *holders; /* of each unit, once they are dealt */
} wk_units;

void wk_units_free(wk_units *units);

/* None, with sizes of 1 to start from. */
wk_tags wk_tags_none(void);
/* How many there are, or more than WK_MOST_TAGS. */
int64_t wk_tags_count(const wk_tags *tags);
/* Gives `tags`, whose sizes are set, row-major strides and room for its ids. */
int *wk_tags_allocate(wk_units *units, wk_tags *tags);
/* New tags with the sizes of `like`, as a new family. */
wk_tags wk_tags_new(wk_units *units, const wk_tags *like, int seed);

/* A unit goes by its oldest tag, so units are in the order of the first weight's rows. */
int wk_unit_of(wk_units *units, int id);
wk_tag_batch *wk_units_family(wk_units *units, const wk_tags *tags);
/* Unites two sets of tags, element by element as they broadcast, and their families. */
void wk_units_unite(wk_units *units, const wk_tags *a, const wk_tags *b);
/* Unites the tags along a dimension, which they then lack. */
void wk_units_collapse(wk_units *units, wk_tags *tags, int dim);
/* New tags for copies of these along a dimension. Each copy may go to its own rank, and the
 * original is then held by all of those. That is how heads share a key. */
wk_tags wk_units_repeat(wk_units *units, const wk_tags *tags, int dim, int64_t times);

/* Deals out each family's units, in order, evenly. */
bool wk_units_deal(wk_units *units, int ranks);
wk_holders wk_units_holders(wk_units *units, int id);
