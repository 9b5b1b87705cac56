/* The split that a program's dataflow allows.
 *
 * A product of an untagged input and a weight gives each of its outputs a new tag (units.h), which
 * makes it column-parallel. Tags follow the elements through views and operators. A weight that is
 * summed against tagged elements takes their tags, which makes it row-parallel, and its result has
 * none. State takes the tags that are written into it. No name or pattern of layers is looked for,
 * so a fused weight's rows end up with their heads, in whatever order they lie.
 *
 * An operator that needs all of a tensor's units at once, as a norm does, *mixes* their family.
 * That is harmless at the program's end. Earlier it would cost collectives in every later layer, so
 * the program is traced again, and the weight that began the family gives no tags. */
#include "base/map.h"
#include "dispatch/dispatch.h"
#include "dispatch/subclass.h"
#include "dist/sharded/choice.h"
#include "dist/sharded/units.h"
#include "program/rehearsal.h"
#include "tensor/tree.h"

enum { MOST_TRACES = 4, NO_WEIGHT = -1 };

/* What is known of a storage. */
typedef struct place {
  uint64_t id;
  wk_geometry geo; /* dense; the tags are by its dimensions */
  wk_tags tags;
  int weight; /* among the bound values */
  bool takes_tags;
} place;

typedef struct survey {
  wk_mode mode;
  wk_units units;
  wk_map places;
  const bool *barred; /* for each weight: it may not begin a family */
  int products;       /* with a weight, so far */
} survey;

static place *place_of(const survey *s, const wk_tensor *tensor) {
  return wk_map_get(&s->places, &tensor->storage->id, sizeof tensor->storage->id);
}

static place *add_place(survey *s, const wk_tensor *tensor, const wk_geometry *geo) {
  place *p = WK_ARENA_NEW(&s->units.arena, place);
  if (!p) return NULL;
  *p = (place){tensor->storage->id, *geo, wk_tags_none(), NO_WEIGHT};
  return wk_map_put(&s->places, &p->id, sizeof p->id, p) ? p : NULL;
}

static void mix(survey *s, const wk_tags *tags) {
  wk_tag_batch *family = tags->ids ? wk_units_family(&s->units, tags) : NULL;
  if (family && !family->mixed_before) family->mixed_before = s->products + 1;
}

/* ---- Tags through views ---- */

/* `position` counts elements of the window's dtype. */
static int unit_at(survey *s, const place *p, wk_dtype dtype, int64_t position,
                   int64_t extra_bytes) {
  int64_t element =
      (position * wk_dtype_size(dtype) + extra_bytes) / wk_dtype_size(p->geo.dtype) - p->geo.offset;
  int64_t at = 0;
  for (int d = 0; element > 0 && d < p->geo.rank; d++)
    if (p->tags.sizes[d] > 1)
      at += element / p->geo.strides[d] % p->geo.sizes[d] * p->tags.strides[d];
  return wk_unit_of(&s->units, p->tags.ids[at]);
}

static bool varies(survey *s, const place *p, const wk_geometry *window, int dim) {
  int first = unit_at(s, p, window->dtype, window->offset, 0);
  int64_t steps = window->strides[dim] ? wk_min(window->sizes[dim], WK_MOST_TAGS) : 1;
  for (int64_t i = 1; i < steps; i++)
    if (unit_at(s, p, window->dtype, window->offset + i * window->strides[dim], 0) != first)
      return true;
  return false;
}

static wk_tags look_through(survey *s, const place *p, const wk_geometry *window,
                            int64_t extra_bytes) {
  wk_tags tags = wk_tags_none();
  tags.family = p->tags.family;
  for (int d = 0; d < window->rank; d++)
    if (varies(s, p, window, d)) tags.sizes[d] = window->sizes[d];
  int64_t count = wk_tags_count(&tags);
  if (count > WK_MOST_TAGS) mix(s, &p->tags);
  int *ids = count <= WK_MOST_TAGS ? wk_tags_allocate(&s->units, &tags) : NULL;
  for (int64_t i = 0; ids && i < count; i++) {
    int64_t position = window->offset;
    for (int d = 0; d < window->rank; d++)
      if (tags.strides[d]) position += i / tags.strides[d] % tags.sizes[d] * window->strides[d];
    ids[i] = unit_at(s, p, window->dtype, position, extra_bytes);
  }
  return ids ? tags : wk_tags_none();
}

