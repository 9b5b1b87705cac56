/* Wick runs programs that PyTorch exported, with no Python and no libtorch.
 *
 *   wk_program *program = NULL;
 *   wk_runner *runner = NULL;
 *   float pixels[28 * 28] = {0};
 *   int64_t sizes[] = {1, 28, 28};
 *   wk_array input = {pixels, WK_FLOAT32, 3, sizes, NULL}, scores;
 *   if (wk_program_load("digits.pt2", NULL, &program) || wk_runner_new(program, NULL, &runner) ||
 *       wk_runner_run(runner, &input, 1) || wk_runner_output(runner, 0, &scores))
 *     puts(wk_error_message());
 *   wk_runner_free(runner);
 *   wk_program_free(program);
 *
 * A function that can fail returns a status, which is 0 for success; wk_error_message() then says
 * why. Wick never exits, aborts or prints on its own. Any number of threads may share a program or
 * a pool, but a runner is for one thread at a time. The child of a fork may use them all, apart
 * from a runner that another thread was using; an inherited pool has no workers there.
 *
 * Options may be NULL. Otherwise zero the structure and set `size` to its sizeof, which lets later
 * versions add members. Zero always means the default. */
#ifndef WICK_WICK_H
#define WICK_WICK_H

#include <wick/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The version of the library that is running, such as "0.1.0". */
WK_API const char *wk_version(void);

/* ---- Programs ---- */

/* A graph, its weights, and the plans made for it so far. */
typedef struct wk_program wk_program;

/* docs/quantization.md gives the sizes, speed and accuracy of each. */
typedef enum wk_quantization {
  WK_QUANTIZE_NONE,
  WK_QUANTIZE_INT8, /* with a scale for each output channel */
  WK_QUANTIZE_INT4  /* with a scale and a zero point for each 32 weights */
} wk_quantization;

typedef struct wk_load_options {
  size_t size;
  /* Which program of an archive, method of a TorchScript module or function of a script. The
   * defaults are "model", "forward" and "main", or else the only one. */
  const char *entry;
  /* The path of a safetensors, .npz or torch.save state dict, whose tensors replace the weights of
   * the same names. Other weights stay, and a name that the program lacks is an error. */
  const char *weights;
  /* How many plans to keep besides those that runners hold. Each set of input sizes has a plan. */
  int plan_capacity;
  /* Copies the files or the memory. By default they are used in place, and must stay unchanged
   * until the program and its runners are freed. */
  bool copy;
  /* Called with each weight, buffer and constant, once for tied ones, after `weights` is applied.
   * It returns that tensor, or one with the same dtype and sizes to take its place, such as a
   * wrapper from <wick/subclass.h>, whose elements must never change; or NULL with an error. */
  struct wk_tensor *(*map_weight)(void *user, const char *name, struct wk_tensor *weight);
  void *map_weight_user;
  /* Quantizes the weights of linear layers and embeddings, after `map_weight`. They can then be
   * neither trained nor saved. */
  wk_quantization quantize;
} wk_load_options;

/* Loads an archive from torch.export.save or torch.jit.save, or a script. A program that uses
 * operators which Wick lacks loads and can be described, but gets no runner. On failure `*program`
 * is NULL. */
WK_API wk_status wk_program_load(const char *path, const wk_load_options *options,
                                 wk_program **program);
/* The same from a file's bytes. Weights are used in place if `data` is aligned to 16 bytes. */
WK_API wk_status wk_program_load_memory(const void *data, size_t size,
                                        const wk_load_options *options, wk_program **program);
/* Accepts NULL. The program's runners stay usable. */
WK_API void wk_program_free(wk_program *program);

/* The name of one of the files that were saved in the archive as extra files. NULL past the
 * last. */
WK_API const char *wk_program_extra_name(const wk_program *program, int index);
/* That file's bytes, which last as long as the program. No NUL follows them. */
WK_API wk_status wk_program_extra_file(wk_program *program, const char *name, const void **data,
                                       size_t *size);

/* ---- What a program takes, gives and keeps ---- */

typedef enum wk_role {
  WK_ROLE_INPUT,  /* the leaves of the arguments, without those that the export froze */
  WK_ROLE_OUTPUT, /* the leaves of the result */
  WK_ROLE_STATE   /* the weights that a run may write, and TorchScript's assigned attributes */
} wk_role;

typedef enum wk_kind {
  WK_KIND_TENSOR,
  WK_KIND_NUMBER, /* a Python int, float or bool: an int64, float64 or bool of rank 0 */
  WK_KIND_STRING, /* among outputs only: its bytes, as uint8 of rank 1 */
  WK_KIND_NONE    /* among outputs only */
} wk_kind;

/* The values that a size or an int may take. Sizes with the same `symbol` are equal. */
typedef struct wk_extent {
  int64_t min, max;   /* both included; INT64_MIN and INT64_MAX stand for no bound */
  const char *symbol; /* such as "2*s40 + 1"; NULL for a fixed size */
} wk_extent;

