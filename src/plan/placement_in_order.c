/* Placement in linear time, as malloc would do it while the steps run.
 *
 * The arena is a chain of blocks, in which free neighbours are always joined. Free blocks are
 * listed by the highest bit of their size. */
#include "base/memory.h"
#include "plan/placement.h"

enum { SIZE_CLASSES = 64, MOST_TRIED = 16 };

typedef struct block {
  size_t offset, bytes;
  bool is_free;
  struct block *below, *above;
  /* In its size class while it is free; while it is not, `next` lists those that die with it. */
  struct block *previous, *next;
} block;

typedef struct heap {
  block *unused; /* each lease needs at most one more */
  block *top, *free[SIZE_CLASSES];
} heap;

static int size_class(size_t bytes) { return SIZE_CLASSES - 1 - __builtin_clzll(bytes); }

static void list_as_free(heap *h, block *b) {
  block **head = &h->free[size_class(b->bytes)];
  b->is_free = true;
  b->previous = NULL;
  b->next = *head;
  if (b->next) b->next->previous = b;
  *head = b;
}

static block *unlist(heap *h, block *b) {
  *(b->previous ? &b->previous->next : &h->free[size_class(b->bytes)]) = b->next;
  if (b->next) b->next->previous = b->previous;
  b->is_free = false;
  return b;
}

static void join_above(heap *h, block *b) {
  b->bytes += b->above->bytes;
  b->above = b->above->above;
  *(b->above ? &b->above->below : &h->top) = b;
}

static void release(heap *h, block *b) {
  if (b->above && b->above->is_free) join_above(h, unlist(h, b->above)->below);
  if (b->below && b->below->is_free) join_above(h, b = unlist(h, b->below));
  list_as_free(h, b);
}

/* A new block, between `below` and what was above that. */
static block *insert(heap *h, block *below, size_t bytes) {
  block *b = h->unused++;
  *b = (block){below ? below->offset + below->bytes : 0, bytes, .below = below,
               .above = below ? below->above : NULL};
  if (below) below->above = b;
  *(b->above ? &b->above->below : &h->top) = b;
  return b;
}

static block *tightest_free(const heap *h, size_t bytes) {
  block *best = NULL;
  for (int bit = size_class(bytes); !best && bit < SIZE_CLASSES; bit++) {
    block *b = h->free[bit];
    for (int tried = 0; b && tried < MOST_TRIED; b = b->next, tried++)
      if (b->bytes >= bytes && (!best || b->bytes < best->bytes)) best = b;
  }
  return best;
}

static block *take(heap *h, size_t bytes) {
  block *b = tightest_free(h, bytes);
  if (!b && !(h->top && h->top->is_free)) return insert(h, h->top, bytes);
  b = unlist(h, b ? b : h->top);
  size_t spare = b->bytes > bytes ? b->bytes - bytes : 0;
  b->bytes = bytes;
  if (spare) list_as_free(h, insert(h, b, spare));
  return b;
}

bool wk_place_in_order(wk_lease *const *leases, int count, int steps, size_t *arena_bytes) {
  block *blocks = wk_alloc((size_t)count, sizeof *blocks);
  block **dying = blocks ? wk_alloc((size_t)steps, sizeof(block *)) : NULL;
  heap h = {blocks};
  for (int i = 0, step = 0; dying && i < count; i++) {
    for (; step < leases[i]->first; step++) {
      for (block *b = dying[step], *next; b; b = next) {
        next = b->next;
        release(&h, b);
      }
    }
    block *b = take(&h, wk_align(leases[i]->bytes));
    leases[i]->offset = b->offset;
    b->next = dying[leases[i]->last];
    dying[leases[i]->last] = b;
  }
  *arena_bytes = h.top ? h.top->offset + h.top->bytes : 0;
  wk_free(blocks);
  wk_free(dying);
  return dying != NULL;
}
