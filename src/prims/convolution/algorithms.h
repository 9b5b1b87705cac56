/* The algorithms behind wk_convolution_kernel.
 *
 * An algorithm sees the output as items (pixels, or squares of them) times panels of channels, and
 * computes any rectangle of those. Its results do not depend on how the rectangles are cut, as
 * long as each has WK_LEAST_PART_ITEMS or all the items. */
#pragma once

#include "base/pool.h"
#include "prims/convolution.h"

enum { WK_LEAST_PART_ITEMS = 8 };

/* Panels are numbered through all groups. */
typedef struct wk_convolution_part {
  int64_t first_item, items, first_panel, panels;
} wk_convolution_part;

typedef struct wk_convolution_extent {
  int64_t items, panels;
  int64_t item_limit; /* the most that suit the cache in one part */
} wk_convolution_extent;

typedef struct wk_convolution_algorithm {
  const char *name;
  wk_convolution_extent (*measure)(const wk_convolution *conv);
  /* For a part of at most `items`. */
  size_t (*scratch_size)(const wk_convolution *conv, int64_t items);
  void (*run)(const wk_convolution *conv, const wk_convolution_data *data,
              const wk_convolution_part *part, void *scratch);
} wk_convolution_algorithm;

extern const wk_convolution_algorithm wk_depthwise_algorithm;
/* For any convolution whose weight is not packed as depthwise. */
extern const wk_convolution_algorithm wk_direct_algorithm;
wk_convolution_extent wk_direct_measure(const wk_convolution *conv);

extern const wk_convolution_algorithm wk_pointwise_algorithm;
bool wk_convolution_is_pointwise(const wk_convolution *conv);

extern const wk_convolution_algorithm wk_winograd_algorithm;
/* Its time as a fraction of the direct algorithm's; infinite where it does not apply. */
double wk_winograd_relative_cost(const wk_convolution *conv);
/* Whether it might suit this weight on some size of image. If so the weight is packed with its taps
 * innermost, as Winograd needs. The other algorithms read either order, so one form serves all. */
bool wk_winograd_may_suit(const wk_geometry *weight, const wk_convolution_params *params);

/* The direct algorithm, less the products with inputs that are zero. */
extern const wk_convolution_algorithm wk_sparse_algorithm;
/* The share of nonzero inputs below which it beats an algorithm that takes `rival` times as long as
 * the direct one. Not above zero where it does not apply. */
double wk_sparse_break_even(const wk_convolution *conv, double rival);
/* The share of nonzero inputs, estimated from a sample. */
double wk_sparse_density(const wk_convolution *conv, const float *input);

/* A call of wk_convolution_kernel as plain data. */
wk_convolution wk_convolution_of(const wk_call *call);
void wk_convolution_describe(const wk_convolution *conv, int dims,
                             const wk_convolution_algorithm *algorithm, wk_text *out);
/* The algorithm for an input with few zeros. */
const wk_convolution_algorithm *wk_convolution_choose(const wk_convolution *conv);

/* The hooks of wk_kernel, for a call whose parameters begin with those of each of its convolutions,
 * and whose operands go on with the weight, bias and residual of each. */
size_t wk_convolution_packed_size(const wk_call *call, int operand, uint64_t *format);
void wk_convolution_pack(const wk_call *call, int operand, const void *source, void *packed,
                         wk_pool *pool);
/* Whether the weight has no NaN or infinity, so that its products with zero are all zero. */
bool wk_convolution_weight_is_finite(const float *packed, size_t packed_size);
