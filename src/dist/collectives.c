/* The collective operators, and the public functions that call them. */
#include "dist/collectives.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/memory.h"
#include "dispatch/dispatch.h"
#include "prims/copy.h"
#include "program/api.h"

/* A call that is being put together. Its parameters belong to the scope. */
typedef struct draft {
  const wk_group *group;
  wk_collective *params;
  size_t params_size;
  wk_hash terms;
} draft;

/* Every operator's last argument is the group. `cuts` counts the sets of bounds. */
static bool begin(draft *d, const wk_args *args, int cuts) {
  *d = (draft){wk_group_find(args->at[args->count - 1].string->text)};
  if (!d->group) return false;
  d->params_size =
      sizeof *d->params + (size_t)cuts * ((size_t)d->group->size + 1) * sizeof(int64_t);
  wk_storage *memory = wk_storage_new(d->params_size);
  if (!memory) return false;
  d->params = memset(memory->data, 0, d->params_size);
  d->params->group = d->group->id;
  d->params->ranks = d->group->size;
  return true;
}

static bool choose_op(draft *d, const wk_args *args) {
  wk_group_op op = WK_GROUP_SUM;
  if (!wk_group_op_parse(args->at[1].string->text, args->at[0].tensor->geo.dtype, &op))
    return false;
  wk_hash_word(&d->terms, (uint64_t)(d->params->op = op));
  return true;
}

/* `rows` is the size of the result's first dimension, or negative if that is the argument's. */
static wk_tensor *launch(draft *d, const wk_kernel *kernel, wk_tensor *argument, int64_t rows) {
  argument = wk_tensor_contiguous(argument);
  if (!argument) return NULL;
  wk_geometry geo = argument->geo;
  wk_hash_word(&d->terms, geo.dtype);
  for (int dim = rows < 0 ? 0 : 1; dim < geo.rank; dim++)
    wk_hash_word(&d->terms, (uint64_t)geo.sizes[dim]);
  d->params->terms = d->terms.low;
  if (rows >= 0) geo.sizes[0] = rows;
  wk_tensor *result = wk_tensor_empty(geo.dtype, geo.rank, geo.sizes);
  return wk_launch(kernel, d->params, d->params_size, 1, WK_OPERANDS(result, argument)) ? result
                                                                                        : NULL;
}

static wk_tensor *swap_with_first(wk_tensor *tensor, int dim) {
  if (!tensor || dim == 0) return tensor;
  return wk_unbox_tensor(
      WK_CALL("aten::transpose.int", wk_box_tensor(tensor), wk_box_int(0), wk_box_int(dim)));
}

static bool find_dim(const wk_tensor *tensor, int64_t given, int *dim) {
  return tensor->geo.rank > 0
             ? wk_wrap_dim(given, tensor->geo.rank, dim)
             : wk_fail(WK_ERR_ARGUMENT, "a tensor with no dimensions cannot be cut into parts");
}

/* How the ranks divide a dimension. */
typedef struct cut {
  const wk_list *sizes; /* empty for equal parts */
  int64_t equal;        /* their size then */
  int64_t total;
} cut;

static int64_t size_of(const cut *c, int rank) {
  return c->sizes->count ? c->sizes->at[rank].integer : c->equal;
}

/* Fills `c->total`, and `bounds` for a dimension that has become the first of `tensor`. */
static bool measure(const draft *d, cut *c, const wk_tensor *tensor, int64_t *bounds) {
  int ranks = d->group->size;
  if (c->sizes->count != 0 && c->sizes->count != ranks)
    return wk_fail(WK_ERR_ARGUMENT, "there are %d sizes for %d ranks", c->sizes->count, ranks);
  int64_t row = 1;
  bool fits = true;
  for (int dim = 1; dim < tensor->geo.rank; dim++)
    fits &= wk_mul_fits(row, tensor->geo.sizes[dim], &row);
  for (int r = 0; r < ranks; r++) {
    if (size_of(c, r) < 0)
      return wk_fail(WK_ERR_ARGUMENT, "a part cannot have the size %" PRId64, size_of(c, r));
    fits = fits && wk_add_fits(c->total, size_of(c, r), &c->total) &&
           wk_mul_fits(c->total, row, &bounds[r + 1]);
  }
  return fits || wk_fail(WK_ERR_ARGUMENT, "the parts are too large together");
}

