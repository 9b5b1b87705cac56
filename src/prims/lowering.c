/* Chooses a row function for each instruction, converts to and from the dtype that it computes in,
 * and gives the values registers. */
#include "prims/lowering.h"

#include "kernels/float64_math.h"
#include "prims/math_rows.h"
#include "tensor/number.h"

enum {
  MAX_VALUES = 1 + WK_MAX_VECTOR_INPUTS + WK_MAX_STEPS,
  /* Rough costs of one element, in additions. They decide only when threads are worth waking. */
  SIMPLE_COST = 1,
  POLYNOMIAL_COST = 6,
  LIBRARY_COST = 100
};

/* An operand, a constant or the result of a row function. The operands come first. */
typedef struct value {
  wk_dtype dtype;
  bool invariant;
  bool divides_integers;
  wk_row_fn *row;
  int arity, args[3];
  int slot;
  int uses_left;
} value;

typedef struct lowering {
  wk_lowered *out;
  int count;
  value values[MAX_VALUES];
} lowering;

static int add_value(lowering *l, value new_value) {
  l->values[l->count] = new_value;
  l->out->widest = (int)wk_max(l->out->widest, wk_dtype_size(new_value.dtype));
  return l->count++;
}

static int add_row(lowering *l, wk_row_fn *row, wk_dtype dtype, int arity, const int *args,
                   int cost) {
  value result = {.dtype = dtype, .invariant = true, .row = row, .arity = arity};
  for (int i = 0; i < arity; i++) {
    value *arg = &l->values[args[i]];
    result.args[i] = args[i];
    result.invariant &= arg->invariant;
    arg->uses_left++;
  }
  if (!result.invariant) l->out->cost += cost;
  return add_value(l, result);
}

static int add_constant(lowering *l, const wk_instruction *instruction) {
  wk_dtype dtype = instruction->dtype;
  wk_slot_constant *constant = &l->out->constants[l->out->constant_count++];
  wk_element_store(dtype, constant->element, wk_instruction_number(instruction));
  constant->size = (uint8_t)wk_dtype_size(dtype);
  constant->slot = (uint8_t)l->out->slot_count++;
  return add_value(l, (value){.dtype = dtype, .invariant = true, .slot = constant->slot});
}

/* The dtype through which `dtype` converts to all others. */
static wk_dtype hub(wk_dtype dtype) {
  if (wk_dtype_is_complex(dtype)) return WK_COMPLEX128;
  return wk_dtype_category(dtype) == WK_CATEGORY_INTEGER ? WK_INT64 : wk_dtype_widened(dtype);
}

static int convert(lowering *l, int source, wk_dtype to) {
  wk_dtype from = l->values[source].dtype;
  if (from == to) return source;
  wk_row_fn *const *rows = wk_moves_kernels()->convert[from];
  if (rows[to]) return add_row(l, rows[to], to, 1, &source, SIMPLE_COST);
  wk_dtype next = hub(to) != to && rows[hub(to)] ? hub(to) : hub(from);
  return convert(l, convert(l, source, next), to);
}

typedef struct choice {
  wk_row_fn *row;
  wk_dtype dtype;
  int cost;
} choice;

static bool is_polynomial(wk_opcode opcode) {
  return opcode == WK_OPCODE_POW || (opcode >= WK_OPCODE_EXP && opcode <= WK_OPCODE_GELU_TANH) ||
         opcode >= WK_OPCODE_EXP2;
}

/* The narrowest row that can compute `opcode` for arguments of `dtype`. */
static choice choose_row(wk_opcode opcode, wk_dtype dtype) {
  const wk_row_table *rows = wk_rows_kernels();
  int cost = is_polynomial(opcode) ? POLYNOMIAL_COST : SIMPLE_COST;
  if (wk_dtype_is_complex(dtype))
    return (choice){wk_complex128_math_rows[opcode], WK_COMPLEX128, LIBRARY_COST};
  if (dtype == WK_BOOL && rows->boolean[opcode])
    return (choice){rows->boolean[opcode], WK_BOOL, cost};
  if (wk_dtype_is_exact(dtype)) return (choice){rows->i64[opcode], WK_INT64, cost};
  if (dtype != WK_FLOAT64 && rows->f32[opcode])
    return (choice){rows->f32[opcode], WK_FLOAT32, cost};
  if (rows->f64[opcode]) return (choice){rows->f64[opcode], WK_FLOAT64, cost};
  wk_row_fn *vector = wk_float64_math_kernels()->rows[opcode];
  if (vector) return (choice){vector, WK_FLOAT64, 2 * cost};
  return (choice){wk_float64_math_rows[opcode], WK_FLOAT64, LIBRARY_COST};
}

