#include "dist/sharded/sharded.h"

#include "dispatch/dispatch.h"
#include "dispatch/kernel.h"

/* A wrapper's metadata is the group's name, and the bytes of this and of the runs or blocks. */
typedef struct header {
  wk_geometry geo; /* with zeros past its rank, since plans compare the bytes */
  int32_t kind, dim, count, is_uncut;
} header;

enum { GROUP, HEADER, PIECES };

typedef struct root {
  const wk_geometry *geo;
  wk_part part;
  bool is_uncut; /* and so the local tensor is the whole */
} root;

static root root_of(const wk_tensor *tensor, int ranks) {
  const wk_box *metadata = tensor->wrapper->metadata.list->at;
  const header *h = (const void *)metadata[HEADER].string->text;
  const void *pieces = metadata[PIECES].string->text;
  wk_placement placement = {(wk_placement_kind)h->kind, ranks, h->dim, h->count, pieces, pieces};
  return (root){&h->geo, {placement, tensor->wrapper->tensors[0]}, h->is_uncut};
}

wk_group *wk_sharded_group(wk_tensor *tensor) {
  if (!wk_is_sharded(tensor)) return NULL;
  return wk_group_find(tensor->wrapper->metadata.list->at[GROUP].string->text);
}

bool wk_sharded_is_uncut(const wk_tensor *tensor) { return root_of(tensor, 0).is_uncut; }

/* ---- The whole root, once it is known ---- */

/* Collectives are ordered, so a plan would not merge two that fetch the same root. This keeps the
 * first one's result with the outer storage, where all views find it, and only for the trace that
 * made the root. Outside a trace only partial sums have one: theirs takes no more than they do. */
typedef struct memo {
  wk_object object;
  uint64_t trace;   /* or RETIRED */
  wk_tensor *whole; /* retained */
} memo;

#define RETIRED UINT64_MAX

static void finalize_memo(void *self) { wk_release(((memo *)self)->whole); }

static memo *memo_of(const wk_tensor *tensor) {
  memo *m = tensor->storage->owner;
  return m && m->trace == wk_recorder_serial() ? m : NULL;
}

static wk_tensor *recall(const wk_tensor *tensor) {
  const memo *m = memo_of(tensor);
  return m ? wk_scope_adopt(wk_retain(m->whole)) : NULL;
}

/* For a root that may be written without the memo's being told. */
static void forget_for_good(const wk_tensor *tensor) {
  memo *m = tensor->storage->owner;
  if (!m) return;
  m->trace = RETIRED;
  wk_release(m->whole);
  m->whole = NULL;
}

/* For a root that is written or made whole. NULL forgets. A memo from outside the current trace
 * would not hear of the writes that its plan makes. */
static wk_tensor *remember(const wk_tensor *tensor, wk_tensor *whole) {
  memo *m = memo_of(tensor);
  if (!m) {
    forget_for_good(tensor);
    return whole;
  }
  wk_tensor *old = m->whole;
  m->whole = wk_retain(whole);
  wk_release(old);
  return whole;
}

/* ---- Making roots ---- */

static wk_tensor *wrap(wk_box metadata, const wk_geometry *geo, wk_tensor *local, bool has_memo) {
  static const char *const names[] = {"local"};
  if (!local || !wk_box_ok(metadata)) return NULL;
  wk_tensor *made = wk_wrapper_from_parts(
      &(wk_wrapper_parts){sizeof(wk_wrapper_parts), &wk_sharded_class, 1, names, &local, metadata,
                          wk_box_ints(geo->rank, geo->sizes), wk_box_ints(geo->rank, geo->strides),
                          wk_box_int(0), .requires_grad = wk_box_bool(false)});
  if (!made) return NULL;
  /* Views are checked against it, and must fare alike on every rank. */
  made->storage->bytes = (size_t)(wk_geometry_numel(geo) * wk_dtype_size(geo->dtype));
  if (!has_memo) return made;
  memo *m = made->storage->owner = wk_retain(wk_object_new(sizeof *m, finalize_memo));
  if (m) m->trace = wk_recorder_serial();
  return m ? made : NULL;
}

