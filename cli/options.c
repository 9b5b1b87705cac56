/* The options: one table serves parsing, help and suggestions. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cpu.h"
#include "cli.h"
#include "opinfo/checks.h"

typedef enum value_type { FLAG, TEXT, TEXTS, INTEGER, REAL, BYTES, QUANTIZATION } value_type;

typedef struct option {
  const char *name, *value;
  value_type type;
  size_t offset;
  unsigned commands;
  const char *help;
  int64_t min, max; /* of an integer */
} option;

#define AT(member) offsetof(options, member)
enum { RESULTS = RUN | GRAD, ALL = RESULTS | INSPECT | BENCH };

static const option table[] = {
    {"-o", "FILE", TEXT, AT(output), RESULTS,
     "write the results: safetensors, .npz, or .npy for one"},
    {"--output", "FILE", TEXT, AT(output), RESULTS, "the same as -o"},
    {"--repeat", "N", INTEGER, AT(repeat), RESULTS,
     "run N times on fresh copies of the inputs, keeping state", 1, INT64_MAX},
    {"--expect", "FILE", TEXT, AT(expect), RESULTS,
     "fail if the results differ from those in FILE"},
    {"--rtol", "X", REAL, AT(rtol), RESULTS, "the relative tolerance of --expect (default: 1e-4)"},
    {"--atol", "X", REAL, AT(atol), RESULTS, "the absolute tolerance of --expect (default: 1e-5)"},
    {"--check-nan", NULL, FLAG, AT(check_nan), RESULTS,
     "stop at the first operator that produces a NaN"},
    {"--grad", NULL, FLAG, AT(grad), INSPECT | BENCH,
     "take the gradients too, as `wick grad` does"},
    {"--wrt", "NAMES", TEXT, AT(wrt), ALL & ~RUN,
     "params, or inputs and parameters as A,B (default: the floating inputs)"},
    {"--cotangent", "FILE", TEXT, AT(cotangent), ALL & ~RUN,
     "the outputs' gradients, keyed output_K (default: ones)"},
    {"--graph", NULL, FLAG, AT(graph), INSPECT, "print the graph"},
    {"--plan", NULL, FLAG, AT(plan), INSPECT, "print the kernel calls planned for the inputs"},
    {"--dot", NULL, FLAG, AT(dot), INSPECT,
     "draw the graph, or with --plan the plan, for Graphviz"},
    {"--runs", "N", INTEGER, AT(runs), BENCH, "how many runs to time (default: a second's worth)",
     1, 100000000},
    {"--profile", "FILE", TEXT, AT(profile), BENCH,
     "show time by kernel and by module, and write a Chrome trace"},
    {"--json", NULL, FLAG, AT(json), INSPECT | BENCH, "print one JSON object"},
    {"--checks", "NAMES", TEXT, AT(checks), OPCHECK, "only these checks, as 'isa planned'"},
    {"--dtypes", "NAMES", TEXT, AT(dtypes), OPCHECK, "only these dtypes, as 'float32 integer'"},
    {"--list", NULL, FLAG, AT(list), OPCHECK, "list the OpInfos instead of checking them"},
    {"--verbose", NULL, FLAG, AT(verbose), OPCHECK, "show what passes and is skipped too"},
    {"--seed", "N", INTEGER, AT(seed), OPCHECK, "draw other samples (default: 0)", 0, INT64_MAX},
    {"--entry", "NAME", TEXT, AT(entry), ALL,
     "which program, TorchScript method or function of a script"},
    {"--weights", "FILE", TEXT, AT(weights), ALL,
     "replace weights from a safetensors or torch.save state dict"},
    {"--quantize", "TYPE", QUANTIZATION, AT(quantize), ALL,
     "int8 or int4, for the weights of linear layers and embeddings"},
    {"--library", "FILE", TEXTS, AT(libraries), ALL | OPCHECK,
     "load operators from a script or a shared object; repeatable"},
    {"--threads", "N", INTEGER, AT(threads), ALL | OPCHECK,
     "default: the cores that this process may use", 1, 1024},
    {"--isa", "NAME", TEXT, AT(isa), ALL | OPCHECK,
     "scalar, avx2, avx512 or neon (default: the CPU's best)"},
    {"--max-memory", "SIZE", BYTES, AT(max_memory), ALL,
     "fail rather than allocate more, as in 512M or 2G"},
    {"--timeout", "SECONDS", REAL, AT(timeout), ALL, "fail if the command takes longer"},
    {"--shard", NULL, FLAG, AT(shard), ALL,
     "under mpirun, split the weights over the ranks; rank 0 prints and writes"},
    {"--shard-plan", "FILE", TEXT, AT(shard_plan), ALL,
     "with --shard, how to split the weights that it names"},
    {"--eager", NULL, FLAG, AT(eager), ALL, "run operator by operator, with no plan"},
    {"--seed", "N", INTEGER, AT(seed), RESULTS | BENCH,
     "seed random operators, as torch.manual_seed", 0, INT64_MAX},
    {"--help", NULL, FLAG, AT(help), ALL | OPCHECK, "show this"},
    {"-h", NULL, FLAG, AT(help), ALL | OPCHECK},
};

