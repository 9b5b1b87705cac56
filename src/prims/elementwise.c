/* Runs vector programs. The operands are cut into blocks: part of a long row, or several short
 * rows. An operand whose block is contiguous is used where it lies; any other passes through a
 * register. */
#include "prims/elementwise.h"

#include <stdatomic.h>

#include "base/error.h"
#include "prims/lowering.h"
#include "tensor/walk.h"

enum {
  BLOCK = 512,          /* elements: a dozen float32 registers leave room in L1 */
  SHORT_PROGRAM = 6,    /* instructions: so few registers that they may be twice as long */
  COPY_BLOCK = 8192,    /* a copy needs no register */
  TRANSPOSED_ROWS = 16, /* a cache line of float32 */
  LONG_ROW = 128,       /* worth a block of its own, if that saves gathering it */
  HAND_OFF_COST = 32768 /* the least work worth another thread, in additions */
};

static const struct {
  const char *name;
  int arity;
} opcodes[] = {
#define OPCODE_ROW(NAME, name, arity) {#name, arity},
    WK_OPCODES(OPCODE_ROW)
#undef OPCODE_ROW
};

int wk_opcode_arity(wk_opcode opcode) { return opcodes[opcode].arity; }
const char *wk_opcode_name(wk_opcode opcode) { return opcodes[opcode].name; }

wk_box wk_instruction_number(const wk_instruction *constant) {
  if (wk_dtype_is_exact(constant->dtype)) return wk_box_int(constant->integer);
  if (wk_dtype_is_floating(constant->dtype)) return wk_box_float(constant->parts[0]);
  return wk_box_complex(constant->parts[0], constant->parts[1]);
}

typedef struct operand_layout {
  int64_t size, strides[2]; /* in bytes: of an element, along a row, between rows */
} operand_layout;

typedef struct schedule {
  bool valid, is_copy;
  int64_t extent[2]; /* the length of a row, and the rows of a plane */
  int64_t width, rows;
  int64_t grain;
  size_t register_bytes;
  uint32_t in_place, invariant; /* a bit for each operand */
  operand_layout layouts[1 + WK_MAX_VECTOR_INPUTS];
  const wk_move_table *moves;
  wk_walk blocks; /* one element for each block */
  wk_lowered code;
} schedule;

static void swap_dimensions(wk_walk *walk, int a, int b) {
  int64_t size = walk->sizes[a];
  walk->sizes[a] = walk->sizes[b];
  walk->sizes[b] = size;
  for (int i = 0; i < walk->operands; i++) {
    int64_t stride = walk->strides[a][i];
    walk->strides[a][i] = walk->strides[b][i];
    walk->strides[b][i] = stride;
  }
}

/* The dimension along which some input lies closer together than along the rows; 0 if none. */
static int transposed_dimension(const wk_walk *walk) {
  for (int i = 1; i < walk->operands; i++) {
    int closest = 0;
    for (int d = 1; d < walk->rank; d++)
      if (walk->strides[d][i] != 0 && walk->strides[d][i] < walk->strides[closest][i]) closest = d;
    if (closest != 0) return closest;
  }
  return 0;
}

static bool is_invariant(const wk_walk *walk, int operand, int64_t width) {
  for (int d = 1; d < walk->rank; d++)
    if (walk->strides[d][operand] != 0) return false;
  return walk->strides[0][operand] == 0 || width == walk->sizes[0];
}

/* Whether some operand is contiguous within each row, but not from one row to the next. */
static bool has_broken_rows(const schedule *s) {
  for (int i = 0; i < s->blocks.operands; i++) {
    const operand_layout *layout = &s->layouts[i];
    if (layout->strides[0] == layout->size && layout->strides[1] != s->extent[0] * layout->size &&
        !is_invariant(&s->blocks, i, s->extent[0]))
      return true;
  }
  return false;
}

