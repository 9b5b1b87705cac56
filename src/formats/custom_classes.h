/* The C++ classes that PyTorch pickles, such as packed weights, and how each is made again. */
#pragma once

#include "tensor/box.h"

#define WK_CUSTOM_CLASS_PREFIX "__torch__.torch.classes."

/* The object whose __getstate__ gave `state`, which is untrusted. `name` is "NAMESPACE.NAME". */
wk_box wk_custom_class_restore(const char *name, wk_box state);
