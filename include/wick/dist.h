/* Process groups, and the collectives on them. docs/distributed.md is the guide. Link with
 * libwick_dist, the one part of Wick that links MPI.
 *
 *   wk_group *world = NULL;
 *   if (wk_group_world(wk_transport_mpi(), &world)) puts(wk_error_message());
 *   wk_tensor *total = wk_group_all_reduce(world, mine, WK_GROUP_SUM);
 *   ...
 *   wk_group_free(world);
 *
 * A *collective* function is called by every rank of the group, in the same order. If it fails on
 * one rank, or an error is pending there, or the ranks' calls do not match, it fails on all with
 * that cause: no rank is left waiting, and the group stays usable. Only ranks that wait for each
 * other in two different groups wait for ever. Wick never ends the job itself.
 *
 * A group and its subgroups are a family. They fail together, and are for one thread at a time. */
#ifndef WICK_DIST_H
#define WICK_DIST_H

#include <wick/grad.h>
#include <wick/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Groups ---- */

/* What carries a group's messages. */
typedef struct wk_transport wk_transport;
/* The MPI that libwick_dist was built with. This is all that library defines. */
WK_API const wk_transport *wk_transport_mpi(void);

typedef struct wk_group wk_group;

/* Collective: a group of all the job's processes; without a launcher, of this one alone. If the
 * host has not initialised MPI, Wick does, and finalises it at exit if all groups have been freed.
 * On failure `*group` is NULL, here and below. */
WK_API wk_status wk_group_world(const wk_transport *transport, wk_group **group);
/* Collective: a group of the ranks of the host's communicator, given as MPI_Comm_c2f(comm). Wick
 * works on a duplicate, so its messages never meet the host's. */
WK_API wk_status wk_group_from_communicator(const wk_transport *transport, int communicator,
                                            wk_group **group);
/* Collective: the subgroup of the ranks that give the same `color`, in the order of their keys and
 * then of their ranks. A rank whose color is negative joins none, and gets NULL. */
WK_API wk_status wk_group_split(wk_group *group, int color, int key, wk_group **subgroup);
/* Collective, and due before MPI_Finalize. Accepts NULL. The group is freed even on failure, as
 * when other ranks are still at work; their family is then good only to be freed. Freeing a
 * family's first group closes its subgroups too, which must still be freed. */
WK_API wk_status wk_group_free(wk_group *group);

/* For NULL they give 0 and 1: a process on its own. */
WK_API int wk_group_rank(const wk_group *group);
WK_API int wk_group_size(const wk_group *group);

/* Gives the group the name by which operators find it, which is copied: the `group_name` of an
 * exported program's `_c10d_functional` calls. PyTorch calls its default group "0". Names that
 * start with "wick." are refused. */
WK_API wk_status wk_group_set_name(wk_group *group, const char *name);

/* Collective: fails on every rank, with the cause, if an error is pending on any or its `status` is
 * not WK_OK. `status` is that of the thread's last call to Wick; for a failure of your own, call
 * wk_error_raise first. Use it after work that may fail on one rank alone. */
WK_API wk_status wk_group_agree(wk_group *group, wk_status status);

/* ---- Collectives on tensors ---- */

/* These are operator calls, so the rules of <wick/tensor.h> hold, and each needs a statement of its
 * own. They take every dtype, can be differentiated, and leave their argument as it is. Where
 * `sizes` is NULL, the ranks' parts are equal; otherwise it has each one's size along `dim`. */

/* Elements are combined in the order of the ranks, and 16-bit floats are rounded once, so every
 * rank gets the same bits. Only a sum and an average have a derivative, or take complex numbers. */
typedef enum wk_group_op {
  WK_GROUP_SUM,
  WK_GROUP_AVG, /* not of integers */
  WK_GROUP_PRODUCT,
  WK_GROUP_MIN,
  WK_GROUP_MAX,
  WK_GROUP_BAND, /* the bitwise ones are for integers and bool */
  WK_GROUP_BOR,
  WK_GROUP_BXOR
} wk_group_op;

WK_API wk_tensor *wk_group_all_reduce(wk_group *group, wk_tensor *tensor, wk_group_op op);
/* The ranks' tensors, joined along `dim`. */
WK_API wk_tensor *wk_group_all_gather(wk_group *group, wk_tensor *tensor, int dim,
                                      const int64_t *sizes);
/* This rank's part, along `dim`, of what wk_group_all_reduce would give. */
WK_API wk_tensor *wk_group_reduce_scatter(wk_group *group, wk_tensor *tensor, wk_group_op op,
                                          int dim, const int64_t *sizes);
/* Sends each rank its part along the first dimension, and joins the parts that come back. */
WK_API wk_tensor *wk_group_all_to_all(wk_group *group, wk_tensor *tensor, const int64_t *send_sizes,
                                      const int64_t *receive_sizes);
/* The tensor of the rank `source`. Those of the others give just a dtype and sizes. */
WK_API wk_tensor *wk_group_broadcast(wk_group *group, wk_tensor *tensor, int source);
/* Returns when every rank has called it. False on failure. */
WK_API bool wk_group_barrier(wk_group *group);

/* ---- Programs ---- */

/* Collective: wk_program_load, where the ranks that open the same file divide its checksumming.
 * Running or preparing a runner of the program, or of one made from it, is then collective too, and
 * the ranks' runners draw the same random numbers until they are seeded. */
WK_API wk_status wk_program_load_in_group(const char *path, const wk_load_options *options,
                                          wk_group *group, wk_program **program);

/* Collective: wk_program_training for data parallelism. Each run is collective: a rank gives its
 * own batch and gets its own outputs, and all take a step with the mean of their gradients. Ranks
 * that start with equal parameters keep them equal, bit for bit. Buffers stay each rank's own. */
WK_API wk_status wk_program_training_in_group(wk_program *program,
                                              const wk_training_options *options, wk_group *group,
                                              wk_program **training);

/* ---- Checkpoints ---- */

/* Collective: writes named tensors into a folder that all ranks see, and makes it if need be. Each
 * rank writes one safetensors file. A tensor is sharded over the group (<wick/sharded.h>), or plain
 * and then the same on every rank. The folder's old checkpoint stays until the new one is whole. */
WK_API wk_status wk_group_save_checkpoint(wk_group *group, const char *folder,
                                          const char *const *names, wk_tensor *const *tensors,
                                          int count);
/* Collective: fills the tensors, in place, with those saved under their names. The number of ranks
 * and the shardings may differ from those that saved. If the checkpoint does not fit, or is absent
 * or cut off, no tensor changes. The elements have no checksum. */
WK_API wk_status wk_group_load_checkpoint(wk_group *group, const char *folder,
                                          const char *const *names, wk_tensor *const *tensors,
                                          int count);

/* The same for all of a runner's state: in training, the parameters and the optimizer's. A
 * TorchScript method that assigns attributes is refused. */
WK_API wk_status wk_runner_save_checkpoint(const wk_runner *runner, wk_group *group,
                                           const char *folder);
WK_API wk_status wk_runner_load_checkpoint(wk_runner *runner, wk_group *group, const char *folder);

#ifdef __cplusplus
}
#endif
#endif
