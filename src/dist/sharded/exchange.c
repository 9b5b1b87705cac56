/* Every block of the old placement meets every block of the new. What they share is copied by a
 * rank that has both, and sent to any other by the old block's first holder. All goes through
 * operators, so that it is planned, and a local tensor may be of any subclass. */
#include "dist/sharded/exchange.h"

#include "dispatch/dispatch.h"

wk_tensor *wk_sharded_copy(wk_tensor *target, wk_tensor *source) {
  return wk_unbox_tensor(WK_CALL("aten::copy_", wk_box_tensor(target), wk_box_tensor(source)));
}

static wk_tensor *narrow(wk_tensor *tensor, int dim, int64_t start, int64_t length) {
  if (!tensor || length == tensor->geo.sizes[dim]) return tensor;
  return wk_unbox_tensor(WK_CALL("aten::slice.Tensor", wk_box_tensor(tensor), wk_box_int(dim),
                                 wk_box_int(start), wk_box_int(start + length)));
}

/* The box's elements, where they lie row-major in a vector. */
static wk_tensor *box_in_vector(wk_tensor *vector, int64_t start, const wk_held_block *box,
                                int rank) {
  return wk_unbox_tensor(WK_CALL("aten::view",
                                 wk_box_tensor(narrow(vector, 0, start, wk_block_numel(box, rank))),
                                 wk_box_ints(rank, box->sizes)));
}

wk_tensor *wk_part_view(const wk_part *part, const wk_geometry *geo, int rank, int index,
                        const wk_held_block *box) {
  const wk_placement *p = &part->placement;
  int64_t before = wk_placement_held(p, geo, rank, index);
  wk_held_block block = wk_placement_block(p, geo, index);
  wk_tensor *view = part->local;
  if (p->kind == WK_PLACED_GRID) view = box_in_vector(view, before, &block, geo->rank);
  if (p->kind == WK_PLACED_SPLIT) block.offsets[p->dim] -= before;
  for (int d = 0; d < geo->rank; d++)
    view = narrow(view, d, box->offsets[d] - block.offsets[d], box->sizes[d]);
  return view;
}

/* What two blocks share. All ranks meet these in one order, which is their order in a message. */
typedef struct overlap {
  const wk_geometry *geo;
  const wk_placement *from, *to;
  int source, target;
  wk_holders senders, receivers;
  wk_held_block box;
} overlap;

static overlap overlaps(const wk_geometry *geo, const wk_placement *from, const wk_placement *to) {
  return (overlap){geo, from, to, 0, -1};
}

static bool next_overlap(overlap *o) {
  for (; o->source < wk_placement_block_count(o->from); o->source++, o->target = -1) {
    wk_held_block source = wk_placement_block(o->from, o->geo, o->source);
    while (++o->target < wk_placement_block_count(o->to)) {
      wk_held_block target = wk_placement_block(o->to, o->geo, o->target);
      o->senders = source.holders;
      o->receivers = target.holders;
      if (wk_block_intersect(&source, &target, o->geo->rank, &o->box)) return true;
    }
  }
  return false;
}

bool wk_exchange_is_needed(const wk_geometry *geo, const wk_placement *from,
                           const wk_placement *to) {
  if (wk_placement_equal(from, to)) return false;
  for (overlap o = overlaps(geo, from, to); next_overlap(&o);)
    if (o.receivers.first < o.senders.first || o.receivers.last > o.senders.last) return true;
  return false;
}

typedef struct transfer {
  wk_group *group;
  const wk_geometry *geo;
  const wk_part *from;
  wk_part to;
  bool gathers;             /* all ranks get everything, so one message from each serves them all */
  int64_t *sent, *received; /* the elements for each rank, and from each */
} transfer;

static bool is_sent_to(const transfer *t, const overlap *o, int rank) {
  return t->gathers ? rank == t->group->rank
                    : wk_holds(o->receivers, rank) && !wk_holds(o->senders, rank);
}

