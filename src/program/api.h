/* What the public functions share. Inside them errors are sticky, as everywhere in the library; at
 * their edges an error that was pending is dropped, and a new one becomes a status. */
#pragma once

#include <wick/tensor.h>
#include <wick/wick.h>

#include "base/error.h"
#include "base/object.h"

/* For calls that may make objects. */
wk_scope wk_api_begin(void);
wk_status wk_api_end(wk_scope scope);

/* Fails, naming the argument, if the pointer is NULL. */
bool wk_api_require(const void *pointer, const char *name);

/* Fills `options` from a caller's structure, which may be NULL, older or newer. */
bool wk_api_read_options(void *options, size_t size, const void *given);
