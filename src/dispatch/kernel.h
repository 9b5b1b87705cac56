/* Kernels: the only code that touches tensor data.
 *
 * An operator ends in wk_launch. On real tensors that runs the kernel at once. Under a trace it
 * records the call, which the planner may then fold, fuse, move or give other strides. */
#pragma once

#include "dispatch/context.h"
#include "tensor/box.h"

enum { WK_MAX_OPERANDS = 24, WK_ABSENT = -1 };

/* All that is fixed about one use of a kernel. */
typedef struct wk_call {
  const struct wk_kernel *kernel;
  int outputs, count; /* of `count` operands, the first `outputs` are written */
  const wk_geometry
      *geo;           /* an absent operand has the rank WK_ABSENT; offsets are already applied */
  const void *params; /* plain bytes with zeroed padding and no pointers: plans compare them */
  size_t params_size;
  uint32_t packed; /* a bit for each operand whose data is in the kernel's packed form */
  int threads;     /* at least as many as any pool that runs it has */
  void *state;     /* `state_size` zeroed bytes, filled by `prepare` and read-only afterwards */
} wk_call;

/* What differs from run to run. Scratch memory is aligned to a cache line and uninitialised. */
typedef struct wk_frame {
  void *const *data; /* each operand's first element; NULL for an absent one */
  wk_context *context;
  char *scratch;
  char *thread_scratch;
  size_t thread_scratch_stride;
} wk_frame;

static inline void *wk_frame_scratch(const wk_frame *frame, int thread) {
  return frame->thread_scratch + (size_t)thread * frame->thread_scratch_stride;
}

typedef struct wk_scratch_needs {
  size_t shared, per_thread;
} wk_scratch_needs;

enum {
  /* It prints, asserts or draws random numbers: never removed, merged, folded or reordered. */
  WK_KERNEL_ORDERED = 1 << 0,
  /* It reads its outputs, or writes only part of them, as a scatter does. */
  WK_KERNEL_UPDATES = 1 << 1,
  /* It takes any strides for any operand. */
  WK_KERNEL_ANY_STRIDES = 1 << 2,
  /* `run` needs the packed forms. Without this flag it also takes operands as they lie. */
  WK_KERNEL_NEEDS_PACKING = 1 << 3,
  /* Output 0 may be the very same elements as an input with its sizes and strides. */
  WK_KERNEL_IN_PLACE = 1 << 4,
  /* It runs with denormals taken as zero, since they would stall its multiplications. */
  WK_KERNEL_FLUSHES_DENORMALS = 1 << 5,
  /* It runs even if its outputs are empty, as a collective must for the other ranks' sake. */
  WK_KERNEL_RUNS_EMPTY = 1 << 6,
};

/* Only `name` and `run` are required. */
typedef struct wk_kernel {
  const char *name;
  unsigned flags;
  size_t state_size;
  /* Makes every decision that depends on geometry, once. It may not allocate or fail. */
  void (*prepare)(const wk_call *call, wk_scratch_needs *needs);
  /* No allocation, lock or system call. Only bad data, such as an index out of range, may fail it.
   * It is not called when it has outputs and all are empty. */
  bool (*run)(const wk_call *call, const wk_frame *frame);
  /* Whether it runs, at full speed, on these strides. The planner asks before changing an operand's
   * layout; with neither this nor WK_KERNEL_ANY_STRIDES, layouts stay as launched. */
  bool (*accepts)(const wk_call *call);
  /* The bytes of an operand's packed form; 0 if it has none. Plans pack a constant operand once,
   * and share the result between calls with the same source, geometry and `format`, so `format`
   * must tell apart all else that `pack` depends on. Both hooks come before `prepare`, and have no
   * state. */
  size_t (*packed_size)(const wk_call *call, int operand, uint64_t *format);
  void (*pack)(const wk_call *call, int operand, const void *source, void *packed, wk_pool *pool);
  /* Arithmetic operations of the plain algorithm, for profiles. */
  double (*flops)(const wk_call *call);
  /* Its parameters in a few words, for printed plans. */
  void (*describe)(const wk_call *call, wk_text *out);
} wk_kernel;

static inline bool wk_call_has(const wk_call *call, int operand) {
  return operand < call->count && call->geo[operand].rank != WK_ABSENT;
}

/* Fails for a tensor that is constant, or whose elements share memory. */
bool wk_tensor_check_writable(const wk_tensor *output);

/* Runs or records a call. A NULL operand is absent, and with an error pending nothing happens.
 * Outputs must not overlap inputs, except as WK_KERNEL_IN_PLACE allows. */
bool wk_launch(const wk_kernel *kernel, const void *params, size_t params_size, int outputs,
               wk_tensor *const *operands, int count);
/* An array and its length as two arguments: wk_launch(..., 1, WK_OPERANDS(out, x)). */
#define WK_OPERANDS(...)                                                                           \
  ((wk_tensor *const[]){__VA_ARGS__}), WK_COUNT(((wk_tensor *[]){__VA_ARGS__}))

/* The data of a tensor, for an operator whose sizes or scalar results depend on it. Under a trace
 * this runs what is recorded so far and begins a new region, so it is for those operators alone.
 * The address lasts until the next launch. NULL on failure only. */
const void *wk_tensor_observe(wk_tensor *tensor);

/* A call, readied to run any number of times. */
typedef struct wk_step {
  wk_call call;
  uint32_t packs; /* a bit for each operand that is packed anew, into scratch, at each run */
  size_t packed_bytes;
  wk_scratch_needs needs;
  bool is_empty;
} wk_step;

/* `state` is the kernel's `state_size` zeroed bytes. It and all that `call` points to must last. */
void wk_step_prepare(wk_step *step, const wk_call *call, void *state);
size_t wk_step_scratch_bytes(const wk_step *step);
/* It may overwrite the pointers in `data`. */
bool wk_step_run(const wk_step *step, void **data, char *scratch, wk_context *context);
/* Prepares a call and runs it, with memory of its own. */
bool wk_call_run_once(const wk_call *call, void **data, wk_context *context);

/* The planner's side of wk_launch and wk_tensor_observe. */
typedef struct wk_recorder {
  bool (*record)(struct wk_recorder *self, const wk_call *call, wk_tensor *const *operands);
  const void *(*observe)(struct wk_recorder *self, wk_tensor *tensor);
  bool (*flush)(struct wk_recorder *self);
  uint64_t serial; /* from wk_recorder_swap */
} wk_recorder;

/* Whether a launch would simply read its data: it has some, and neither a recorder nor autograd
 * needs to know. */
bool wk_can_read_now(wk_tensor *tensor);

/* Sets this thread's recorder, or none, and returns the previous one. */
wk_recorder *wk_recorder_swap(wk_recorder *next);
bool wk_recorder_is_on(void);
/* Tells this thread's trace from every other in the process. 0 if there is none. */
uint64_t wk_recorder_serial(void);
/* Under a trace, runs all that is recorded so far and begins a new region. */
bool wk_recorder_flush(void);
