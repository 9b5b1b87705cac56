/* A scatter's arithmetic for one type. Define T, NAME(stem), and WRAPPING: T, or unsigned for an
 * integer, whose sums and products wrap round. */

static void NAME(add_row)(T *restrict to, const T *restrict from, int64_t count) {
  enum { UNROLLED = 8 };
  int64_t i = 0;
  for (; i + UNROLLED <= count; i += UNROLLED)
    for (int k = 0; k < UNROLLED; k++) to[i + k] = (T)((WRAPPING)to[i + k] + (WRAPPING)from[i + k]);
  for (; i < count; i++) to[i] = (T)((WRAPPING)to[i] + (WRAPPING)from[i]);
}

static void NAME(combine)(const pairing *run, wk_combiner combiner) {
  if (combiner == WK_COMBINE_ADD && is_packed(run, sizeof(T))) {
    NAME(add_row)((T *)run->table, (const T *)run->items, run->count);
    return;
  }
  for (int64_t i = 0; i < run->count; i++) {
    T *element = element_at(run, i), item = *(const T *)item_at(run, i);
    if (combiner == WK_COMBINE_ADD)
      *element = (T)((WRAPPING)*element + (WRAPPING)item);
    else if (combiner == WK_COMBINE_MULTIPLY)
      *element = (T)((WRAPPING)*element * (WRAPPING)item);
    else if (isnan((double)item) ||
             (combiner == WK_COMBINE_MIN ? item < *element : item > *element))
      *element = item;
  }
}

#undef T
#undef WRAPPING
#undef NAME
