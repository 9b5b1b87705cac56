/* Archives saved by torch.jit.save: a pickled module, and its code as text. */
#pragma once

#include "formats/zip.h"
#include "script/package.h"

/* One method of the archive's module. NULL means forward, or else the only one. */
wk_entry *wk_torchscript_read(const wk_zip *zip, const char *method);