static wk_box metadata_for(const wk_group *group, const wk_geometry *geo, const wk_placement *p,
                           bool is_uncut) {
  header h = {{geo->dtype, geo->rank}, p->kind, p->dim, p->count, is_uncut};
  memcpy(h.geo.sizes, geo->sizes, (size_t)geo->rank * sizeof(int64_t));
  memcpy(h.geo.strides, geo->strides, (size_t)geo->rank * sizeof(int64_t));
  bool is_grid = p->kind == WK_PLACED_GRID;
  const char *pieces = is_grid ? (const char *)p->blocks : (const char *)p->runs;
  size_t bytes = (size_t)p->count * (is_grid ? sizeof *p->blocks : sizeof *p->runs);
  return wk_box_tuple(WK_BOXES(wk_box_text(group->name), wk_box_string((char *)&h, sizeof h),
                               wk_box_string(bytes ? pieces : "", bytes)));
}

static wk_tensor *empty_beside(wk_tensor *tensor, const wk_geometry *geo) {
  return wk_unbox_tensor(WK_CALL("aten::new_empty_strided", wk_box_tensor(tensor),
                                 wk_box_ints(geo->rank, geo->sizes),
                                 wk_box_ints(geo->rank, geo->strides)));
}

static wk_tensor *laid_out(wk_tensor *tensor, const wk_geometry *geo) {
  if (!tensor || wk_geometry_equal(&tensor->geo, geo)) return tensor;
  return wk_sharded_copy(empty_beside(tensor, geo), tensor);
}

static bool needs_memo(const wk_placement *placement) {
  return placement->kind == WK_PLACED_PARTIAL || wk_recorder_is_on();
}

wk_tensor *wk_sharded_wrap(wk_group *group, const wk_geometry *geo, const wk_part *part) {
  wk_placement whole = wk_placement_whole(group->size);
  wk_geometry dense = *geo;
  if (geo->offset != 0 || !wk_geometry_is_dense(geo)) dense = wk_placement_local(&whole, geo, 0);
  wk_geometry local = wk_placement_local(&part->placement, &dense, group->rank);
  return wrap(metadata_for(group, &dense, &part->placement, false), &dense,
              laid_out(part->local, &local), needs_memo(&part->placement));
}

wk_tensor *wk_sharded_wrap_uncut(wk_group *group, const wk_placement *split, wk_tensor *weight) {
  return wrap(metadata_for(group, &weight->geo, split, true), &weight->geo, weight, false);
}

wk_tensor *wk_sharded_empty_twin(wk_tensor *tensor) {
  root r = root_of(tensor, 0);
  wk_tensor *twin =
      wrap(tensor->wrapper->metadata, r.geo, empty_beside(r.part.local, &r.part.local->geo),
           !r.is_uncut && needs_memo(&r.part.placement));
  if (twin) twin->geo = tensor->geo;
  return twin;
}

/* ---- Views ---- */

static wk_tensor *window_on_wrapper(wk_tensor *wrapper, const wk_geometry *window) {
  const wk_geometry *geo = &wrapper->geo;
  wk_box view = wk_box_tensor(wrapper);
  if (geo->dtype != window->dtype) {
    view = WK_CALL("aten::as_strided", view, WK_INTS(wk_geometry_numel(geo)), WK_INTS(1));
    view = WK_CALL("aten::view.dtype", view, wk_box_int(window->dtype));
  }
  return wk_unbox_tensor(WK_CALL("aten::as_strided", view, wk_box_ints(window->rank, window->sizes),
                                 wk_box_ints(window->rank, window->strides),
                                 wk_box_int(window->offset)));
}

