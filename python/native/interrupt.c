/* Stopping a call that runs without the GIL: on Ctrl-C, and on Model.cancel().
 *
 * No Python code runs in the middle of a call, where a handler could find the model locked and its
 * state half written. So only Python's own handler of SIGINT, which just raises, stops a call. */
#include "binding.h"

#include <signal.h>
#include <unistd.h>

#include "base/system.h"

/* Taking the GIL may wait for another thread's turn, so it is done seldom. */
enum { LOOK_EVERY_NS = 50 * 1000 * 1000 };

static bool sigint_raises(void) {
  PyObject *module = PyImport_AddModule("_signal");
  PyObject *own = module ? PyObject_GetAttrString(module, "default_int_handler") : NULL;
  PyObject *installed = own ? PyObject_CallMethod(module, "getsignal", "i", SIGINT) : NULL;
  bool raises = installed && installed == own;
  Py_XDECREF(installed);
  Py_XDECREF(own);
  PyErr_Clear();
  return raises;
}

/* The signal stays pending, and raises once the call has unwound. */
static bool is_interrupted(void) {
  if (gettid() != getpid()) return false;
  PyGILState_STATE state = PyGILState_Ensure();
  bool arrived = PyOS_InterruptOccurred(), stops = arrived && sigint_raises();
  if (arrived) PyErr_SetInterrupt();
  PyGILState_Release(state);
  return stops;
}

bool py_call_must_stop(void *user) {
  py_call *call = user;
  if (atomic_load_explicit(call->cancels, memory_order_relaxed) != call->cancels_at_start)
    return true;
  int64_t now = wk_coarse_clock_ns();
  if (call->last_look_ns == 0) call->last_look_ns = now;
  /* A thread that forks has the GIL, and waits for this one's locks. */
  if (now - call->last_look_ns < LOOK_EVERY_NS || wk_holds_lock()) return false;
  call->last_look_ns = now;
  return is_interrupted();
}
