#include "dispatch/operator.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/map.h"
#include "base/system.h"
#include "base/vector.h"
#include "dispatch/catalog.h"
#include "dispatch/dispatch.h"
#include "dispatch/implementation.h"

/* Either the definition of `op`, or an object in one of its slots. */
struct wk_handle {
  wk_op *op;
  wk_op_slot slot;
  void *object;
  wk_handle *older;
};

static struct {
  wk_mutex mutex;
  wk_built_ins built_ins;
  wk_map by_name;
  wk_map primitives; /* by name; filled when the first record is made */
  /* Operators defined at run time. Graphs may point to one after its handle is released, so it then
   * leaves `by_name` but stays here. */
  WK_VECTOR(wk_op *) defined;
  wk_arena arena;
  _Atomic uint64_t generation;
} table = {.mutex = WK_MUTEX_INIT};

void wk_dispatch_install(const wk_built_ins *built_ins) { table.built_ins = *built_ins; }

uint64_t wk_dispatch_generation(void) { return table.generation; }

void wk_dispatch_invalidate(void) { table.generation++; }

/* The functions from here to wk_op_lookup hold the mutex. */

static bool index_primitives(void) {
  if (table.primitives.count > 0) return true;
  for (const wk_primitive *const *rows = table.built_ins.primitives; rows && *rows; rows++) {
    for (const wk_primitive *row = *rows; row->name; row++) {
      if (wk_map_put(&table.primitives, row->name, strcspn(row->name, "("), (void *)row)) continue;
      wk_map_free(&table.primitives);
      return false;
    }
  }
  return true;
}

static wk_op *add_record(const char *text, size_t length, unsigned facts) {
  if (!index_primitives()) return NULL;
  wk_scope scope = wk_scope_begin();
  wk_schema *schema = wk_schema_parse(text, length);
  wk_op *op = schema ? WK_ARENA_NEW(&table.arena, wk_op) : NULL;
  if (op && wk_map_put(&table.by_name, schema->name, strlen(schema->name), op)) {
    op->schema = wk_retain(schema);
    op->facts = facts;
    op->primitive = wk_map_get(&table.primitives, schema->name, strlen(schema->name));
    if (op->primitive) op->facts |= op->primitive->facts;
  } else {
    op = NULL;
  }
  wk_scope_end(scope, NULL);
  return op;
}

static wk_op *record_of(const wk_catalog_entry *entry) {
  wk_op *op = wk_map_get(&table.by_name, entry->schema, entry->name_length);
  return op ? op : add_record(entry->schema, entry->length, entry->facts);
}

typedef struct search {
  size_t name_length;
  const wk_op **found;
  int count;
} search;

static bool take_exact_name(void *context, const wk_catalog_entry *entry) {
  search *s = context;
  if (entry->name_length != s->name_length) return true;
  *s->found = record_of(entry);
  return false;
}

static bool add_found(search *s, const wk_op *op) {
  if (s->count == WK_MAX_OVERLOADS)
    wk_fail(WK_ERR_UNSUPPORTED, "an operator has at most %d overloads", WK_MAX_OVERLOADS);
  if (!op || s->count == WK_MAX_OVERLOADS) {
    s->count = -1;
    return false;
  }
  s->found[s->count++] = op;
  return true;
}

static bool take_overload(void *context, const wk_catalog_entry *entry) {
  return add_found(context, record_of(entry));
}

static const wk_op *lookup(const char *name) {
  const wk_op *op = wk_map_get(&table.by_name, name, strlen(name));
  if (!op)
    wk_catalog_visit(name, table.built_ins.primitives, take_exact_name,
                     &(search){strlen(name), &op});
  return op;
}

const wk_op *wk_op_lookup(const char *name) {
  wk_lock(&table.mutex);
  const wk_op *op = lookup(name);
  wk_unlock(&table.mutex);
  return op;
}

const wk_op *wk_op_find(const char *name) {
  const wk_op *op = wk_op_lookup(name);
  return op ? op : wk_fail_null(WK_ERR_UNSUPPORTED, "unknown operator %s", name);
}

static int compare_names(const void *a, const void *b) {
  return strcmp((*(const wk_op *const *)a)->schema->name, (*(const wk_op *const *)b)->schema->name);
}

int wk_op_overloads(const char *base_name, const wk_op *found[WK_MAX_OVERLOADS]) {
  search s = {.found = found};
  wk_lock(&table.mutex);
  wk_catalog_visit(base_name, table.built_ins.primitives, take_overload, &s);
  for (int i = 0; s.count >= 0 && i < table.defined.count; i++) {
    const wk_op *op = table.defined.at[i];
    if (strcmp(op->schema->base_name, base_name) == 0 && lookup(op->schema->name) == op)
      add_found(&s, op);
  }
  wk_unlock(&table.mutex);
  if (s.count > 1) qsort(found, (size_t)s.count, sizeof(const wk_op *), compare_names);
  return s.count;
}

