/* Making and using quantized weights. */
#include "dispatch/dispatch.h"
#include "kernels/weight_format.h"
#include "opinfo/built_in/families.h"

/* A panel and a part of one; three groups, or two and a part. */
enum { CHANNELS = 21, DEPTH = 96, RAGGED_DEPTH = 70 };

static wk_box uniform(wk_sampler *s, wk_dtype dtype, double low, double high, int64_t rank,
                      const int64_t *sizes) {
  return wk_box_tensor(s->random(s, dtype, (wk_opinfo_range){low, high}, rank, sizes));
}

static void make_int4_parts(wk_sampler *s, int64_t groups, wk_box parts[3]) {
  parts[0] = uniform(s, WK_UINT8, 0, 16, WK_SHAPE(CHANNELS, DEPTH));
  parts[1] = uniform(s, WK_FLOAT32, 0.01, 0.02, WK_SHAPE(CHANNELS, groups));
  parts[2] = uniform(s, WK_FLOAT32, -0.15, -0.1, WK_SHAPE(CHANNELS, groups));
}

static void codes_and_scales(wk_sampler *s) {
  wk_box parts[3], codes = uniform(s, WK_INT8, -128, 128, WK_SHAPE(CHANNELS, RAGGED_DEPTH));
  s->add(s, WK_BOXES(codes, uniform(s, s->dtype, 0.1, 1, WK_SHAPE(CHANNELS))));
  s->add_error(s, "each row has one", WK_BOXES(codes, uniform(s, s->dtype, 0.1, 1, WK_SHAPE(2))));
  for (int groups = 1; groups <= 3; groups++) {
    make_int4_parts(s, groups, parts);
    if (groups == 2)
      s->add_error(s, "multiple of 32", parts, WK_COUNT(parts));
    else
      s->add(s, parts, WK_COUNT(parts));
  }
}

static int64_t depth_of(int format) { return format == WK_WEIGHT_INT4_WIDE ? DEPTH : RAGGED_DEPTH; }

static wk_box packed_weight(wk_sampler *s, int format) {
  wk_box parts[3];
  if (format != WK_WEIGHT_INT4_WIDE)
    return WK_CALL("wick::quantize_weight",
                   uniform(s, WK_FLOAT32, -0.1, 0.1, WK_SHAPE(CHANNELS, RAGGED_DEPTH)),
                   wk_box_int(format));
  make_int4_parts(s, 3, parts);
  return wk_call_by_name("wick::pack_weight", parts, WK_COUNT(parts));
}

static void linear_layers(wk_sampler *s) {
  for (int format = 0; format < WK_WEIGHT_FORMATS; format++) {
    wk_box packed = packed_weight(s, format), kind = wk_box_int(format),
           channels = wk_box_int(CHANNELS);
    wk_box row = uniform(s, s->dtype, -1, 1, WK_SHAPE(depth_of(format)));
    s->add(s, WK_BOXES(row, packed, kind, channels));
    s->add(s, WK_BOXES(uniform(s, s->dtype, -1, 1, WK_SHAPE(3, 3, depth_of(format))), packed, kind,
                       channels, uniform(s, s->dtype, -1, 1, WK_SHAPE(CHANNELS))));
    s->add_error(s, "is not a packed", WK_BOXES(row, packed, kind, wk_box_int(2 * CHANNELS)));
  }
}

static void lookups(wk_sampler *s) {
  for (int format = 0; format < WK_WEIGHT_FORMATS; format++) {
    wk_box args[] = {packed_weight(s, format), wk_box_int(format), wk_box_int(CHANNELS),
                     wk_box_int(depth_of(format)),
                     uniform(s, s->dtype, 0, CHANNELS, WK_SHAPE(2, 9))};
    s->add(s, args, WK_COUNT(args));
  }
}

void wk_opinfo_add_quantized_weights(wk_opinfo_db *db) {
  PLAIN("wick::quantize_weight", FLOATS, NO_GRADIENT, .calls = "T(21, 70), 0; T(1, 1), 0");
  PLAIN(REFERENCE("wick::quantize_weight"), SCRIPT(quantized));
  PLAIN("wick::quantize_weight", .variant = "int4", FLOATS, NO_GRADIENT, .calls = "T(21, 70), 1",
        .errors =
            "T(4), 1 -> not a matrix; T(2, 2), 7 -> no format; T(0, 2), 1 -> needs a channel");
  PLAIN("wick::pack_weight", .dtypes = "float32", NO_GRADIENT, .generate = codes_and_scales);
  PLAIN(REFERENCE("wick::pack_weight"), SCRIPT(quantized));
  /* An input may be rounded to eight bits. */
  PLAIN("wick::quantized_linear", FLOATS, NO_GRADIENT, .generate = linear_layers,
        .tolerances = {{NULL, 1e-2, 1e-2}});
  PLAIN(REFERENCE("wick::quantized_linear"), SCRIPT(quantized));
  PLAIN("wick::quantized_rows", .dtypes = "int32|int64", NO_GRADIENT, .generate = lookups);
  PLAIN(REFERENCE("wick::quantized_rows"), SCRIPT(quantized));
}
