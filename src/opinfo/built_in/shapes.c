/* Views, copies, and operators that join, split and pad. */
#include "opinfo/built_in/families.h"

/* A view reads no element, so its dtype makes no difference. */
#define VIEW(...) PLAIN(__VA_ARGS__, .dtypes = "float64")
#define NEEDS_ITS_STRIDES .skips = {{"strided", "it is defined by its argument's strides"}}

static void add_views(wk_opinfo_db *db) {
  VIEW("alias", .calls = "T(2, 3)", .aliases = "detach");
  VIEW("view", NEEDS_ITS_STRIDES, .calls = "T(2, 6), [3, -1]; T(), [1]; T(0, 2), [2, 0]",
       .errors = "T(2, 3), [4] ->");
  VIEW("view.dtype", NEEDS_ITS_STRIDES, NO_GRADIENT, .calls = "T(2, 3), int32", .method = "");
  VIEW("as_strided", NEEDS_ITS_STRIDES, .calls = "T(12), [2, 3], [1, 2], 1",
       .in_place = "as_strided_");
  VIEW("view_as_complex", NEEDS_ITS_STRIDES, .calls = "T(3, 2)");
  PLAIN("view_as_real", .dtypes = "complex", .calls = "T(2, 3)");
  VIEW("reshape", .calls = "T(2, 3, 4), [4, -1]; T(1), []");
  VIEW("flatten.using_ints", .calls = "T(2, 3, 4); T(2, 3, 4), 1");
  VIEW("unflatten.int", .calls = "T(2, 6), 1, [2, -1]");
  VIEW("permute", .calls = "T(2, 3, 4), [2, 0, 1]", .errors = "T(2, 3), [0, 0] ->");
  VIEW("transpose.int", .calls = "T(2, 3, 4), 0, -1", .in_place = "transpose_",
       .aliases = "swapaxes swapdims");
  VIEW("t", .calls = "T(2, 3); T(3)", .in_place = "t_");
  VIEW("movedim.int", .calls = "T(2, 3, 4), 0, 2", .aliases = "moveaxis.int");
  VIEW("expand", .calls = "T(3, 1), [2, -1, 4]", .errors = "T(3), [4] ->");
  VIEW("squeeze", .calls = "T(1, 3, 1)", .in_place = "squeeze_");
  VIEW("squeeze.dim", .calls = "T(1, 3, 1), -1; T(2), 0", .in_place = "squeeze_.dim");
  VIEW("squeeze.dims", .calls = "T(1, 3, 1), [0, 1]", .in_place = "squeeze_.dims");
  VIEW("unsqueeze", .calls = "T(2, 3), 1; T(), -1", .in_place = "unsqueeze_");
  VIEW("select.int", .calls = "T(3, 4), 1, -1", .errors = "T(3), 0, 3 -> out of range");
  VIEW("slice.Tensor", .calls = "T(3, 9), 1, 1, -1, 3; T(4), 0, 7");
  VIEW("narrow", .calls = "T(3, 9), 1, 2, 4");
  VIEW("diagonal", .calls = "T(3, 4); T(3, 4, 5), 1, 0, 2");
  VIEW("unfold", .calls = "T(2, 9), 1, 3, 2");
  VIEW("split.Tensor", .calls = "T(7, 2), 3");
  VIEW("split_with_sizes", .calls = "T(2, 7), [3, 0, 4], 1");
  VIEW("chunk", .calls = "T(7, 2), 3");
  VIEW("unbind.int", .calls = "T(2, 3), 1");
  VIEW("permute_copy", .calls = "T(2, 3, 4), [2, 0, 1]");
  VIEW("_unsafe_view", .calls = "T(2, 6), [3, -1]",
       .skips = {{"schema", "as in PyTorch, it hides that it is a view"}});
}

static void add_copies(wk_opinfo_db *db) {
  UNARY("clone", EACH_SIZE, .calls = "T(2, 3, 4, 5), memory_format=2");
  UNARY("contiguous", EACH_SIZE);
  UNARY("_to_copy", .domain = {0, 100}, NO_EXTREMES,
        .extra = "dtype=float16; dtype=bool; dtype=float64; dtype=int32; dtype=bfloat16");
  PLAIN("to.dtype", .calls = "T(3, 7), float32; T(3), dtype");
  PLAIN("as_tensor", .dtypes = "float32", .calls = "T(3); T(3), dtype=float64", .method = "");
  PLAIN("copy_", .calls = "T(3, 37), T(37); T(4, 5), B(4, 1); T(0), T()",
        .errors = "T(3), T(2) ->");
  PLAIN("fill.Scalar", .calls = "T(3, 7), 1; T(), 0");
  PLAIN("fill.Tensor", EACH_SIZE, .calls = "T(3, 7), T()");
  PLAIN("zero_", EACH_SIZE, .calls = "T(3, 7)");
}

#define MOVES(...) PLAIN(__VA_ARGS__, EACH_SIZE)

static void add_rearrangements(wk_opinfo_db *db) {
  MOVES("cat", .calls = "[T(2, 3), T(1, 3), T(0)]; [T(2, 3, 4), T(2, 1, 4)], 1",
        .errors = "[T(2, 3), T(2, 4)] ->", .aliases = "concat concatenate");
  MOVES("stack", .calls = "[T(2, 3), T(2, 3)], -1; [T()]");
  MOVES("repeat", .calls = "T(2, 3), [2, 1, 2]");
  MOVES("repeat_interleave.self_int", .calls = "T(2, 3), 2, 1; T(2, 2), 3");
  MOVES("flip", .calls = "T(3, 4, 5), [0, 2]");
  MOVES("roll", .calls = "T(3, 5), [1, -2], [0, 1]; T(2, 3), [2]");
  MOVES("tril", .calls = "T(2, 4, 5); T(3, 3), -1");
  MOVES("triu", .calls = "T(4, 5), 1");
  MOVES("diag_embed", .calls = "T(2, 3), 1");
  MOVES("slice_scatter", .calls = "T(3, 7), T(3, 2), 1, 1, 5, 2");
  MOVES("select_scatter", .calls = "T(3, 7), T(3), 1, 2");
  MOVES("constant_pad_nd", .calls = "T(2, 3, 4), [1, 2, -1, 1], 1");
  MOVES("pixel_shuffle", .calls = "T(1, 8, 2, 3), 2");
  PLAIN("pad", FLOATS,
        .calls = "T(2, 3, 5), [2, 1], 'reflect'; T(1, 2, 3, 4), [1, 2, 0, 1], 'replicate';"
                 "T(2, 3, 5), [2, 1], 'circular'");
}

void wk_opinfo_add_shapes(wk_opinfo_db *db) {
  add_views(db);
  add_copies(db);
  add_rearrangements(db);
}