/* `window` counts from the first element of `dense`. */
static wk_tensor *window_on(wk_tensor *dense, const wk_geometry *window) {
  if (!dense) return NULL;
  wk_geometry moved = *window;
  moved.offset += dense->geo.offset * wk_dtype_size(dense->geo.dtype) / wk_dtype_size(moved.dtype);
  if (wk_geometry_equal(&moved, &dense->geo)) return dense;
  return dense->wrapper ? window_on_wrapper(dense, &moved) : wk_tensor_view(dense, &moved);
}

wk_tensor *wk_sharded_window(wk_tensor *whole_root, const wk_tensor *tensor) {
  return window_on(whole_root, &tensor->geo);
}

/* Its placement, and its window on the local tensor that the root would have if it were cut. */
static bool resolve(const wk_group *group, const wk_tensor *tensor, wk_placement *placement,
                    wk_geometry *local) {
  root r = root_of(tensor, group->size);
  *placement = r.part.placement;
  *local = tensor->geo;
  if (wk_geometry_equal(&tensor->geo, r.geo)) {
    *local = wk_placement_local(placement, r.geo, group->rank);
    return true;
  }
  if (wk_tensor_numel(tensor) == 0) {
    *placement = wk_placement_whole(group->size);
    *local = wk_placement_local(placement, &tensor->geo, 0);
    return true;
  }
  if (placement->kind == WK_PLACED_SPLIT)
    return wk_split_through_window(&r.part.placement, r.geo, &tensor->geo, group->rank, placement,
                                   local);
  return placement->kind == WK_PLACED_WHOLE ||
         (placement->kind == WK_PLACED_PARTIAL && tensor->geo.dtype == r.geo->dtype);
}

bool wk_sharded_own_placement(wk_group *group, wk_tensor *tensor, wk_placement *placement) {
  wk_geometry local;
  return resolve(group, tensor, placement, &local);
}

bool wk_sharded_placement(wk_group *group, wk_tensor *tensor, wk_placement *placement) {
  if (wk_is_sharded(tensor) && !wk_sharded_own_placement(group, tensor, placement)) return false;
  if (!wk_is_sharded(tensor) || (placement->kind == WK_PLACED_PARTIAL && recall(tensor)))
    *placement = wk_placement_whole(group->size);
  return true;
}

static wk_tensor *cut(wk_group *group, wk_tensor *whole, const wk_placement *to) {
  if (!whole) return NULL;
  if (to->kind != WK_PLACED_PARTIAL)
    return wk_exchange(group, &whole->geo, &(wk_part){wk_placement_whole(group->size), whole}, to);
  return group->rank == 0 ? whole
                          : wk_unbox_tensor(WK_CALL("aten::zeros_like", wk_box_tensor(whole)));
}

static bool find_part(wk_group *group, wk_tensor *tensor, wk_part *part) {
  wk_geometry local;
  if (!resolve(group, tensor, &part->placement, &local)) return false;
  root r = root_of(tensor, group->size);
  part->local = r.is_uncut ? cut(group, window_on(r.part.local, &tensor->geo), &part->placement)
                           : window_on(r.part.local, &local);
  return part->local;
}

bool wk_sharded_open(wk_group *group, wk_tensor *tensor, wk_part *part) {
  remember(tensor, NULL);
  return find_part(group, tensor, part);
}

bool wk_sharded_lend(wk_group *group, wk_tensor *tensor, wk_part *part) {
  if (root_of(tensor, 0).part.placement.kind == WK_PLACED_PARTIAL) forget_for_good(tensor);
  return wk_sharded_open(group, tensor, part);
}

/* ---- Reading and writing ---- */

/* NULL if getting it would take a collective. */
static wk_tensor *root_at_hand(const wk_tensor *tensor) {
  root r = root_of(tensor, 0);
  return r.is_uncut || r.part.placement.kind == WK_PLACED_WHOLE ? r.part.local : recall(tensor);
}

