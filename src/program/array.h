/* The caller's arrays, and tensors. Nothing here allocates, so a prepared run may use all of it. */
#pragma once

#include "program/api.h"
#include "tensor/box.h"

/* Checks all of an array but its data, and gives its geometry. */
bool wk_array_geometry(const wk_array *array, wk_geometry *geo);
/* That it has data, aligned, unless it is empty. */
bool wk_array_check_data(const wk_array *array, const wk_geometry *geo);

/* The array points into the box, or into the object in it. */
wk_array wk_array_of_box(const wk_box *box);

/* Copies elements between two arrays, failing unless they have the same dtype and sizes. */
bool wk_array_copy(const wk_array *target, const wk_array *source);