static bool is_division(wk_opcode opcode) {
  return opcode == WK_OPCODE_DIV || opcode == WK_OPCODE_DIV_FLOOR || opcode == WK_OPCODE_FMOD ||
         opcode == WK_OPCODE_REMAINDER;
}

/* Returns the result's value, or -1. `values` has one for each earlier instruction. */
static int lower_operation(lowering *l, const wk_instruction *instruction, const int *values) {
  wk_opcode opcode = instruction->opcode;
  int arity = wk_opcode_arity(opcode), args[3] = {0};
  choice chosen = choose_row(opcode, l->values[values[instruction->args[arity - 1]]].dtype);
  if (!chosen.row) return -1;
  for (int i = 0; i < arity; i++) {
    bool is_condition = opcode == WK_OPCODE_WHERE && i == 0;
    args[i] = convert(l, values[instruction->args[i]], is_condition ? WK_BOOL : chosen.dtype);
  }
  wk_dtype computed = wk_opcode_compares(opcode) ? WK_BOOL : chosen.dtype;
  int result = add_row(l, chosen.row, computed, arity, args, chosen.cost);
  l->values[result].divides_integers = chosen.dtype == WK_INT64 && is_division(opcode);
  return convert(l, result, instruction->dtype);
}

static int lower_instruction(lowering *l, const wk_instruction *instruction, const int *values) {
  switch (instruction->opcode) {
    case WK_OPCODE_LOAD: return (int)instruction->args[0];
    case WK_OPCODE_CONSTANT: return add_constant(l, instruction);
    case WK_OPCODE_CAST: return convert(l, values[instruction->args[0]], instruction->dtype);
    default: return lower_operation(l, instruction, values);
  }
}

/* Registers are reused most recent first, since those are still in the cache. */
typedef struct free_registers {
  int count;
  uint8_t slots[WK_MAX_SLOTS];
} free_registers;

/* Frees those arguments of `user` that it is the last to read, and whose elements are (or are not)
 * as large as its own. An invariant that serves every block is never freed. */
static void free_arguments(lowering *l, const value *user, bool same_size, free_registers *spare) {
  for (int i = 0; i < user->arity; i++) {
    value *arg = &l->values[user->args[i]];
    if ((wk_dtype_size(arg->dtype) == wk_dtype_size(user->dtype)) != same_size) continue;
    if (arg->row && arg->invariant == user->invariant && --arg->uses_left == 0)
      spare->slots[spare->count++] = (uint8_t)arg->slot;
  }
}

static void emit_step(lowering *l, value *v, bool writes_output, free_registers *spare) {
  wk_lowered *out = l->out;
  free_arguments(l, v, true, spare);
  if (writes_output)
    v->slot = WK_OUTPUT_SLOT;
  else
    v->slot = spare->count > 0 ? spare->slots[--spare->count] : out->slot_count++;
  free_arguments(l, v, false, spare);

  wk_row_step *step = &out->steps[out->step_count++];
  *step = (wk_row_step){v->row, (uint8_t)v->slot, .divides_integers = v->divides_integers};
  for (int i = 0; i < v->arity; i++) step->sources[i] = (uint8_t)l->values[v->args[i]].slot;
}

static void emit_steps(lowering *l, int result) {
  free_registers spare;
  spare.count = 0;
  l->values[result].uses_left++;
  for (int i = 0; i < l->count; i++)
    if (l->values[i].row && l->values[i].invariant) emit_step(l, &l->values[i], false, &spare);
  l->out->invariant_steps = l->out->step_count;
  for (int i = 0; i < l->count; i++)
    if (l->values[i].row && !l->values[i].invariant)
      emit_step(l, &l->values[i], i == result && i == l->count - 1, &spare);
  l->out->result = l->values[result].slot;
}

bool wk_lower_program(wk_lowered *lowered, const wk_call *call, uint32_t invariant) {
  lowering l; /* large, so only what is used gets initialised */
  l.out = lowered;
  l.count = 0;
  for (int i = 0; i < call->count; i++)
    add_value(&l, (value){.dtype = call->geo[i].dtype, .invariant = invariant >> i & 1, .slot = i});
  lowered->slot_count = call->count;

  const wk_instruction *program = call->params;
  int values[WK_MAX_INSTRUCTIONS] = {0}, result = -1;
  for (size_t i = 0; i < call->params_size / sizeof *program; i++) {
    result = values[i] = lower_instruction(&l, &program[i], values);
    if (result < 0) break;
  }
  if (result >= 0) emit_steps(&l, result);
  return result >= 0;
}
