/* Molecular dynamics on the potential that potential.py exports: a dilute gas whose atoms start out
 * of each other's reach, on a lattice, and then meet. Each has a mass of 1. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/grad.h>

enum { SIDE = 3, ATOMS = SIDE * SIDE * SIDE, MOST_PAIRS = ATOMS * (ATOMS - 1) };
enum { STEPS = 1000, STEPS_PER_LINE = 100 };
static const double time_step = 0.002, spacing_in_cutoffs = 1.05;

typedef struct gas {
  double cutoff, box;
  double positions[ATOMS][3], velocities[ATOMS][3];
  int64_t pair_count, pairs[MOST_PAIRS][2];
  double shifts[MOST_PAIRS][3];
  /* The energy, and its gradients: minus the forces, and minus the virial. */
  double energy, slopes[ATOMS][3], stress[3][3];
} gas;

static bool read_cutoff(wk_program *potential, gas *g) {
  const void *data;
  size_t size;
  char text[32] = {0};
  if (wk_program_extra_file(potential, "cutoff", &data, &size)) return false;
  memcpy(text, data, size < sizeof text ? size : sizeof text - 1);
  g->cutoff = strtod(text, NULL);
  return true;
}

static void place_atoms(gas *g) {
  double spacing = spacing_in_cutoffs * g->cutoff;
  g->box = SIDE * spacing;
  for (int i = 0; i < ATOMS; i++) {
    for (int axis = 0, cell = i; axis < 3; axis++, cell /= SIDE) {
      g->positions[i][axis] = spacing * (cell % SIDE);
      g->velocities[i][axis] = 1.5 * sin(1.7 * (3 * i + axis) * (3 * i + axis));
    }
  }
}

static void find_neighbours(gas *g) {
  g->pair_count = 0;
  for (int i = 0; i < ATOMS; i++) {
    for (int j = 0; j < ATOMS; j++) {
      double shift[3], square = 0;
      for (int axis = 0; axis < 3; axis++) {
        double apart = g->positions[j][axis] - g->positions[i][axis];
        shift[axis] = -g->box * round(apart / g->box);
        square += (apart + shift[axis]) * (apart + shift[axis]);
      }
      if (i == j || square >= g->cutoff * g->cutoff) continue;
      g->pairs[g->pair_count][0] = i;
      g->pairs[g->pair_count][1] = j;
      memcpy(g->shifts[g->pair_count++], shift, sizeof shift);
    }
  }
}

static bool evaluate(wk_runner *runner, gas *g) {
  find_neighbours(g);
  double no_strain[3][3] = {{0}};
  const int64_t per_atom[] = {ATOMS, 3}, square[] = {3, 3};
  wk_array inputs[] = {
      {g->positions, WK_FLOAT64, 2, per_atom, NULL},
      {g->pairs, WK_INT64, 2, (int64_t[]){g->pair_count, 2}, NULL},
      {g->shifts, WK_FLOAT64, 2, (int64_t[]){g->pair_count, 3}, NULL},
      {no_strain, WK_FLOAT64, 2, square, NULL},
  };
  wk_array outputs[] = {
      {g->slopes, WK_FLOAT64, 2, per_atom, NULL},
      {g->stress, WK_FLOAT64, 2, square, NULL},
      {&g->energy, WK_FLOAT64, 0, NULL, NULL},
  };
  return wk_runner_run_into(runner, inputs, 4, outputs, 3) == WK_OK;
}

static void advance(double values[ATOMS][3], double rates[ATOMS][3], double time) {
  for (int i = 0; i < ATOMS; i++)
    for (int axis = 0; axis < 3; axis++) values[i][axis] += time * rates[i][axis];
}

static void report(const gas *g, int step) {
  double kinetic = 0, virial = -(g->stress[0][0] + g->stress[1][1] + g->stress[2][2]);
  for (int i = 0; i < ATOMS; i++)
    for (int axis = 0; axis < 3; axis++)
      kinetic += g->velocities[i][axis] * g->velocities[i][axis] / 2;
  printf("%5d %6d %12.6f %12.6f %12.6f %10.6f\n", step, (int)g->pair_count, kinetic, g->energy,
         kinetic + g->energy, (2 * kinetic + virial) / (3 * pow(g->box, 3)));
}

/* Velocity Verlet. */
static bool simulate(wk_runner *runner, gas *g) {
  place_atoms(g);
  if (!evaluate(runner, g)) return false;
  printf("%5s %6s %12s %12s %12s %10s\n", "step", "pairs", "kinetic", "potential", "total",
         "pressure");
  report(g, 0);
  for (int step = 1; step <= STEPS; step++) {
    advance(g->velocities, g->slopes, -time_step / 2);
    advance(g->positions, g->velocities, time_step);
    if (!evaluate(runner, g)) return false;
    advance(g->velocities, g->slopes, -time_step / 2);
    if (step % STEPS_PER_LINE == 0) report(g, step);
  }
  return true;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: dynamics POTENTIAL.pt2\n");
    return EXIT_FAILURE;
  }
  static gas g;
  wk_gradient_options options = {sizeof options, (const char *[]){"positions", "strain"}, 2};
  wk_program *potential = NULL, *forces = NULL;
  wk_runner *runner = NULL;
  bool ok = !wk_program_load(argv[1], NULL, &potential) && read_cutoff(potential, &g) &&
            !wk_program_gradient(potential, &options, &forces) &&
            !wk_runner_new(forces, NULL, &runner) && simulate(runner, &g);
  if (!ok) fprintf(stderr, "dynamics: %s\n", wk_error_message());
  wk_runner_free(runner);
  wk_program_free(forces);
  wk_program_free(potential);
  return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
