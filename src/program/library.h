/* A library from the inside: the registrations that it owns, oldest first. */
#pragma once

#include <wick/library.h>

#include "base/vector.h"
#include "dispatch/operator.h"

struct wk_registration {
  wk_library *library;
  /* One of these is the registration, and releasing it undoes that. */
  wk_handle *handle;
  wk_object *object;
  void *shared_object; /* what the system's loader gave, if this stands for a plug-in */
};

struct wk_library {
  WK_VECTOR(wk_registration *) registrations;
};

/* Takes the handle over, even on failure, and retains the object. NULL if all three are. */
wk_registration *wk_library_keep(wk_library *library, wk_registration made);
/* Releases the newest registrations until `count` are left. */
void wk_library_truncate(wk_library *library, int count);

/* For the public calls that register a function: the operator, once their arguments are checked. */
const wk_op *wk_library_find_operator(const wk_library *library, const char *name,
                                      wk_function *function);
/* Ends a public call. `made` is empty if that has failed. */
wk_status wk_library_finish(wk_scope scope, wk_library *library, wk_registration made,
                            wk_registration **handle);