static void choose_block(schedule *s, size_t instructions, bool transposed) {
  int64_t room = instructions <= SHORT_PROGRAM ? 2 * BLOCK : BLOCK;
  if (s->is_copy && !transposed) room = COPY_BLOCK;
  int64_t least_rows = transposed ? wk_min(s->extent[1], TRANSPOSED_ROWS) : 1;
  s->width = wk_min(s->extent[0], room / least_rows);
  s->rows = wk_min(s->extent[1], room / s->width);
  if (!s->is_copy && !transposed && s->width >= LONG_ROW && has_broken_rows(s)) s->rows = 1;
}

static void classify_operands(schedule *s) {
  for (int i = 0; i < s->blocks.operands; i++) {
    const operand_layout *layout = &s->layouts[i];
    bool along = s->width == 1 || layout->strides[0] == layout->size;
    bool across =
        s->rows == 1 || (s->width == s->extent[0] && layout->strides[1] == s->width * layout->size);
    if (along && across) s->in_place |= 1u << i;
    if (i > 0 && is_invariant(&s->blocks, i, s->width)) s->invariant |= 1u << i;
  }
}

static void step_by_blocks(wk_walk *walk, int dimension, int64_t length) {
  walk->numel /= walk->sizes[dimension];
  walk->sizes[dimension] = wk_ceil_div(walk->sizes[dimension], length);
  walk->numel *= walk->sizes[dimension];
  for (int i = 0; i < walk->operands; i++) walk->strides[dimension][i] *= length;
}

static void cut_into_blocks(schedule *s, const wk_call *call) {
  wk_walk *walk = &s->blocks;
  wk_walk_init(walk, call->geo, call->count, 0, WK_WALK_MEMORY_ORDER);
  if (walk->rank == 1) {
    walk->sizes[walk->rank++] = 1;
    for (int i = 0; i < call->count; i++) walk->strides[1][i] = 0;
  }
  int transposed = transposed_dimension(walk);
  if (transposed > 1) swap_dimensions(walk, 1, transposed);
  s->extent[0] = walk->sizes[0];
  s->extent[1] = walk->sizes[1];
  for (int i = 0; i < call->count; i++)
    s->layouts[i] = (operand_layout){wk_dtype_size(call->geo[i].dtype),
                                     {walk->strides[0][i], walk->strides[1][i]}};
  choose_block(s, call->params_size / sizeof(wk_instruction), transposed != 0);
  classify_operands(s);
  step_by_blocks(walk, 0, s->width);
  step_by_blocks(walk, 1, s->rows);
}

static void prepare(const wk_call *call, wk_scratch_needs *needs) {
  schedule *s = call->state;
  const wk_instruction *program = call->params;
  if (wk_geometry_numel(&call->geo[0]) == 0) return;
  s->is_copy = call->params_size == sizeof *program && program->opcode == WK_OPCODE_LOAD;
  s->moves = wk_moves_kernels();
  cut_into_blocks(s, call);
  s->valid = wk_lower_program(&s->code, call, s->invariant);
  int64_t block = s->width * s->rows;
  s->grain = wk_ceil_div(HAND_OFF_COST, block * (s->code.cost + 1));
  /* Threads would race for the places that an output's elements share, as windows of unfold do. */
  if (s->grain < s->blocks.numel && wk_geometry_may_overlap_itself(&call->geo[0]))
    s->grain = s->blocks.numel;
  /* The extra line keeps registers from falling into the same cache sets. */
  s->register_bytes = wk_align((size_t)(block * s->code.widest)) + WK_CACHE_LINE;
  if (!s->is_copy) needs->per_thread = (size_t)s->code.slot_count * s->register_bytes;
}

typedef struct job {
  const schedule *schedule;
  const wk_frame *frame;
  atomic_bool divided_by_zero;
} job;

