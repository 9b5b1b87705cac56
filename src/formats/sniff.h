/* Tells what a file is from its content. */
#pragma once

#include "base/file.h"

typedef enum wk_format {
  WK_FORMAT_UNKNOWN,
  WK_FORMAT_EMPTY,
  WK_FORMAT_TEXT, /* a script, perhaps */
  WK_FORMAT_PT2,
  WK_FORMAT_TORCHSCRIPT,
  WK_FORMAT_TORCH_SAVE, /* a state dict, or whatever else torch.save was given */
  WK_FORMAT_NPY,
  WK_FORMAT_NPZ,
  WK_FORMAT_SAFETENSORS,
  /* The rest are recognised only to explain a mix-up. */
  WK_FORMAT_AOTINDUCTOR,
  WK_FORMAT_PICKLE,
  WK_FORMAT_ONNX,
  WK_FORMAT_EXECUTORCH,
  WK_FORMAT_GGUF,
  WK_FORMAT_LFS_POINTER,
  WK_FORMAT_WEB_PAGE,
  WK_FORMAT_WIDE_TEXT,
  WK_FORMAT_GZIP,
  WK_FORMAT_BROKEN_ZIP,
  WK_FORMAT_OTHER_ZIP,
} wk_format;

/* Leaves an error pending only if memory runs out. */
wk_format wk_format_sniff(wk_blob *blob);

/* Fails with WK_ERR_FORMAT, saying what the file is, that `wanted` ("a program") was expected, and
 * what to do about it. The caller puts the file's name in front. Always false. */
bool wk_format_refuse(wk_format found, const char *wanted);
