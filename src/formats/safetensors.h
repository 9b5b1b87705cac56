/* The safetensors format: the length of a JSON header, the header, and row-major data. */
#pragma once

#include "base/file.h"
#include "tensor/box.h"

bool wk_safetensors_has_signature(const wk_blob *blob);

/* Wide unsigned integers become int64. */
wk_box wk_safetensors_read(wk_blob *blob, wk_storage_kind kind);
/* The tensors are row-major. */
bool wk_safetensors_write(wk_writer *file, const wk_dict *tensors);
