/* The `wick` program: picks a command, and turns its outcome into a message and an exit status. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/cpu.h"
#include "cli.h"

enum { SUCCEEDED = 0, FAILED = 1, MISUSED = 2 };

typedef struct command_row {
  const char *name;
  command which;
  bool (*run)(session *s);
  const char *summary, *examples;
} command_row;

static const command_row commands[] = {
    {"run", RUN, run_command, "runs a program, and prints or writes its results",
     "  wick run model.pt2                                  on the inputs stored in it\n"
     "  wick run model.pt2 image.npy -o scores.safetensors\n"
     "  wick run model.pt2 ids=ids.npy length=7 --expect want.safetensors\n"
     "  wick run functions.py x.npy --entry smooth\n"},
    {"grad", GRAD, run_command, "runs a program, and prints or writes its gradients",
     "  wick grad energy.pt2 positions.npy -o gradient.npy\n"
     "  wick grad model.pt2 batch.npz --wrt params --cotangent errors.safetensors\n"},
    {"inspect", INSPECT, inspect_command,
     "shows inputs, outputs, weights, operators, and all that is missing",
     "  wick inspect model.pt2\n"
     "  wick inspect model.pt2 --plan inputs.safetensors\n"
     "  wick inspect model.pt2 --dot | dot -Tsvg > model.svg\n"},
    {"bench", BENCH, bench_command, "times a program",
     "  wick bench model.pt2 --threads 1 --json\n"
     "  wick bench model.pt2 --profile trace.json           for ui.perfetto.dev\n"},
    {"opcheck", OPCHECK, opcheck_command, "checks operators against their references on this CPU",
     "  wick opcheck\n"
     "  wick opcheck softmax 'conv*' --verbose\n"
     "  wick opcheck --checks 'reference isa' --dtypes float32\n"},
};

static const char about_arguments[] =
    "PROGRAM is an archive from torch.export.save or torch.jit.save, or a script.\n"
    "An INPUT is one of:\n"
    "  FILE.safetensors, FILE.npz   tensors keyed by input name\n"
    "  FILE.npy                     the next input in order\n"
    "  NAME=FILE.npy, NAME=3        that input\n"
    "With none, the inputs stored in the archive are used.\n";

static const char about_patterns[] =
    "A PATTERN is an operator's name, such as softmax or add.Tensor, with * and ? as in a shell.\n"
    "With none, all are checked.\n";

static void print_overview(FILE *to) {
  fprintf(to, "Wick runs programs that PyTorch exported.\n\n"
              "Usage: wick COMMAND PROGRAM [INPUT...] [OPTION...]\n"
              "       wick opcheck [PATTERN...] [OPTION...]\n\nCommands:\n");
  for (int i = 0; i < WK_COUNT(commands); i++)
    fprintf(to, "  %-9s %s\n", commands[i].name, commands[i].summary);
  fprintf(to, "\n%s\nExamples:\n%s\n", about_arguments, commands[0].examples);
  fprintf(to, "`wick COMMAND --help` lists a command's options. `wick --version` gives the "
              "version.\n");
}

static void print_help(const command_row *row) {
  bool takes_patterns = row->which == OPCHECK;
  printf("wick %s %s.\n\nUsage: wick %s %s [OPTION...]\n\n%s\nOptions:\n", row->name, row->summary,
         row->name, takes_patterns ? "[PATTERN...]" : "PROGRAM [INPUT...]",
         takes_patterns ? about_patterns : about_arguments);
  print_options(row->which);
  printf("\nExamples:\n%s", row->examples);
}

static int report(int status) {
  progress_hide();
  fflush(stdout);
  wk_memory_set_limit(0);
  wk_text message = {0};
  append_plain(&message, wk_error_message());
  fprintf(stderr, "wick: %s\n", message.failed ? "out of memory" : wk_text_string(&message));
  wk_text_free(&message);
  return status;
}

static const command_row *find_command(const char *name) {
  suggestion nearest = {name};
  for (int i = 0; i < WK_COUNT(commands); i++) {
    if (strcmp(commands[i].name, name) == 0) return &commands[i];
    suggestion_offer(&nearest, commands[i].name);
  }
  wk_fail(WK_ERR_ARGUMENT, "'%s' is not a command; `wick --help` lists them", name);
  suggestion_note(&nearest);
  return NULL;
}

static int perform(const command_row *row, int count, char **arguments) {
  options chosen;
  if (!parse_options(&chosen, row->which, count, arguments)) return report(MISUSED);
  if (chosen.help) {
    print_help(row);
    return SUCCEEDED;
  }
  progress_start();
  deadline_start(chosen.timeout);
  wk_memory_set_limit((size_t)chosen.max_memory);
  wk_scope scope = wk_api_begin();
  session s = {&chosen, chosen.threads == NOT_GIVEN ? wk_cpu_count() : (int)chosen.threads};
  bool done = (!chosen.shard || ranks_join(&s)) && row->run(&s);
  if (s.group) done = wk_group_agree(s.group, done ? WK_OK : WK_ERR_RUNTIME) == WK_OK;
  int status = done ? SUCCEEDED : s.is_follower ? FAILED : report(FAILED);
  progress_hide();
  session_close(&s);
  wk_api_end(scope);
  return status;
}

static int dispatch(int count, char **arguments) {
  const char *first = arguments[0];
  bool wants_help = !strcmp(first, "--help") || !strcmp(first, "-h") || !strcmp(first, "help");
  if (strcmp(first, "--version") == 0) {
    printf("wick %s\n", wk_version());
    return SUCCEEDED;
  }
  if (wants_help && count == 1) {
    print_overview(stdout);
    return SUCCEEDED;
  }
  const command_row *row = find_command(arguments[wants_help]);
  if (!row) return report(MISUSED);
  if (!wants_help) return perform(row, count - 1, arguments + 1);
  print_help(row);
  return SUCCEEDED;
}

int main(int count, char **arguments) {
  if (count < 2) {
    print_overview(stderr);
    return MISUSED;
  }
  int status = dispatch(count - 1, arguments + 1);
  if (status != SUCCEEDED || (fflush(stdout) == 0 && !ferror(stdout))) return status;
  wk_fail(WK_ERR_IO, "cannot write to standard output: %s", strerror(errno));
  return report(FAILED);
}
