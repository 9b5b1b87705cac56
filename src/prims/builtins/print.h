/* Turning values into text. */
#pragma once

#include "tensor/box.h"

/* As Python's str(). It reads the data of any tensor in the value, which ends a traced region. */
bool wk_box_to_text(wk_text *out, wk_box value);

/* One element. A float narrower than a double gets only the digits that it has. */
void wk_element_to_text(wk_text *out, wk_dtype dtype, const void *element);