void print_options(command which) {
  for (const option *row = table; row < table + WK_COUNT(table); row++) {
    if (!(row->commands & which) || !row->help) continue;
    int width = printf("  %s %s", row->name, row->value ? row->value : "");
    printf("%*s%s\n", 21 - width, "", row->help);
  }
}

static const option *find_option(const char *name, command which) {
  suggestion nearest = {name};
  bool exists = false;
  for (const option *row = table; row < table + WK_COUNT(table); row++) {
    bool is_named = strcmp(row->name, name) == 0;
    if (is_named && (row->commands & which)) return row;
    if (row->commands & which) suggestion_offer(&nearest, row->name);
    exists |= is_named;
  }
  if (exists) return wk_fail_null(WK_ERR_ARGUMENT, "%s is not an option of this command", name);
  wk_fail(WK_ERR_ARGUMENT, "%s is not an option; --help lists them", name);
  suggestion_note(&nearest);
  return NULL;
}

static bool set_integer(int64_t *member, const option *row, const char *text) {
  char *end;
  errno = 0;
  *member = strtoll(text, &end, 10);
  if (end != text && !*end && !errno && *member >= row->min && *member <= row->max) return true;
  return wk_fail(WK_ERR_ARGUMENT,
                 "%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", row->name,
                 row->min, row->max, text);
}

static bool set_real(double *member, const option *row, const char *text) {
  const char *end;
  *member = wk_parse_double(text, &end);
  return (end != text && !*end && *member >= 0) ||
         wk_fail(WK_ERR_ARGUMENT, "%s takes a number from 0 up, not '%s'", row->name, text);
}

/* K, M, G and T are powers of 1024. */
static bool set_bytes(int64_t *member, const option *row, const char *text) {
  static const char units[] = "KMGT";
  const char *end;
  double bytes = wk_parse_double(text, &end);
  const char *unit = end != text && *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
  if (unit) bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
  if (end == text || end[unit ? 1 : 0] || !(bytes >= 1 && bytes < 0x1p63))
    return wk_fail(WK_ERR_ARGUMENT, "%s takes a number of bytes, such as 512M or 2G, not '%s'",
                   row->name, text);
  *member = (int64_t)bytes;
  return true;
}

static bool set_quantization(wk_quantization *member, const option *row, const char *text) {
  *member = strcmp(text, "int8") == 0 ? WK_QUANTIZE_INT8 : WK_QUANTIZE_INT4;
  return *member == WK_QUANTIZE_INT8 || strcmp(text, "int4") == 0 ||
         wk_fail(WK_ERR_ARGUMENT, "%s takes int8 or int4, not '%s'", row->name, text);
}

static bool add_text(texts *member, const option *row, const char *text) {
  if (member->count == MAX_TEXTS)
    return wk_fail(WK_ERR_ARGUMENT, "%s can be given at most %d times", row->name, MAX_TEXTS);
  member->at[member->count++] = text;
  return true;
}

