/* An operator with no rule runs on whole tensors, on every rank. */
#include "dispatch/dispatch.h"
#include "dispatch/kernel.h"
#include "dispatch/subclass.h"
#include "dist/sharded/sharded.h"
#include "tensor/tree.h"

static bool do_nothing(const wk_call *call, const wk_frame *frame) {
  (void)call, (void)frame;
  return true;
}

static void name_operator(const wk_call *call, wk_text *out) {
  wk_text_printf(out, "%.*s has no sharded rule for its operands", (int)call->params_size,
                 (const char *)call->params);
}

/* A step that only says, in plans and profiles, why the collectives after it are there. */
static const wk_kernel note = {.name = "gather_first",
                               .flags = WK_KERNEL_ORDERED,
                               .run = do_nothing,
                               .describe = name_operator};

typedef struct fallback {
  const wk_sharded_args *args;
  bool overwrites, is_noted;
  bool is_written;      /* the argument now being gathered */
  wk_list *checked_out; /* pairs of a sharded tensor and its whole root */
} fallback;

/* Written views of one root share one copy of it. */
static wk_tensor *check_out(fallback *f, wk_tensor *tensor) {
  wk_list *pairs = f->checked_out;
  for (int i = 0; i < pairs->count; i += 2)
    if (pairs->at[i].tensor->storage == tensor->storage) return pairs->at[i + 1].tensor;
  wk_tensor *whole = wk_sharded_check_out(f->args->group, tensor, f->overwrites);
  return wk_list_append(pairs, wk_box_tensor(tensor)) && wk_list_append(pairs, wk_box_tensor(whole))
             ? whole
             : NULL;
}

static wk_box gather(void *context, wk_box leaf) {
  fallback *f = context;
  wk_group *group = f->args->group;
  wk_tensor *tensor = wk_unbox_tensor(leaf);
  if (!wk_is_sharded(tensor)) return leaf;
  wk_placement whole = wk_placement_whole(group->size);
  /* A copy into a plain tensor is how a gather is asked for. */
  if (!f->is_noted && !f->overwrites && wk_sharded_must_move(group, tensor, &whole)) {
    const char *name = f->args->op->schema->name;
    f->is_noted = wk_launch(&note, name, strlen(name), 0, NULL, 0);
  }
  return wk_box_tensor(f->is_written ? wk_sharded_window(check_out(f, tensor), tensor)
                                     : wk_sharded_localize(group, tensor, &whole));
}

wk_box wk_sharded_fall_back(const wk_sharded_args *args, bool overwrites) {
  const wk_schema *schema = args->op->schema;
  fallback f = {args, overwrites, .checked_out = wk_box_list(NULL, 0).list};
  wk_list *whole = wk_box_list(NULL, 0).list;
  for (int i = 0; i < args->count && !wk_failed(); i++) {
    f.is_written = i < schema->parameter_count && schema->parameters[i].written;
    wk_list_append(whole, wk_tree_map(args->at[i], gather, &f));
  }
  if (wk_failed()) return WK_INVALID;
  wk_box result = wk_op_call(args->op, whole->at, whole->count);
  for (int i = 0; wk_box_ok(result) && i < f.checked_out->count; i += 2)
    wk_sharded_check_in(args->group, f.checked_out->at[i].tensor, f.checked_out->at[i + 1].tensor);
  return wk_aliasing_correct(args->op, args->at, args->count, result);
}
