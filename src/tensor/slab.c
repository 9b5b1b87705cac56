#include "tensor/slab.h"

#include "base/memory.h"

enum { BLOCK_BYTES = 64 << 20, THRESHOLD = 1 << 20, TIGHT_BLOCKS = 32 };

wk_storage *wk_slab_cut(wk_slab *slab, size_t bytes) {
  slab->total += bytes;
  /* The unused end of a block is never touched, but a memory limit would count it. */
  bool is_tight = wk_memory_limit() != 0 && wk_memory_limit() / TIGHT_BLOCKS < BLOCK_BYTES;
  if (slab->total < THRESHOLD || bytes > BLOCK_BYTES / 4 || is_tight) return wk_storage_new(bytes);
  if (!slab->block || slab->used + bytes > BLOCK_BYTES) {
    wk_storage *block = wk_storage_new(BLOCK_BYTES);
    if (!block) return NULL;
    wk_release(slab->block);
    slab->block = wk_retain(block);
    slab->used = 0;
  }
  char *data = (char *)slab->block->data + slab->used;
  slab->used += wk_align(bytes);
  return wk_storage_borrow(data, bytes, WK_STORAGE_VARIABLE, slab->block);
}

void wk_slab_free(wk_slab *slab) {
  wk_release(slab->block);
  *slab = (wk_slab){0};
}
