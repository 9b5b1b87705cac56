/* The public calls that register operators' parts, effects and classes. */
#include "program/library.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "autograd/derivative.h"
#include "dispatch/effect.h"
#include "dispatch/foreign.h"
#include "program/api.h"
#include "script/module.h"

wk_status wk_library_new(wk_library **library) {
  wk_scope scope = wk_api_begin();
  if (wk_api_require(library, "library")) *library = WK_NEW(wk_library);
  return wk_api_end(scope);
}

void wk_library_truncate(wk_library *library, int count) {
  while (library->registrations.count > count)
    wk_registration_release(library->registrations.at[library->registrations.count - 1]);
}

void wk_library_free(wk_library *library) {
  if (!library) return;
  wk_library_truncate(library, 0);
  wk_free(library->registrations.at);
  wk_free(library);
}

wk_registration *wk_library_keep(wk_library *library, wk_registration made) {
  if (!made.handle && !made.object && !made.shared_object) return NULL;
  wk_registration *kept = WK_NEW(wk_registration);
  if (!kept || !WK_PUSH(&library->registrations, kept)) {
    wk_handle_release(made.handle);
    wk_free(kept);
    return NULL;
  }
  *kept = made;
  kept->library = library;
  wk_retain(kept->object);
  return kept;
}

void wk_registration_release(wk_registration *handle) {
  if (!handle) return;
  wk_registration **all = handle->library->registrations.at;
  int count = --handle->library->registrations.count, at = count;
  while (all[at] != handle) at--;
  for (; at < count; at++) all[at] = all[at + 1];
  wk_handle_release(handle->handle);
  wk_release(handle->object);
  wk_free(handle);
}

wk_status wk_library_finish(wk_scope scope, wk_library *library, wk_registration made,
                            wk_registration **handle) {
  wk_registration *kept = wk_library_keep(library, made);
  if (handle) *handle = kept;
  return wk_api_end(scope);
}

static const wk_op *find(const char *name) {
  if (!wk_api_require(name, "name") || !wk_op_check_name(name)) return NULL;
  const wk_op *op = wk_overload_lookup(name);
  return op ? op : wk_fail_null(WK_ERR_ARGUMENT, "the operator %s is not defined", name);
}

wk_status wk_library_define(wk_library *library, const char *schema, wk_registration **handle) {
  wk_scope scope = wk_api_begin();
  bool ok = wk_api_require(library, "library") && wk_api_require(schema, "schema");
  return wk_library_finish(scope, library,
                           (wk_registration){.handle = ok ? wk_op_define(schema) : NULL}, handle);
}

const wk_op *wk_library_find_operator(const wk_library *library, const char *name,
                                      wk_function *function) {
  if (!function) return wk_fail_null(WK_ERR_ARGUMENT, "the function to register is NULL");
  return wk_api_require(library, "library") ? find(name) : NULL;
}

static wk_status attach(wk_library *library, const char *name, wk_foreign_kind kind,
                        wk_function *function, void *user, wk_registration **handle) {
  wk_scope scope = wk_api_begin();
  const wk_op *op = wk_library_find_operator(library, name, function);
  wk_callable *callable =
      op ? wk_foreign_new(kind, op, op->schema->result_type, function, user) : NULL;
  wk_op_slot slot = kind == WK_FOREIGN_RULE ? WK_SLOT_SHAPE_RULE : WK_SLOT_IMPLEMENTATION;
  return wk_library_finish(scope, library,
                           (wk_registration){.handle = wk_op_attach(op, slot, callable)}, handle);
}

wk_status wk_library_kernel(wk_library *library, const char *name, wk_function *kernel, void *user,
                            wk_registration **handle) {
  return attach(library, name, WK_FOREIGN_KERNEL, kernel, user, handle);
}

wk_status wk_library_decomposition(wk_library *library, const char *name,
                                   wk_function *decomposition, void *user,
                                   wk_registration **handle) {
  return attach(library, name, WK_FOREIGN_DECOMPOSITION, decomposition, user, handle);
}

wk_status wk_library_shape_rule(wk_library *library, const char *name, wk_function *rule,
                                void *user, wk_registration **handle) {
  return attach(library, name, WK_FOREIGN_RULE, rule, user, handle);
}

/* Appends a declaration for each word: the type, and with `named` the word. */
static void declare_each(wk_text *out, const char *type, const char *words, bool named) {
  const char *separator = "";
  for (words += strspn(words, " "); *words; words += strspn(words, " "), separator = ", ") {
    int length = (int)strcspn(words, " ");
    wk_text_printf(out, "%s%s %.*s", separator, type, named ? length : 0, words);
    words += length;
  }
}

/* The signature that a script function with those needs and gradients would have. */
static wk_schema *derivative_signature(const char *parameters, const char *needs) {
  wk_text text = {0};
  wk_text_printf(&text, "derivative(");
  declare_each(&text, "Any", needs, true);
  wk_text_printf(&text, ") -> (");
  declare_each(&text, "Tensor?", parameters, false);
  wk_text_printf(&text, ")");
  wk_schema *signature = text.failed ? NULL : wk_schema_parse(text.data, text.length);
  wk_text_free(&text);
  return signature;
}

wk_status wk_library_derivative(wk_library *library, const char *name, const char *parameters,
                                const char *needs, wk_function *derivative, void *user,
                                wk_registration **handle) {
  wk_scope scope = wk_api_begin();
  const wk_op *op = wk_library_find_operator(library, name, derivative);
  bool ok = op && wk_api_require(parameters, "parameters") && wk_api_require(needs, "needs");
  wk_schema *signature = ok ? derivative_signature(parameters, needs) : NULL;
  wk_callable *function =
      signature ? wk_foreign_new(WK_FOREIGN_RULE, op, signature->result_type, derivative, user)
                : NULL;
  wk_rule *rule = function ? wk_rule_new(op, parameters, function, signature, NULL) : NULL;
  return wk_library_finish(scope, library, (wk_registration){.handle = wk_rule_register(op, rule)},
                           handle);
}

wk_status wk_library_effect(wk_library *library, const char *name, wk_effect effect,
                            wk_registration **handle) {
  wk_scope scope = wk_api_begin();
  const wk_op *op = wk_api_require(library, "library") ? find(name) : NULL;
  return wk_library_finish(scope, library,
                           (wk_registration){.object = wk_effect_register(op, effect)}, handle);
}

wk_status wk_operator_effect(const char *name, wk_effect *effect) {
  wk_scope scope = wk_api_begin();
  const wk_op *op = wk_api_require(effect, "effect") ? find(name) : NULL;
  if (op) *effect = wk_op_effect(op);
  return wk_api_end(scope);
}

wk_status wk_library_class(wk_library *library, const wk_class *description,
                           wk_registration **handle) {
  wk_scope scope = wk_api_begin();
  wk_class chosen;
  bool ok = wk_api_require(library, "library") && wk_api_require(description, "description") &&
            wk_api_read_options(&chosen, sizeof chosen, description) &&
            wk_api_require(chosen.name, "description->name");
  return wk_library_finish(
      scope, library, (wk_registration){.object = ok ? wk_class_register(&chosen) : NULL}, handle);
}

wk_box wk_error_raise(wk_status status, const char *format, ...) {
  char text[WK_ERROR_CAPACITY] = "";
  va_list args;
  va_start(args, format);
  if (format) vsnprintf(text, sizeof text, format, args);
  va_end(args);
  return WK_FAIL_BOX(status == WK_OK ? WK_ERR_RUNTIME : status, "%s", text);
}