static wk_tensor *source_of(const transfer *t, const overlap *o) {
  return wk_part_view(t->from, t->geo, t->group->rank, o->source, &o->box);
}

/* Where each rank's message begins, and where the last ends. */
static int64_t *starts_of(const int64_t *sizes, int ranks) {
  int64_t *starts = wk_scope_array(ranks + 1, sizeof *starts);
  for (int r = 0; starts && r < ranks; r++) starts[r + 1] = starts[r] + sizes[r];
  return starts;
}

static bool measure(transfer *t) {
  int me = t->group->rank, ranks = t->group->size;
  if (!(t->sent = wk_scope_array(2 * (int64_t)ranks, sizeof *t->sent))) return false;
  t->received = t->sent + ranks;
  for (overlap o = overlaps(t->geo, &t->from->placement, &t->to.placement); next_overlap(&o);) {
    int64_t count = wk_block_numel(&o.box, t->geo->rank);
    if (is_sent_to(t, &o, me)) t->received[o.senders.first] += count;
    for (int r = 0; o.senders.first == me && r < ranks; r++)
      if (is_sent_to(t, &o, r)) t->sent[r] += count;
  }
  return true;
}

/* Returns all that this rank receives, as one vector. */
static wk_tensor *communicate(transfer *t) {
  int ranks = t->group->size, rank = t->geo->rank;
  int64_t *next = measure(t) ? starts_of(t->sent, ranks) : NULL;
  wk_tensor *outgoing = next ? wk_tensor_empty(t->geo->dtype, WK_SHAPE(next[ranks])) : NULL;
  if (!outgoing) return NULL;
  for (overlap o = overlaps(t->geo, &t->from->placement, &t->to.placement); next_overlap(&o);)
    for (int r = 0; o.senders.first == t->group->rank && r < ranks; r++) {
      if (!is_sent_to(t, &o, r)) continue;
      wk_sharded_copy(box_in_vector(outgoing, next[r], &o.box, rank), source_of(t, &o));
      next[r] += wk_block_numel(&o.box, rank);
    }
  return t->gathers ? wk_group_all_gather(t->group, outgoing, 0, t->received)
                    : wk_group_all_to_all(t->group, outgoing, t->sent, t->received);
}

/* `incoming` is NULL if nothing was sent. */
static wk_tensor *assemble(transfer *t, wk_tensor *incoming) {
  int me = t->group->rank, rank = t->geo->rank;
  int64_t *next = incoming ? starts_of(t->received, t->group->size) : NULL;
  wk_geometry local = wk_placement_local(&t->to.placement, t->geo, me);
  for (overlap o = overlaps(t->geo, &t->from->placement, &t->to.placement);
       !wk_failed() && next_overlap(&o);) {
    if (!wk_holds(o.receivers, me)) continue;
    int64_t count = wk_block_numel(&o.box, rank);
    bool arrives = next && is_sent_to(t, &o, me);
    wk_tensor *source =
        arrives ? box_in_vector(incoming, next[o.senders.first], &o.box, rank) : source_of(t, &o);
    if (arrives) next[o.senders.first] += count;
    if (count == wk_geometry_numel(&local) && t->to.placement.kind != WK_PLACED_GRID) return source;
    if (!t->to.local) t->to.local = wk_tensor_empty_strided(&local);
    wk_sharded_copy(wk_part_view(&t->to, t->geo, me, o.target, &o.box), source);
  }
  if (wk_failed()) return NULL;
  return t->to.local ? t->to.local : wk_tensor_empty_strided(&local);
}

wk_tensor *wk_exchange(wk_group *group, const wk_geometry *geo, const wk_part *from,
                       const wk_placement *to) {
  if (!from->local || wk_placement_equal(&from->placement, to)) return from->local;
  transfer t = {group, geo, from, {*to}, to->kind == WK_PLACED_WHOLE};
  return assemble(&t, wk_exchange_is_needed(geo, &from->placement, to) ? communicate(&t) : NULL);
}
