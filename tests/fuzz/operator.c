/* The target for one call of an operator, with whatever arguments a hostile graph could give it.
 *
 *   call     = name {argument}            aten::gather float32[2 3]/[1 2] 0 int64[1 1]:[-9]
 *   argument = [name "="] value
 *   value    = number | "None" | "True" | "False" | "'" text "'" | list | tensor
 *   list     = "[" {value} "]"
 *   tensor   = dtype list ["/" list] [":" list]        its sizes, strides and repeating elements
 *
 * The call is planned and then made directly. With a large tensor it is only planned. */
#include <ctype.h>
#include <stdlib.h>

#include "dispatch/dispatch.h"
#include "formats/bytes.h"
#include "fuzz.h"
#include "plan/executor.h"
#include "tensor/number.h"
#include "tensor/tree.h"

enum { MOST_ELEMENTS = 1 << 14 };

typedef struct call {
  wk_callable callable; /* a function of the tensors alone, as a planner wants it */
  const char *at;
  const wk_op *op;
  wk_box args, tensors;
  const char *names[WK_MAX_PARAMETERS];
  bool too_large;
  bool has_large_number;
  const wk_box *substitutes;
} call;

static wk_box refuse(void) { return WK_FAIL_BOX(WK_ERR_ARGUMENT, "that is not a call"); }

static bool take(call *c, const char *token) {
  c->at += strspn(c->at, " ");
  const char *rest = wk_after_prefix(c->at, token);
  if (rest) c->at = rest;
  return rest != NULL;
}

/* Takes the text up to the next `end`, and that too. */
static wk_box take_until(call *c, const char *end) {
  wk_box text = wk_box_string(c->at, strcspn(c->at, end));
  c->at += strcspn(c->at, end);
  return take(c, end) || *end == ' ' ? text : refuse();
}

static wk_box read_value(call *c);

static wk_box read_list(call *c) {
  wk_box list = take(c, "[") ? wk_box_list(NULL, 0) : refuse();
  while (!wk_failed() && !take(c, "]")) wk_list_append(list.list, read_value(c));
  return wk_failed() ? WK_INVALID : list;
}

static int read_ints(call *c, int64_t values[WK_MAX_RANK]) {
  wk_box list = read_list(c);
  bool valid = wk_box_ok(list) && wk_type_admits(wk_type_list(wk_type_simple(WK_TYPE_INT)), list);
  return wk_unbox_ints(valid ? list : refuse(), values);
}

static void fill(wk_tensor *tensor, const wk_list *elements) {
  size_t size = (size_t)wk_dtype_size(tensor->geo.dtype);
  for (size_t i = 0; i < tensor->storage->bytes / size; i++) {
    wk_box element = elements->count ? elements->at[i % (size_t)elements->count] : WK_NONE;
    wk_element_store(tensor->geo.dtype, (char *)tensor->storage->data + i * size,
                     wk_box_is_number(element) ? element : wk_box_bool(i % 3 != 1));
  }
}

static wk_box read_tensor(call *c, wk_dtype dtype) {
  wk_geometry geo;
  int64_t sizes[WK_MAX_RANK];
  int rank = read_ints(c, sizes);
  if (!wk_geometry_init(&geo, dtype, rank, sizes)) return WK_INVALID;
  if (take(c, "/")) read_ints(c, geo.strides);
  wk_box elements = take(c, ":") ? read_list(c) : wk_box_list(NULL, 0);
  wk_fake_mode_set(true);
  wk_tensor *tensor = wk_tensor_empty_strided(&geo);
  wk_fake_mode_set(false);
  if (!tensor) return WK_INVALID;
  if (wk_max(wk_geometry_numel(&geo), wk_geometry_span(&geo)) > MOST_ELEMENTS) {
    tensor->storage->kind = WK_STORAGE_VARIABLE;
    c->too_large = true;
  } else if (wk_storage_materialize(tensor->storage)) {
    fill(tensor, elements.list);
  }
  return wk_list_append(c->tensors.list, wk_box_tensor(tensor)) ? wk_box_tensor(tensor)
                                                                : WK_INVALID;
}

static wk_box read_value(call *c) {
  if (take(c, "None")) return WK_NONE;
  if (take(c, "True")) return wk_box_bool(true);
  if (take(c, "False")) return wk_box_bool(false);
  if (take(c, "'")) return take_until(c, "'");
  if (*c->at == '[') return read_list(c);
  for (int dtype = 0; dtype < WK_DTYPE_LIMIT; dtype++)
    if (wk_dtype_is_valid(dtype) && take(c, wk_dtypes[dtype].name))
      return read_tensor(c, (wk_dtype)dtype);
  const char *start = c->at;
  double real = wk_parse_double(start, &c->at);
  if (c->at == start) return refuse();
  c->has_large_number |= real > MOST_ELEMENTS;
  bool is_integer = strspn(start, "-0123456789") >= (size_t)(c->at - start);
  return is_integer ? wk_box_int(strtoll(start, NULL, 10)) : wk_box_float(real);
}

/* Leaves one argument for each parameter in `args`. */
static bool read_call(call *c) {
  wk_box name = take_until(c, " "), given[WK_MAX_PARAMETERS], bound[WK_MAX_PARAMETERS];
  c->tensors = wk_box_list(NULL, 0);
  c->op = wk_failed() ? NULL : wk_op_find(name.string->text);
  if (!c->op || c->op->schema->variadic) return false;
  int count = 0;
  for (; !wk_failed() && take(c, "") && *c->at && count < WK_MAX_PARAMETERS; count++) {
    const char *after = wk_after_identifier(c->at);
    c->names[count] = after && *after == '=' ? wk_unbox_string(take_until(c, "="), NULL) : NULL;
    given[count] = read_value(c);
  }
  if (wk_failed() || !wk_schema_bind(c->op->schema, given, c->names, count, bound)) return false;
  /* A polynomial takes a step for each degree, so a large one is as slow as a large tensor. */
  c->too_large |= c->has_large_number && strstr(c->op->schema->name, "_polynomial_");
  c->args = wk_box_list(bound, c->op->schema->parameter_count);
  return wk_box_ok(c->args);
}