/* The same for parts of the tensor itself. */
static bool divide(const draft *d, cut *c, const wk_tensor *tensor, int64_t *bounds) {
  int64_t size = tensor->geo.sizes[0];
  c->equal = size / d->group->size;
  if (!measure(d, c, tensor, bounds)) return false;
  if (c->total == size) return true;
  if (c->sizes->count == 0)
    return wk_fail(WK_ERR_ARGUMENT, "a size of %" PRId64 " does not divide evenly among %d ranks",
                   size, d->group->size);
  return wk_fail(WK_ERR_ARGUMENT, "the parts add up to %" PRId64 ", but the size is %" PRId64,
                 c->total, size);
}

static void hash_cut(draft *d, const cut *c, int dim) {
  wk_hash_word(&d->terms, (uint64_t)dim);
  for (int r = 0; r < d->group->size; r++) wk_hash_word(&d->terms, (uint64_t)size_of(c, r));
}

static wk_box all_reduce(const wk_args *args) {
  draft d;
  wk_tensor *tensor = args->at[0].tensor;
  if (!begin(&d, args, 1) || !choose_op(&d, args)) return WK_INVALID;
  for (int r = 0; r <= d.group->size; r++)
    d.params->bounds[r] = wk_run_start(wk_tensor_numel(tensor), d.group->size, r);
  return wk_box_tensor(launch(&d, &wk_all_reduce_kernel, tensor, -1));
}

static wk_box all_gather(const wk_args *args) {
  draft d;
  int dim = 0;
  if (!begin(&d, args, 1) || !find_dim(args->at[0].tensor, args->at[1].integer, &dim))
    return WK_INVALID;
  wk_tensor *tensor = swap_with_first(args->at[0].tensor, dim);
  if (!tensor) return WK_INVALID;
  cut c = {args->at[2].list, tensor->geo.sizes[0]};
  if (!measure(&d, &c, tensor, d.params->bounds)) return WK_INVALID;
  if (size_of(&c, d.group->rank) != c.equal)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "rank %d's part has the size %" PRId64 ", not %" PRId64,
                       d.group->rank, c.equal, size_of(&c, d.group->rank));
  hash_cut(&d, &c, dim);
  wk_tensor *whole = launch(&d, &wk_all_gather_kernel, tensor, c.total);
  return wk_box_tensor(wk_tensor_contiguous(swap_with_first(whole, dim)));
}

static wk_box reduce_scatter(const wk_args *args) {
  draft d;
  int dim = 0;
  if (!begin(&d, args, 1) || !choose_op(&d, args) ||
      !find_dim(args->at[0].tensor, args->at[2].integer, &dim))
    return WK_INVALID;
  wk_tensor *tensor = swap_with_first(args->at[0].tensor, dim);
  cut c = {args->at[3].list};
  if (!tensor || !divide(&d, &c, tensor, d.params->bounds)) return WK_INVALID;
  hash_cut(&d, &c, dim);
  wk_tensor *own = launch(&d, &wk_reduce_scatter_kernel, tensor, size_of(&c, d.group->rank));
  return wk_box_tensor(wk_tensor_contiguous(swap_with_first(own, dim)));
}

static uint64_t hash_message(int from, int to, int64_t size) {
  wk_hash hash = {0};
  wk_hash_bytes(&hash, (int64_t[]){from, to, size}, 3 * sizeof(int64_t));
  return hash.low;
}

static wk_box all_to_all(const wk_args *args) {
  draft d;
  wk_tensor *tensor = args->at[0].tensor;
  cut sent = {args->at[1].list}, received = {args->at[2].list};
  if (!begin(&d, args, 2) || !find_dim(tensor, 0, &(int){0}) ||
      !divide(&d, &sent, tensor, d.params->bounds))
    return WK_INVALID;
  received.equal = size_of(&sent, d.group->rank);
  if (!measure(&d, &received, tensor, d.params->bounds + d.group->size + 1)) return WK_INVALID;
  /* Each message is counted by its sender and discounted by its receiver. */
  for (int r = 0, me = d.group->rank; r < d.group->size; r++)
    d.params->balance +=
        hash_message(me, r, size_of(&sent, r)) - hash_message(r, me, size_of(&received, r));
  return wk_box_tensor(launch(&d, &wk_all_to_all_kernel, tensor, received.total));
}

static wk_box broadcast(const wk_args *args) {
  draft d;
  int64_t source = args->at[1].integer;
  if (!begin(&d, args, 0)) return WK_INVALID;
  if (source < 0 || source >= d.group->size)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "a group of %d has no rank %" PRId64, d.group->size,
                       source);
  wk_hash_word(&d.terms, (uint64_t)(d.params->source = source));
  return wk_box_tensor(launch(&d, &wk_broadcast_kernel, args->at[0].tensor, -1));
}

