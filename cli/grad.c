/* What `wick grad` and --grad add to a session. */
#include <string.h>

#include <wick/grad.h>

#include "cli.h"

bool differentiate_program(session *s) {
  const options *chosen = s->options;
  wk_gradient_options wanted = {sizeof wanted, .cotangents = chosen->cotangent != NULL};
  char *list = chosen->wrt ? wk_strndup(chosen->wrt, strlen(chosen->wrt)) : NULL;
  WK_VECTOR(const char *) names = {0};
  for (char *rest = list, *name; !wk_failed() && (name = strsep(&rest, ","));) {
    if (strcmp(name, "params") == 0)
      wanted.parameters = true;
    else if (WK_PUSH(&names, name))
      wanted.wrt = names.at;
  }
  wanted.wrt_count = names.count;

  wk_program *gradient = NULL;
  bool ok = !wk_failed() && wk_program_gradient(s->program, &wanted, &gradient) == WK_OK;
  wk_free(names.at);
  wk_free(list);
  if (!ok) return false;
  /* The gradient keeps it alive. */
  s->forward = s->program;
  wk_program_free(s->program);
  s->program = gradient;
  return true;
}

static bool give_cotangent(const session *s, const char *name, wk_box value, wk_box *cotangents) {
  int output = wk_program_find(s->forward, WK_ROLE_OUTPUT, name);
  if (output >= 0) cotangents[output] = value;
  return output >= 0 || wk_fail(WK_ERR_ARGUMENT, "the program has no output named '%s'", name);
}

bool read_cotangents(session *s, wk_box *values) {
  wk_box *cotangents = values + wk_program_count(s->forward, WK_ROLE_INPUT);
  int outputs = wk_program_count(s->forward, WK_ROLE_OUTPUT);
  for (int i = 0; i < outputs; i++) cotangents[i] = WK_NONE;
  wk_box content = read_tensor_file(s->options->cotangent);
  if (!wk_box_ok(content)) return false;
  if (content.kind != WK_BOX_DICT && outputs == 1) cotangents[0] = content;
  if (content.kind != WK_BOX_DICT && outputs > 1)
    wk_fail(WK_ERR_ARGUMENT, "it holds one tensor, but there are %d outputs", outputs);
  for (int i = 0; content.kind == WK_BOX_DICT && i < content.dict->keys->count; i++)
    give_cotangent(s, content.dict->keys->at[i].string->text, content.dict->values->at[i],
                   cotangents);
  return !wk_failed() || wk_error_prefix("%s", s->options->cotangent);
}

const wk_list *gradients_of(const session *s) {
  int count =
      wk_program_count(s->program, WK_ROLE_OUTPUT) - wk_program_count(s->forward, WK_ROLE_OUTPUT);
  return wk_box_list(s->runner->outputs->at, count).list;
}