static wk_tags tags_of(survey *s, const wk_tensor *tensor) {
  const place *p = place_of(s, tensor);
  if (!p || !p->tags.ids || wk_tensor_numel(tensor) == 0 ||
      wk_units_family(&s->units, &p->tags)->mixed_before)
    return wk_tags_none();
  if (wk_geometry_equal(&p->geo, &tensor->geo)) return p->tags;
  wk_tags tags = look_through(s, p, &tensor->geo, 0);
  /* A complex number cannot lie on two ranks. */
  int size = wk_dtype_size(p->geo.dtype);
  for (int extra = size; extra < wk_dtype_size(tensor->geo.dtype); extra += size) {
    wk_tags rest = look_through(s, p, &tensor->geo, extra);
    wk_units_unite(&s->units, &tags, &rest);
  }
  return tags;
}

/* Gives new tags to the dimensions of a storage along which these of a view of it run. */
static void tag_place(survey *s, place *p, const wk_tensor *view, const wk_tags *like) {
  wk_tags wanted = wk_tags_none();
  for (int d = 0; d < view->geo.rank; d++)
    for (int k = 0; like->sizes[d] > 1 && k < p->geo.rank; k++) {
      int64_t step = view->geo.strides[d], reach = (view->geo.sizes[d] - 1) * step;
      if (reach >= p->geo.strides[k] && step / p->geo.sizes[k] < p->geo.strides[k])
        wanted.sizes[k] = p->geo.sizes[k];
    }
  int64_t count = wk_tags_count(&wanted);
  if (count > 1 && count <= WK_MOST_TAGS) p->tags = wk_tags_new(&s->units, &wanted, p->weight);
}

/* ---- Tags through operators. Here they are by axes, not by an operand's dimensions. ---- */

static bool is_kept(int axis) { return axis != WK_AXIS_NONE && axis != WK_AXIS_REDUCED; }

static wk_tags by_axes(survey *s, const wk_operand_axes *operand, wk_tags tags) {
  wk_tags moved = wk_tags_none();
  moved.ids = tags.ids;
  moved.family = tags.family;
  for (int d = 0; tags.ids && d < operand->tensor->geo.rank; d++) {
    int axis = operand->axes[d];
    if (!is_kept(axis)) {
      wk_units_collapse(&s->units, &tags, d);
      continue;
    }
    moved.sizes[axis] = tags.sizes[d];
    moved.strides[axis] = tags.strides[d];
  }
  return moved;
}

static bool keeps_any(const wk_operand_axes *operand, const wk_tags *tags) {
  for (int d = 0; d < operand->tensor->geo.rank; d++)
    if (tags->sizes[d] > 1 && is_kept(operand->axes[d])) return true;
  return false;
}

typedef struct meeting {
  const wk_call_axes *call;
  wk_tags *tags;  /* each operand's, by its dimensions */
  wk_tags result; /* at first only its sizes */
  int batch_axes; /* of a product or an attention */
  bool has_weight;
} meeting;

static bool is_weight(const place *p) { return p && p->weight != NO_WEIGHT; }

/* The right factor's columns, or else the left one's rows. */
static void begin_family(survey *s, const meeting *m) {
  for (int i = 1; i >= 0; i--) {
    const wk_tensor *factor = m->call->operands[i].tensor;
    place *p = place_of(s, factor);
    if (!is_weight(p) || !p->takes_tags || p->tags.ids || s->barred[p->weight]) continue;
    wk_tags like = wk_tags_none();
    int dim = factor->geo.rank - (i == 1 ? 1 : 2);
    like.sizes[dim] = factor->geo.sizes[dim];
    tag_place(s, p, factor, &like);
    m->tags[i] = tags_of(s, factor);
    return;
  }
}

/* Whether an operand that has no tags takes those of the others, along all of their axes. */
static bool take_tags(survey *s, const meeting *m, int index) {
  const wk_operand_axes *operand = &m->call->operands[index];
  place *p = place_of(s, operand->tensor);
  bool is_written = index == 0 && m->call->writes_self;
  if (!p || !p->takes_tags || p->tags.ids ||
      !(is_written || (m->call->family == WK_FAMILY_PRODUCT && is_weight(p))))
    return false;
  wk_tags like = wk_tags_none();
  for (int axis = 0; axis < WK_TAG_DIMS; axis++) {
    int dim = wk_operand_dim(operand, axis);
    if (dim < 0 && m->result.sizes[axis] > 1) return false;
    if (dim >= 0) like.sizes[dim] = m->result.sizes[axis];
  }
  tag_place(s, p, operand->tensor, &like);
  return (m->tags[index] = tags_of(s, operand->tensor)).ids;
}

/* Whether all heads use the operand's one matrix, along this axis. */
static bool is_shared(const meeting *m, int index, int axis) {
  const wk_operand_axes *operand = &m->call->operands[index];
  int dim = wk_operand_dim(operand, axis);
  return m->result.sizes[axis] > 1 && (dim < 0 || operand->tensor->geo.strides[dim] == 0);
}

