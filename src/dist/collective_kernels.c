/* The kernels of the collectives. After its meeting, each exchanges bytes directly with every other
 * rank, all at once, so the cost is one latency and the bytes themselves. A reduction sends each
 * part to the one rank that combines it, a piece at a time, so that its scratch memory stays small
 * and in cache. */
#include "dist/collectives.h"

enum { RESULT, ARGUMENT };
enum {
  SCRATCH_BYTES = 1 << 20, /* for one piece from each rank */
  LEAST_PIECE_BYTES = 1 << 15,
  /* Up to this many bytes sent, an all-reduce saves a latency by sending all of its argument. */
  DIRECT_BYTES = 1 << 15,
};

typedef struct transfer {
  char *data;
  int64_t bytes;
  wk_ticket ticket;
} transfer;

/* A collective that is under way. */
typedef struct job {
  const wk_collective *params;
  wk_group *group;
  wk_dtype dtype;
  int64_t item_bytes;
  char *result, *argument;
  transfer *receives, *sends; /* by rank; this rank's own stay empty */
  const char **terms;
  char *pieces;
} job;

static int64_t piece_bytes(int64_t ranks) {
  return wk_max(LEAST_PIECE_BYTES, SCRATCH_BYTES / ranks / WK_CACHE_LINE * WK_CACHE_LINE);
}

static size_t table_bytes(int64_t ranks) {
  return wk_align((size_t)ranks * (2 * sizeof(transfer) + sizeof(char *)));
}

static bool reduces(const wk_call *call) {
  return call->kernel == &wk_all_reduce_kernel || call->kernel == &wk_reduce_scatter_kernel;
}

static int64_t elements_of(const wk_call *call, int operand) {
  return wk_call_has(call, operand) ? wk_geometry_numel(&call->geo[operand]) : 0;
}

static void prepare(const wk_call *call, wk_scratch_needs *needs) {
  int64_t ranks = ((const wk_collective *)call->params)->ranks;
  needs->shared = table_bytes(ranks);
  if (!reduces(call)) return;
  int64_t bytes = elements_of(call, RESULT) * wk_dtype_size(call->geo[RESULT].dtype);
  needs->shared += (size_t)(ranks * wk_min(bytes, piece_bytes(ranks)));
}

static bool begin(job *j, const wk_call *call, const wk_frame *frame) {
  const wk_collective *params = call->params;
  *j = (job){params, wk_group_with_id(params->group)};
  wk_purpose purpose = {call->kernel->name, .terms = params->terms, .balance = params->balance};
  if (call->count > 0) {
    j->dtype = call->geo[RESULT].dtype;
    j->item_bytes = wk_dtype_size(j->dtype);
    j->result = frame->data[RESULT];
    j->argument = frame->data[ARGUMENT];
    purpose.op = reduces(call) ? wk_group_op_name((wk_group_op)params->op) : NULL;
    purpose.dtype = wk_dtype_name(j->dtype);
    purpose.elements = elements_of(call, call->kernel == &wk_all_gather_kernel ? RESULT : ARGUMENT);
  }
  j->receives = memset(frame->scratch, 0, table_bytes(params->ranks));
  j->sends = j->receives + params->ranks;
  j->terms = (const char **)(j->sends + params->ranks);
  j->pieces = frame->scratch + table_bytes(params->ranks);
  return j->group && wk_group_meet(j->group, &purpose);
}

/* The elements from `first` to `end`, which may be none of a tensor that has no memory. */
static transfer stretch(const job *j, char *data, int64_t first, int64_t end) {
  if (end <= first) return (transfer){0};
  return (transfer){data + first * j->item_bytes, (end - first) * j->item_bytes};
}

static transfer part(const job *j, char *data, const int64_t *bounds, int rank) {
  return stretch(j, data, bounds[rank], bounds[rank + 1]);
}

static int message_bytes(const job *j, const transfer *t) {
  return (int)wk_min(t->bytes, j->group->message_limit);
}

static int post_messages(const job *j) {
  const wk_group *group = j->group;
  int code = 0;
  /* Each rank starts with its neighbour, so that they do not all turn to the same one. */
  for (int step = 1; !code && step < group->size; step++) {
    int from = (group->rank + group->size - step) % group->size;
    int to = (group->rank + step) % group->size;
    transfer *in = &j->receives[from], *out = &j->sends[to];
    if (in->bytes)
      code = group->transport->receive(&group->link, from, in->data, message_bytes(j, in),
                                       &in->ticket);
    if (out->bytes && !code)
      code =
          group->transport->send(&group->link, to, out->data, message_bytes(j, out), &out->ticket);
  }
  return code;
}

/* Makes all the transfers, in as many rounds of messages as the longest needs. */
static bool exchange(const job *j) {
  wk_group *group = j->group;
  j->receives[group->rank].bytes = j->sends[group->rank].bytes = 0;
  int code = 0;
  for (bool more = true; more && !code;) {
    more = false;
    code = post_messages(j);
    for (transfer *t = j->receives; !code && t < j->sends + group->size; t++) {
      int bytes = message_bytes(j, t);
      if (bytes) code = group->transport->wait(&t->ticket);
      if (bytes) *t = (transfer){t->data + bytes, t->bytes - bytes};
      more |= t->bytes > 0;
    }
  }
  return wk_group_check(group, code);
}