static wk_tensor *add_terms(wk_group *group, wk_tensor *term) {
  if (group->size == 1) return term;
  wk_geometry flat = {term->geo.dtype, 1, 0, {wk_tensor_numel(term)}, {1}};
  if (!wk_geometry_is_contiguous(&term->geo))
    return window_on(wk_group_all_reduce(group, window_on(term, &flat), WK_GROUP_SUM), &term->geo);
  return wk_group_all_reduce(group, term, WK_GROUP_SUM);
}

static wk_tensor *whole_root(wk_group *group, const wk_tensor *tensor) {
  wk_tensor *whole = root_at_hand(tensor);
  if (whole) return whole;
  root r = root_of(tensor, group->size);
  wk_placement everywhere = wk_placement_whole(group->size);
  whole = r.part.placement.kind == WK_PLACED_PARTIAL
              ? add_terms(group, r.part.local)
              : laid_out(wk_exchange(group, r.geo, &r.part, &everywhere), r.geo);
  return memo_of(tensor) ? remember(tensor, whole) : whole;
}

bool wk_sharded_must_move(wk_group *group, wk_tensor *tensor, const wk_placement *to) {
  if (!wk_is_sharded(tensor) || recall(tensor)) return false;
  root r = root_of(tensor, group->size);
  if (r.part.placement.kind == WK_PLACED_PARTIAL) return false;
  wk_placement from, everywhere = wk_placement_whole(group->size);
  if (wk_sharded_placement(group, tensor, &from))
    return wk_exchange_is_needed(&tensor->geo, &from, to);
  return wk_exchange_is_needed(r.geo, &r.part.placement, &everywhere);
}

/* Whether less is sent by moving just the view than by making its root whole. */
static bool moves_alone(const wk_tensor *tensor, const wk_part *from, const wk_placement *to) {
  if (from->placement.kind == WK_PLACED_PARTIAL || to->kind == WK_PLACED_PARTIAL) return false;
  if (!wk_exchange_is_needed(&tensor->geo, &from->placement, to)) return true;
  return !root_at_hand(tensor) &&
         (to->kind != WK_PLACED_WHOLE ||
          wk_tensor_numel(tensor) < wk_geometry_numel(root_of(tensor, 0).geo));
}

wk_tensor *wk_sharded_localize(wk_group *group, wk_tensor *tensor, const wk_placement *to) {
  if (!wk_is_sharded(tensor)) return cut(group, tensor, to);
  wk_part from;
  if (!wk_sharded_is_uncut(tensor) && find_part(group, tensor, &from)) {
    if (wk_placement_equal(&from.placement, to)) return from.local;
    if (moves_alone(tensor, &from, to)) return wk_exchange(group, &tensor->geo, &from, to);
    bool is_pending = from.placement.kind == WK_PLACED_PARTIAL && !root_at_hand(tensor);
    const int64_t *chunks = is_pending ? wk_split_chunks(to) : NULL;
    if (chunks) return wk_group_reduce_scatter(group, from.local, WK_GROUP_SUM, to->dim, chunks);
  }
  return wk_failed() ? NULL : cut(group, window_on(whole_root(group, tensor), &tensor->geo), to);
}

wk_tensor *wk_sharded_check_out(wk_group *group, wk_tensor *tensor, bool overwrites) {
  root r = root_of(tensor, group->size);
  bool is_all = tensor->geo.dtype == r.geo->dtype && wk_geometry_is_dense(&tensor->geo) &&
                wk_tensor_numel(tensor) == wk_geometry_numel(r.geo);
  return overwrites && is_all && !root_at_hand(tensor) ? empty_beside(r.part.local, r.geo)
                                                       : whole_root(group, tensor);
}

bool wk_sharded_check_in(wk_group *group, wk_tensor *tensor, wk_tensor *whole_root) {
  root r = root_of(tensor, group->size);
  if (r.is_uncut || r.part.placement.kind == WK_PLACED_WHOLE) return true;
  return wk_sharded_copy(r.part.local, cut(group, remember(tensor, whole_root), &r.part.placement));
}