static wk_tags contribution(survey *s, const meeting *m, int index) {
  const wk_operand_axes *operand = &m->call->operands[index];
  bool survives = keeps_any(operand, &m->tags[index]);
  for (int axis = 0; axis < m->batch_axes; axis++) survives |= is_shared(m, index, axis);
  if (!survives) {
    mix(s, &m->tags[index]);
    return wk_tags_none();
  }
  wk_tags tags = by_axes(s, operand, m->tags[index]);
  for (int axis = 0; axis < m->batch_axes; axis++)
    if (is_shared(m, index, axis))
      tags = wk_units_repeat(&s->units, &tags, axis, m->result.sizes[axis]);
  return tags;
}

static void measure_result(meeting *m) {
  m->result = wk_tags_none();
  for (int i = 0; i < m->call->count; i++) {
    const wk_operand_axes *operand = &m->call->operands[i];
    for (int d = 0; d < operand->tensor->geo.rank; d++)
      if (m->tags[i].sizes[d] > 1 && is_kept(operand->axes[d]))
        m->result.sizes[operand->axes[d]] = m->tags[i].sizes[d];
  }
}

/* Unites the operands' tags, and gives the result's. */
static wk_tags meet(survey *s, meeting *m) {
  const wk_call_axes *call = m->call;
  measure_result(m);
  int64_t count = wk_tags_count(&m->result);
  bool is_lost = count == 1 || count > WK_MOST_TAGS;
  for (int i = 0; !is_lost && i < call->count; i++)
    if (!m->tags[i].ids && !take_tags(s, m, i) && i == 0 && call->writes_self) is_lost = true;
  for (int i = 0; is_lost && i < call->count; i++) mix(s, &m->tags[i]);
  if (is_lost) return wk_tags_none();

  wk_tags result = wk_tags_none();
  for (int i = 0; i < call->count; i++) {
    wk_tags own = contribution(s, m, i);
    if (!own.ids) continue;
    if (!result.ids)
      result = wk_tags_count(&own) == count ? own : wk_tags_new(&s->units, &m->result, NO_WEIGHT);
    if (result.ids != own.ids || i > 0) wk_units_unite(&s->units, &result, &own);
  }
  /* A sum over all of them leaves each unit to itself. Its all-reduce must save a weight's work. */
  if (result.sizes[WK_AXIS_SUMMED] == count) {
    if (!m->has_weight) mix(s, &result);
    return wk_tags_none();
  }
  wk_units_collapse(&s->units, &result, WK_AXIS_SUMMED);
  return result;
}

static void follow_axes(survey *s, const wk_call_axes *call, const wk_tensor *result) {
  meeting m = {call, wk_scope_array(call->count, sizeof *m.tags)};
  if (!m.tags) return;
  bool is_tagged = false, is_product = call->family == WK_FAMILY_PRODUCT;
  for (int i = 0; i < call->count; i++) {
    is_tagged |= (m.tags[i] = tags_of(s, call->operands[i].tensor)).ids != NULL;
    m.has_weight |= i < 2 && is_weight(place_of(s, call->operands[i].tensor));
  }
  if (is_product || call->family == WK_FAMILY_ATTENTION) m.batch_axes = result->geo.rank - 2;
  if (is_product && m.has_weight) {
    s->products++;
    if (!is_tagged) begin_family(s, &m);
  }
  wk_tags tags = meet(s, &m);
  place *p = tags.ids && !call->writes_self ? add_place(s, result, &result->geo) : NULL;
  if (p) p->tags = tags;
}

/* A copy of state may be written, and then copied back. */
static void follow_copy(survey *s, const wk_tensor *source, const wk_tensor *result) {
  const place *from = place_of(s, source);
  wk_geometry geo = result->geo;
  if (!from || (!wk_geometry_same_sizes(&geo, &source->geo) &&
                !wk_geometry_init(&geo, source->geo.dtype, source->geo.rank, source->geo.sizes)))
    return;
  wk_tags tags = tags_of(s, source);
  for (int d = 0; d < source->geo.rank; d++)
    if (source->geo.strides[d] == 0 && source->geo.sizes[d] > 1)
      tags = wk_units_repeat(&s->units, &tags, d, source->geo.sizes[d]);
  place *p = wk_geometry_numel(&geo) > 0 ? add_place(s, result, &geo) : NULL;
  if (!p) return;
  p->tags = tags;
  p->takes_tags = from->takes_tags;
}

static wk_box mix_leaf(void *s, wk_box leaf) {
  const place *p = leaf.kind == WK_BOX_TENSOR ? place_of(s, leaf.tensor) : NULL;
  if (p) mix(s, &p->tags);
  return leaf;
}

