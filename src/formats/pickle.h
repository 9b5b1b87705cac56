/* Python's pickle, protocols 2 to 5, as data only: nothing is imported and nothing runs.
 *
 * A global reads as its dotted name, bytes as a string, a set as a list, and an integer beyond 64
 * bits, such as a seed, as a float. An instance that the caller does not construct reads as a dict
 * of its state, with two more keys: WK_PICKLE_CLASS and WK_PICKLE_ARGUMENTS. Cycles are refused, so
 * the result is safe to walk. */
#pragma once

#include "tensor/box.h"

#define WK_PICKLE_CLASS "__class__"
#define WK_PICKLE_ARGUMENTS "__arguments__"

/* The first member of the caller's own structure. */
typedef struct wk_pickle_hooks {
  wk_box (*load_persistent)(struct wk_pickle_hooks *self, wk_box id);
  /* The value of `name(*arguments)`. It may pass the call on to wk_pickle_instance. */
  wk_box (*construct)(const char *name, const wk_list *arguments);
  /* What an instance becomes once it has its state. By default that goes to wk_pickle_set_state. */
  wk_box (*build)(struct wk_pickle_hooks *self, wk_box instance, wk_box state);
} wk_pickle_hooks;

wk_box wk_pickle_load(const uint8_t *data, size_t size, wk_pickle_hooks *hooks);

wk_box wk_pickle_instance(const char *name, const wk_list *arguments);
/* Gives an instance its attributes, from any form that Python's default protocol writes. */
bool wk_pickle_set_state(wk_box instance, wk_box state);
/* The class of an instance; NULL for any other value. */
const char *wk_pickle_class(wk_box value);
