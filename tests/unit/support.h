/* What the unit tests share: a scope for each test, seeded data, and assertions on tensors. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "dispatch/dispatch.h"

/* A test that runs in a scope, from a fixed seed, and must leave no error pending. */
#define WK_TEST(name) cmocka_unit_test_setup_teardown(name, wk_test_setup, wk_test_teardown)
int wk_test_setup(void **state);
int wk_test_teardown(void **state);

/* From `low` to `high`, both included; and uniform in [-1, 1). */
int64_t wk_test_int(int64_t low, int64_t high);
double wk_test_real(void);

/* Row-major tensors: uniform in [-1, 1) (integers in [-9, 9]), and from given values. */
wk_tensor *wk_test_random(wk_dtype dtype, int rank, const int64_t *sizes);
wk_tensor *wk_test_tensor(wk_dtype dtype, int rank, const int64_t *sizes, const double *values);
#define WK_VALUES(...) ((const double[]){__VA_ARGS__})

/* The element at a row-major position, whatever the strides. */
double wk_test_at(const wk_tensor *tensor, int64_t position);

/* Each prints why it is false. Dtypes and sizes must be equal, and so must NaN and infinities. */
bool wk_test_close(const wk_tensor *got, const wk_tensor *want, double tolerance);
/* Takes the pending error, whose message must contain `words`. */
bool wk_test_failed_with(const char *words);
/* Takes and prints the pending error, if there is one. */
bool wk_test_succeeded(void);

#define assert_close(got, want, tolerance) assert_true(wk_test_close(got, want, tolerance))
#define assert_failed_with(words) assert_true(wk_test_failed_with(words))
#define assert_succeeded() assert_true(wk_test_succeeded())

/* Runs `check` under each instruction set that this machine has. */
void wk_test_each_isa(void (*check)(void));
/* The same, and again without dot-product instructions if it has those. */
void wk_test_each_integer_isa(void (*check)(void));

/* Fails each allocation of `work` in turn. It must report WK_ERR_MEMORY and leak nothing. */
void wk_test_each_allocation_failure(void (*work)(void *context), void *context);
