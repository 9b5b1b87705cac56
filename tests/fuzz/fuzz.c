/* The list of targets, and what they share. */
#include "fuzz.h"

#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "formats/bytes.h"
#include "program/startup.h"

const wk_fuzz_target wk_fuzz_targets[] = {
    {"zip", wk_fuzz_zip_file},
    {"pickle", wk_fuzz_pickle},
    {"npy", wk_fuzz_npy},
    {"safetensors", wk_fuzz_safetensors},
    {"schema", wk_fuzz_schema},
    {"expression", wk_fuzz_expression},
    {"script", wk_fuzz_script, wk_fuzz_mutate_source},
    {"pt2", wk_fuzz_program, wk_fuzz_mutate_archive},
    {"torchscript", wk_fuzz_program, wk_fuzz_mutate_archive},
    {"operator", wk_fuzz_operator, wk_fuzz_mutate_call},
    {0},
};

enum { MEMORY_PER_INPUT = 8 << 20, STEPS_PER_RUN = 20000, MOST_GROWING_RUNS = 4 };

void wk_fuzz_abort(const char *broken_promise) {
  fprintf(stderr, "SUMMARY: broken promise: %s\n%s\n", broken_promise, wk_error_message());
  abort();
}

void wk_fuzz_forgive(void) {
  WK_FUZZ_REQUIRE(wk_error_status() != WK_ERR_INTERNAL);
  wk_error_take(NULL);
}

/* Returns whether Wick then holds more blocks than before. */
static bool run_once(const wk_fuzz_target *target, const uint8_t *data, size_t size) {
  int64_t live = wk_memory_live_blocks();
  /* What is in use lasts as long as the process: types, and compiled decompositions. */
  wk_memory_set_limit(wk_memory_used() + MEMORY_PER_INPUT);
  wk_scope scope = wk_scope_begin();
  wk_blob *input = wk_blob_copy(data, size);
  wk_context context = {0}, *outer = wk_context_swap(&context);
  wk_fuzz_confine(&context, &(int){0});
  if (input) target->run(input);
  wk_context_swap(outer);
  wk_fuzz_forgive();
  wk_scope_end(scope, NULL);
  wk_memory_set_limit(0);
  return wk_memory_live_blocks() > live;
}

/* Far cheaper than LeakSanitizer, which would search the heap after each first use. */
void wk_fuzz_run(const wk_fuzz_target *target, const uint8_t *data, size_t size) {
  wk_startup();
  for (int runs = 1; run_once(target, data, size); runs++)
    if (runs == MOST_GROWING_RUNS) wk_fuzz_abort("nothing leaks");
}

static void touch_tensor(const wk_tensor *tensor) {
  int64_t bytes = wk_geometry_span(&tensor->geo) * wk_dtype_size(tensor->geo.dtype);
  const volatile char *first = wk_tensor_address(tensor);
  if (bytes > 0) (void)(first[0] + first[bytes - 1]);
}

/* A value may hold one container many times over, so the walk has a budget. */
static void touch(wk_box value, int *budget) {
  if (value.kind == WK_BOX_TENSOR && !value.tensor->wrapper) touch_tensor(value.tensor);
  const wk_list *items = wk_box_children(value);
  for (int i = 0; items && i < items->count && --*budget > 0; i++) touch(items->at[i], budget);
}

void wk_fuzz_touch(wk_box value) { touch(value, &(int){1000}); }

static void ignore_line(void *user, const char *text, size_t length) {
  (void)user, (void)text, (void)length;
}

static bool is_out_of_steps(void *steps) { return ++*(int *)steps > STEPS_PER_RUN; }

void wk_fuzz_confine(wk_context *context, int *steps) {
  context->print = ignore_line;
  context->watch.poll = is_out_of_steps;
  context->watch.poll_user = steps;
  wk_watch_start(&context->watch);
}

int wk_fuzz_roll(wk_fuzz_dice *dice, int count) {
  dice->state = dice->state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (int)((dice->state >> 33) % (uint64_t)count);
}

int64_t wk_fuzz_other_int(wk_fuzz_dice *dice, int64_t old) {
  static const int edges[] = {4, 6, 16, 20, 30, 31, 31, 32, 40, 59, 60, 61, 62, 63, 63};
  uint64_t nudge = (uint64_t)wk_fuzz_roll(dice, 3) - 1;
  uint64_t edge = UINT64_C(1) << edges[wk_fuzz_roll(dice, WK_COUNT(edges))];
  switch (wk_fuzz_roll(dice, 8)) {
    case 0: return 0;
    case 1: return (int64_t)((uint64_t)old + nudge);
    case 2:
    case 3: return wk_fuzz_roll(dice, 16) - 3;
    case 4: return (int64_t)(nudge - edge);
    default: return (int64_t)(edge + nudge);
  }
}

static void describe_member(wk_text *out, const char *name, uint32_t checksum, size_t size) {
  wk_field_append(out, 0, 2); /* version */
  wk_field_append(out, 0, 8); /* flags, method, time and date */
  wk_field_append(out, checksum, 4);
  wk_field_append(out, size, 4);
  wk_field_append(out, size, 4);
  wk_field_append(out, strlen(name), 4); /* and no extra field */
}

void wk_fuzz_zip_add(wk_fuzz_zip *zip, const char *name, const void *data, size_t size) {
  uint32_t checksum = libdeflate_crc32(0, data, size);
  wk_text_append(&zip->directory, "PK\1\2\0\0", 6);
  describe_member(&zip->directory, name, checksum, size);
  wk_field_append(&zip->directory, 0, 2); /* comment length */
  wk_field_append(&zip->directory, 0, 8); /* disk and attributes */
  wk_field_append(&zip->directory, zip->members.length, 4);
  wk_text_printf(&zip->directory, "%s", name);

  wk_text_printf(&zip->members, "PK\3\4");
  describe_member(&zip->members, name, checksum, size);
  wk_text_printf(&zip->members, "%s", name);
  wk_text_append(&zip->members, data, size);
  zip->count++;
}

wk_blob *wk_fuzz_zip_finish(wk_fuzz_zip *zip) {
  wk_text *out = &zip->members;
  size_t offset = out->length;
  wk_text_append(out, zip->directory.data, zip->directory.length);
  wk_text_append(out, "PK\5\6\0\0\0\0", 8);
  wk_field_append(out, (uint64_t)zip->count << 16 | (uint64_t)zip->count, 4);
  wk_field_append(out, zip->directory.length, 4);
  wk_field_append(out, offset, 6); /* and no comment */
  wk_blob *blob = wk_failed() ? NULL : wk_blob_copy(out->data, out->length);
  wk_text_free(&zip->members);
  wk_text_free(&zip->directory);
  return blob;
}
