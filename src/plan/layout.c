/* Choosing layouts. Operators copy their operands into the layout that their kernel wants, and back
 * into PyTorch's. Removing those copies, by moving one side onto the other, is the whole choice. */
#include "plan/expression.h"
#include "plan/rewrites.h"
#include "plan/window.h"

/* Removing one copy can free another, but seldom more than twice over. */
enum { MAX_ROUNDS = 4 };

typedef struct lifetime {
  const wk_record *first;
  int last_write, last_use;
} lifetime;

/* Of a buffer that `record` uses. */
static lifetime lifetime_of(const wk_buffer *buffer, const wk_record *record) {
  lifetime life = {record, -1, -1};
  for (const wk_use *use = buffer->uses; use; use = use->next) {
    int time = use->record->time;
    if (time < life.first->time) life.first = use->record;
    if (time > life.last_use) life.last_use = time;
    if (time > life.last_write && wk_use_writes(use)) life.last_write = time;
  }
  return life;
}

/* Whether the window shows the whole of a buffer that can be given another home. */
static bool is_movable(const wk_buffer *buffer, const wk_geometry *window) {
  return buffer->role == WK_BUFFER_TEMPORARY && buffer->use_count <= WK_MAX_EXAMINED_USES &&
         wk_window_covers(window, buffer->bytes);
}

/* Whether `use` of the copy's target reads just the elements that its call would now write. */
static bool becomes_in_place(const wk_use *use, const wk_record *copy) {
  const wk_record *record = use->record;
  wk_geometry written;
  return (record->call.kernel->flags & WK_KERNEL_IN_PLACE) && record->call.outputs == 1 &&
         wk_record_buffer(record, 0) == wk_record_buffer(copy, 1) &&
         wk_window_rebase(&record->geo[0], &copy->geo[1], &copy->geo[0], &written) &&
         wk_geometry_equal(&written, wk_use_window(use));
}

/* Whether nothing minds if the copy's target takes on the source's values as they are made. */
static bool target_is_free(const wk_record *copy, lifetime source) {
  const wk_buffer *target = wk_record_buffer(copy, 0);
  if (target->use_count > WK_MAX_EXAMINED_USES) return false;
  /* A failed assertion must leave state as the program had it at that point. */
  if (target->role == WK_BUFFER_EXTERNAL && source.first->effects_before != copy->effects_before)
    return false;
  for (const wk_use *use = target->uses; use; use = use->next) {
    int time = use->record->time;
    if (time < source.first->time || time >= copy->time) continue;
    if (use->record == source.first && becomes_in_place(use, copy)) continue;
    if (wk_windows_may_overlap(&copy->geo[0], wk_use_window(use))) return false;
  }
  return !wk_buffer_is_written(target, &copy->geo[0], copy->time, source.last_use);
}

/* Moves the buffer of one of a copy's two operands onto the other. */
static bool move_across(const wk_record *copy, int operand) {
  wk_buffer *buffer = wk_record_buffer(copy, operand);
  const wk_geometry *from = &copy->geo[operand], *to = &copy->geo[1 - operand];
  if (!wk_buffer_can_relocate(buffer, from, to, copy)) return false;
  wk_buffer_relocate(buffer, from, wk_record_buffer(copy, 1 - operand), to, copy);
  return true;
}

static bool write_target_directly(wk_record *copy) {
  wk_buffer *target = wk_record_buffer(copy, 0), *source = wk_record_buffer(copy, 1);
  if (source == target) return wk_geometry_equal(&copy->geo[0], &copy->geo[1]);
  if (!is_movable(source, &copy->geo[1])) return false;
  lifetime life = lifetime_of(source, copy);
  return life.last_write < copy->time && target_is_free(copy, life) && move_across(copy, 1);
}

static bool read_source_directly(wk_record *copy) {
  wk_buffer *target = wk_record_buffer(copy, 0), *source = wk_record_buffer(copy, 1);
  if (source == target || target->write_count != 1 || !is_movable(target, &copy->geo[0]))
    return false;
  lifetime life = lifetime_of(target, copy);
  return !wk_buffer_is_written(source, &copy->geo[1], copy->time, life.last_use) &&
         move_across(copy, 0);
}

static bool remove_copy_if(wk_record *record, bool (*bypass)(wk_record *copy)) {
  if (!wk_record_runs(record) || !wk_record_is_copy(record) || !bypass(record)) return false;
  wk_record_remove(record);
  return true;
}

bool wk_trace_remove_copies(wk_trace *trace) {
  bool changed = true;
  for (int round = 0; changed && round < MAX_ROUNDS; round++) {
    changed = false;
    /* Backwards, so that a layout which a consumer asks for travels up to the first producer. */
    for (int time = trace->records.count - 1; time >= 0; time--)
      changed |= remove_copy_if(trace->records.at[time], write_target_directly);
    for (int time = 0; time < trace->records.count; time++)
      changed |= remove_copy_if(trace->records.at[time], read_source_directly);
  }
  return true;
}

/* The first input that is as large as the output. */
static const wk_geometry *leading_input(const wk_record *record) {
  for (int i = 1; i < record->call.count; i++)
    if (!wk_geometry_is_broadcast(&record->geo[i])) return &record->geo[i];
  return NULL;
}

bool wk_trace_align_layouts(wk_trace *trace) {
  for (int time = 0; time < trace->records.count; time++) {
    const wk_record *record = trace->records.at[time];
    if (!wk_record_runs(record) || record->call.kernel != &wk_elementwise_kernel) continue;
    wk_buffer *output = wk_record_buffer(record, 0);
    const wk_geometry *input = leading_input(record);
    if (!input || output->write_count != 1 || !is_movable(output, &record->geo[0])) continue;
    int order[WK_MAX_RANK];
    wk_geometry aligned = record->geo[0];
    wk_geometry_order(input, order);
    wk_geometry_lay_out(&aligned, order);
    if (!wk_windows_same_strides(&aligned, &record->geo[0]) &&
        wk_buffer_can_relocate(output, &record->geo[0], &aligned, NULL))
      wk_buffer_relocate(output, &record->geo[0], output, &aligned, NULL);
  }
  return true;
}
