/* Making and using quantized weights. */
#include "dispatch/dispatch.h"
#include "kernels/weight_format.h"
#include "opinfo/built_in/families.h"

/* A panel and a part of one; two groups and a part. */
enum { CHANNELS = 21, DEPTH = 70 };

static wk_box uniform(wk_sampler *s, wk_dtype dtype, double low, double high, int rank,
                      const int64_t *sizes) {
  return wk_box_tensor(s->random(s, dtype, (wk_opinfo_range){low, high}, rank, sizes));
}

static wk_box packed_weight(wk_sampler *s, int format) {
  return WK_CALL("wick::quantize_weight",
                 uniform(s, WK_FLOAT32, -0.1, 0.1, WK_SHAPE(CHANNELS, DEPTH)), wk_box_int(format));
}

static void linear_layers(wk_sampler *s) {
  for (int format = 0; format < WK_WEIGHT_FORMATS; format++) {
    wk_box packed = packed_weight(s, format), kind = wk_box_int(format),
           channels = wk_box_int(CHANNELS);
    wk_box row = uniform(s, s->dtype, -1, 1, WK_SHAPE(DEPTH));
    s->add(s, WK_BOXES(row, packed, kind, channels));
    s->add(s, WK_BOXES(uniform(s, s->dtype, -1, 1, WK_SHAPE(3, 3, DEPTH)), packed, kind, channels,
                       uniform(s, s->dtype, -1, 1, WK_SHAPE(CHANNELS)),
                       uniform(s, WK_FLOAT32, 0.5, 1, WK_SHAPE(DEPTH))));
    s->add_error(s, "is not a packed", WK_BOXES(row, packed, kind, wk_box_int(2 * CHANNELS)));
  }
}

static void lookups(wk_sampler *s) {
  for (int format = 0; format < WK_WEIGHT_FORMATS; format++) {
    wk_box args[] = {packed_weight(s, format), wk_box_int(format), wk_box_int(CHANNELS),
                     wk_box_int(DEPTH), uniform(s, s->dtype, 0, CHANNELS, WK_SHAPE(2, 9))};
    s->add(s, args, WK_COUNT(args));
  }
}

void wk_opinfo_add_quantized_weights(wk_opinfo_db *db) {
  PLAIN("wick::quantize_weight", FLOATS, NO_GRADIENT, .calls = "T(21, 70), 0; T(1, 1), 0");
  PLAIN(REFERENCE("wick::quantize_weight"), SCRIPT(quantized));
  PLAIN("wick::quantize_weight", .variant = "int4", FLOATS, NO_GRADIENT, .calls = "T(21, 70), 1",
        .errors =
            "T(4), 1 -> not a matrix; T(2, 2), 7 -> no format; T(0, 2), 1 -> needs a channel");
  /* An input may be rounded to eight bits. */
  PLAIN("wick::quantized_linear", FLOATS, NO_GRADIENT, .generate = linear_layers,
        .tolerances = {{NULL, 1e-2, 1e-2}});
  PLAIN(REFERENCE("wick::quantized_linear"), SCRIPT(quantized));
  PLAIN("wick::quantized_rows", .dtypes = "int32|int64", NO_GRADIENT, .generate = lookups);
  PLAIN(REFERENCE("wick::quantized_rows"), SCRIPT(quantized));
}
