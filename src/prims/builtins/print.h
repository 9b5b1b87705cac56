/* Turning values into text, and printing from inside a program. */
#pragma once

#include "tensor/box.h"

/* As Python's str(). It reads the data of any tensor in the value, which ends a traced region. */
bool wk_box_to_text(wk_text *out, wk_box value);

/* One element. A float narrower than a double gets only the digits that it has. */
void wk_element_to_text(wk_text *out, wk_dtype dtype, const void *element);

/* Prints a line through the context. It is an ordered kernel, so under a plan it happens at each
 * run, and not while planning. */
bool wk_launch_print(const char *text, size_t length);
