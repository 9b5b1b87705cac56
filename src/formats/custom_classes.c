/* Each object is made again by the operator that first made it, which checks the state's types. */
#include "formats/custom_classes.h"

#include <string.h>

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "tensor/number.h"

static wk_box damaged(void) { return WK_FAIL_BOX(WK_ERR_FORMAT, "its state has an unknown form"); }

/* Invalid if there is no such item. */
static wk_box item(wk_box sequence, int index) {
  bool has_it = wk_box_is_sequence(sequence) && index < sequence.list->count;
  return has_it ? sequence.list->at[index] : WK_INVALID;
}

static bool is_text(wk_box value, const char *text) {
  return value.kind == WK_BOX_STRING && strcmp(value.string->text, text) == 0;
}

static wk_box construct(const char *name, const wk_box *args, int count) {
  for (int i = 0; i < count; i++)
    if (!wk_box_ok(args[i])) return damaged();
  return wk_call_by_name(name, args, count);
}

/* The state is the constructor's arguments. */
static wk_box restore_plainly(const char *constructor, wk_box state) {
  return wk_box_is_sequence(state) ? construct(constructor, state.list->at, state.list->count)
                                   : damaged();
}

/* (version, [table], [], [bits]) */
static wk_box restore_embedding(const char *constructor, wk_box state) {
  return construct(constructor, WK_BOXES(item(item(state, 1), 0)));
}

/* (kind, biases, [], [reduce_range], layers). The layers hold the biases too. */
static wk_box restore_cell(const char *constructor, wk_box state) {
  wk_box kind = item(state, 0), biases = item(state, 1), layers = item(state, 4);
  if (is_text(kind, "quantized_fp16"))
    return construct("quantized::make_quantized_cell_params_fp16",
                     WK_BOXES(item(layers, 0), item(layers, 1)));
  if (!is_text(kind, "quantized_dynamic"))
    return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "only dynamically quantized cells can be read");
  wk_box flag = item(item(state, 3), 0);
  return construct(constructor,
                   WK_BOXES(item(layers, 0), item(layers, 1), item(biases, 0), item(biases, 1),
                            wk_box_bool(flag.kind == WK_BOX_INT && flag.integer)));
}

enum { MOST_SETTINGS = 16 };

static bool append_elements(wk_box list, const wk_tensor *vector) {
  if (!vector || vector->wrapper || vector->geo.rank != 1 || vector->geo.sizes[0] > MOST_SETTINGS)
    return false;
  const char *data = wk_tensor_address(vector);
  int64_t step = vector->geo.strides[0], size = wk_dtype_size(vector->geo.dtype);
  for (int64_t i = 0; i < vector->geo.sizes[0]; i++)
    if (!wk_list_append(list.list, wk_element_load(vector->geo.dtype, data + i * step * size)))
      return false;
  return true;
}

/* A list with the elements of a short vector, or of those in a list. Invalid for anything else. */
static wk_box numbers_in(wk_box vectors) {
  wk_box numbers = wk_box_list(NULL, 0);
  bool is_list = wk_box_is_sequence(vectors);
  for (int i = 0; wk_box_ok(numbers) && i < (is_list ? vectors.list->count : 1); i++)
    if (i == MOST_SETTINGS ||
        !append_elements(numbers, wk_unbox_tensor(is_list ? vectors.list->at[i] : vectors)))
      return WK_INVALID;
  return numbers;
}

/* The settings are the number of dimensions; the stride, padding, dilation and output padding of
 * each; the groups; and whether it is transposed. */
static wk_box convolution_from(int dims, wk_box weight, wk_box bias, wk_box settings) {
  static const char *const constructors[][2] = {
      {"quantized::conv2d_prepack", "quantized::conv_transpose2d_prepack"},
      {"quantized::conv3d_prepack", "quantized::conv_transpose3d_prepack"}};
  enum { LISTS = 4 };
  wk_box flags = item(settings, LISTS * dims + 2), groups = item(settings, LISTS * dims + 1);
  if (flags.kind != WK_BOX_INT || settings.list->count != LISTS * dims + 3 ||
      (uint64_t)flags.integer > 1)
    return damaged();
  wk_box lists[LISTS];
  for (int64_t i = 0; i < LISTS; i++)
    lists[i] = wk_box_list(settings.list->at + 1 + i * dims, dims);
  const char *name = constructors[dims - 2][flags.integer];
  return flags.integer
             ? construct(name,
                         WK_BOXES(weight, bias, lists[0], lists[1], lists[3], lists[2], groups))
             : construct(name, WK_BOXES(weight, bias, lists[0], lists[1], lists[2], groups));
}

/* Version 3 is (3, settings, [None, weight, bias]), and 2 is ("2", [settings, weight], [bias]).
 * Version 1 is the constructor's arguments, with a tensor for each number. */
static wk_box restore_convolution(const char *constructor, wk_box state) {
  int dims = strstr(constructor, "3d") ? 3 : 2;
  wk_box version = item(state, 0), first = item(state, 1), second = item(state, 2);
  if (version.kind == WK_BOX_INT && version.integer == 3)
    return convolution_from(dims, item(second, 1), item(second, 2), first);
  if (is_text(version, "2"))
    return convolution_from(dims, item(first, 1),
                            wk_box_ok(item(second, 0)) ? item(second, 0) : WK_NONE,
                            numbers_in(item(first, 0)));
  if (version.kind != WK_BOX_TENSOR) return damaged();
  return construct(constructor,
                   WK_BOXES(version, first, numbers_in(second), numbers_in(item(state, 3)),
                            numbers_in(item(state, 4)), item(numbers_in(item(state, 5)), 0)));
}

static const struct {
  const char *name, *constructor;
  wk_box (*restore)(const char *constructor, wk_box state);
} classes[] = {
    {"quantized.Conv2dPackedParamsBase", "quantized::conv2d_prepack", restore_convolution},
    {"quantized.Conv3dPackedParamsBase", "quantized::conv3d_prepack", restore_convolution},
    {"quantized.EmbeddingPackedParamsBase", "quantized::embedding_bag_prepack", restore_embedding},
    {"quantized.LinearPackedParamsBase", "quantized::linear_prepack", restore_plainly},
    {"rnn.CellParamsBase", "quantized::make_quantized_cell_params_dynamic", restore_cell},
    {"xnnpack.Conv2dOpContext", "prepacked::conv2d_clamp_prepack", restore_plainly},
    {"xnnpack.LinearOpContext", "prepacked::linear_clamp_prepack", restore_plainly},
    {"xnnpack.TransposeConv2dOpContext", "prepacked::conv2d_transpose_clamp_prepack",
     restore_plainly},
};

wk_box wk_custom_class_restore(const char *name, wk_box state) {
  for (int i = 0; i < WK_COUNT(classes); i++) {
    if (strcmp(classes[i].name, name) != 0) continue;
    wk_box object = classes[i].restore(classes[i].constructor, state);
    if (!wk_box_ok(object)) wk_error_prefix("an object of torch.classes.%s", name);
    return object;
  }
  return WK_FAIL_BOX(WK_ERR_UNSUPPORTED,
                     "it holds an object of the C++ class torch.classes.%s, which Wick lacks",
                     name);
}
