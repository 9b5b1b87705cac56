/* From the options to a program, a runner and its inputs, through the public API. */
#include "base/cpu.h"
#include "cli.h"
#include "program/array.h"

bool session_load_libraries(session *s) {
  const texts *paths = &s->options->libraries;
  if (wk_library_new(&s->library) != WK_OK) return false;
  for (int i = 0; i < paths->count; i++)
    if (wk_library_load(s->library, paths->at[i]) != WK_OK) return false;
  return true;
}

bool session_load(session *s) {
  const options *chosen = s->options;
  wk_load_options load = {sizeof load, .entry = chosen->entry, .weights = chosen->weights,
                          .quantize = chosen->quantize};
  wk_split_options split = {sizeof split, chosen->shard_plan};
  progress_show("loading", 0, 1);
  return (!chosen->isa || wk_isa_select(chosen->isa)) && session_load_libraries(s) &&
         (s->group ? wk_program_load_sharded(chosen->program, &load, s->group, &split, &s->program)
                   : wk_program_load(chosen->program, &load, &s->program)) == WK_OK &&
         (!chosen->grad || differentiate_program(s));
}

static void print_nothing(void *user, const char *text, size_t length) {
  (void)user, (void)text, (void)length;
}

bool session_start_runner(session *s) {
  const options *chosen = s->options;
  if (s->threads > 1 && wk_pool_new(s->threads, &s->pool) != WK_OK) return false;
  wk_runner_options run = {sizeof run, .pool = s->pool, .eager = chosen->eager,
                           .print =
                               chosen->command & (RUN | GRAD) ? progress_print : print_nothing};
  if (wk_runner_new(s->program, &run, &s->runner) != WK_OK) return false;
  if (chosen->seed != NOT_GIVEN) wk_runner_seed(s->runner, (uint64_t)chosen->seed);
  return true;
}

bool session_read_inputs(session *s) {
  progress_show("reading inputs", 0, 1);
  size_t count = (size_t)(s->input_count = wk_program_count(s->program, WK_ROLE_INPUT));
  s->given = wk_alloc(count + 1, sizeof *s->given);
  s->working = wk_alloc(count + 1, sizeof *s->working);
  s->inputs = wk_alloc(count + 1, sizeof *s->inputs);
  if (wk_failed() ||
      !read_inputs(s->forward ? s->forward : s->program, s->options->inputs,
                   s->options->input_count, s->given) ||
      (s->options->cotangent && !read_cotangents(s, s->given)))
    return false;
  for (int i = 0; i < s->input_count; i++) {
    wk_tensor *given = wk_unbox_tensor(s->given[i]);
    s->working[i] = s->given[i];
    if (given && wk_program_port(s->program, WK_ROLE_INPUT, i)->written)
      s->working[i] = wk_box_tensor(wk_tensor_empty_like(given, given->geo.dtype));
    s->inputs[i] = wk_array_of_box(&s->working[i]);
  }
  return !wk_failed() && session_refresh_inputs(s);
}

bool session_refresh_inputs(session *s) {
  for (int i = 0; i < s->input_count; i++) {
    wk_array given = wk_array_of_box(&s->given[i]);
    bool is_copy = wk_unbox_tensor(s->working[i]) != wk_unbox_tensor(s->given[i]);
    if (is_copy && !wk_array_copy(&s->inputs[i], &given)) return false;
  }
  return true;
}

void session_close(session *s) {
  wk_runner_free(s->runner);
  wk_pool_free(s->pool);
  wk_program_free(s->program);
  wk_library_free(s->library);
  wk_group_free(s->group);
  wk_free(s->given);
  wk_free(s->working);
  wk_free(s->inputs);
}
