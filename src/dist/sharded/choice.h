/* Choosing how a program's weights are split. Each function takes a placement for every bound value
 * of the program, whole or split, and changes some. None depends on the rank that asks. */
#pragma once

#include "dist/sharded/placement.h"
#include "program/program.h"

/* The weight at `index`, if it is a plain, dense tensor with dimensions and elements; else NULL. */
wk_tensor *wk_splittable_weight(const wk_program *program, int index);

/* Splits the layers that can work side by side, as a trace of the program shows them. */
bool wk_choose_by_dataflow(const wk_program *program, int ranks, wk_placement *placements);

/* Overrides the choice with that of a plan file. */
bool wk_choose_by_plan_file(const wk_program *program, const char *path, wk_placement *placements);