static wk_box substitute(void *context, wk_box leaf) {
  const call *c = context;
  for (int i = 0; leaf.kind == WK_BOX_TENSOR && i < c->tensors.list->count; i++)
    if (c->tensors.list->at[i].tensor == leaf.tensor) return c->substitutes[i];
  return leaf;
}

static wk_box call_on(wk_callable *self, const wk_box *tensors, int count) {
  (void)count;
  call *c = (call *)self;
  c->substitutes = tensors;
  wk_box args = wk_tree_map(c->args, substitute, c);
  return wk_box_ok(args) ? wk_op_call(c->op, args.list->at, args.list->count) : args;
}

static void plan_and_call(call *c, wk_context *context) {
  const wk_list *tensors = c->tensors.list;
  wk_executor *executor = wk_executor_new(wk_planner_new(&c->callable, 1));
  if (!executor) return;
  if (c->too_large) {
    wk_executor_prepare(executor, context, tensors->at, tensors->count);
    return;
  }
  const wk_list *results = wk_executor_run(executor, context, tensors->at, tensors->count);
  for (int i = 0; results && i < results->count; i++) wk_fuzz_touch(results->at[i]);
  wk_fuzz_forgive();
  wk_box result = call_on(&c->callable, tensors->at, tensors->count);
  WK_FUZZ_REQUIRE(wk_box_ok(result) || wk_failed());
  wk_fuzz_touch(result);
}

void wk_fuzz_operator(wk_blob *input) {
  wk_box text = wk_box_string((const char *)input->data, input->size);
  call *c = wk_box_ok(text) ? wk_object_new(sizeof *c, NULL) : NULL;
  if (!c) return;
  c->callable.call = call_on;
  c->at = text.string->text;
  if (read_call(c)) plan_and_call(c, wk_context_current());
}

/* ---- Mutation ---- */

/* The length of the word or number that starts at `at`; 0 if none does. */
static size_t word_length(const char *at) {
  size_t length = 0;
  if (!strchr(" [=", at[-1])) return 0;
  while (isalnum((unsigned char)at[length]) || (at[length] && strchr("-.", at[length]))) length++;
  return at[length] == '=' ? 0 : length;
}

/* What is to stand for a word, or to follow a closing bracket. */
static void write_other(wk_text *out, wk_fuzz_dice *dice, const char *word, size_t length) {
  static const char *const others[] = {"nan", "inf", "-inf", "1e300", "-1e19", "0.0", "None", ""};
  long long number = wk_fuzz_other_int(dice, strtoll(word, NULL, 10));
  int dtype = wk_fuzz_roll(dice, WK_DTYPE_LIMIT), way = wk_fuzz_roll(dice, 12);
  if (*word == ']' && way < 6) {
    wk_text_printf(out, "]:[%lld %s]", number, way ? "1" : others[wk_fuzz_roll(dice, 5)]);
  } else if (*word == ']') {
    wk_text_printf(out, "]/[");
    for (int count = way - 5; count > 0; count--)
      wk_text_printf(out, "%lld ", wk_fuzz_roll(dice, 3) ? wk_fuzz_roll(dice, 9) : number);
    wk_text_printf(out, "]");
  } else if (word[length] == '[') {
    wk_text_printf(out, "%s", wk_dtype_name(wk_dtype_is_valid(dtype) ? (wk_dtype)dtype : WK_INT64));
  } else if (*word == 'T' || *word == 'F') {
    wk_text_printf(out, "%s", *word == 'T' ? "False" : "True");
  } else if (way == 0 || memchr(word, '.', length)) {
    wk_text_printf(out, "%s", others[wk_fuzz_roll(dice, WK_COUNT(others))]);
  } else {
    wk_text_printf(out, "%.*s %lld", way == 1 ? (int)length : 0, word, number);
  }
}

/* Replaces a word, and often its twins, so that sizes and dtypes which agreed still do. */
wk_blob *wk_fuzz_mutate_call(wk_blob *input, wk_fuzz_dice *dice) {
  const char *text = wk_unbox_string(wk_box_string((const char *)input->data, input->size), NULL);
  if (!text || strlen(text) < 2 || wk_fuzz_roll(dice, 16) == 0) return NULL;
  const char *word = NULL;
  size_t length = 0;
  for (int tries = 0; length == 0; tries++) {
    if (tries == 100) return NULL;
    word = text + 1 + wk_fuzz_roll(dice, (int)strlen(text) - 1);
    length = *word == ']' ? (size_t)wk_fuzz_roll(dice, 2) : word_length(word);
  }
  wk_text other = {0}, out = {0};
  write_other(&other, dice, word, length);
  int twins = *word == ']' ? 0 : wk_fuzz_roll(dice, 3); /* none, half or all */
  for (const char *at = text; *at;) {
    bool is_twin = at > text && word_length(at) == length && memcmp(at, word, length) == 0;
    bool replaced = at == word || (is_twin && wk_fuzz_roll(dice, 2) < twins);
    wk_text_append(&out, replaced ? wk_text_string(&other) : at, replaced ? other.length : 1);
    at += replaced ? length : 1;
  }
  wk_blob *changed = wk_blob_copy(wk_text_string(&out), out.length);
  wk_text_free(&other);
  wk_text_free(&out);
  return changed;
}
