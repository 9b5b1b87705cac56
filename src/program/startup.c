/* Installs the library's primitives and decompositions, once. */
#include "program/startup.h"

#include "autograd/autograd.h"
#include "base/system.h"
#include "script/script.h"

/* Written by the build, from the tables that it finds under src/. */
extern const wk_primitive *const wk_primitive_tables[];

static void install(void) {
  static const wk_built_ins built_ins = {wk_primitive_tables, wk_built_in_has_decomposition,
                                         wk_built_in_compile_decomposition};
  wk_dispatch_install(&built_ins);
  wk_dispatch_install_autograd(wk_autograd_layer);
}

void wk_startup(void) {
  static wk_once once = WK_ONCE_INIT;
  wk_call_once(&once, install);
}