/* A tile from one layout to another. A NULL layout is a register's. */
static void move_block(const schedule *s, int64_t width, int64_t rows, void *target,
                       const operand_layout *to, const void *source, const operand_layout *from) {
  int64_t size = (to ? to : from)->size;
  const operand_layout dense = {size, {size, width * size}};
  const int64_t *write = (to ? to : &dense)->strides, *read = (from ? from : &dense)->strides;
  wk_tile tile = {size, width, rows, {write[0], write[1]}, {read[0], read[1]}};
  s->moves->copy_tile(&tile, target, source);
}

static int64_t block_width(const schedule *s, const wk_cursor *cursor) {
  return wk_min(s->width, s->extent[0] - cursor->index[0] * s->width);
}

static int64_t block_rows(const schedule *s, const wk_cursor *cursor) {
  return wk_min(s->rows, s->extent[1] - cursor->index[1] * s->rows);
}

static void copy_blocks(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *work = context;
  const schedule *s = work->schedule;
  int input = s->code.result;
  char *target = work->frame->data[0];
  const char *source = work->frame->data[input];
  if (target == source) return;
  wk_cursor cursor;
  wk_cursor_seek(&cursor, &s->blocks, begin);
  for (int64_t block = begin; block < end; block++, wk_cursor_advance(&cursor, &s->blocks, 1))
    move_block(s, block_width(s, &cursor), block_rows(s, &cursor), target + cursor.offset[0],
               &s->layouts[0], source + cursor.offset[input], &s->layouts[input]);
}

static bool has_zero(const int64_t *values, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    if (values[i] == 0) return true;
  return false;
}

static void run_steps(job *work, int begin, int end, void *const *slots, int64_t count) {
  const wk_row_step *steps = work->schedule->code.steps;
  for (const wk_row_step *step = steps + begin; step < steps + end; step++) {
    const void *x[3] = {slots[step->sources[0]], slots[step->sources[1]], slots[step->sources[2]]};
    if (step->divides_integers && has_zero(x[1], count))
      atomic_store_explicit(&work->divided_by_zero, true, memory_order_relaxed);
    step->row(slots[step->target], x, count);
  }
}

/* Points the slots of the chosen inputs at their blocks, gathering those that are strided. */
static void load_inputs(const job *work, uint32_t chosen, const int64_t *offsets, int64_t width,
                        int64_t rows, void **slots) {
  const schedule *s = work->schedule;
  for (int i = 1; i < s->blocks.operands; i++) {
    if (!(chosen >> i & 1)) continue;
    char *block = (char *)work->frame->data[i] + offsets[i];
    if (s->in_place >> i & 1)
      slots[i] = block;
    else
      move_block(s, width, rows, slots[i], NULL, block, &s->layouts[i]);
  }
}

/* Fills whole blocks. A smaller block uses their beginnings, which hold the right values for it. */
static void compute_invariants(job *work, const wk_cursor *cursor, void **slots) {
  const schedule *s = work->schedule;
  for (int i = 0; i < s->code.constant_count; i++) {
    const wk_slot_constant *constant = &s->code.constants[i];
    move_block(s, s->width * s->rows, 1, slots[constant->slot], NULL, constant->element,
               &(operand_layout){.size = constant->size});
  }
  load_inputs(work, s->invariant, cursor->offset, s->width, s->rows, slots);
  run_steps(work, 0, s->code.invariant_steps, slots, s->width * s->rows);
}

static void compute_blocks(void *context, int64_t begin, int64_t end, int thread) {
  job *work = context;
  const schedule *s = work->schedule;
  const wk_lowered *code = &s->code;
  char *registers = wk_frame_scratch(work->frame, thread);
  void *slots[WK_MAX_SLOTS];
  for (int i = 0; i < code->slot_count; i++) slots[i] = registers + (size_t)i * s->register_bytes;
  bool writes_output = code->result == WK_OUTPUT_SLOT && (s->in_place & 1);

  wk_cursor cursor;
  wk_cursor_seek(&cursor, &s->blocks, begin);
  compute_invariants(work, &cursor, slots);
  for (int64_t block = begin; block < end; block++, wk_cursor_advance(&cursor, &s->blocks, 1)) {
    int64_t width = block_width(s, &cursor), rows = block_rows(s, &cursor);
    char *output = (char *)work->frame->data[0] + cursor.offset[0];
    if (writes_output) slots[WK_OUTPUT_SLOT] = output;
    load_inputs(work, ~s->invariant, cursor.offset, width, rows, slots);
    run_steps(work, code->invariant_steps, code->step_count, slots, width * rows);
    if (slots[code->result] != output)
      move_block(s, width, rows, output, &s->layouts[0], slots[code->result], NULL);
  }
}

