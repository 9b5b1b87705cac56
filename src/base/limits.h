/* What a file may ask for. Each limit is far above real use, and bounds the stack, the time or the
 * memory that a hostile file can take before it is refused. docs/reliability.md lists them; the
 * limit on a tensor's rank is public, as WK_MAX_RANK. */
#pragma once

#include "base/common.h"

enum {
  /* Lists, tuples and dicts in one another; a script's syntax; a size expression's operations. */
  WK_MAX_NESTING = 200,
  /* Branches and loops in one another, with the calls and expressions that lead to them. */
  WK_MAX_BLOCK_NESTING = 256,
  /* Arrays and objects. Each subgraph of a program adds seven. */
  WK_MAX_JSON_NESTING = 400,
  /* Types in one another, as in List[List[int]]; and the length of a type's spelling. */
  WK_MAX_TYPE_NESTING = 32,
  WK_MAX_TYPE_LENGTH = 1 << 16,
  /* The same for a value in a script, where each `x = x, x` doubles it. */
  WK_MAX_VALUE_TYPE_LENGTH = 1 << 13,
  /* The bytes of a name in a script, with its dots. */
  WK_MAX_NAME_LENGTH = 1024,
  /* Functions, subgraphs and decompositions that call one another. */
  WK_MAX_CALL_DEPTH = 128,

  /* The nodes of one graph in a .pt2 archive. */
  WK_MAX_ARCHIVE_NODES = 1 << 20,
  /* The values of one function of a script. */
  WK_MAX_FUNCTION_VALUES = 1 << 19,
  /* A traced module gets each tensor that flows into it as an argument: 49, in a DenseNet-201. */
  WK_MAX_ARGUMENTS = 256,
  /* The values of a graph with those of all that it calls, or of a pickle. What is shared counts at
   * each use, since a short file can double that number at every step. */
  WK_MAX_EXPANDED_VALUES = 1 << 24,
  /* The instructions and kernel calls of a TorchScript archive's __setstate__ methods, or of a
   * parameter's default. */
  WK_MAX_LOADING_STEPS = 1 << 23,

  /* The members of a zip may together inflate to this many GiB, plus a multiple of its size. */
  WK_MAX_INFLATED_GIB = 4,
  WK_MAX_INFLATION = 16,
};

/* The bytes that a tensor's sizes multiply to, zeros aside, and those that it spans. It is more
 * than can be mapped, and leaves room to pad, align and add sizes and strides with no further
 * check. */
#define WK_MAX_TENSOR_BYTES (INT64_C(1) << 48)

/* For a recursion that is `depth` levels deep, and about to go deeper. Fails with
 * WK_ERR_UNSUPPORTED at the limit, or sooner if the thread's stack is short. `what` is a plural. */
bool wk_may_nest(int depth, int limit, const char *what);
/* The check of the stack alone. */
bool wk_check_stack(const char *what);
