/* Fusing elementwise calls: a producer's program takes the place of its consumer's load. Values do
 * not change, since every instruction still rounds to its own dtype. */
#include "plan/expression.h"
#include "plan/rewrites.h"
#include "plan/window.h"

/* A program and its operands under construction, with no instruction or operand twice. */
typedef struct fusion {
  wk_draft draft;
  wk_instruction program[WK_MAX_INSTRUCTIONS];
  int length;
} fusion;

static bool same_instruction(const wk_instruction *a, const wk_instruction *b) {
  for (int i = 0; i < WK_COUNT(a->args); i++)
    if (a->args[i] != b->args[i]) return false;
  /* `integer` has the bits of the real part, which tell -0.0 from 0.0. */
  return a->opcode == b->opcode && a->dtype == b->dtype && a->integer == b->integer &&
         a->parts[1] == b->parts[1];
}

/* These return an index, or -1 when there is no room. */

static int add_instruction(fusion *f, const wk_instruction *instruction) {
  for (int i = 0; i < f->length; i++)
    if (same_instruction(&f->program[i], instruction)) return i;
  if (f->length == WK_MAX_INSTRUCTIONS) return -1;
  f->program[f->length] = *instruction;
  return f->length++;
}

static int add_load(fusion *f, wk_buffer *buffer, const wk_geometry *window) {
  wk_draft *draft = &f->draft;
  int operand = 1;
  while (operand < draft->call.count &&
         (draft->buffers[operand] != buffer || !wk_geometry_equal(&draft->geo[operand], window)))
    operand++;
  if (operand > WK_MAX_VECTOR_INPUTS) return -1;
  /* An input may lie under the output only element for element. */
  if (buffer == draft->buffers[0] && !wk_geometry_equal(window, &draft->geo[0]) &&
      wk_windows_may_overlap(window, &draft->geo[0]))
    return -1;
  wk_draft_set(draft, operand, buffer, window);
  return add_instruction(f, &(wk_instruction){WK_OPCODE_LOAD, window->dtype, {(uint32_t)operand}});
}

static int add_program(fusion *f, const wk_record *record, const wk_geometry *seen_through,
                       const wk_record *producer);

static int add_operand(fusion *f, const wk_record *record, int operand,
                       const wk_geometry *seen_through, const wk_record *producer) {
  wk_buffer *buffer = wk_record_buffer(record, operand);
  wk_geometry window = record->geo[operand];
  if (producer && buffer == wk_record_buffer(producer, 0))
    return add_program(f, producer, &window, NULL);
  if (seen_through && !wk_window_rebase(seen_through, &record->geo[0], &window, &window)) return -1;
  return add_load(f, buffer, &window);
}

/* Adds the record's program, computing the part of its output that is `seen_through` a window, or
 * all of it. Loads from the output of `producer`, if there is one, are expanded. */
static int add_program(fusion *f, const wk_record *record, const wk_geometry *seen_through,
                       const wk_record *producer) {
  const wk_instruction *program = record->call.params;
  int renamed[WK_MAX_INSTRUCTIONS] = {0}, last = -1;
  for (int i = 0; i < wk_program_length(&record->call); i++) {
    wk_instruction instruction = program[i];
    for (int a = 0; a < wk_opcode_arity(instruction.opcode); a++)
      instruction.args[a] = (uint32_t)renamed[instruction.args[a]];
    last = instruction.opcode == WK_OPCODE_LOAD
               ? add_operand(f, record, (int)instruction.args[0], seen_through, producer)
               : add_instruction(f, &instruction);
    if ((renamed[i] = last) < 0) return -1;
  }
  return last;
}

/* Whether only `consumer` reads the buffer, and each element at most once. */
static bool is_consumed_once(const wk_buffer *buffer, const wk_record *consumer,
                             const wk_geometry *window) {
  if (buffer->role != WK_BUFFER_TEMPORARY || wk_geometry_is_broadcast(window)) return false;
  for (const wk_use *use = buffer->uses; use; use = use->next)
    if (!wk_use_writes(use) &&
        (use->record != consumer || !wk_geometry_equal(wk_use_window(use), window)))
      return false;
  return true;
}

/* The elementwise call that makes an input of `consumer`, if it is worth computing there. */
static wk_record *fusable_producer(const wk_record *consumer, int operand, bool fills_only) {
  const wk_buffer *buffer = wk_record_buffer(consumer, operand);
  wk_record *producer = wk_buffer_sole_writer(buffer);
  if (!producer || producer->call.kernel != &wk_elementwise_kernel) return NULL;
  if (producer->time >= consumer->time || producer->geo[0].dtype != consumer->geo[operand].dtype ||
      buffer->role == WK_BUFFER_EXTERNAL || !wk_window_covers(&producer->geo[0], buffer->bytes))
    return NULL;
  if (producer->call.count == 1 && wk_program_length(&producer->call) == 1) return producer;
  return !fills_only && is_consumed_once(buffer, consumer, &consumer->geo[operand]) &&
                 wk_record_can_wait(producer, consumer->time - 1)
             ? producer
             : NULL;
}

static bool fuse(fusion *f, const wk_trace *trace, const wk_record *consumer,
                 const wk_record *producer) {
  f->length = 0;
  wk_draft_begin(&f->draft, trace, &wk_elementwise_kernel, 1, f->program, 0);
  wk_draft_set(&f->draft, 0, wk_record_buffer(consumer, 0), &consumer->geo[0]);
  int result = add_program(f, consumer, NULL, producer);
  f->draft.call.params_size = (size_t)f->length * sizeof(wk_instruction);
  return result >= 0 && result == f->length - 1;
}

/* From the last call backwards, so that the two branches of a diamond meet in one consumer before
 * their common source is looked at. */
static bool fuse_all(wk_trace *trace, bool fills_only) {
  fusion f;
  for (int time = trace->records.count - 1; time >= 0; time--) {
    wk_record *consumer = trace->records.at[time];
    if (!wk_record_runs(consumer) || consumer->call.kernel != &wk_elementwise_kernel) continue;
    for (int operand = 1; operand < consumer->call.count; operand++) {
      wk_record *producer = fusable_producer(consumer, operand, fills_only);
      if (!producer || !fuse(&f, trace, consumer, producer)) continue;
      if (!wk_record_rewrite(trace, consumer, &f.draft)) return false;
      const wk_buffer *between = wk_record_buffer(producer, 0);
      if (between->role == WK_BUFFER_TEMPORARY && between->use_count == 1)
        wk_record_remove(producer);
      operand = 0;
    }
  }
  return true;
}

bool wk_trace_inline_fills(wk_trace *trace) { return fuse_all(trace, true); }
bool wk_trace_fuse_elementwise(wk_trace *trace) { return fuse_all(trace, false); }
