/* Gradients that arrive as another class than their tensor's. */
#pragma once

#include "tensor/wrapper.h"

/* The gradient in the class of `output`, by the hooks of their classes; or an error. */
wk_tensor *wk_gradient_coerce(wk_tensor *gradient, wk_tensor *output);
