/* The public calls of operators: the dispatcher's, after start-up and checks on C's arguments. */
#include "base/float_mode.h"
#include "dispatch/dispatch.h"
#include "prims/generator.h"
#include "program/api.h"
#include "program/startup.h"

static const wk_op *find(const char *name) {
  if (wk_failed() || !wk_api_require(name, "name")) return NULL;
  wk_startup();
  return wk_op_find(name);
}

static bool check_arguments(const char *name, const wk_box *args, int count) {
  if (count < 0) return wk_fail(WK_ERR_ARGUMENT, "%s: the argument count is %d", name, count);
  if (count > 0 && !wk_api_require(args, "args")) return false;
  for (int i = 0; i < count; i++)
    if (!wk_box_ok(args[i]))
      return wk_fail(WK_ERR_ARGUMENT, "%s: argument %d is NULL or invalid; WK_NONE leaves one out",
                     name, i);
  return true;
}

static wk_box call(const wk_op *op, const wk_box *args, int count, const char *const *keywords) {
  wk_float_guard guard;
  wk_float_guard_enter(&guard);
  wk_box result =
      keywords ? wk_op_call_keywords(op, args, keywords, count) : wk_op_call(op, args, count);
  wk_float_guard_leave(&guard);
  return result;
}

wk_box wk_operator_call_keywords(const char *name, const wk_box *args, int count,
                                 const char *const *keywords) {
  const wk_op *op = find(name);
  return op && check_arguments(name, args, count) ? call(op, args, count, keywords) : WK_INVALID;
}

wk_box wk_operator_call(const char *name, const wk_box *args, int count) {
  return wk_operator_call_keywords(name, args, count, NULL);
}

wk_box wk_operator_call_cached(void **cache, const char *name, const wk_box *args, int count) {
  if (!wk_api_require(cache, "cache")) return WK_INVALID;
  /* The caller's C99 or C++ cannot declare the cache _Atomic. */
  const wk_op *op = __atomic_load_n(cache, __ATOMIC_ACQUIRE);
  if (!op && (op = find(name))) __atomic_store_n(cache, (void *)op, __ATOMIC_RELEASE);
  return op && check_arguments(name, args, count) ? call(op, args, count, NULL) : WK_INVALID;
}

wk_pool *wk_thread_set_pool(wk_pool *pool) {
  wk_context *context = wk_context_current();
  wk_pool *before = context->pool;
  context->pool = pool;
  return before;
}

void wk_thread_seed(uint64_t seed) { wk_generator_seed(&wk_context_current()->generator, seed); }
