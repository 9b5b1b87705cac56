#include "dist/sharded/units.h"

#include "base/error.h"
#include "base/pool.h"

/* Many units are dealt in packs, which suits products' tiles and quantization's groups. */
enum { PACK = 32, LEAST_PACKS_FOR_A_RANK = 8 };

void wk_units_free(wk_units *units) {
  wk_arena_free(&units->arena);
  wk_free(units->parents.at);
  wk_free(units->batches.at);
  wk_free(units->needs.at);
  *units = (wk_units){0};
}

wk_tags wk_tags_none(void) {
  wk_tags none = {0};
  for (int d = 0; d < WK_TAG_DIMS; d++) none.sizes[d] = 1;
  return none;
}

int64_t wk_tags_count(const wk_tags *tags) {
  int64_t count = 1;
  for (int d = 0; d < WK_TAG_DIMS && count <= WK_MOST_TAGS; d++)
    count *= wk_min(tags->sizes[d], WK_MOST_TAGS + 1);
  return count;
}

int *wk_tags_allocate(wk_units *units, wk_tags *tags) {
  int64_t count = 1;
  for (int d = WK_TAG_DIMS - 1; d >= 0; count *= tags->sizes[d--])
    tags->strides[d] = tags->sizes[d] > 1 ? count : 0;
  int *ids = wk_arena_alloc(&units->arena, (size_t)count, sizeof *ids);
  tags->ids = ids;
  return ids;
}

wk_tags wk_tags_new(wk_units *units, const wk_tags *like, int seed) {
  wk_tags made = *like;
  made.family = units->batches.count;
  wk_tag_batch batch = {units->parents.count, (int)wk_tags_count(like), made.family, seed};
  int *ids = wk_tags_allocate(units, &made);
  if (!ids || !WK_RESERVE(&units->parents, (int64_t)batch.first + batch.count) ||
      !WK_PUSH(&units->batches, batch))
    return wk_tags_none();
  for (int i = 0; i < batch.count; i++)
    ids[i] = units->parents.at[batch.first + i] = batch.first + i;
  units->parents.count += batch.count;
  return made;
}

static wk_tag_batch *family_of(wk_units *units, int batch) {
  wk_tag_batch *all = units->batches.at;
  while (all[batch].parent != batch) batch = all[batch].parent = all[all[batch].parent].parent;
  return &all[batch];
}

wk_tag_batch *wk_units_family(wk_units *units, const wk_tags *tags) {
  return family_of(units, tags->family);
}

static void join_families(wk_units *units, const wk_tags *a, const wk_tags *b) {
  wk_tag_batch *x = wk_units_family(units, a), *y = wk_units_family(units, b);
  wk_tag_batch *older = x < y ? x : y, *newer = x < y ? y : x;
  newer->parent = older->parent;
  if (!older->mixed_before) older->mixed_before = newer->mixed_before;
}

int wk_unit_of(wk_units *units, int id) {
  int *parents = units->parents.at;
  while (parents[id] != id) id = parents[id] = parents[parents[id]];
  return id;
}

typedef void pair_visitor(wk_units *units, int a, int b);

static void visit_pairs(wk_units *units, wk_tags a, wk_tags b, int dim, pair_visitor *visit) {
  while (dim < WK_TAG_DIMS && a.sizes[dim] == 1 && b.sizes[dim] == 1) dim++;
  bool is_last = true;
  for (int d = dim + 1; d < WK_TAG_DIMS; d++) is_last &= a.sizes[d] == 1 && b.sizes[d] == 1;
  if (dim == WK_TAG_DIMS) {
    visit(units, *a.ids, *b.ids);
    return;
  }
  const int *first_a = a.ids, *first_b = b.ids;
  for (int64_t i = 0; i < wk_max(a.sizes[dim], b.sizes[dim]); i++) {
    a.ids = first_a + i * a.strides[dim];
    b.ids = first_b + i * b.strides[dim];
    if (is_last)
      visit(units, *a.ids, *b.ids);
    else
      visit_pairs(units, a, b, dim + 1, visit);
  }
}

static void unite(wk_units *units, int a, int b) {
  a = wk_unit_of(units, a);
  b = wk_unit_of(units, b);
  units->parents.at[wk_max(a, b)] = (int)wk_min(a, b);
}

