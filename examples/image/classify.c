/* Says what a JPEG or PNG shows: classify_image resnet18.pt2 cat.jpg
 *
 * The model takes float32[1, 3, height, width], normalised as for ImageNet, and gives a score for
 * each class. export.py makes one. Wick's operators do the work before and after it. */
#include <stdio.h>

#include <stb_image.h>
#include <wick/ops.h>
#include <wick/wick.h>

enum { CHANNELS = 3, SHOWN_CLASSES = 5 };

/* The decoder's interleaved bytes as uint8[1, 3, height, width]. The tensor frees them. */
static wk_tensor *wrap_pixels(unsigned char *pixels, int64_t height, int64_t width) {
  int64_t sizes[] = {1, CHANNELS, height, width}, strides[] = {0, 1, width * CHANNELS, CHANNELS};
  return wk_tensor_wrap(&(wk_array){pixels, WK_UINT8, 4, sizes, strides}, stbi_image_free, pixels);
}

static wk_tensor *keep_middle(wk_tensor *image, int dim, int64_t length) {
  int64_t size = wk_tensor_size(image, dim);
  return length >= size ? image
                        : wk_narrow(image, dim, (size - length) / 2, length > 0 ? length : 1);
}

/* The largest middle part that has the wanted proportions, at the wanted size. */
static wk_tensor *fit(wk_tensor *image, int64_t height, int64_t width) {
  image = keep_middle(image, 2, wk_tensor_size(image, 3) * height / width);
  image = keep_middle(image, 3, wk_tensor_size(image, 2) * width / height);
  return wk__upsample_bilinear2d_aa(wk_to(image, WK_FLOAT32), WK_INTS(height, width), false);
}

static wk_tensor *per_channel(float red, float green, float blue) {
  float values[] = {red, green, blue};
  return wk_tensor_from_array(&(wk_array){values, WK_FLOAT32, WK_SHAPE(CHANNELS, 1, 1), NULL});
}

static wk_tensor *normalize(wk_tensor *image) {
  wk_tensor *mean = per_channel(0.485f, 0.456f, 0.406f);
  wk_tensor *deviation = per_channel(0.229f, 0.224f, 0.225f);
  return wk_contiguous(wk_div(wk_sub(wk_div_Scalar(image, wk_box_int(255)), mean), deviation));
}

/* A class's name is its line of the archive's labels.txt, if there is one. */
static void print_class(wk_program *program, int64_t index, float probability) {
  const void *labels = "";
  size_t size = 0;
  if (wk_program_extra_file(program, "labels.txt", &labels, &size)) labels = "", size = 0;
  const char *line = labels, *end = line + size;
  printf("%5.1f%%  %4lld  ", 100 * probability, (long long)index);
  for (; line < end && index >= 0; line++)
    if (*line == '\n')
      index--;
    else if (index == 0)
      putchar(*line);
  putchar('\n');
}

static bool print_best(wk_program *program, const wk_array *scores) {
  wk_tensor *odds =
      wk_softmax(wk_flatten(wk_to(wk_tensor_wrap(scores, NULL, NULL), WK_FLOAT32)), 0);
  int64_t count = wk_tensor_numel(odds) < SHOWN_CLASSES ? wk_tensor_numel(odds) : SHOWN_CLASSES;
  wk_box best = wk_topk(odds, count);
  const float *probabilities = wk_tensor_array(wk_unbox_tensor(wk_box_at(best, 0))).data;
  const int64_t *classes = wk_tensor_array(wk_unbox_tensor(wk_box_at(best, 1))).data;
  if (wk_error_take(NULL)) return false;
  for (int i = 0; i < count; i++) print_class(program, classes[i], probabilities[i]);
  return true;
}

/* Returns what went wrong, or NULL. */
static const char *classify(wk_program *program, wk_runner *runner, const char *path) {
  const wk_port *port = wk_program_port(program, WK_ROLE_INPUT, 0);
  if (!port || port->rank != 4 || port->sizes[2].symbol || port->sizes[3].symbol ||
      port->sizes[2].min < 1 || port->sizes[3].min < 1)
    return "the model does not take images of a fixed size";
  int width, height;
  unsigned char *pixels = stbi_load(path, &width, &height, NULL, CHANNELS);
  if (!pixels) return stbi_failure_reason();

  wk_scope scope = wk_scope_begin();
  wk_tensor *image =
      fit(wrap_pixels(pixels, height, width), port->sizes[2].min, port->sizes[3].min);
  wk_array input = wk_tensor_array(normalize(image)), scores;
  bool failed = wk_error_take(NULL) || wk_runner_run(runner, &input, 1) ||
                wk_runner_output(runner, 0, &scores) || !print_best(program, &scores);
  wk_scope_end(scope, NULL);
  return failed ? wk_error_message() : NULL;
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s MODEL.pt2 PICTURE\n", argv[0]);
    return 2;
  }
  wk_program *program = NULL;
  wk_runner *runner = NULL;
  bool loaded = !wk_program_load(argv[1], NULL, &program) && !wk_runner_new(program, NULL, &runner);
  const char *trouble = loaded ? classify(program, runner, argv[2]) : wk_error_message();
  if (trouble) fprintf(stderr, "cannot classify %s: %s\n", argv[2], trouble);
  wk_runner_free(runner);
  wk_program_free(program);
  return trouble != NULL;
}
