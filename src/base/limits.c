#include "base/limits.h"

#include "base/error.h"
#include "base/system.h"

bool wk_check_stack(const char *what) {
  return wk_stack_has_room() ||
         wk_fail(WK_ERR_UNSUPPORTED, "%s are nested too deeply for this thread's stack", what);
}

bool wk_may_nest(int depth, int limit, const char *what) {
  if (depth < limit) return wk_check_stack(what);
  return wk_fail(WK_ERR_UNSUPPORTED, "%s are nested too deeply: the limit is %d", what, limit);
}