void wk_units_unite(wk_units *units, const wk_tags *a, const wk_tags *b) {
  if (!a->ids || !b->ids) return;
  join_families(units, a, b);
  visit_pairs(units, *a, *b, 0, unite);
}

void wk_units_collapse(wk_units *units, wk_tags *tags, int dim) {
  if (tags->sizes[dim] == 1) return;
  wk_tags all = *tags;
  tags->sizes[dim] = 1;
  tags->strides[dim] = 0;
  wk_units_unite(units, tags, &all);
}

static void add_need(wk_units *units, int user, int needed) {
  units->needs.at[units->needs.count++] = (wk_tag_need){user, needed};
}

wk_tags wk_units_repeat(wk_units *units, const wk_tags *tags, int dim, int64_t times) {
  wk_tags copies = *tags;
  copies.sizes[dim] = times;
  int64_t count = wk_tags_count(&copies);
  if (!tags->ids || count > WK_MOST_TAGS) return *tags;
  copies = wk_tags_new(units, &copies, -1);
  if (!copies.ids || !WK_RESERVE(&units->needs, units->needs.count + count)) return wk_tags_none();
  join_families(units, &copies, tags);
  visit_pairs(units, copies, *tags, 0, add_need);
  return copies;
}

/* ---- Dealing ---- */

/* Marks of units that have no holders yet. A needed one goes wherever its users do. */
static const wk_holders undealt = {0, -1}, needed = {INT32_MAX, -1};

typedef struct hand {
  int units, dealt, rank;
} hand;

static wk_holders deal_one(hand *h, int ranks) {
  if (h->units < 2) return (wk_holders){0, ranks - 1};
  int64_t pack = h->units / ranks >= PACK * LEAST_PACKS_FOR_A_RANK ? PACK : 1;
  while (h->dealt >= pack * wk_run_start(wk_ceil_div(h->units, pack), ranks, h->rank + 1))
    h->rank++;
  h->dealt++;
  return (wk_holders){h->rank, h->rank};
}

/* The first pass counts each family's units, and the second deals them. */
static void deal_free_units(wk_units *units, hand *hands, int ranks) {
  for (int pass = 0; pass < 2; pass++)
    for (int b = 0; b < units->batches.count; b++) {
      const wk_tag_batch *batch = &units->batches.at[b];
      hand *h = &hands[family_of(units, b)->parent];
      for (int id = batch->first; id < batch->first + batch->count; id++) {
        if (wk_unit_of(units, id) != id || !wk_holders_equal(units->holders[id], undealt)) continue;
        if (pass == 0)
          h->units++;
        else
          units->holders[id] = deal_one(h, ranks);
      }
    }
}

bool wk_units_deal(wk_units *units, int ranks) {
  wk_holders *holders = units->holders =
      wk_arena_alloc(&units->arena, (size_t)units->parents.count, sizeof *holders);
  hand *hands = wk_arena_alloc(&units->arena, (size_t)units->batches.count, sizeof *hands);
  if (!holders || !hands) return false;
  for (int id = 0; id < units->parents.count; id++) holders[id] = undealt;
  for (int i = 0; i < units->needs.count; i++) {
    wk_tag_need *need = &units->needs.at[i];
    *need = (wk_tag_need){wk_unit_of(units, need->user), wk_unit_of(units, need->needed)};
    if (need->user != need->needed) holders[need->needed] = needed;
  }
  deal_free_units(units, hands, ranks);

  /* Backwards, since a copy of a copy is made later. */
  for (int i = units->needs.count - 1; i >= 0; i--) {
    wk_holders user = holders[units->needs.at[i].user], *held = &holders[units->needs.at[i].needed];
    *held = (wk_holders){(int32_t)wk_min(held->first, user.first),
                         (int32_t)wk_max(held->last, user.last)};
  }
  for (int id = 0; id < units->parents.count; id++)
    if (holders[id].last < 0) holders[id] = (wk_holders){0, ranks - 1};
  return true;
}

wk_holders wk_units_holders(wk_units *units, int id) {
  return units->holders[wk_unit_of(units, id)];
}
