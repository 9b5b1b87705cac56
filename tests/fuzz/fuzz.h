/* Fuzz targets: each gives any bytes to one reader, and then uses what was read. Refusing them is
 * fine. A crash, a leak, a hang, WK_ERR_INTERNAL or a failed WK_FUZZ_REQUIRE is a finding. */
#pragma once

#include "base/error.h"
#include "base/file.h"
#include "dispatch/context.h"
#include "tensor/box.h"

/* What a mutator draws on. */
typedef struct wk_fuzz_dice {
  uint64_t state;
  size_t (*change_bytes)(uint8_t *data, size_t size, size_t capacity); /* libFuzzer's own way */
} wk_fuzz_dice;

/* From 0 to count - 1. */
int wk_fuzz_roll(wk_fuzz_dice *dice, int count);
/* Another integer: a near one, a small one, or one at the edge of some type. */
int64_t wk_fuzz_other_int(wk_fuzz_dice *dice, int64_t old);

typedef struct wk_fuzz_target {
  const char *name;
  /* Runs in a scope, and may leave an error pending. */
  void (*run)(wk_blob *input);
  /* Optional. A changed copy that keeps the input's structure; NULL to have its bytes changed. */
  wk_blob *(*mutate)(wk_blob *input, wk_fuzz_dice *dice);
} wk_fuzz_target;

/* Ends with a zeroed one. */
extern const wk_fuzz_target wk_fuzz_targets[];

/* Under a memory limit. It aborts at a finding. */
void wk_fuzz_run(const wk_fuzz_target *target, const uint8_t *data, size_t size);

#define WK_FUZZ_REQUIRE(condition) ((condition) ? (void)0 : wk_fuzz_abort(#condition))
_Noreturn void wk_fuzz_abort(const char *broken_promise);

/* Clears the pending error, which must not be a fault of Wick's own. */
void wk_fuzz_forgive(void);
/* Reads the ends of each tensor in a value, for the sanitizer to check. */
void wk_fuzz_touch(wk_box value);

/* Silences a context, and cancels its run after so many `steps`. Unlike a deadline, that ends an
 * input at the same place on every machine. */
void wk_fuzz_confine(wk_context *context, int *steps);
/* Loads a program, and runs it with a plan and without. `entry` may be NULL. */
void wk_fuzz_entry(wk_blob *input, const char *entry);

/* Builds a zip of stored members in memory. Start from {0}, and always finish. */
typedef struct wk_fuzz_zip {
  wk_text members, directory;
  int count;
} wk_fuzz_zip;
void wk_fuzz_zip_add(wk_fuzz_zip *zip, const char *name, const void *data, size_t size);
wk_blob *wk_fuzz_zip_finish(wk_fuzz_zip *zip);

void wk_fuzz_zip_file(wk_blob *input);
void wk_fuzz_pickle(wk_blob *input);
void wk_fuzz_npy(wk_blob *input);
void wk_fuzz_safetensors(wk_blob *input);
void wk_fuzz_schema(wk_blob *input);
void wk_fuzz_expression(wk_blob *input);
void wk_fuzz_script(wk_blob *input);
void wk_fuzz_program(wk_blob *input);
void wk_fuzz_operator(wk_blob *input);

wk_blob *wk_fuzz_mutate_archive(wk_blob *input, wk_fuzz_dice *dice);
wk_blob *wk_fuzz_mutate_source(wk_blob *input, wk_fuzz_dice *dice);
wk_blob *wk_fuzz_mutate_call(wk_blob *input, wk_fuzz_dice *dice);
