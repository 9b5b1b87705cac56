/* Trains the network that untrained.py exports, on the digits that it packs beside it. */
#include <stdio.h>
#include <stdlib.h>
#include <wick/grad.h>

enum { SIDE = 8, PIXELS = SIDE * SIDE, BATCH = 50, EPOCHS = 10 };

typedef struct example {
  uint8_t label, pixels[PIXELS];
} example;

static bool train(wk_runner *runner, const example *examples, size_t count) {
  float images[BATCH][PIXELS], loss;
  int64_t labels[BATCH];
  wk_array inputs[] = {{images, WK_FLOAT32, 4, (int64_t[]){BATCH, 1, SIDE, SIDE}, NULL},
                       {labels, WK_INT64, 1, (int64_t[]){BATCH}, NULL}};
  wk_array output = {&loss, WK_FLOAT32, 0, NULL, NULL};
  size_t steps = count / BATCH;
  uint64_t random = 0;
  for (int epoch = 1; epoch <= EPOCHS; epoch++) {
    double total = 0;
    for (size_t step = 0; step < steps; step++) {
      for (int i = 0; i < BATCH; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        const example *drawn = &examples[(random >> 33) % count];
        labels[i] = drawn->label;
        for (int p = 0; p < PIXELS; p++) images[i][p] = drawn->pixels[p];
      }
      if (wk_runner_run_into(runner, inputs, 2, &output, 1)) return false;
      total += loss;
    }
    printf("epoch %2d: loss %.4f\n", epoch, total / (double)steps);
  }
  return true;
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: learn_digits UNTRAINED.pt2 WEIGHTS.safetensors\n");
    return EXIT_FAILURE;
  }
  wk_training_options options = {sizeof options, WK_OPTIMIZER_ADAMW, .learning_rate = 2e-3};
  wk_program *model = NULL, *step = NULL;
  wk_runner *runner = NULL;
  const void *digits;
  size_t size;
  bool ok = !wk_program_load(argv[1], NULL, &model) &&
            !wk_program_extra_file(model, "digits", &digits, &size) &&
            !wk_program_training(model, &options, &step) && !wk_runner_new(step, NULL, &runner) &&
            train(runner, digits, size / sizeof(example)) &&
            !wk_runner_save_weights(runner, argv[2]);
  if (!ok) fprintf(stderr, "learn_digits: %s\n", wk_error_message());
  wk_runner_free(runner);
  wk_program_free(step);
  wk_program_free(model);
  return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
