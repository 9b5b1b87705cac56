/* NumPy's .npy format, versions 1 to 3, and .npz: a zip of such files. */
#pragma once

#include "formats/zip.h"
#include "tensor/box.h"

bool wk_npy_has_signature(const wk_blob *blob);

/* Either byte order, and Fortran order as strides. Wide unsigned integers become int64. */
wk_tensor *wk_npy_read(wk_blob *blob, wk_storage_kind kind);
wk_box wk_npz_read(const wk_zip *zip, wk_storage_kind kind);

/* The tensors are row-major, and not bfloat16. */
bool wk_npy_write(wk_writer *file, const wk_tensor *tensor);
bool wk_npz_write(wk_writer *file, const wk_dict *tensors);