static wk_box watch(wk_mode *mode, const wk_op *op, const wk_box *args, int count) {
  survey *s = (survey *)mode;
  wk_call_axes call = {0};
  bool has_axes = wk_call_axes_find(op, args, &call);
  wk_box result = WK_INVALID;
  wk_mode_push(mode);
  if (call.family == WK_FAMILY_ATTENTION) result = wk_attend_with_repeated_heads(op, args, count);
  if (!has_axes && !wk_op_needs_data(op)) result = wk_op_answer(op, args, count);
  wk_mode_pop();
  if (wk_box_ok(result) || wk_failed()) return result;

  result = wk_op_answer(op, args, count);
  const wk_tensor *made = wk_unbox_tensor(result), *self = count ? wk_unbox_tensor(args[0]) : NULL;
  if (made && self &&
      (wk_op_is_view_primitive(op) || strcmp(op->schema->name, "aten::clone") == 0)) {
    if (made->storage != self->storage) follow_copy(s, self, made);
  } else if (made && has_axes) {
    follow_axes(s, &call, made);
  } else if (!(op->facts & WK_OP_NO_GRADIENT)) {
    for (int i = 0; i < count; i++)
      if (wk_op_takes_tensors(op, i)) wk_tree_map(args[i], mix_leaf, s);
  }
  return result;
}

/* ---- From traces to placements ---- */

static void add_inputs(survey *s, const wk_program *program, const wk_list *inputs) {
  for (int i = 0; i < inputs->count && !wk_failed(); i++) {
    const wk_tensor *input = wk_unbox_tensor(inputs->at[i]);
    place *p = input ? place_of(s, input) : NULL;
    bool is_bound = program->bound->at[i].kind == WK_BOX_TENSOR;
    if (p) {
      p->takes_tags &= wk_geometry_equal(&p->geo, &input->geo);
    } else if (input && (p = add_place(s, input, &input->geo))) {
      p->weight = is_bound ? i : NO_WEIGHT;
      p->takes_tags = is_bound ? !!wk_splittable_weight(program, i) : wk_tensor_numel(input) > 0;
    }
  }
}

static bool is_abandoned(const survey *s, const wk_tag_batch *family) {
  return family->mixed_before && family->mixed_before <= s->products;
}

/* Returns whether another trace could do better. */
static bool bar_seeds(const survey *s, bool *barred) {
  bool any = false;
  for (int b = 0; b < s->units.batches.count; b++) {
    const wk_tag_batch *family = &s->units.batches.at[b];
    if (family->parent == b && family->seed != NO_WEIGHT && is_abandoned(s, family))
      any = barred[family->seed] = true;
  }
  return any;
}

/* A weight whose holders change along two dimensions stays whole. */
static bool split_weight(survey *s, const place *p, wk_placement *placement) {
  wk_placement whole = *placement;
  for (int d = 0; d < p->geo.rank; d++) {
    wk_placement split = {WK_PLACED_SPLIT, whole.ranks, d};
    wk_run *runs = wk_scope_array(p->tags.sizes[d], sizeof *runs);
    if (!runs) return false;
    for (int64_t i = 0; i < p->tags.sizes[d]; i++)
      wk_split_extend(&split, runs, i + 1,
                      wk_units_holders(&s->units, p->tags.ids[i * p->tags.strides[d]]));
    if (split.count == 1) continue;
    *placement = placement->kind == WK_PLACED_WHOLE ? split : whole;
    if (placement->kind == WK_PLACED_WHOLE) break;
  }
  return true;
}

static void split_weights(survey *s, const wk_list *inputs, int ranks, wk_placement *placements) {
  if (!wk_units_deal(&s->units, ranks)) return;
  for (int i = 0; i < inputs->count; i++) {
    const place *p = inputs->at[i].kind == WK_BOX_TENSOR ? place_of(s, inputs->at[i].tensor) : NULL;
    if (is_weight(p) && p->tags.ids && !is_abandoned(s, wk_units_family(&s->units, &p->tags)) &&
        !split_weight(s, p, &placements[i]))
      return;
  }
}

bool wk_choose_by_dataflow(const wk_program *program, int ranks, wk_placement *placements) {
  bool *barred = wk_scope_array(program->bound->count, sizeof *barred);
  bool again = true;
  for (int trace = 1; again && !wk_failed(); trace++) {
    survey s = {{watch}, .barred = barred};
    const wk_list *inputs = wk_rehearsal_inputs(program);
    if (inputs) add_inputs(&s, program, inputs);
    bool is_traced = inputs && wk_rehearse(program, inputs, &s.mode);
    again = is_traced && bar_seeds(&s, barred) && trace < MOST_TRACES;
    if (is_traced && !again) split_weights(&s, inputs, ranks, placements);
    wk_map_free(&s.places);
    wk_units_free(&s.units);
  }
  return !wk_failed();
}
