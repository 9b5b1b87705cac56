/* Greedy text generation with a language model that chat.py exported.
 *
 *   generate MODEL.pt2 LIMIT TOKEN...
 *
 * Continues the tokens by at most LIMIT more, and prints each on a line as soon as it is known.
 *
 * The program takes the tokens that it has not seen yet, and scores each candidate for the next.
 * Its KV cache is the runner's state, so one runner is one conversation. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <wick/wick.h>

static bool parse_count(const char *word, int64_t *count) {
  char *end;
  errno = 0;
  *count = strtoll(word, &end, 10);
  if (end != word && !*end && !errno && *count >= 0) return true;
  fprintf(stderr, "generate: '%s' is not a whole number\n", word);
  return false;
}

/* The export gives the room in the cache as the most tokens that one run may take. Zero if the
 * program is not of that kind. */
static int64_t context_length(const wk_program *program) {
  const wk_port *tokens = wk_program_port(program, WK_ROLE_INPUT, 0);
  const wk_port *scores = wk_program_port(program, WK_ROLE_OUTPUT, 0);
  if (!tokens || tokens->rank != 1 || !scores || scores->rank != 1) return 0;
  return scores->dtype == WK_FLOAT32 ? tokens->sizes[0].max : 0;
}

static wk_status predict(wk_runner *runner, const wk_array *tokens, int64_t *next) {
  wk_array output;
  wk_status status = wk_runner_run(runner, tokens, 1);
  if (!status) status = wk_runner_output(runner, 0, &output);
  if (status) return status;

  const float *scores = output.data;
  int64_t stride = output.strides[0], best = 0;
  for (int64_t i = 1; i < output.sizes[0]; i++)
    if (scores[i * stride] > scores[best * stride]) best = i;
  *next = best;
  return WK_OK;
}

/* `stops` is text such as "<2><7>", with no NUL after it. */
static bool is_among(int64_t token, const char *stops, size_t size) {
  char word[24];
  size_t length = (size_t)snprintf(word, sizeof word, "<%" PRId64 ">", token);
  for (size_t at = 0; at + length <= size; at++)
    if (!memcmp(stops + at, word, length)) return true;
  return false;
}

/* One run reads the whole prompt. Each later one reads the token before it, on a shared plan. */
static wk_status generate(wk_program *program, int64_t *tokens, int64_t count, int64_t limit) {
  const void *stops = NULL;
  size_t stops_size = 0;
  wk_runner *runner = NULL;
  wk_runner_options options = {.size = sizeof options};
  wk_status status = wk_program_extra_file(program, "stop_tokens", &stops, &stops_size);
  if (!status) status = wk_pool_new(0, &options.pool);
  if (!status) status = wk_runner_new(program, &options, &runner);

  wk_array unseen = {tokens, WK_INT64, 1, &count, NULL};
  for (int64_t made = 0; !status && made < limit; made++) {
    status = predict(runner, &unseen, &tokens[0]);
    if (status) break;
    count = 1;
    printf("%" PRId64 "\n", tokens[0]);
    fflush(stdout);
    if (is_among(tokens[0], stops, stops_size)) break;
  }
  if (status) fprintf(stderr, "generate: %s\n", wk_error_message());
  wk_runner_free(runner);
  wk_pool_free(options.pool);
  return status;
}

static bool continue_tokens(const char *path, int64_t *tokens, int64_t count, int64_t limit) {
  wk_program *program;
  if (wk_program_load(path, NULL, &program)) {
    fprintf(stderr, "generate: %s\n", wk_error_message());
    return false;
  }
  bool done = false;
  int64_t context = context_length(program), room = context - count;
  if (!context)
    fprintf(stderr, "generate: %s was not exported by chat.py\n", path);
  else if (room <= 0)
    fprintf(stderr, "generate: %" PRId64 " tokens leave no room in a context of %" PRId64 "\n",
            count, context);
  else
    done = !generate(program, tokens, count, limit < room ? limit : room);
  wk_program_free(program);
  return done;
}

int main(int argc, char **argv) {
  if (argc < 4) {
    fputs("usage: generate MODEL.pt2 LIMIT TOKEN...\n", stderr);
    return 2;
  }
  int64_t limit, count = argc - 3;
  int64_t *tokens = calloc((size_t)count, sizeof *tokens);
  if (!tokens) {
    perror("generate");
    return 1;
  }
  bool parsed = parse_count(argv[2], &limit);
  for (int64_t i = 0; parsed && i < count; i++) parsed = parse_count(argv[3 + i], &tokens[i]);
  int exit_status = !parsed ? 2 : !continue_tokens(argv[1], tokens, count, limit);
  free(tokens);
  return exit_status;
}
