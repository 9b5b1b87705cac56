#include "plan/placement.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"

/* Placing largest first costs time for each pair of leases that are live together. */
enum { MOST_PAIRS = 1 << 20, MOST_PAIRS_PER_LEASE = 16 };

typedef struct slot {
  wk_lease *lease;
  int placed_until; /* the latest end of a placed lease in this slot's subtree; -1 for none */
  bool placed;
} slot;

/* The leases by their first step, read as a binary tree in which the middle of each range is its
 * root. That finds those live with a given one without looking at the rest. */
typedef struct placer {
  slot *slots, **by_size;
  wk_lease **neighbours;
  int count, neighbour_count;
} placer;

static int compare(size_t a, size_t b) { return (a > b) - (a < b); }

static int by_first_step(const void *a, const void *b) {
  const wk_lease *x = ((const slot *)a)->lease, *y = ((const slot *)b)->lease;
  return x->first != y->first ? x->first - y->first : compare((uintptr_t)x, (uintptr_t)y);
}

static int by_falling_size(const void *a, const void *b) {
  const slot *x = *(slot *const *)a, *y = *(slot *const *)b;
  int order = compare(y->lease->bytes, x->lease->bytes);
  return order ? order : compare((uintptr_t)x, (uintptr_t)y);
}

static int by_offset(const void *a, const void *b) {
  return compare((*(wk_lease *const *)a)->offset, (*(wk_lease *const *)b)->offset);
}

static void find_neighbours(placer *p, const wk_lease *lease, int begin, int end) {
  while (begin < end) {
    int middle = begin + (end - begin) / 2;
    const slot *root = &p->slots[middle];
    if (root->placed_until < lease->first) return;
    find_neighbours(p, lease, begin, middle);
    if (root->lease->first > lease->last) return;
    if (root->placed && root->lease->last >= lease->first)
      p->neighbours[p->neighbour_count++] = root->lease;
    begin = middle + 1;
  }
}

static void mark_placed(placer *p, slot *done) {
  done->placed = true;
  for (int begin = 0, end = p->count;;) {
    int middle = begin + (end - begin) / 2;
    slot *root = &p->slots[middle];
    if (root->placed_until < done->lease->last) root->placed_until = done->lease->last;
    if (root == done) return;
    if (done < root)
      end = middle;
    else
      begin = middle + 1;
  }
}

static size_t tightest_gap(placer *p, const wk_lease *lease) {
  p->neighbour_count = 0;
  find_neighbours(p, lease, 0, p->count);
  qsort(p->neighbours, (size_t)p->neighbour_count, sizeof(wk_lease *), by_offset);
  size_t free_from = 0, best = 0, best_size = SIZE_MAX;
  for (int i = 0; i < p->neighbour_count; i++) {
    const wk_lease *next = p->neighbours[i];
    if (next->offset >= free_from + lease->bytes && next->offset - free_from < best_size) {
      best = free_from;
      best_size = next->offset - free_from;
    }
    size_t end = next->offset + wk_align(next->bytes);
    if (end > free_from) free_from = end;
  }
  return best_size == SIZE_MAX ? free_from : best;
}

static void place_largest_first(placer *p, wk_placement *placement) {
  for (int i = 0; i < p->count; i++) p->by_size[i] = &p->slots[i];
  qsort(p->by_size, (size_t)p->count, sizeof(slot *), by_falling_size);
  for (int i = 0; i < p->count; i++) {
    wk_lease *lease = p->by_size[i]->lease;
    lease->offset = tightest_gap(p, lease);
    mark_placed(p, p->by_size[i]);
    size_t end = lease->offset + wk_align(lease->bytes);
    if (end > placement->arena_bytes) placement->arena_bytes = end;
  }
}

static bool is_crowded(const placer *p) {
  int64_t pairs_left = MOST_PAIRS + (int64_t)MOST_PAIRS_PER_LEASE * p->count;
  for (int i = 0; i < p->count; i++)
    for (int j = i + 1; j < p->count && p->slots[j].lease->first <= p->slots[i].lease->last; j++)
      if (--pairs_left < 0) return true;
  return false;
}

static bool place_all(placer *p, int steps, wk_placement *placement) {
  qsort(p->slots, (size_t)p->count, sizeof *p->slots, by_first_step);
  if (!is_crowded(p)) {
    place_largest_first(p, placement);
    return true;
  }
  for (int i = 0; i < p->count; i++) p->neighbours[i] = p->slots[i].lease;
  return wk_place_in_order(p->neighbours, p->count, steps, &placement->arena_bytes);
}

static bool measure_live(const wk_lease *leases, int count, int steps, size_t *most) {
  int64_t *change = wk_alloc((size_t)steps + 1, sizeof *change), total = 0, live = 0;
  bool ok = change;
  for (int i = 0; ok && i < count; i++) {
    int64_t bytes = (int64_t)wk_align(leases[i].bytes);
    ok = (bytes >= 0 && wk_add_fits(total, bytes, &total)) ||
         wk_fail(WK_ERR_MEMORY, "out of memory: the program's tensors are too large to address");
    if (!ok || bytes == 0) continue;
    change[leases[i].first] += bytes;
    change[leases[i].last + 1] -= bytes;
  }
  for (int step = 0; ok && step < steps; step++)
    if ((size_t)(live += change[step]) > *most) *most = (size_t)live;
  wk_free(change);
  return ok;
}

bool wk_place(wk_lease *leases, int count, int steps, wk_placement *placement) {
  *placement = (wk_placement){0};
  placer p = {0};
  bool ok = measure_live(leases, count, steps, &placement->live_bytes) &&
            (p.slots = wk_alloc((size_t)count, sizeof *p.slots)) &&
            (p.by_size = wk_alloc((size_t)count, sizeof(slot *))) &&
            (p.neighbours = wk_alloc((size_t)count, sizeof(wk_lease *)));
  for (int i = 0; ok && i < count; i++)
    if (leases[i].bytes) p.slots[p.count++] = (slot){&leases[i], -1};
  ok = ok && place_all(&p, steps, placement);
  wk_free(p.slots);
  wk_free(p.by_size);
  wk_free(p.neighbours);
  return ok;
}
