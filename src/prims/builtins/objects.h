/* The attributes that a TorchScript module keeps from call to call. */
#pragma once

#include "tensor/box.h"

/* Sets the list that wick::attributes gives this thread. Returns the previous one. */
wk_list *wk_attributes_swap(wk_list *attributes);
