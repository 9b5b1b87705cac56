#include "dispatch/context.h"

#include <stdio.h>

static _Thread_local wk_context fallback, *current;

wk_context *wk_context_current(void) { return current ? current : &fallback; }

wk_context *wk_context_swap(wk_context *context) {
  wk_context *before = current;
  current = context;
  return before;
}

void wk_context_print(wk_context *context, const char *text, size_t length) {
  if (context->print) {
    context->print(context->print_user, text, length);
    return;
  }
  fwrite(text, 1, length, stdout);
  fputc('\n', stdout);
}
