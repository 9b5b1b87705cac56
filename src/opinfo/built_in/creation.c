/* Factories, random numbers and assertions. */
#include "opinfo/built_in/families.h"

#define FACTORY(...) PLAIN(__VA_ARGS__, NO_GRADIENT)
/* Its schema has a type variable, or a name that is one of Python's keywords. */
#define UNSPELLABLE .scripting = WK_OPINFO_NO
#define ONCE .dtypes = "float32"

static void add_factories(wk_opinfo_db *db) {
  FACTORY("wick::iota", ONCE, .calls = "37; 0");
  PLAIN(REFERENCE("wick::iota"), SCRIPT(indexing));
  FACTORY("full", .calls = "[2, 3], 1, dtype");
  FACTORY("zeros", EACH_SIZE, .calls = "[2, 3], dtype; [], dtype");
  FACTORY("ones_like", EACH_SIZE, .calls = "T(2, 3, 4)");
  FACTORY("scalar_tensor", EACH_SIZE, .calls = "1, dtype");
  FACTORY("eye.m", EACH_SIZE, .calls = "3, 4, dtype");
  FACTORY("arange.start_step", REAL_NUMBERS, .calls = "1, 40, 3, dtype; 2, 2, 1, dtype",
          .errors = "0, 5, 0, dtype -> step");
  FACTORY("linspace", INEXACT, .calls = "-1, 2, 7, dtype");
  FACTORY("hann_window", FULL_WIDTH, .calls = "9, dtype");
  FACTORY("tensor", EACH_SIZE, UNSPELLABLE, .calls = "[[1, 0], [0, 1]], dtype");
  FACTORY("as_tensor.list", ONCE, UNSPELLABLE, .calls = "[0.5, 2.0]");
  FACTORY("tensor.bool", ONCE, .calls = "True");
  FACTORY("tensor.int", ONCE, .calls = "3");
  FACTORY("tensor.float", ONCE, .calls = "0.5");
  FACTORY("tensor.complex", ONCE, .calls = "0.5");
  FACTORY("as_tensor.bool", ONCE, .calls = "True");
  FACTORY("as_tensor.int", ONCE, .calls = "3");
  FACTORY("as_tensor.float", ONCE, .calls = "0.5");
  FACTORY("as_tensor.complex", ONCE, .calls = "0.5");
}

static void add_random(wk_opinfo_db *db) {
  FACTORY("manual_seed", ONCE, .calls = "7");
  FACTORY("uniform", INEXACT, .calls = "T(3, 7); T(5), -2, 2", .errors = "T(3), 2, 1 ->");
  FACTORY("normal_functional", INEXACT, .calls = "T(37); T(5), 1, 2", .in_place = "normal_");
  FACTORY("random.from", REAL_NUMBERS, UNSPELLABLE, .calls = "T(3, 7), 2, 50");
  FACTORY("randperm", REAL_NUMBERS, .calls = "37, dtype; 0, dtype");
  FACTORY("rand", FLOATS, .calls = "[3, 7], dtype");
  FACTORY("randn", FLOATS, .calls = "[3, 7], dtype");
  FACTORY("randint.low", INTEGERS, .calls = "2, 50, [3, 7], dtype");
  FACTORY("bernoulli", FLOATS, .domain = {0.05, 0.95}, .calls = "T(3, 7)");
  FACTORY("poisson", FLOATS, .domain = {0.5, 20}, .calls = "T(3, 7)");
  FACTORY("binomial", FULL_WIDTH, .domain = {0.05, 0.95}, .calls = "P(3, 7), T(3, 7)");
  FACTORY("wick::gamma", FULL_WIDTH, .calls = "P(3, 7)");
  FACTORY("wick::coin_flips", ONCE, .calls = "T(3, 37), 0.25",
          .errors = "T(3), 2.0 -> probability");
  PLAIN("dropout", FLOATS, .calls = "T(3, 7), 0.25, True; T(5), 0.25, False");
}

static void add_assertions(wk_opinfo_db *db) {
  FACTORY("_assert_async", POSITIVE, .calls = "T()", .errors = "long(0) ->; T(2) ->");
  FACTORY("_assert_async.msg", ONCE, .calls = "P(), 'why'", .errors = "long(0), 'why' -> why");
  FACTORY("_assert_scalar", ONCE, .calls = "True, 'why'", .errors = "0, 'why' -> why");
}

void wk_opinfo_add_creation(wk_opinfo_db *db) {
  add_factories(db);
  add_random(db);
  add_assertions(db);
}
