/* Files of tensors: .npy, .npz, safetensors, and state dicts from torch.save. */
#pragma once

#include "base/file.h"
#include "tensor/box.h"

/* Reads any of the four, told apart by content. An .npy file gives a tensor, and the others a dict
 * from names to tensors, in the file's order; nested dicts of a checkpoint get dotted names.
 * With WK_STORAGE_VARIABLE the tensors are writable copies. With WK_STORAGE_WEIGHT they lie in the
 * blob where they can. Strides are the file's, so a tensor need not be row-major.
 * The caller puts the file's name before an error. */
wk_box wk_tensor_file_read(wk_blob *blob, wk_storage_kind kind);

/* Writes a dict from names to tensors of any strides, whole or not at all: as .npz or .npy (one
 * tensor) if `path` ends so, and otherwise as safetensors. NumPy lacks bfloat16, so its formats
 * hold such a tensor as float32. Errors name the path. */
bool wk_tensor_file_write(const char *path, const wk_dict *tensors);
