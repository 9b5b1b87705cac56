/* Splits, seen through views.
 *
 * Along the storage of a dense tensor, a split is a pattern of holders that repeats. A dimension of
 * a window whose stride is a multiple of that period never changes the holders. Of the others, the
 * one with the longest stride must cross each change cleanly, between two of its steps, and is then
 * the split one. Positions are in bytes, since a window may have another dtype. */
#include "dist/sharded/placement.h"

/* A view with more runs than this is rather gathered. */
enum { MOST_RUNS = 4096 };

typedef struct pattern {
  const wk_run *runs;
  int count;    /* in one period */
  int64_t unit; /* the bytes of one step along the split dimension */
  int64_t period;
} pattern;

static bool repeats_after(const wk_placement *split, int count) {
  for (int i = count; i < split->count; i++)
    if (!wk_holders_equal(split->runs[i].holders, split->runs[i - count].holders) ||
        split->runs[i].end != split->runs[i - count].end + split->runs[count - 1].end)
      return false;
  return true;
}

/* The shortest one: in a fused query, key and value, the three share a pattern. */
static pattern pattern_of(const wk_placement *split, const wk_geometry *root) {
  int count = 1;
  while (split->count % count != 0 || !repeats_after(split, count)) count++;
  /* The stride of a dimension with one element means nothing. */
  int64_t steps =
      root->sizes[split->dim] == 1 ? wk_geometry_numel(root) : root->strides[split->dim];
  int64_t unit = steps * wk_dtype_size(root->dtype);
  return (pattern){split->runs, count, unit, split->runs[count - 1].end * unit};
}

/* The bytes that a rank holds before a position. */
static int64_t held_before(const pattern *p, int64_t position, int rank) {
  int64_t held = 0, rest = position % p->period, start = 0;
  for (int i = 0; i < p->count; start = p->runs[i++].end * p->unit) {
    int64_t length = p->runs[i].end * p->unit - start;
    if (wk_holds(p->runs[i].holders, rank))
      held += position / p->period * length + wk_max(wk_min(rest - start, length), 0);
  }
  return held;
}

/* The dimension along which the holders may change, with the others that lie inside its steps. */
typedef struct axis {
  int dim;
  int64_t origin, stride, steps;
  int64_t extent; /* of one step's elements */
} axis;

static axis axis_of(const pattern *p, const wk_geometry *window) {
  int64_t size = wk_dtype_size(window->dtype);
  axis a = {-1, window->offset * size, 0, 1, size};
  for (int d = 0; d < window->rank; d++) {
    if (window->sizes[d] == 1 || window->strides[d] * size % p->period == 0) continue;
    int64_t stride = window->strides[d] * size;
    a.extent += (window->sizes[d] - 1) * stride;
    if (stride > a.stride) a = (axis){d, a.origin, stride, window->sizes[d], a.extent};
  }
  a.extent -= (a.steps - 1) * a.stride;
  return a;
}

/* Walks along the axis from change to change. All must fall at one place between two steps, or a
 * rank's steps would not be evenly spaced in its local tensor. */
static bool walk(const pattern *p, const axis *a, wk_placement *placement) {
  int64_t end = a->origin + (a->steps - 1) * a->stride + a->extent;
  int64_t most = ((end - a->origin) / p->period + 2) * p->count, phase = 0;
  wk_run *runs = wk_scope_array(wk_min(most, MOST_RUNS), sizeof *runs);
  int64_t base = a->origin - a->origin % p->period;
  for (int i = 0; runs && placement->count < MOST_RUNS; i = (i + 1) % p->count) {
    int64_t change = base + p->runs[i].end * p->unit;
    if (i == p->count - 1) base += p->period;
    if (change <= a->origin) continue;
    if (change >= end) {
      wk_split_extend(placement, runs, a->steps, p->runs[i].holders);
      return true;
    }
    if (a->dim < 0) return false;
    int64_t steps = wk_ceil_div(change - a->origin, a->stride);
    int64_t here = change - a->origin - (steps - 1) * a->stride;
    if (here < a->extent || (phase && here != phase)) return false;
    phase = here;
    wk_split_extend(placement, runs, steps, p->runs[i].holders);
  }
  return false;
}

/* Wider elements must be aligned in every rank's local tensor. */
static bool suits_dtype(const pattern *p, wk_dtype dtype) {
  for (int i = 0; i < p->count; i++)
    if (p->runs[i].end * p->unit % wk_dtype_size(dtype) != 0) return false;
  return true;
}

static wk_geometry local_window(const pattern *p, const axis *a, const wk_placement *placement,
                                const wk_geometry *window, int rank) {
  wk_geometry local = wk_placement_local(placement, window, rank);
  if (wk_geometry_numel(&local) == 0) return local;
  int64_t size = wk_dtype_size(window->dtype), first = 0;
  for (int i = 0; i < placement->count && !wk_holds(placement->runs[i].holders, rank); i++)
    first = placement->runs[i].end;
  local.offset = held_before(p, a->origin + first * a->stride, rank) / size;
  for (int d = 0; d < window->rank; d++) {
    if (window->sizes[d] == 1) continue;
    int64_t stride = window->strides[d] * size;
    local.strides[d] = (stride % p->period ? stride : held_before(p, stride, rank)) / size;
  }
  return local;
}

bool wk_split_through_window(const wk_placement *split, const wk_geometry *root,
                             const wk_geometry *window, int rank, wk_placement *placement,
                             wk_geometry *local) {
  pattern p = pattern_of(split, root);
  axis a = axis_of(&p, window);
  *placement = (wk_placement){WK_PLACED_SPLIT, split->ranks, (int)wk_max(a.dim, 0)};
  if (!suits_dtype(&p, window->dtype) || !walk(&p, &a, placement)) return false;
  wk_holders holders = placement->runs[0].holders;
  if (placement->count == 1 && wk_holders_equal(holders, (wk_holders){0, split->ranks - 1})) {
    *placement = wk_placement_whole(split->ranks);
  } else if (a.dim < 0) {
    /* The same ranks hold all of it, so any dimension serves. */
    wk_run *run = window->rank > 0 ? wk_scope_array(1, sizeof *run) : NULL;
    if (!(placement->runs = run)) return false;
    *run = (wk_run){window->sizes[0], holders};
  }
  *local = local_window(&p, &a, placement, window, rank);
  return true;
}
