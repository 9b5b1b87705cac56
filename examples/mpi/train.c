/* An MPI application that lends Wick some of its ranks. They train the network that
 * digits/untrained.py exports, each on batches of its own, while rank 0 keeps a log. With a second
 * folder it goes on from that checkpoint, whatever number of ranks saved it.
 *
 *   mpirun -n 3 build/examples/train_on_ranks untrained.pt2 first
 *   mpirun -n 4 build/examples/train_on_ranks untrained.pt2 second first
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <wick/dist.h>

enum { SIDE = 8, PIXELS = SIDE * SIDE, BATCH = 50, EPOCHS = 5, STEPS = 20 };
enum { LOGGER = 0, LOSS = 0, DONE = 1 };

typedef struct example {
  uint8_t label, pixels[PIXELS];
} example;

static wk_status train_epoch(wk_runner *runner, const example *examples, size_t count,
                             uint64_t *random, double *mean_loss) {
  float images[BATCH][PIXELS], loss = 0;
  int64_t labels[BATCH];
  wk_array inputs[] = {{images, WK_FLOAT32, 4, (int64_t[]){BATCH, 1, SIDE, SIDE}, NULL},
                       {labels, WK_INT64, 1, (int64_t[]){BATCH}, NULL}};
  wk_array output = {&loss, WK_FLOAT32, 0, NULL, NULL};
  wk_status status = WK_OK;
  for (int step = 0; !status && step < STEPS; step++) {
    for (int i = 0; i < BATCH; i++) {
      *random = *random * 6364136223846793005U + 1442695040888963407U;
      const example *drawn = &examples[(*random >> 33) % count];
      labels[i] = drawn->label;
      for (int p = 0; p < PIXELS; p++) images[i][p] = drawn->pixels[p];
    }
    status = wk_runner_run_into(runner, inputs, 2, &output, 1);
    *mean_loss += loss / STEPS;
  }
  return status;
}

/* A collective call fails on all ranks or on none. wk_group_agree does that for the others. */
static bool work(MPI_Comm workers, const char *archive, const char *checkpoint, const char *start) {
  wk_training_options options = {sizeof options, WK_OPTIMIZER_ADAMW, .learning_rate = 2e-3};
  wk_group *group = NULL;
  wk_program *model = NULL, *step = NULL;
  wk_runner *runner = NULL;
  const void *digits = NULL;
  size_t size = 0;
  bool ok = !wk_group_from_communicator(wk_transport_mpi(), MPI_Comm_c2f(workers), &group) &&
            !wk_program_load_in_group(archive, NULL, group, &model) &&
            !wk_group_agree(group, wk_program_extra_file(model, "digits", &digits, &size)) &&
            !wk_program_training_in_group(model, &options, group, &step) &&
            !wk_group_agree(group, wk_runner_new(step, NULL, &runner)) &&
            (!start || !wk_runner_load_checkpoint(runner, group, start));

  uint64_t random = (uint64_t)wk_group_rank(group);
  for (int epoch = 0; ok && epoch < EPOCHS; epoch++) {
    double loss = 0;
    ok = !train_epoch(runner, digits, size / sizeof(example), &random, &loss) &&
         !wk_runner_save_checkpoint(runner, group, checkpoint);
    if (ok) MPI_Send(&loss, 1, MPI_DOUBLE, LOGGER, LOSS, MPI_COMM_WORLD);
  }
  if (!ok && wk_group_rank(group) == 0) fprintf(stderr, "train_on_ranks: %s\n", wk_error_message());
  wk_runner_free(runner);
  wk_program_free(step);
  wk_program_free(model);
  wk_group_free(group);
  MPI_Send(NULL, 0, MPI_DOUBLE, LOGGER, DONE, MPI_COMM_WORLD);
  return ok;
}

static void keep_log(int workers) {
  while (workers > 0) {
    double loss;
    MPI_Status from;
    MPI_Recv(&loss, 1, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &from);
    if (from.MPI_TAG == DONE)
      workers--;
    else
      printf("rank %d: loss %.4f\n", from.MPI_SOURCE, loss);
  }
}

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Comm own;
  MPI_Comm_split(MPI_COMM_WORLD, rank == LOGGER, rank, &own);
  bool ok = (argc == 3 || argc == 4) && ranks > 1;
  if (!ok && rank == LOGGER)
    fprintf(stderr, "usage: mpirun -n 2_OR_MORE train_on_ranks UNTRAINED.pt2 CHECKPOINT [START]\n");
  if (ok && rank == LOGGER) keep_log(ranks - 1);
  if (ok && rank != LOGGER) ok = work(own, argv[1], argv[2], argv[3]);
  MPI_Comm_free(&own);
  MPI_Finalize();
  return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