static bool run(const wk_call *call, const wk_frame *frame) {
  const schedule *s = call->state;
  if (!s->valid) return wk_fail(WK_ERR_INTERNAL, "an instruction does not exist for its dtype");
  job work = {s, frame, false};
  wk_range_fn *run_blocks = s->is_copy ? copy_blocks : compute_blocks;
  wk_parallel_ranges(frame->context->pool, s->blocks.numel, s->grain, run_blocks, &work);
  return !work.divided_by_zero || wk_fail(WK_ERR_RUNTIME, "integer division by zero");
}

static double flops(const wk_call *call) {
  const wk_instruction *program = call->params;
  int operations = 0;
  for (size_t i = 0; i < call->params_size / sizeof *program; i++)
    operations += program[i].opcode > WK_OPCODE_CAST;
  return operations * (double)wk_geometry_numel(&call->geo[0]);
}

static int count_uses(const wk_instruction *program, int length, int used) {
  int uses = 0;
  for (int i = used + 1; i < length; i++)
    for (int arg = 0; arg < wk_opcode_arity(program[i].opcode); arg++)
      uses += program[i].args[arg] == (uint32_t)used;
  return uses;
}

/* `named` has a bit for each instruction that is already printed under a name. */
static void print_expression(wk_text *out, const wk_instruction *program, uint32_t at,
                             uint64_t named) {
  const wk_instruction *instruction = &program[at];
  wk_opcode opcode = instruction->opcode;
  if (named >> at & 1) {
    wk_text_printf(out, "t%u", at);
  } else if (opcode == WK_OPCODE_LOAD) {
    wk_text_printf(out, "x%u", instruction->args[0]);
  } else if (opcode == WK_OPCODE_CONSTANT) {
    wk_box_print(out, wk_instruction_number(instruction));
  } else {
    bool is_cast = opcode == WK_OPCODE_CAST;
    wk_text_printf(out, "%s", is_cast ? wk_dtype_name(instruction->dtype) : wk_opcode_name(opcode));
    for (int arg = 0; arg < wk_opcode_arity(opcode); arg++) {
      wk_text_printf(out, "%s", arg == 0 ? "(" : ", ");
      print_expression(out, program, instruction->args[arg], named);
    }
    wk_text_printf(out, ")");
  }
}

/* As in "t2 = add(x1, 3.0); mul(t2, t2)". */
static void describe(const wk_call *call, wk_text *out) {
  const wk_instruction *program = call->params;
  int length = (int)(call->params_size / sizeof *program);
  uint64_t named = 0;
  for (int i = 0; i < length - 1; i++) {
    if (wk_opcode_arity(program[i].opcode) == 0 || count_uses(program, length, i) < 2) continue;
    wk_text_printf(out, "t%d = ", i);
    print_expression(out, program, (uint32_t)i, named);
    wk_text_printf(out, "; ");
    named |= (uint64_t)1 << i;
  }
  print_expression(out, program, (uint32_t)length - 1, named);
}

const wk_kernel wk_elementwise_kernel = {
    .name = "elementwise",
    .flags = WK_KERNEL_ANY_STRIDES | WK_KERNEL_IN_PLACE,
    .state_size = sizeof(schedule),
    .prepare = prepare,
    .run = run,
    .flops = flops,
    .describe = describe,
};
