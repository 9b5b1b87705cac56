/* TwoTensor, which runs each operator on both of its halves. A call that reaches only one of them,
 * or a plain tensor that stands in for both, shows at once. */
#pragma once

#include <wick/subclass.h>

extern const wk_subclass wk_pair_class;
