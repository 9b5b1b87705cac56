/* What the parts of the command line share. A function that returns false has recorded why, and
 * main() prints that. The whole command runs in one scope. */
#pragma once

#include <wick/sharded.h>

#include "base/map.h"
#include "program/library.h"
#include "program/runner.h"

typedef enum command { RUN = 1, INSPECT = 2, BENCH = 4, OPCHECK = 8, GRAD = 16 } command;

enum { MAX_TEXTS = 64 };
/* The values of an option that may be repeated. */
typedef struct texts {
  const char *at[MAX_TEXTS];
  int count;
} texts;

typedef struct options {
  command command;
  const char *program;
  char **inputs; /* or the patterns of opcheck */
  int input_count;
  const char *output, *expect, *entry, *weights, *shard_plan, *isa, *wrt, *cotangent, *profile,
      *checks, *dtypes;
  int64_t threads, repeat, runs, seed; /* NOT_GIVEN where there is no default */
  texts libraries;
  wk_quantization quantize;
  int64_t max_memory; /* in bytes; 0 for no limit, as for the timeout */
  double timeout;
  double rtol, atol;
  bool eager, shard, check_nan, grad, graph, plan, dot, json, list, verbose, help;
} options;

enum { NOT_GIVEN = -1 };

/* options.c. The arguments are those after the command; they are reordered. */
bool parse_options(options *chosen, command which, int count, char **arguments);
void print_options(command which);

/* suggest.c. Offer each candidate, then add "did you mean" to the error if one was close. */
typedef struct suggestion {
  const char *word, *best;
  int distance;
} suggestion;
void suggestion_offer(suggestion *state, const char *candidate);
bool suggestion_note(const suggestion *state);

/* progress.c. Long work is shown on a terminal; a signal ends it with no file half written. */
void progress_start(void);
/* `name` must last for good. `done` and `total` count steps, and show if there are several. */
void progress_show(const char *name, int64_t done, int64_t total);
/* Comes before anything is printed. */
void progress_hide(void);
/* For a signal handler that ends the process: removes the line, and any unfinished file. */
void progress_abandon(void);
/* Prints a line of the program's own, clear of the progress. */
void progress_print(void *user, const char *text, size_t length);

/* deadline.c. The command's time starts; and a runner's next call gets what is left of it. */
void deadline_start(double seconds);
void deadline_apply(wk_runner *runner);

/* session.c. A loaded program, and what running it takes. */
typedef struct session {
  const options *options;
  int threads;
  wk_group *group;  /* with --shard */
  bool is_follower; /* a rank that leaves printing and writing to the first */
  wk_library *library;
  wk_program *program;
  const wk_program *forward; /* the program as it was loaded, where `program` is its gradient */
  wk_pool *pool;
  wk_runner *runner;
  int input_count;
  wk_box *given;   /* as they were read */
  wk_box *working; /* the same, but with copies of those that the program writes */
  wk_array *inputs;
} session;

bool session_load_libraries(session *s);
bool session_load(session *s);
bool session_start_runner(session *s);
bool session_read_inputs(session *s);
/* Undoes what the last run wrote to its inputs. */
bool session_refresh_inputs(session *s);
void session_close(session *s);

/* ranks.c. Joins the job's ranks; replaces a value by the greatest of theirs, if there are any. */
bool ranks_join(session *s);
bool ranks_maximum(const session *s, int64_t *value);

/* inputs.c. Fills `values` with a tensor, a number or None for each input. */
bool read_inputs(const wk_program *program, char *const *arguments, int count, wk_box *values);
/* A tensor or a dict of them, from a file that errors name. */
wk_box read_tensor_file(const char *path);
wk_tensor *number_as_tensor(wk_box number);

/* grad.c. Replaces the program by its gradient; reads its cotangents; keeps the gradients alone. */
bool differentiate_program(session *s);
bool read_cotangents(session *s, wk_box *values);
const wk_list *gradients_of(const session *s);

/* check_nan.c */
wk_hook check_nan;

/* results.c */
bool print_results(const wk_program *program, const wk_list *outputs);
/* The outputs that are tensors or numbers, as tensors by name. */
wk_box results_by_name(const wk_program *program, const wk_list *outputs);
bool check_results(const wk_dict *results, const options *chosen);
/* Writes a text to standard output, and frees it. */
bool emit(wk_text *text);

/* text.c. Names come from users' files, so these keep them from acting on whatever shows them. */
void append_plain(wk_text *out, const char *text);
void append_json(wk_text *out, const char *text);
void append_dot(wk_text *out, const char *text);
void append_bytes(wk_text *out, double bytes);

/* tally.c. Totals by name. A zeroed tally is empty. */
typedef struct tally_row {
  const char *name;
  int64_t count;
  double weight, flops;
} tally_row;
typedef struct tally {
  wk_arena arena;
  wk_map by_name;
  WK_VECTOR(tally_row *) rows;
} tally;
/* Returns the row, whose name is a lasting copy. */
const tally_row *tally_add(tally *totals, const char *name, double weight, double flops);
/* Heaviest first, and then by name. */
void tally_sort(tally *totals);
void tally_free(tally *totals);

/* summary_text.c, summary_json.c, dot.c and profile.c */
bool summarize_as_text(const wk_program *program, wk_text *out);
bool summarize_as_json(const wk_program *program, wk_text *out);
void draw_graph(const wk_program *program, wk_text *out);
bool draw_plan(wk_executor *executor, wk_text *out);
/* Times each step of some more runs, writes the trace, and adds tables or JSON members to `out`. */
bool profile_runs(session *s, int runs, wk_text *out);

/* bench.c. One run from the initial state and inputs; `nanoseconds` leaves out restoring them. */
bool time_run(session *s, int64_t *nanoseconds);

bool run_command(session *s);
bool inspect_command(session *s);
bool bench_command(session *s);
bool opcheck_command(session *s);