static wk_box barrier(const wk_args *args) {
  draft d;
  return begin(&d, args, 0) && wk_launch(&wk_barrier_kernel, d.params, d.params_size, 0, NULL, 0)
             ? WK_NONE
             : WK_INVALID;
}

enum { RANK, SIZE };

static wk_box ask_group(const wk_args *args) {
  const wk_group *group = wk_group_find(args->at[0].string->text);
  return group ? wk_box_int(args->tag == RANK ? group->rank : group->size) : WK_INVALID;
}

/* The two questions are ordered too, or a pass would answer them once for all groups of a name. */
const wk_primitive wk_collective_primitives[] = {
    {"wick::all_reduce(Tensor self, str op, str group) -> Tensor\tordered", all_reduce},
    {"wick::all_gather(Tensor self, int dim, int[] sizes, str group) -> Tensor\tordered",
     all_gather},
    {"wick::reduce_scatter(Tensor self, str op, int dim, int[] sizes, str group) -> Tensor"
     "\tordered",
     reduce_scatter},
    {"wick::all_to_all(Tensor self, int[] send_sizes, int[] receive_sizes, str group) -> Tensor"
     "\tordered",
     all_to_all},
    {"wick::broadcast(Tensor self, int source, str group) -> Tensor\tordered", broadcast},
    {"wick::barrier(str group) -> ()\tordered", barrier},
    {"wick::group_rank(str group) -> int\tordered", ask_group, RANK},
    {"wick::group_size(str group) -> int\tordered", ask_group, SIZE},
    {0},
};

static wk_box name_of(const wk_group *group) {
  return wk_api_require(group, "group") ? wk_box_text(group->name) : WK_INVALID;
}

static wk_box op_box(wk_group_op op) {
  const char *name = wk_group_op_name(op);
  return name ? wk_box_text(name) : WK_FAIL_BOX(WK_ERR_ARGUMENT, "%d is no reduction", (int)op);
}

static wk_box sizes_box(const wk_group *group, const int64_t *sizes) {
  return wk_box_ints(sizes ? wk_group_size(group) : 0, sizes);
}

/* A rank that did not get as far as the kernel has yet to tell the others. */
static wk_box call(wk_group *group, const char *name, const wk_box *args, int count) {
  wk_box result = wk_operator_call(name, args, count);
  if (group && wk_failed()) wk_group_conclude(group);
  return result;
}

wk_tensor *wk_group_all_reduce(wk_group *group, wk_tensor *tensor, wk_group_op op) {
  return wk_unbox_tensor(
      call(group, "wick::all_reduce", WK_BOXES(wk_box_tensor(tensor), op_box(op), name_of(group))));
}

wk_tensor *wk_group_all_gather(wk_group *group, wk_tensor *tensor, int dim, const int64_t *sizes) {
  return wk_unbox_tensor(call(
      group, "wick::all_gather",
      WK_BOXES(wk_box_tensor(tensor), wk_box_int(dim), sizes_box(group, sizes), name_of(group))));
}

wk_tensor *wk_group_reduce_scatter(wk_group *group, wk_tensor *tensor, wk_group_op op, int dim,
                                   const int64_t *sizes) {
  return wk_unbox_tensor(call(group, "wick::reduce_scatter",
                              WK_BOXES(wk_box_tensor(tensor), op_box(op), wk_box_int(dim),
                                       sizes_box(group, sizes), name_of(group))));
}

wk_tensor *wk_group_all_to_all(wk_group *group, wk_tensor *tensor, const int64_t *send_sizes,
                               const int64_t *receive_sizes) {
  return wk_unbox_tensor(call(group, "wick::all_to_all",
                              WK_BOXES(wk_box_tensor(tensor), sizes_box(group, send_sizes),
                                       sizes_box(group, receive_sizes), name_of(group))));
}

wk_tensor *wk_group_broadcast(wk_group *group, wk_tensor *tensor, int source) {
  return wk_unbox_tensor(call(group, "wick::broadcast",
                              WK_BOXES(wk_box_tensor(tensor), wk_box_int(source), name_of(group))));
}

bool wk_group_barrier(wk_group *group) {
  return wk_box_ok(call(group, "wick::barrier", WK_BOXES(name_of(group))));
}
