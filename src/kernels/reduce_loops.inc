/* The scalar reductions and scans of one dtype. The includer defines, and this file undefines:
 *
 *   NAME(name)  the name with the dtype's suffix
 *   T           the element type
 *   WIDE        the type that sums and products are kept in, and FIELD its member of wk_partial
 *   LOWEST, HIGHEST  the ends of the order, for a dtype that has one
 *   LOG_ADD     log(exp(a) + exp(b)), for a dtype that has logarithms */

static wk_partial NAME(identity)(wk_reduction op) {
  wk_partial partial = {.FIELD = op == WK_REDUCE_PRODUCT};
#ifdef LOWEST
  if (seeks_extreme(op)) partial.FIELD = seeks_highest(op) ? LOWEST : HIGHEST;
#endif
#ifdef LOG_ADD
  if (op == WK_REDUCE_LOG_SUM_EXP) partial.FIELD = -INFINITY;
#endif
  return partial;
}

static WK_INLINE void NAME(merge)(wk_reduction op, wk_partial *partial, const wk_partial *later) {
  if (is_sum(op)) partial->FIELD = (WIDE)partial->FIELD + (WIDE)later->FIELD;
  if (op == WK_REDUCE_PRODUCT) partial->FIELD = (WIDE)partial->FIELD * (WIDE)later->FIELD;
#ifdef LOWEST
  if (!seeks_extreme(op) || isnan((double)partial->FIELD)) return;
  bool stays = seeks_highest(op) ? later->FIELD <= partial->FIELD : later->FIELD >= partial->FIELD;
  if (stays) return;
  partial->FIELD = later->FIELD;
  partial->index = later->index;
#endif
}

static WK_INLINE void NAME(fold_as)(wk_reduction op, wk_partial *partial, const T *x, int64_t n,
                                    int64_t stride, int64_t first_index) {
  /* A sum starts afresh in each block, so that small terms do not meet a large total one by one. */
  wk_partial block = is_sum(op) ? NAME(identity)(op) : *partial;
  for (int64_t i = 0; i < n; i++)
    NAME(merge)(op, &block, &(wk_partial){.FIELD = x[i * stride], .index = first_index + i});
  if (is_sum(op))
    NAME(merge)(op, partial, &block);
  else
    *partial = block;
}

static void NAME(fold)(wk_reduction op, wk_partial *partials, const wk_lines *lines) {
  int64_t block = block_length(lines), stride = lines->stride;
  for (int64_t at = 0; at < lines->length; at += block) {
    int64_t n = wk_min(block, lines->length - at), index = lines->first_index + at;
    for (int64_t line = 0; line < lines->count; line++) {
      const T *x = (const T *)lines->data + line * lines->gap + at * stride;
      if (is_sum(op))
        NAME(fold_as)(WK_REDUCE_SUM, &partials[line], x, n, stride, index);
      else if (op == WK_REDUCE_PRODUCT)
        NAME(fold_as)(WK_REDUCE_PRODUCT, &partials[line], x, n, stride, index);
      else if (seeks_highest(op))
        NAME(fold_as)(WK_REDUCE_MAX, &partials[line], x, n, stride, index);
      else
        NAME(fold_as)(WK_REDUCE_MIN, &partials[line], x, n, stride, index);
    }
  }
}

static WK_INLINE void NAME(scan_step)(wk_reduction op, wk_partial *partial, T x, int64_t index) {
#ifdef LOG_ADD
  if (op == WK_REDUCE_LOG_SUM_EXP) partial->FIELD = LOG_ADD(partial->FIELD, x);
#endif
  NAME(merge)(op, partial, &(wk_partial){.FIELD = x, .index = index});
#ifdef LOWEST
  if (x == partial->FIELD || isnan((double)x)) partial->index = index;
#endif
}

static void NAME(scan)(wk_reduction op, wk_partial *partials, const wk_lines *lines,
                       const wk_scan_output *output) {
  int64_t block = block_length(lines);
  for (int64_t at = 0; at < lines->length; at += block) {
    for (int64_t line = 0; line < lines->count; line++) {
      const T *x = (const T *)lines->data + line * lines->gap;
      wk_partial partial = partials[line];
      for (int64_t i = at; i < wk_min(at + block, lines->length); i++) {
        NAME(scan_step)(op, &partial, x[i * lines->stride], lines->first_index + i);
        int64_t target = line * output->gap + i * output->stride;
        ((T *)output->values)[target] = (T)partial.FIELD;
        if (output->indices) output->indices[target] = partial.index;
      }
      partials[line] = partial;
    }
  }
}

#undef NAME
#undef T
#undef WIDE
#undef FIELD
#undef LOWEST
#undef HIGHEST
#undef LOG_ADD
