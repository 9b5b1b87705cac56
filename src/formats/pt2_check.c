/* Checks a call's inputs against what the export assumed. */
#include <string.h>

#include "base/error.h"
#include "formats/pt2_guards.h"

typedef struct call {
  const wk_pt2 *program;
  const wk_box *inputs;
} call;

static int64_t given_size(const call *c, const wk_slot *slot) {
  wk_box input = c->inputs[slot->input];
  return slot->dim == WK_WHOLE_INPUT ? input.integer : input.tensor->geo.sizes[slot->dim];
}

static wk_box look_up_symbol(const call *c, const wk_expression *symbol) {
  const wk_slot *slot = &c->program->guards->slots.at[symbol->index];
  int64_t scaled;
  if (__builtin_sub_overflow(given_size(c, slot), slot->form.shift, &scaled)) return WK_INVALID;
  return scaled % slot->form.scale ? WK_INVALID : wk_box_int(scaled / slot->form.scale);
}

static wk_box look_up(const void *context, const wk_expression *leaf) {
  const call *c = context;
  if (leaf->kind == WK_EXPR_SYMBOL) return look_up_symbol(c, leaf);
  wk_box input = c->inputs[leaf->index];
  switch (leaf->property) {
    case WK_INPUT_SIZE: return wk_box_int(input.tensor->geo.sizes[leaf->dim]);
    case WK_INPUT_STRIDE: return wk_box_int(input.tensor->geo.strides[leaf->dim]);
    case WK_INPUT_OFFSET: return wk_box_int(input.tensor->geo.offset);
    case WK_INPUT_RANK: return wk_box_int(input.tensor->geo.rank);
    case WK_INPUT_NUMEL: return wk_box_int(wk_tensor_numel(input.tensor));
    default: return input.kind == WK_BOX_BOOL ? wk_box_int(input.boolean) : input;
  }
}

/* "input x has the sizes [2, 3]", or "input n is 4". */
static void print_input(wk_text *out, const call *c, int index) {
  wk_box input = c->inputs[index];
  wk_text_printf(out, "input %s ", wk_pt2_user_input(c->program, index)->name);
  if (input.kind == WK_BOX_TENSOR) {
    wk_text_printf(out, "has the sizes %s", wk_sizes_text(&input.tensor->geo).text);
  } else {
    wk_text_printf(out, "is ");
    wk_box_print(out, input);
  }
}

static void print_exported_sizes(wk_text *out, const wk_pt2_value *input) {
  bool is_tensor = input->type == WK_BOX_TENSOR;
  if (is_tensor) wk_text_printf(out, "[");
  for (int d = 0; d < (is_tensor ? input->rank : 1); d++) {
    if (d) wk_text_printf(out, ", ");
    if (input->sizes[d].text)
      wk_text_printf(out, "%s", input->sizes[d].text);
    else
      wk_text_printf(out, "%lld", (long long)input->sizes[d].example);
  }
  if (is_tensor) wk_text_printf(out, "]");
}

/* Opens the message for an input whose sizes do not fit. */
static wk_text describe_mismatch(const call *c, int index) {
  wk_text message = {0};
  print_input(&message, c, index);
  wk_text_printf(&message, ", but the program was exported for ");
  print_exported_sizes(&message, wk_pt2_user_input(c->program, index));
  return message;
}

static bool fail_with(wk_text *message) {
  wk_fail(WK_ERR_ARGUMENT, "%s", wk_text_string(message));
  wk_text_free(message);
  return false;
}

static bool has_fixed_sizes(const wk_pt2_value *wanted, wk_box given) {
  if (given.kind == WK_BOX_INT)
    return wanted->sizes->text || wanted->sizes->example == given.integer;
  if (given.kind != WK_BOX_TENSOR) return true;
  const wk_geometry *geo = &given.tensor->geo;
  for (int d = 0; d < geo->rank && d < wanted->rank; d++)
    if (!wanted->sizes[d].text && wanted->sizes[d].example != geo->sizes[d]) return false;
  return geo->rank == wanted->rank;
}

