/* Draws handwritten digits as text, and says what the model makes of each. */
#include <stdio.h>
#include <stdlib.h>
#include <wick/wick.h>

enum { SIDE = 8, MOST_INK = 16, CLASSES = 10, PER_ROW = 4 };

typedef struct digit {
  int label, answer;
  float pixels[SIDE * SIDE], odds[CLASSES];
} digit;

/* Reads a number from 0 to `most`, and moves `*text` past it. Gives -1 if there is none. */
static int read_number(char **text, int most) {
  const char *start = *text;
  long number = strtol(start, text, 10);
  return *text == start || number < 0 || number > most ? -1 : (int)number;
}

static bool parse(char *line, digit *d) {
  d->label = read_number(&line, CLASSES - 1);
  for (int i = 0; i < SIDE * SIDE; i++) {
    d->pixels[i] = (float)read_number(&line, MOST_INK);
    if (d->pixels[i] < 0) return false;
  }
  return d->label >= 0;
}

static bool classify(wk_runner *runner, digit *d) {
  wk_array input = {d->pixels, WK_FLOAT32, 4, (int64_t[]){1, 1, SIDE, SIDE}, NULL};
  wk_array output = {d->odds, WK_FLOAT32, 2, (int64_t[]){1, CLASSES}, NULL};
  if (wk_runner_run_into(runner, &input, 1, &output, 1)) return false;
  d->answer = 0;
  for (int i = 1; i < CLASSES; i++)
    if (d->odds[i] > d->odds[d->answer]) d->answer = i;
  return true;
}

/* Side by side. A pixel is two characters wide, which makes it about square. */
static void draw(const digit *digits, int count) {
  static const char shades[MOST_INK + 2] = "  ..::--==++**###";
  for (int row = 0; row < SIDE; row++) {
    for (int n = 0; n < count; n++) {
      for (int column = 0; column < 2 * SIDE; column++)
        putchar(shades[(int)digits[n].pixels[row * SIDE + column / 2]]);
      printf("   ");
    }
    putchar('\n');
  }
  for (const digit *d = digits; d < digits + count; d++)
    printf("   %d (%5.1f%%) %-5s", d->answer, 100 * d->odds[d->answer],
           d->answer == d->label ? "" : "wrong");
  printf("\n\n");
}

static int fail(const char *message) {
  fprintf(stderr, "classify_digits: %s\n", message);
  return EXIT_FAILURE;
}

static int classify_all(wk_runner *runner, FILE *file) {
  digit row[PER_ROW];
  int count = 0, right = 0;
  for (char line[512]; fgets(line, sizeof line, file);) {
    if (line[0] == '#') continue;
    digit *d = &row[count++ % PER_ROW];
    if (!parse(line, d)) return fail("a line must hold a label and 64 numbers from 0 to 16");
    if (!classify(runner, d)) return fail(wk_error_message());
    right += d->answer == d->label;
    if (count % PER_ROW == 0) draw(row, PER_ROW);
  }
  if (count % PER_ROW) draw(row, count % PER_ROW);
  printf("%d of %d digits are right\n", right, count);
  return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
  if (argc != 3 && argc != 4)
    return fail("give a model, a file of digits, and optionally other weights");
  FILE *file = fopen(argv[2], "r");
  if (!file) {
    perror(argv[2]);
    return EXIT_FAILURE;
  }
  wk_program *program = NULL;
  wk_runner *runner = NULL;
  wk_load_options options = {sizeof options, .weights = argv[3]};
  bool failed =
      wk_program_load(argv[1], &options, &program) || wk_runner_new(program, NULL, &runner);
  int status = failed ? fail(wk_error_message()) : classify_all(runner, file);
  wk_runner_free(runner);
  wk_program_free(program);
  fclose(file);
  return status;
}
