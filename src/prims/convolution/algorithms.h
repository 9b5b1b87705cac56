/* The algorithms behind wk_convolution_kernel, besides plain GEMM.
 *
 * An algorithm sees the output as items (pixels, or squares of them) times panels of channels, and
 * computes any rectangle of those. Its results do not depend on how the rectangles are cut, as
 * long as each has WK_LEAST_PART_ITEMS or all the items. */
#pragma once

#include "base/pool.h"
#include "kernels/convolution.h"
#include "tensor/geometry.h"

enum { WK_LEAST_PART_ITEMS = 4 };

/* How the rows of a packed panel run over taps and inputs. */
typedef enum wk_row_order { WK_INPUTS_INNERMOST, WK_TAPS_INNERMOST } wk_row_order;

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
  wk_row_order row_order;
  wk_convolution_extent (*measure)(const wk_convolution *conv);
  /* For a part of at most `items`. */
  size_t (*scratch_size)(const wk_convolution *conv, int64_t items);
  void (*run)(const wk_convolution *conv, const wk_convolution_data *data,
              const wk_convolution_part *part, void *scratch);
} wk_convolution_algorithm;

/* For any convolution whose weight is not packed as depthwise. */
extern const wk_convolution_algorithm wk_direct_algorithm;

extern const wk_convolution_algorithm wk_winograd_algorithm;
/* Its time as a fraction of the direct algorithm's; infinite where it does not apply. */
double wk_winograd_relative_cost(const wk_convolution *conv);

/* The packed weight of kernels/convolution.h. For a depthwise weight `groups` is 1. */
size_t wk_convolution_packed_size(const wk_geometry *weight, int64_t groups);
void wk_convolution_pack(const wk_geometry *weight, int64_t groups, wk_row_order order,
                         const float *source, float *packed, wk_pool *pool);

/* Where piece `index` starts when `total` is cut into `pieces` that differ by at most one. */
static inline int64_t wk_even_cut(int64_t total, int64_t pieces, int64_t index) {
  return index * (total / pieces) + wk_min(index, total % pieces);
}
