/* A checkpoint is a folder with a safetensors file for each rank, and an index:
 *
 *   checkpoint.json     {"format": 1, "generation": 3, "ranks": 2, "tensors": {
 *                         "w": {"dtype": "float32", "sizes": [8, 4], "shards": [
 *                           {"rank": 0, "key": "w@[0, 0]", "offsets": [0, 0], "sizes": [4, 4]},
 *                           ...]}}}
 *   3-rank-0-of-2.safetensors
 *   3-rank-1-of-2.safetensors
 *
 * The index is replaced last, in one step, and the files of a new generation have new names. So the
 * folder holds one whole checkpoint or none, wherever a save is cut short. */
#pragma once

#include <wick/sharded.h>

#include "dist/group.h"
#include "formats/json.h"
#include "tensor/box.h"

enum { WK_CHECKPOINT_FORMAT = 1 };

typedef struct wk_checkpoint {
  const char *folder;
  int64_t generation, ranks;
  const wk_json *tensors;
} wk_checkpoint;

/* Strings in the scope. NULL on failure. */
const char *wk_checkpoint_index_path(const char *folder);
const char *wk_checkpoint_file_path(const wk_checkpoint *checkpoint, int64_t rank);

bool wk_checkpoint_read_index(const char *folder, wk_checkpoint *checkpoint);

/* The tensors of a public call as a dict by name, once they and the folder have been checked. */
const wk_dict *wk_checkpoint_arguments(wk_group *group, const char *folder,
                                       const char *const *names, wk_tensor *const *tensors,
                                       int count);
