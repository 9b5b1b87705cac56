#include "plan/expression.h"

#include <math.h>
#include <string.h>

#include "plan/window.h"

typedef struct matcher {
  const wk_instruction *program;
  wk_match *match;
} matcher;

/* Where the next argument begins, given where one does. */
static const char *next_argument(const char *at) {
  for (int depth = 0; depth > 0 || *at != ','; at++) depth += (*at == '(') - (*at == ')');
  return at + strspn(at, ", ");
}

static bool match_leaf(const matcher *m, const wk_instruction *instruction, const char *pattern) {
  if (*pattern >= 'x') {
    int *operand = &m->match->operands[*pattern - 'x'];
    if (instruction->opcode != WK_OPCODE_LOAD) return false;
    if (*operand == 0) *operand = (int)instruction->args[0];
    return *operand == (int)instruction->args[0];
  }
  if (instruction->opcode != WK_OPCODE_CONSTANT || !wk_dtype_is_floating(instruction->dtype))
    return false;
  if (*pattern >= 'a') {
    m->match->constants[*pattern - 'a'] = instruction->parts[0];
    return true;
  }
  /* Models write sqrt(2 / pi) and its like to varying lengths, but 0.5 and 1 exactly. */
  double wanted = wk_parse_double(pattern, NULL);
  bool is_round = wanted * 1024 == floor(wanted * 1024);
  return fabs(instruction->parts[0] - wanted) <= (is_round ? 0 : 1e-5 * fabs(wanted));
}

static bool match_at(const matcher *m, uint32_t index, const char *pattern);

static bool match_arguments(const matcher *m, const uint32_t *args, int count,
                            const char *pattern) {
  wk_match before = *m->match;
  for (int i = 0; i < count; i++) {
    if (i > 0) pattern = next_argument(pattern);
    if (match_at(m, args[i], pattern)) continue;
    *m->match = before;
    return false;
  }
  return true;
}

static bool match_at(const matcher *m, uint32_t index, const char *pattern) {
  const wk_instruction *instruction = &m->program[index];
  size_t length = strcspn(pattern, "(,)");
  if (pattern[length] != '(') return match_leaf(m, instruction, pattern);

  wk_opcode opcode = instruction->opcode;
  const char *name = wk_opcode_name(opcode), *arguments = pattern + length + 1;
  if (strncmp(name, pattern, length) != 0 || name[length]) return false;
  const uint32_t *args = instruction->args;
  if (match_arguments(m, args, wk_opcode_arity(opcode), arguments)) return true;
  return (opcode == WK_OPCODE_ADD || opcode == WK_OPCODE_MUL) &&
         match_arguments(m, (uint32_t[]){args[1], args[0]}, 2, arguments);
}

bool wk_record_matches(const wk_record *record, const char *pattern, wk_match *match) {
  if (!record || record->call.kernel != &wk_elementwise_kernel) return false;
  *match = (wk_match){0};
  return match_at(&(matcher){record->call.params, match},
                  (uint32_t)wk_program_length(&record->call) - 1, pattern);
}

/* The only call that writes any of the view, if it writes all of it. */
static const wk_record *sole_writer(const wk_view *view) {
  const wk_record *writer = wk_buffer_sole_writer(view->buffer);
  if (writer) return wk_window_covers(&writer->geo[0], view->buffer->bytes) ? writer : NULL;
  if (!view->may_be_part || view->buffer->use_count > WK_MAX_EXAMINED_USES) return NULL;
  for (const wk_use *use = view->buffer->uses; use; use = use->next) {
    if (!wk_use_writes(use) || !wk_windows_may_overlap(&view->window, wk_use_window(use))) continue;
    if (writer || wk_use_operand(use) != 0) return NULL;
    writer = use->record;
  }
  wk_geometry unused;
  return writer && wk_window_rebase(&view->window, writer->geo, writer->geo, &unused) ? writer
                                                                                      : NULL;
}

const wk_record *wk_view_maker(const wk_view *view, const wk_kernel *kernel) {
  const wk_record *maker = sole_writer(view);
  bool found = maker && maker->call.kernel == kernel && maker->time < view->time &&
               view->buffer->role != WK_BUFFER_EXTERNAL;
  return found && wk_record_can_wait(maker, view->time) ? maker : NULL;
}

static bool follow(const wk_view *view, const wk_record *maker, int operand, wk_view *term) {
  wk_view found = wk_record_view(maker, operand, view->time);
  if (!wk_window_rebase(&view->window, &maker->geo[0], &maker->geo[operand], &found.window))
    return false;
  *term = found;
  return true;
}

void wk_view_skip_copies(wk_view *view) {
  for (const wk_record *maker; (maker = wk_view_maker(view, &wk_elementwise_kernel));)
    if (!wk_record_is_copy(maker) || !follow(view, maker, 1, view)) return;
}

bool wk_view_is(const wk_view *view, const char *pattern, wk_view *terms, double *constant) {
  const wk_record *maker = wk_view_maker(view, &wk_elementwise_kernel);
  wk_match match;
  if (!wk_record_matches(maker, pattern, &match)) return false;
  wk_view found[WK_COUNT(match.operands)];
  int count = 0;
  for (; count < WK_COUNT(found) && match.operands[count]; count++) {
    if (!follow(view, maker, match.operands[count], &found[count])) return false;
    wk_view_skip_copies(&found[count]);
  }
  for (int i = 0; i < count; i++) terms[i] = found[i];
  if (constant) *constant = match.constants[0];
  return true;
}