static bool set_option(options *chosen, const option *row, const char *value) {
  void *member = (char *)chosen + row->offset;
  if (row->type == FLAG) {
    *(bool *)member = true;
    return !value || wk_fail(WK_ERR_ARGUMENT, "%s takes no value", row->name);
  }
  if (!value) return wk_fail(WK_ERR_ARGUMENT, "%s needs a value: %s", row->name, row->value);
  if (row->type == INTEGER) return set_integer(member, row, value);
  if (row->type == TEXTS) return add_text(member, row, value);
  if (row->type == BYTES) return set_bytes(member, row, value);
  if (row->type == QUANTIZATION) return set_quantization(member, row, value);
  if (row->type == REAL) return set_real(member, row, value);
  *(const char **)member = value;
  return true;
}

/* Whether the CPU has it is found out later: that is a failure, not a wrong call. */
static bool check_isa_name(const char *name) {
  suggestion nearest = {name};
  for (wk_isa isa = 0; isa < WK_ISA_COUNT; isa++) {
    if (strcmp(wk_isa_name(isa), name) == 0) return true;
    suggestion_offer(&nearest, wk_isa_name(isa));
  }
  wk_fail(WK_ERR_ARGUMENT, "--isa takes scalar, avx2, avx512 or neon, not '%s'", name);
  return suggestion_note(&nearest);
}

static bool check_combination(const options *chosen) {
  if (!chosen->program && chosen->command != OPCHECK)
    return wk_fail(WK_ERR_ARGUMENT, "no program was given; see --help");
  if ((chosen->wrt || chosen->cotangent) && !chosen->grad)
    return wk_fail(WK_ERR_ARGUMENT, "--wrt and --cotangent go with --grad");
  if (chosen->shard_plan && !chosen->shard)
    return wk_fail(WK_ERR_ARGUMENT, "--shard-plan needs --shard");
  if (chosen->plan && (chosen->eager || chosen->graph))
    return wk_fail(WK_ERR_ARGUMENT, "--plan cannot go with --eager or --graph");
  if (chosen->json && (chosen->dot || chosen->graph))
    return wk_fail(WK_ERR_ARGUMENT, "--json cannot go with --dot or --graph");
  if (chosen->command == INSPECT && chosen->input_count > 0 && !chosen->plan)
    return wk_fail(WK_ERR_ARGUMENT, "inspect takes inputs only with --plan, but was given '%s'",
                   chosen->inputs[0]);
  if (chosen->checks && !wk_checks_exist(chosen->checks)) return wk_error_prefix("--checks");
  if (chosen->dtypes && !wk_opinfo_dtypes(chosen->dtypes) && wk_failed())
    return wk_error_prefix("--dtypes");
  return !chosen->isa || check_isa_name(chosen->isa);
}

bool parse_options(options *chosen, command which, int count, char **arguments) {
  *chosen = (options){.command = which,
                      .inputs = arguments,
                      .grad = which == GRAD,
                      .threads = NOT_GIVEN,
                      .repeat = 1,
                      .runs = NOT_GIVEN,
                      .seed = NOT_GIVEN,
                      .rtol = 1e-4,
                      .atol = 1e-5};
  bool options_ended = false;
  for (int i = 0; i < count; i++) {
    char *argument = arguments[i];
    if (options_ended || argument[0] != '-' || !argument[1]) {
      if (chosen->program || which == OPCHECK)
        chosen->inputs[chosen->input_count++] = argument;
      else
        chosen->program = argument;
    } else if (strcmp(argument, "--") == 0) {
      options_ended = true;
    } else {
      char *value = strchr(argument, '=');
      if (value) *value++ = '\0';
      const option *row = find_option(argument, which);
      if (row && row->type != FLAG && !value && i + 1 < count) value = arguments[++i];
      if (!row || !set_option(chosen, row, value)) return false;
    }
  }
  return chosen->help || check_combination(chosen);
}