/* One input, output or piece of state. Later versions may add members. */
typedef struct wk_port {
  const char *name; /* "batch_left_0", "output_2", or "encoder.norm.running_mean" */
  const char *path; /* its keys and positions where values nest: "batch.left.0", "logits" */
  wk_kind kind;
  wk_dtype dtype;
  int rank;               /* WK_NO_RANK if any sizes and dtype will do */
  const wk_extent *sizes; /* `rank` of them; for an exported int, the one range of its value */
  const int64_t *strides; /* those of the input that it was exported with, or NULL */
  bool written;           /* a run may change it in place */
  bool optional;          /* a script's parameter that has a default or may be None */
} wk_port;

/* How many there are. A script that returns a list describes no outputs, as only a run can count
 * them. */
WK_API int wk_program_count(const wk_program *program, wk_role role);
/* It lasts as long as the program. NULL if `index` is out of range. */
WK_API const wk_port *wk_program_port(const wk_program *program, wk_role role, int index);
/* The index of the port with this name or path; -1 if there is none. */
WK_API int wk_program_find(const wk_program *program, wk_role role, const char *name);

/* ---- Threads ---- */

/* `threads` counts the one that calls wk_runner_run; 0 means one for each core that this process
 * may use. On failure `*pool` is NULL. */
WK_API wk_status wk_pool_new(int threads, wk_pool **pool);
/* Accepts NULL. No runner may use the pool afterwards. */
WK_API void wk_pool_free(wk_pool *pool);

/* ---- Running ---- */

/* One user of a program: it has its own state, working memory, results and random generator. */
typedef struct wk_runner wk_runner;

typedef struct wk_runner_options {
  size_t size;
  wk_pool *pool; /* by default a runner starts no thread, and works on its caller's */
  /* Receives each line that the program prints, with no newline and no NUL after it. By default the
   * lines go to standard output. */
  void (*print)(void *user, const char *text, size_t length);
  void *print_user;
  bool eager; /* runs operator by operator, with no plan: slower, and good for checking */
} wk_runner_options;

/* Fails with WK_ERR_UNSUPPORTED, listing them all, if the program uses operators that Wick lacks,
 * unless they all lie in branches of TorchScript. On failure `*runner` is NULL. */
WK_API wk_status wk_runner_new(wk_program *program, const wk_runner_options *options,
                               wk_runner **runner);
/* Accepts NULL. */
WK_API void wk_runner_free(wk_runner *runner);

/* Runs the program on one array for each input, used where it lies. Dtypes, sizes, ranges and the
 * export's guards are checked first. Only an input that is `written` is changed. An optional input
 * is left out by giving it the rank WK_NO_RANK.
 *
 * The first run on given sizes and strides makes a plan, and later ones reuse it.
 *
 * After a failure the runner has no outputs, but stays usable. If its inputs were refused, its
 * state is as it was; if the program failed midway, any of its writes may have happened. */
WK_API wk_status wk_runner_run(wk_runner *runner, const wk_array *inputs, int input_count);

/* The same, and then each output lies in the caller's array, which must have its dtype and sizes,
 * and may be an input's. An array with the rank WK_NO_RANK is skipped. */
WK_API wk_status wk_runner_run_into(wk_runner *runner, const wk_array *inputs, int input_count,
                                    const wk_array *outputs, int output_count);

/* Does the slow part of a first run ahead of time: it plans for inputs like these, keeps the plan
 * for good, and touches its memory. State does not change, and a tensor's `data` may be NULL. Such
 * runs then neither allocate, lock nor call the system, unless the program prints, has sizes or
 * branches that depend on data, or must wake a pool's sleeping threads. */
WK_API wk_status wk_runner_prepare(wk_runner *runner, const wk_array *inputs, int input_count);

/* Makes the run or the preparation that is in progress fail with WK_ERR_CANCELLED, as soon as the
 * kernel that it is in has finished. If none is in progress it does nothing. Unlike the runner's
 * other functions it may be called from any thread, and from a signal handler. Accepts NULL.
 *
 * A run that is stopped has failed midway, as wk_runner_run describes. */
WK_API void wk_runner_cancel(wk_runner *runner);
/* Has each later run or preparation stop in the same way, with WK_ERR_TIMEOUT, once it has taken
 * that long. 0 means no limit, which is the default. With a limit, runs read the clock. */
WK_API wk_status wk_runner_set_timeout(wk_runner *runner, double seconds);

/* How many outputs the last run gave. */
WK_API int wk_runner_output_count(const wk_runner *runner);
/* An output of the last run, for reading. As in PyTorch it has strides, need not be row-major, and
 * may be a view of an input or of state. It lasts until the next run ends, so it may be an input of
 * that run. None has the rank WK_NO_RANK. */
WK_API wk_status wk_runner_output(const wk_runner *runner, int index, wk_array *output);

/* A piece of state where it lies, for as long as the runner lives. An attribute that TorchScript
 * assigns lasts only until it next changes, and has the rank WK_NO_RANK while it is None. */
WK_API wk_status wk_runner_state(const wk_runner *runner, int index, wk_array *state);
/* Copies in an array with that piece's dtype and sizes; for such an attribute, any of its kind. */
WK_API wk_status wk_runner_set_state(wk_runner *runner, int index, const wk_array *value);
/* Gives all state the values that the program was loaded with. */
WK_API void wk_runner_reset(wk_runner *runner);

/* Restarts the generator of the program's random operators, as torch.manual_seed does. */
WK_API void wk_runner_seed(wk_runner *runner, uint64_t seed);

#ifdef __cplusplus
}
#endif
#endif
