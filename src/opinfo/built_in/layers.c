/* Norms, attention, recurrent layers and losses. */
#include "opinfo/built_in/families.h"

#define LAYER(...) PLAIN(__VA_ARGS__, FLOATS, LONG_SUMS)

static void add_norms(wk_opinfo_db *db) {
  LAYER("layer_norm", .errors = "T(2, 3), [4] ->",
        .calls = "T(3, 37), [37], T(37), T(37); T(2, 3, 4), [3, 4]; T(0, 5), [5], None, T(5)");
  LAYER("rms_norm", .calls = "T(3, 37), [37], T(37), 1e-3; T(2, 3, 4), [3, 4], None, 1e-6");
  LAYER("group_norm", .errors = "T(2, 3, 4), 2 ->",
        .calls = "T(2, 6, 3, 7), 3, T(6), T(6); T(2, 36, 5), 2; T(3, 8), 1, T(8)");
  PLAIN(REFERENCE("layer_norm"));
  PLAIN(REFERENCE("rms_norm"));
  PLAIN(REFERENCE("group_norm"));
  LAYER("native_layer_norm", .calls = "T(3, 9), [9], T(9), T(9), 1e-5");
  LAYER("batch_norm", .calls = "T(2, 3, 5), T(3), T(3), T(3), P(3), False, 0.25, 1e-5, False;"
                               "T(2, 3, 5), T(3), None, T(3), P(3), True, 0.25, 1e-5, False");
  LAYER("instance_norm", .calls = "T(2, 3, 5), T(3), T(3), T(3), P(3), True, 0.25, 1e-5, False");
}

static void add_sequences(wk_opinfo_db *db) {
  /* Decoding, a causal prompt past one tile, both kinds of mask, and shared key heads. */
  LAYER("scaled_dot_product_attention", .domain = {-1, 1},
        .calls = "T(1, 2, 1, 16), T(1, 2, 19, 16), T(1, 2, 19, 16);"
                 "T(1, 1, 35, 8), T(1, 1, 35, 8), T(1, 1, 35, 8), is_causal=True;"
                 "T(2, 2, 5, 3), T(2, 2, 7, 3), T(2, 2, 7, 4), B(5, 7);"
                 "T(2, 9, 5), T(2, 7, 5), T(2, 7, 5), T(2, 1, 7), scale=0.5;"
                 "T(1, 4, 3, 8), T(1, 2, 6, 8), T(1, 2, 6, 8), enable_gqa=True",
        .errors = "T(1, 3, 4), T(1, 3, 5), T(1, 3, 4) ->");
  PLAIN(REFERENCE("scaled_dot_product_attention"));

  PLAIN("wick::recurrent_layer", FULL_WIDTH, .domain = {-0.5, 0.5},
        .calls = "'lstm', T(3, 2, 76), T(2, 19), T(2, 19), T(76, 19), T(76), False;"
                 "'gru', T(3, 1, 51), T(1, 17), None, T(51, 17), T(51), True;"
                 "'tanh', T(2, 7, 5), T(7, 5), None, T(5, 5), None, False;"
                 "'relu', T(2, 1, 5), T(1, 5), None, T(5, 5), T(5), True",
        .errors = "'lstm', T(1, 1, 4), T(1, 1), None, T(4, 1), None, False -> cell state");
  PLAIN(REFERENCE("wick::recurrent_layer"));
  PLAIN("lstm.input", FULL_WIDTH, .domain = {-0.5, 0.5},
        .calls = "T(3, 2, 4), [T(1, 2, 5), T(1, 2, 5)], [T(20, 4), T(20, 5), T(20), T(20)],"
                 "True, 1, 0.0, False, False, False");
  PLAIN("gru.input", FULL_WIDTH, .domain = {-0.5, 0.5},
        .calls = "T(2, 3, 4), T(2, 2, 3), [T(9, 4), T(9, 3), T(9, 4), T(9, 3)],"
                 "False, 1, 0.0, False, True, True");
}

static void add_losses(wk_opinfo_db *db) {
  LAYER("mse_loss", .calls = "T(3, 7), T(3, 7); T(5), T(5), 0");
  LAYER("l1_loss", .calls = "T(3, 7), T(3, 7), 2");
  LAYER("smooth_l1_loss", .calls = "T(3, 7), T(3, 7)");
  LAYER("huber_loss", .calls = "T(3, 7), T(3, 7), 1, 0.5");
  LAYER("kl_div", .calls = "T(3, 7), P(3, 7)");
  LAYER("binary_cross_entropy", .domain = {0.05, 0.95}, .calls = "T(3, 7), T(3, 7)");
  LAYER("binary_cross_entropy_with_logits", .calls = "T(3, 7), T(3, 7), P(7), P(7)");
  LAYER("nll_loss", .calls = "T(6, 5), I5(6), P(5); T(6, 5), I5(6), None, 0, 2");
  LAYER("cross_entropy_loss", .calls = "T(6, 5), I5(6), label_smoothing=0.25; T(6, 5), P(6, 5)");
  LAYER("cosine_similarity", .calls = "T(3, 7), T(3, 7)");
}

void wk_opinfo_add_layers(wk_opinfo_db *db) {
  add_norms(db);
  add_sequences(db);
  add_losses(db);
}
