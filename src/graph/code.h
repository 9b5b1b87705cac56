/* A sealed graph as the interpreter runs it: a flat list of instructions over registers.
 *
 * A register owns its value, and gives it up when control passes the last instruction that uses it,
 * whether by running that instruction or by jumping forward over it. */
#pragma once

#include "graph/graph.h"

typedef enum wk_action {
  WK_ACTION_EVALUATE, /* the node's own work, on all its operands, giving one result */
  WK_ACTION_UNPACK,   /* the items of operand 0 to the results */
  WK_ACTION_MOVE,     /* operand i to result i */
  WK_ACTION_JUMP,
  WK_ACTION_JUMP_UNLESS, /* on operand 0 */
  /* Takes (trip limit, go on, trips so far, carried...). Jumps when the loop is over, and otherwise
   * hands the last two to the body as (iteration, carried...). */
  WK_ACTION_ITERATE,
  WK_ACTION_RETURN,
} wk_action;

/* The slots of an instruction are its operands and then its results. A slot holds the number of a
 * register, or the complement of the number of a constant. */
typedef struct wk_instruction {
  wk_action action;
  int first_slot, operand_count, result_count;
  int target;     /* of a jump */
  int first_drop; /* its drops end where those of the next instruction begin */
  const wk_node *node;
} wk_instruction;

typedef struct wk_code {
  const wk_instruction *instructions;
  const int *slots;
  const int *drops; /* registers, in the order of their last uses */
  const wk_box *constants;
  int register_count; /* the first ones are the graph's inputs */
  int most_operands;
} wk_code;

wk_box wk_graph_interpret(wk_callable *self, const wk_box *args, int count);