void *wk_op_attached(const wk_op *op, wk_op_slot slot) {
  if (!atomic_load_explicit(&op->registered[slot], memory_order_relaxed)) return NULL;
  wk_lock(&table.mutex);
  const wk_handle *newest = op->registered[slot];
  void *object = newest ? wk_retain(newest->object) : NULL;
  wk_unlock(&table.mutex);
  return wk_scope_adopt(object);
}

bool wk_op_has_built_in(const wk_op *op) {
  return op->built_in ||
         (table.built_ins.has_decomposition && table.built_ins.has_decomposition(op));
}

wk_callable *wk_op_built_in(const wk_op *op) {
  wk_callable *known = op->built_in;
  if (known) return known;
  wk_callable *compiled = table.built_ins.compile_decomposition(op);
  /* Two threads may both compile it. The first to finish is kept. */
  if (compiled && atomic_compare_exchange_strong(&((wk_op *)op)->built_in, &known, compiled))
    return wk_retain(compiled);
  return known;
}

bool wk_op_is_implemented(const wk_op *op) {
  return op->primitive || wk_op_is_replaced(op) || wk_op_can_decompose(op);
}

static bool check_name(const char *name, size_t length) {
  const char *at = wk_after_identifier(name);
  if (at) at = strncmp(at, "::", 2) == 0 ? wk_after_identifier(at + 2) : NULL;
  if (at && *at == '.') at = wk_after_identifier(at + 1);
  return at == name + length ||
         wk_fail(WK_ERR_ARGUMENT,
                 "the operator name '%.*s' is not of the form namespace::name[.overload]",
                 (int)length, name);
}

bool wk_op_check_name(const char *name) { return check_name(name, strlen(name)); }

/* A schema that is defined again gets its old record back, so its graphs work again. */
static wk_op *revive(const char *text) {
  for (int i = 0; i < table.defined.count; i++) {
    wk_op *op = table.defined.at[i];
    const char *name = op->schema->name;
    if (strcmp(op->schema->text, text) == 0)
      return wk_map_put(&table.by_name, name, strlen(name), op) ? op : NULL;
  }
  return NULL;
}

static wk_op *define(const char *text) {
  text += strspn(text, " ");
  size_t name_length = strcspn(text, "(");
  while (name_length > 0 && text[name_length - 1] == ' ') name_length--;
  wk_schema *schema = check_name(text, name_length) ? wk_schema_parse(text, strlen(text)) : NULL;
  if (!schema) return NULL;
  if (lookup(schema->name))
    return wk_fail_null(WK_ERR_ARGUMENT, "the operator %s is already defined", schema->name);
  wk_op *op = wk_failed() ? NULL : revive(text);
  if (op || wk_failed() || !WK_RESERVE(&table.defined, table.defined.count + 1)) return op;
  op = add_record(text, strlen(text), WK_OP_USER_DEFINED);
  if (op) table.defined.at[table.defined.count++] = op;
  return op;
}

wk_handle *wk_op_define(const char *schema) {
  wk_handle *handle = WK_NEW(wk_handle);
  if (!handle) return NULL;
  wk_scope scope = wk_scope_begin();
  wk_lock(&table.mutex);
  handle->op = define(schema);
  table.generation++;
  wk_unlock(&table.mutex);
  wk_scope_end(scope, NULL);
  if (handle->op) return handle;
  wk_free(handle);
  return NULL;
}

wk_handle *wk_op_attach(const wk_op *op, wk_op_slot slot, void *object) {
  wk_handle *handle = op && object ? WK_NEW(wk_handle) : NULL;
  if (!handle) return NULL;
  wk_lock(&table.mutex);
  *handle = (wk_handle){(wk_op *)op, slot, wk_retain(object), op->registered[slot]};
  handle->op->registered[slot] = handle;
  table.generation++;
  wk_unlock(&table.mutex);
  return handle;
}

static void detach(wk_handle *handle) {
  wk_handle *newer = handle->op->registered[handle->slot];
  if (newer == handle) {
    handle->op->registered[handle->slot] = handle->older;
    return;
  }
  while (newer->older != handle) newer = newer->older;
  newer->older = handle->older;
}

void wk_handle_release(wk_handle *handle) {
  if (!handle) return;
  const char *name = handle->op->schema->name;
  wk_lock(&table.mutex);
  if (handle->object)
    detach(handle);
  else
    wk_map_remove(&table.by_name, name, strlen(name));
  table.generation++;
  wk_unlock(&table.mutex);
  wk_release(handle->object);
  wk_free(handle);
}
