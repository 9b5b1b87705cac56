/* Runs a model on one image: run_model digits/digits.pt2 */
#include <stdio.h>
#include <wick/wick.h>

int main(int argc, char **argv) {
  float image[8][8] = {0}, odds[10];
  for (int row = 0; row < 8; row++) image[row][3] = image[row][4] = 16; /* a 1 */
  wk_array input = {image, WK_FLOAT32, 4, (int64_t[]){1, 1, 8, 8}, NULL};
  wk_array output = {odds, WK_FLOAT32, 2, (int64_t[]){1, 10}, NULL};
  wk_program *program = NULL;
  wk_runner *runner = NULL;
  int failed = wk_program_load(argc > 1 ? argv[1] : "digits.pt2", NULL, &program) ||
               wk_runner_new(program, NULL, &runner) ||
               wk_runner_run_into(runner, &input, 1, &output, 1);
  if (failed) fprintf(stderr, "%s\n", wk_error_message());
  for (int digit = 0; !failed && digit < 10; digit++) printf("%d: %.2f\n", digit, odds[digit]);
  wk_runner_free(runner);
  wk_program_free(program);
  return failed;
}