static void copy(transfer to, const char *from) {
  if (to.bytes) memcpy(to.data, from, (size_t)to.bytes);
}

/* Fills `out` with this rank's part, combined. With `whole`, each rank's part is all of them. */
static bool reduce_parts(const job *j, char *out, bool whole) {
  const int64_t *bounds = j->params->bounds;
  int ranks = j->group->size, me = j->group->rank;
  int64_t piece = piece_bytes(ranks) / j->item_bytes, longest = whole ? bounds[ranks] : 0;
  for (int r = 0; r < ranks; r++) longest = wk_max(longest, bounds[r + 1] - bounds[r]);
  int64_t own = whole ? longest : bounds[me + 1] - bounds[me];

  for (int64_t done = 0; done < longest; done += piece) {
    int64_t count = wk_max(0, wk_min(piece, own - done));
    for (int r = 0; r < ranks; r++) {
      int64_t first = (whole ? 0 : bounds[r]) + done, end = bounds[whole ? ranks : r + 1];
      j->sends[r] = stretch(j, j->argument, first, wk_min(first + piece, end));
      j->receives[r] = stretch(j, j->pieces, r * count, (r + 1) * count);
      j->terms[r] = (r == me ? j->sends : j->receives)[r].data;
    }
    if (!exchange(j)) return false;
    if (count > 0)
      wk_group_op_apply((wk_group_op)j->params->op, j->dtype, out + done * j->item_bytes, j->terms,
                        ranks, count);
  }
  return true;
}

/* Completes the result, which has this rank's part already. */
static bool gather_parts(const job *j) {
  for (int r = 0; r < j->group->size; r++) {
    j->sends[r] = part(j, j->result, j->params->bounds, j->group->rank);
    j->receives[r] = part(j, j->result, j->params->bounds, r);
  }
  return exchange(j);
}

static bool run_all_reduce(const wk_call *call, const wk_frame *frame) {
  job j;
  if (!begin(&j, call, frame)) return false;
  /* Two ranks move as many bytes either way. */
  int others = j.group->size - 1;
  if (others <= 1 || elements_of(call, RESULT) * j.item_bytes <= DIRECT_BYTES / others)
    return reduce_parts(&j, j.result, true);
  return reduce_parts(&j, part(&j, j.result, j.params->bounds, j.group->rank).data, false) &&
         gather_parts(&j);
}

static bool run_all_gather(const wk_call *call, const wk_frame *frame) {
  job j;
  if (!begin(&j, call, frame)) return false;
  copy(part(&j, j.result, j.params->bounds, j.group->rank), j.argument);
  return gather_parts(&j);
}

static bool run_reduce_scatter(const wk_call *call, const wk_frame *frame) {
  job j;
  return begin(&j, call, frame) && reduce_parts(&j, j.result, false);
}

static bool run_all_to_all(const wk_call *call, const wk_frame *frame) {
  job j;
  if (!begin(&j, call, frame)) return false;
  for (int r = 0; r < j.group->size; r++) {
    j.sends[r] = part(&j, j.argument, j.params->bounds, r);
    j.receives[r] = part(&j, j.result, j.params->bounds + j.group->size + 1, r);
  }
  copy(j.receives[j.group->rank], j.sends[j.group->rank].data);
  return exchange(&j);
}

static bool run_broadcast(const wk_call *call, const wk_frame *frame) {
  job j;
  if (!begin(&j, call, frame)) return false;
  const wk_transport *transport = j.group->transport;
  transfer rest = stretch(&j, j.result, 0, elements_of(call, RESULT));
  int source = (int)j.params->source, code = 0;
  if (j.group->rank == source) copy(rest, j.argument);
  while (!code && rest.bytes > 0) {
    int bytes = message_bytes(&j, &rest);
    code = transport->broadcast(&j.group->link, source, rest.data, bytes, &rest.ticket);
    if (!code) code = transport->wait(&rest.ticket);
    rest = (transfer){rest.data + bytes, rest.bytes - bytes};
  }
  return wk_group_check(j.group, code);
}

static bool run_barrier(const wk_call *call, const wk_frame *frame) {
  job j;
  return begin(&j, call, frame);
}

static void describe(const wk_call *call, wk_text *out) {
  const wk_collective *params = call->params;
  if (reduces(call)) wk_text_printf(out, "%s ", wk_group_op_name((wk_group_op)params->op));
  if (call->kernel == &wk_broadcast_kernel) wk_text_printf(out, "from %d ", (int)params->source);
  wk_text_printf(out, "over %d rank%s", (int)params->ranks, params->ranks == 1 ? "" : "s");
}

#define COLLECTIVE(kind)                                                                           \
  {                                                                                                \
    .name = #kind, .flags = WK_KERNEL_ORDERED | WK_KERNEL_RUNS_EMPTY, .prepare = prepare,          \
    .run = run_##kind, .describe = describe                                                        \
  }

const wk_kernel wk_all_reduce_kernel = COLLECTIVE(all_reduce);
const wk_kernel wk_all_gather_kernel = COLLECTIVE(all_gather);
const wk_kernel wk_reduce_scatter_kernel = COLLECTIVE(reduce_scatter);
const wk_kernel wk_all_to_all_kernel = COLLECTIVE(all_to_all);
const wk_kernel wk_broadcast_kernel = COLLECTIVE(broadcast);
const wk_kernel wk_barrier_kernel = COLLECTIVE(barrier);