static bool check_input(const call *c, int index) {
  const wk_pt2_value *wanted = wk_pt2_user_input(c->program, index);
  wk_box given = c->inputs[index];
  if (given.kind != wanted->type)
    return wk_fail(WK_ERR_ARGUMENT, "input %s must be %s, not %s", wanted->name,
                   wk_box_kind_name(wanted->type), wk_box_kind_name(given.kind));
  if (given.kind == WK_BOX_TENSOR && given.tensor->geo.dtype != wanted->dtype)
    return wk_fail(WK_ERR_ARGUMENT, "input %s must be %s, not %s", wanted->name,
                   wk_dtype_name(wanted->dtype), wk_dtype_name(given.tensor->geo.dtype));
  if (has_fixed_sizes(wanted, given)) return true;
  wk_text message = describe_mismatch(c, index);
  return fail_with(&message);
}

static bool check_range(const call *c, const wk_slot *slot) {
  int64_t given = given_size(c, slot);
  bool too_small = given < slot->size->min;
  if (!too_small && given <= slot->size->max) return true;
  wk_text message = describe_mismatch(c, slot->input);
  wk_text_printf(&message, ", where %s is at %s %lld", slot->size->text,
                 too_small ? "least" : "most",
                 (long long)(too_small ? slot->size->min : slot->size->max));
  return fail_with(&message);
}

typedef struct explanation {
  const call *call;
  wk_text *message;
} explanation;

static bool explain_leaf(void *context, wk_expression *leaf) {
  explanation *e = context;
  const wk_slot *slots = e->call->program->guards->slots.at;
  int input = leaf->kind == WK_EXPR_SYMBOL ? slots[leaf->index].input : leaf->index;
  wk_text sentence = {0};
  print_input(&sentence, e->call, input);
  if (!strstr(wk_text_string(e->message), wk_text_string(&sentence)))
    wk_text_printf(e->message, "; %s", wk_text_string(&sentence));
  wk_text_free(&sentence);
  return true;
}

/* Fails with the message, and the sizes of each input that the expression depends on. */
static bool fail_explaining(const call *c, wk_text *message, wk_expression *expression) {
  wk_expression_visit(expression, explain_leaf, &(explanation){c, message});
  return fail_with(message);
}

static bool check_expression(const call *c, const wk_slot *slot) {
  if (!slot->determined) return true;
  wk_box wanted = wk_expression_evaluate(slot->expression, look_up, c);
  if (wanted.kind == WK_BOX_INT && wanted.integer == given_size(c, slot)) return true;
  wk_text message = describe_mismatch(c, slot->input);
  if (wanted.kind == WK_BOX_INT)
    wk_text_printf(&message, ", where %s is %lld", slot->size->text, (long long)wanted.integer);
  else
    wk_text_printf(&message, ", and no whole number makes %s equal %lld", slot->size->text,
                   (long long)given_size(c, slot));
  return fail_explaining(c, &message, slot->expression);
}

static bool check_guard(const call *c, const wk_guard *guard) {
  wk_box holds = wk_expression_evaluate(guard->expression, look_up, c);
  if (wk_box_ok(holds) && wk_unbox_real(holds) != 0) return true;
  wk_text message = {0};
  wk_text_printf(&message, "the inputs fail a guard: the program was exported only for %.1000s",
                 guard->text);
  return fail_explaining(c, &message, guard->expression);
}

bool wk_pt2_check_inputs(const wk_pt2 *program, const wk_box *inputs, int count) {
  int wanted = program->input_count - program->weight_count;
  if (count != wanted)
    return wk_fail(WK_ERR_ARGUMENT, "the program takes %d inputs, but was given %d", wanted, count);
  const call c = {program, inputs};
  const struct wk_guards *guards = program->guards;
  for (int i = 0; i < count; i++)
    if (!check_input(&c, i)) return false;
  for (int i = 0; i < guards->slots.count; i++)
    if (!check_range(&c, &guards->slots.at[i]) || !check_expression(&c, &guards->slots.at[i]))
      return false;
  for (int i = 0; i < guards->guards.count; i++)
    if (!check_guard(&c, &guards->guards.at[i])) return false;
  return true;
}
