/* What the portable vectors and NEON's share, written with the compiler's generic vectors. */
#pragma once

typedef wk_vi32 wk_vmask;

static WK_INLINE wk_vmask wk_veq(wk_vf32 a, wk_vf32 b) { return a == b; }
static WK_INLINE wk_vmask wk_vne(wk_vf32 a, wk_vf32 b) { return a != b; }
static WK_INLINE wk_vmask wk_vlt(wk_vf32 a, wk_vf32 b) { return a < b; }
static WK_INLINE wk_vmask wk_vle(wk_vf32 a, wk_vf32 b) { return a <= b; }
static WK_INLINE wk_vmask wk_vfirst(int64_t n) { return (wk_vi32){0, 1, 2, 3} < (int32_t)n; }
static WK_INLINE bool wk_vany(wk_vmask mask) { return mask[0] | mask[1] | mask[2] | mask[3]; }
static WK_INLINE unsigned wk_vbits(wk_vmask mask) {
  mask &= (wk_vi32){1, 2, 4, 8};
  return (unsigned)(mask[0] | mask[1] | mask[2] | mask[3]);
}
static WK_INLINE wk_vf32 wk_vselect(wk_vmask mask, wk_vf32 a, wk_vf32 b) {
  return (wk_vf32)((mask & (wk_vi32)a) | (~mask & (wk_vi32)b));
}

static WK_INLINE wk_vf32 wk_vmin(wk_vf32 a, wk_vf32 b) { return wk_vselect(a < b, a, b); }
static WK_INLINE wk_vf32 wk_vmax(wk_vf32 a, wk_vf32 b) { return wk_vselect(a > b, a, b); }

static WK_INLINE wk_vf32 wk_vload_n(const float *p, int64_t n) {
  return (wk_vf32){n > 0 ? p[0] : 0, n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, n > 3 ? p[3] : 0};
}
static WK_INLINE void wk_vstore_n(float *p, wk_vf32 v, int64_t n) {
  WK_UNROLL
  for (int i = 0; i < 4; i++)
    if (i < n) p[i] = v[i];
}

static WK_INLINE wk_vf32 wk_vload_bf16(const uint16_t *p) {
  wk_vu16 halves;
  memcpy(&halves, p, sizeof halves);
  return (wk_vf32)(__builtin_convertvector(halves, wk_vu32) << 16);
}

static WK_INLINE float wk_vsum(wk_vf32 v) { return (v[0] + v[2]) + (v[1] + v[3]); }
static WK_INLINE float wk_vhighest(wk_vf32 v) {
  v = wk_vmax(v, (wk_vf32){v[2], v[3], v[0], v[1]});
  return v[0] > v[1] ? v[0] : v[1];
}

static WK_INLINE void wk_vtranspose(wk_vf32 rows[WK_LANES]) {
  /* Interleaving row i with row i + 2, twice over, is a transposition. */
  WK_UNROLL
  for (int round = 0; round < 2; round++) {
    wk_vf32 a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    rows[0] = (wk_vf32){a[0], c[0], a[1], c[1]};
    rows[1] = (wk_vf32){a[2], c[2], a[3], c[3]};
    rows[2] = (wk_vf32){b[0], d[0], b[1], d[1]};
    rows[3] = (wk_vf32){b[2], d[2], b[3], d[3]};
  }
}
