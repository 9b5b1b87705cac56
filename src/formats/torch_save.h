/* What torch.save writes: a zip of one pickle and the storages that it refers to. */
#pragma once

#include "formats/zip.h"
#include "tensor/box.h"

/* The saved value, in the terms of pickle.h. Tensors that shared a storage still do. A tensor
 * subclass reads as an instance whose attributes hold its inner tensors. */
wk_box wk_torch_save_read(const wk_zip *zip, wk_storage_kind kind);

/* The classes that a TorchScript archive defines. The first member of the caller's structure. */
typedef struct wk_torch_classes {
  wk_box (*restore)(struct wk_torch_classes *self, const char *name, wk_box state);
} wk_torch_classes;

/* The value in NAME.pkl, whose storages lie under NAME/, as weights. */
wk_box wk_torch_pickle_read(const wk_zip *zip, const char *name, wk_torch_classes *classes);

/* Fails if the archive, or a .pt2 one, was written on a big-endian machine. */
bool wk_torch_check_byte_order(const wk_zip *zip);
