/* What torch.save writes: a zip of one pickle and the storages that it refers to. */
#pragma once

#include "formats/zip.h"
#include "tensor/box.h"

/* The saved value, in the terms of pickle.h. Tensors that shared a storage still do. A tensor
 * subclass reads as an instance whose attributes hold its inner tensors. */
wk_box wk_torch_save_read(const wk_zip *zip, wk_storage_kind kind);

/* Fails if the archive, or a .pt2 one, was written on a big-endian machine. */
bool wk_torch_check_byte_order(const wk_zip *zip);
