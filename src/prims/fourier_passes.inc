/* The transform for one precision. Define T and NAME(stem). */

typedef T NAME(vector) __attribute__((vector_size(VECTOR_BYTES)));

/* The same element of several lines. */
typedef struct NAME(point) {
  NAME(vector) re, im;
} NAME(point);
#define POINT NAME(point)

static inline POINT NAME(sum)(POINT a, POINT b) { return (POINT){a.re + b.re, a.im + b.im}; }
static inline POINT NAME(difference)(POINT a, POINT b) { return (POINT){a.re - b.re, a.im - b.im}; }
static inline POINT NAME(times_i)(POINT a) { return (POINT){-a.im, a.re}; }
static inline POINT NAME(times)(POINT a, const T *root) {
  return (POINT){a.re * root[0] - a.im * root[1], a.re * root[1] + a.im * root[0]};
}

/* Transforms `a` in place. The powers of the radix's own root of unity are `step` apart in `roots`.
 * Elements j and radix - j meet conjugate roots, which halves the multiplications. */
static WK_INLINE void NAME(odd_butterfly)(POINT *a, int radix, const T *roots, int64_t step) {
  POINT sums[MAX_RADIX / 2 + 1], differences[MAX_RADIX / 2 + 1], first = a[0];
  UNROLL for (int j = 1; j <= radix / 2; j++) {
    sums[j] = NAME(sum)(a[j], a[radix - j]);
    differences[j] = NAME(difference)(a[j], a[radix - j]);
    a[0] = NAME(sum)(a[0], sums[j]);
  }
  UNROLL for (int k = 1; k <= radix / 2; k++) {
    POINT even = first, odd = {0};
    int power = 0;
    UNROLL for (int j = 1; j <= radix / 2; j++) {
      power += power + k < radix ? k : k - radix;
      const T *root = roots + power * step;
      even = NAME(sum)(even, (POINT){sums[j].re * root[0], sums[j].im * root[0]});
      odd = NAME(sum)(odd, (POINT){differences[j].re * root[1], differences[j].im * root[1]});
    }
    a[k] = NAME(sum)(even, NAME(times_i)(odd));
    a[radix - k] = NAME(difference)(even, NAME(times_i)(odd));
  }
}

static WK_INLINE void NAME(butterfly)(POINT *a, int radix, const T *roots, int64_t step) {
  if (radix == 2) {
    POINT first = a[0];
    a[0] = NAME(sum)(first, a[1]);
    a[1] = NAME(difference)(first, a[1]);
  } else if (radix == 4) {
    POINT even_sum = NAME(sum)(a[0], a[2]), even_difference = NAME(difference)(a[0], a[2]);
    POINT odd_sum = NAME(sum)(a[1], a[3]), turned = NAME(times_i)(NAME(difference)(a[1], a[3]));
    a[0] = NAME(sum)(even_sum, odd_sum);
    a[1] = NAME(difference)(even_difference, turned);
    a[2] = NAME(difference)(even_sum, odd_sum);
    a[3] = NAME(sum)(even_difference, turned);
  } else {
    NAME(odd_butterfly)(a, radix, roots, step);
  }
}

/* One pass. `x` holds `done` interleaved transforms, and `y` gets `radix` times as many. */
static WK_INLINE void NAME(pass)(POINT *restrict y, const POINT *restrict x, int radix,
                                 int64_t done, const fourier_state *state, const T *roots) {
  int64_t gap = state->points / radix, step = state->root_step;
  for (int64_t group = 0; group < gap; group += done) {
    for (int64_t i = 0; i < done; i++) {
      POINT a[MAX_RADIX], *to = y + group * radix + i;
      a[0] = x[group + i];
      UNROLL for (int j = 1; j < radix; j++) a[j] = x[group + i + j * gap];
      NAME(butterfly)(a, radix, roots, gap * step);
      to[0] = a[0];
      UNROLL for (int k = 1; k < radix; k++) {
        to[k * done] = group ? NAME(times)(a[k], roots + k * group * step) : a[k];
      }
    }
  }
}

/* Returns whichever of the two buffers holds the result. */
static POINT *NAME(all_passes)(POINT *x, POINT *y, const fourier_state *state, const T *roots) {
  for (int64_t done = 1; done < state->points;) {
    int radix = next_radix(state->points / done);
    switch (radix) {
      case 2: NAME(pass)(y, x, 2, done, state, roots); break;
      case 3: NAME(pass)(y, x, 3, done, state, roots); break;
      case 4: NAME(pass)(y, x, 4, done, state, roots); break;
      case 5: NAME(pass)(y, x, 5, done, state, roots); break;
      default: NAME(pass)(y, x, radix, done, state, roots); break;
    }
    done *= radix;
    POINT *written = y;
    y = x;
    x = written;
  }
  return x;
}

/* Turns the transform of (even + i odd elements) of a real line into twice the line's own. */
static void NAME(untangle)(POINT *restrict y, const POINT *restrict x, int64_t half,
                           const T *roots) {
  y[0] = (POINT){.re = 2 * (x[0].re + x[0].im)};
  y[half] = (POINT){.re = 2 * (x[0].re - x[0].im)};
  for (int64_t k = 1; k < half; k++) {
    POINT mirror = {x[half - k].re, -x[half - k].im};
    POINT odd = NAME(times)(NAME(difference)(x[k], mirror), roots + 2 * k);
    y[k] = NAME(difference)(NAME(sum)(x[k], mirror), NAME(times_i)(odd));
  }
}

static void NAME(transform)(const fourier_job *job, const bundle *lines, void *scratch) {
  const fourier_state *state = job->state;
  const T *roots = job->roots;
  POINT *x = scratch, *y = x + state->bins;
  /* Swapping the two parts on the way in and out makes the forward transform the inverse. */
  int64_t re = job->params->inverse ? state->input_part : 0, im = state->input_part - re;
  for (int lane = 0; lane < (int)(VECTOR_BYTES / sizeof(T)); lane++) {
    const T *from = lines->inputs[wk_min(lane, lines->count - 1)];
    for (int64_t i = 0, step = state->input_step; i < state->points; i++) {
      x[i].re[lane] = from[i * step + re];
      x[i].im[lane] = from[i * step + im];
    }
  }
  POINT *result = NAME(all_passes)(x, y, state, roots);
  T scale = (T)job->params->scale;
  if (state->real) {
    POINT *spare = result == x ? y : x;
    NAME(untangle)(spare, result, state->points, roots);
    result = spare;
    scale /= 2;
  }
  re = job->params->inverse;
  im = 1 - re;
  for (int lane = 0; lane < lines->count; lane++) {
    T *to = lines->outputs[lane];
    for (int64_t i = 0, step = state->output_step; i < state->bins; i++) {
      to[i * step + re] = result[i].re[lane] * scale;
      to[i * step + im] = result[i].im[lane] * scale;
    }
  }
}

#undef POINT
#undef NAME
#undef T
