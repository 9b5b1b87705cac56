/* An audio effect whose host chooses a new block size at every call, as plug-in hosts may:
 *
 *   sox in.wav -t f32 -c 1 - | process_audio effect.pt2 | sox -t f32 -r 48000 -c 1 - out.wav
 *
 * Each length needs its own plan, and the audio thread must not stop to make one. So the powers of
 * two are prepared beforehand, and a block is cut into those. The LSTM's state is the runner's, so
 * where the cuts fall makes no difference to the sound. export.py makes the model. */
#include <stdio.h>
#include <wick/wick.h>

enum { LONGEST_PIECE = 256, LONGEST_HOST_BLOCK = 1024 };

static wk_status prepare(wk_runner *runner) {
  wk_status status = WK_OK;
  for (int64_t length = 1; length <= LONGEST_PIECE && !status; length *= 2)
    status = wk_runner_prepare(runner, &(wk_array){NULL, WK_FLOAT32, 1, &length, NULL}, 1);
  return status;
}

/* The audio callback, which works in place. It does not allocate, lock or call the system. */
static wk_status process(wk_runner *runner, float *samples, int64_t count) {
  int64_t length = LONGEST_PIECE;
  wk_array piece = {NULL, WK_FLOAT32, 1, &length, NULL};
  for (int64_t done = 0; done < count; done += length) {
    while (length > count - done) length /= 2;
    piece.data = samples + done;
    wk_status status = wk_runner_run_into(runner, &piece, 1, &piece, 1);
    if (status) return status;
  }
  return WK_OK;
}

/* Stands in for the host. */
static wk_status stream(wk_runner *runner) {
  static const size_t block_sizes[] = {64, 480, 1, 127, LONGEST_HOST_BLOCK, 441, 3, 256};
  float block[LONGEST_HOST_BLOCK];
  for (size_t turn = 0;; turn++) {
    size_t wanted = block_sizes[turn % (sizeof block_sizes / sizeof *block_sizes)];
    size_t count = fread(block, sizeof *block, wanted, stdin);
    wk_status status = process(runner, block, (int64_t)count);
    if (status || count == 0 || fwrite(block, sizeof *block, count, stdout) != count) return status;
  }
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s MODEL.pt2 < IN.f32 > OUT.f32\n", argv[0]);
    return 2;
  }
  wk_program *program = NULL;
  wk_runner *runner = NULL;
  bool failed = wk_program_load(argv[1], NULL, &program) || wk_runner_new(program, NULL, &runner) ||
                prepare(runner) || stream(runner);
  if (failed) fprintf(stderr, "%s\n", wk_error_message());
  wk_runner_free(runner);
  wk_program_free(program);
  return failed || fflush(stdout) != 0 || ferror(stdin) || ferror(stdout);
}
