#include "support.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/cpu.h"
#include "base/memory.h"
#include "program/startup.h"
#include "tensor/number.h"

static wk_scope test_scope;
static uint64_t random_state;

int wk_test_setup(void **state) {
  wk_startup();
  wk_error_take(NULL);
  random_state = 0;
  test_scope = wk_scope_begin();
  return 0;
}

int wk_test_teardown(void **state) {
  wk_scope_end(test_scope, NULL);
  return wk_test_succeeded() ? 0 : -1;
}

/* SplitMix64. */
static uint64_t random_bits(void) {
  uint64_t bits = random_state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

int64_t wk_test_int(int64_t low, int64_t high) {
  return low + (int64_t)(random_bits() % (uint64_t)(high - low + 1));
}

double wk_test_real(void) { return (double)(random_bits() >> 11) * 0x1p-52 - 1; }

static void *element(const wk_tensor *tensor, int64_t position) {
  int64_t offset = 0;
  for (int d = tensor->geo.rank - 1; d >= 0; position /= tensor->geo.sizes[d--])
    offset += position % tensor->geo.sizes[d] * tensor->geo.strides[d];
  return (char *)wk_tensor_address(tensor) + offset * wk_dtype_size(tensor->geo.dtype);
}

static wk_box random_number(wk_dtype dtype) {
  if (dtype == WK_BOOL) return wk_box_int(wk_test_int(0, 1));
  if (wk_dtype_is_exact(dtype)) return wk_box_int(wk_test_int(-9, 9));
  double real = wk_test_real();
  return wk_dtype_is_complex(dtype) ? wk_box_complex(real, wk_test_real()) : wk_box_float(real);
}

/* Random where `values` is NULL. */
wk_tensor *wk_test_tensor(wk_dtype dtype, int rank, const int64_t *sizes, const double *values) {
  wk_tensor *tensor = wk_tensor_host(dtype, rank, sizes);
  int64_t count = tensor ? wk_tensor_numel(tensor) : 0;
  for (int64_t i = 0; i < count; i++)
    wk_element_store(dtype, (char *)tensor->storage->data + i * wk_dtype_size(dtype),
                     values ? wk_box_float(values[i]) : random_number(dtype));
  return tensor;
}

wk_tensor *wk_test_random(wk_dtype dtype, int rank, const int64_t *sizes) {
  return wk_test_tensor(dtype, rank, sizes, NULL);
}

double wk_test_at(const wk_tensor *tensor, int64_t position) {
  return wk_unbox_real(wk_element_load(tensor->geo.dtype, element(tensor, position)));
}

static bool reals_close(double got, double want, double tolerance) {
  if (!isfinite(want)) return got == want || (isnan(got) && isnan(want));
  return fabs(got - want) <= tolerance * (1 + fabs(want));
}

static bool elements_close(wk_box got, wk_box want, double tolerance) {
  if (want.kind == WK_BOX_BOOL || want.kind == WK_BOX_INT) return wk_box_same(got, want);
  return reals_close(got.parts[0], want.parts[0], tolerance) &&
         (want.kind != WK_BOX_COMPLEX || reals_close(got.parts[1], want.parts[1], tolerance));
}

bool wk_test_close(const wk_tensor *got, const wk_tensor *want, double tolerance) {
  if (!wk_test_succeeded() || !got || !want) return false;
  wk_dtype dtype = want->geo.dtype;
  if (got->geo.dtype != dtype || !wk_geometry_same_sizes(&got->geo, &want->geo)) {
    print_error("got %s%s, want %s%s\n", wk_dtype_name(got->geo.dtype),
                wk_sizes_text(&got->geo).text, wk_dtype_name(dtype),
                wk_sizes_text(&want->geo).text);
    return false;
  }
  for (int64_t i = 0, count = wk_tensor_numel(want); i < count; i++) {
    if (elements_close(wk_element_load(dtype, element(got, i)),
                       wk_element_load(dtype, element(want, i)), tolerance))
      continue;
    print_error("element %" PRId64 " of %s%s is %.9g, want %.9g (%s)\n", i, wk_dtype_name(dtype),
                wk_sizes_text(&want->geo).text, wk_test_at(got, i), wk_test_at(want, i),
                wk_isa_name(wk_isa_current()));
    return false;
  }
  return true;
}

bool wk_test_failed_with(const char *words) {
  const char *message;
  if (wk_error_take(&message) != WK_OK && strstr(message, words)) return true;
  print_error("want an error with \"%s\", got \"%s\"\n", words, message);
  return false;
}

bool wk_test_succeeded(void) {
  const char *message;
  if (wk_error_take(&message) == WK_OK) return true;
  print_error("%s\n", message);
  return false;
}

void wk_test_each_isa(void (*check)(void)) {
  wk_isa before = wk_isa_current();
  for (wk_isa isa = 0; isa < WK_ISA_COUNT; isa++) {
    if (!wk_isa_available(isa)) continue;
    assert_true(wk_isa_select(wk_isa_name(isa)));
    wk_scope scope = wk_scope_begin();
    check();
    wk_scope_end(scope, NULL);
  }
  assert_true(wk_isa_select(wk_isa_name(before)));
}

void wk_test_each_integer_isa(void (*check)(void)) {
  wk_test_each_isa(check);
  if (!wk_isa_has_dot_products(wk_isa_current())) return;
  wk_isa_hide_dot_products(true);
  wk_test_each_isa(check);
  wk_isa_hide_dot_products(false);
}

/* Whether the allocation was reached. */
static bool run_failing(void (*work)(void *context), void *context, int64_t nth) {
  wk_scope scope = wk_scope_begin();
  wk_memory_fault_arm(nth);
  work(context);
  bool injected = wk_memory_fault_disarm();
  wk_scope_end(scope, NULL);
  return injected;
}

void wk_test_each_allocation_failure(void (*work)(void *context), void *context) {
  /* A first, whole run fills the caches that last as long as the process. */
  run_failing(work, context, INT32_MAX);
  assert_succeeded();
  int64_t live = wk_memory_live_blocks();
  for (int64_t nth = 0; run_failing(work, context, nth); nth++) {
    const char *message;
    if (wk_error_take(&message) != WK_ERR_MEMORY)
      fail_msg("failing allocation %" PRId64 " gave \"%s\"", nth, message);
    if (wk_memory_live_blocks() != live) fail_msg("failing allocation %" PRId64 " leaked", nth);
  }
  assert_succeeded();
}
