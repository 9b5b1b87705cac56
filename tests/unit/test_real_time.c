/* A prepared run makes no allocation, takes no lock and makes no system call.
 *
 * This program replaces the C library's allocator and locks, so it also sees what libraries do on
 * Wick's behalf. The watched work runs in a child, where a seccomp filter traps every system call.
 * The child's exit status says what it was first caught doing. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "programs.h"

typedef enum verdict { CLEAN = 40, ALLOCATED, LOCKED, CALLED_SYSTEM, FAILED, UNWATCHED } verdict;

static volatile bool watching;

static void catch_if_watching(verdict offence) {
  if (watching) syscall(SYS_exit_group, offence);
}

/* A sanitizer replaces these functions itself, and its checks call the system. */
#if defined(__GLIBC__) && !defined(WK_SANITIZED)
static const bool can_watch = true;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

WK_API void *malloc(size_t size) {
  catch_if_watching(ALLOCATED);
  return __libc_malloc(size);
}

WK_API void *calloc(size_t count, size_t size) {
  catch_if_watching(ALLOCATED);
  return __libc_calloc(count, size);
}

WK_API void *realloc(void *block, size_t size) {
  catch_if_watching(ALLOCATED);
  return __libc_realloc(block, size);
}

WK_API void *aligned_alloc(size_t alignment, size_t size) {
  catch_if_watching(ALLOCATED);
  return __libc_memalign(alignment, size);
}

WK_API int posix_memalign(void **block, size_t alignment, size_t size) {
  *block = aligned_alloc(alignment, size);
  return *block ? 0 : ENOMEM;
}

WK_API void free(void *block) {
  if (block) catch_if_watching(ALLOCATED);
  __libc_free(block);
}

WK_API int pthread_mutex_lock(pthread_mutex_t *mutex) {
  catch_if_watching(LOCKED);
  int (*lock)(pthread_mutex_t *) = dlsym(RTLD_NEXT, "pthread_mutex_lock");
  return lock(mutex);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#else
static const bool can_watch = false;
#endif

static void on_system_call(int signal) { catch_if_watching(CALLED_SYSTEM); }

/* A filter, since seccomp's strict mode cannot be entered under another, such as a container's. */
static bool trap_system_calls(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
  };
  struct sock_fprog filter = {WK_COUNT(rules), rules};
  return sigaction(SIGSYS, &(struct sigaction){.sa_handler = on_system_call}, NULL) == 0 &&
         prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

static verdict watch(bool (*work)(void *context), void *context) {
  pid_t child = fork();
  assert_true(child >= 0);
  if (child == 0) {
    if (!can_watch || !trap_system_calls()) _exit(UNWATCHED);
    watching = true;
    catch_if_watching(work(context) ? CLEAN : FAILED);
  }
  int status = 0;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_true(WIFEXITED(status));
  return (verdict)WEXITSTATUS(status);
}

static bool do_nothing(void *unused) { return true; }

static void skip_if_unable_to_watch(void) {
  if (watch(do_nothing, NULL) == UNWATCHED) skip();
}

/* ---- A streaming model ---- */

enum { BLOCKS = 3 };

typedef struct stream {
  wk_runner *runner;
  float block[LISTENER_INPUTS], expected[BLOCKS][LISTENER_SCORES];
} stream;

static wk_runner *new_listener(bool eager) {
  wk_runner_options options = {.size = sizeof options, .eager = eager};
  return wk_test_runner_of(wk_test_load_file(LISTENER, NULL), &options);
}

/* The block is the same each time, so only the LSTM's state makes the scores differ. */
static void open_stream(stream *s) {
  for (int i = 0; i < LISTENER_INPUTS; i++) s->block[i] = (float)wk_test_real();
  wk_runner *reference = new_listener(true);
  for (int n = 0; n < BLOCKS; n++) assert_ok(wk_test_listen(reference, s->block, s->expected[n]));
  wk_runner_free(reference);
  assert_true(fabsf(s->expected[0][0] - s->expected[1][0]) > 1e-4f);
  s->runner = new_listener(false);
}

static bool run_stream(void *context) {
  stream *s = context;
  for (int n = 0; n < BLOCKS; n++) {
    float scores[LISTENER_SCORES];
    if (wk_test_listen(s->runner, s->block, scores) != WK_OK) return false;
    for (int i = 0; i < LISTENER_SCORES; i++)
      if (!(fabsf(scores[i] - s->expected[n][i]) < 1e-5f)) return false;
  }
  return true;
}

static void check_prepared_stream(void) {
  stream s;
  open_stream(&s);
  assert_ok(wk_runner_prepare(s.runner, INPUTS(ARRAY(NULL, WK_FLOAT32, 1, 1, 16, 16))));
  assert_int_equal(watch(run_stream, &s), CLEAN);
  wk_runner_free(s.runner);
}

static void prepared_runs_neither_allocate_nor_lock_nor_call_the_system(void **state) {
  skip_if_unable_to_watch();
  wk_test_each_isa(check_prepared_stream);
}

/* ---- The watch can fail ---- */

static void a_run_that_must_plan_is_caught(void **state) {
  skip_if_unable_to_watch();
  stream s;
  open_stream(&s);
  assert_in_range(watch(run_stream, &s), ALLOCATED, CALLED_SYSTEM);
  wk_runner_free(s.runner);
}

static bool allocate_inside_the_c_library(void *copy) { return (*(char **)copy = strdup("ab")); }
static bool lock(void *mutex) { return pthread_mutex_lock(mutex) == 0; }
static bool call_the_system(void *unused) { return getppid() >= 0; }

static void each_offence_is_caught(void **state) {
  skip_if_unable_to_watch();
  char *copy = NULL;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  assert_int_equal(watch(allocate_inside_the_c_library, &copy), ALLOCATED);
  assert_int_equal(watch(lock, &mutex), LOCKED);
  assert_int_equal(watch(call_the_system, NULL), CALLED_SYSTEM);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(prepared_runs_neither_allocate_nor_lock_nor_call_the_system),
      WK_TEST(a_run_that_must_plan_is_caught),
      WK_TEST(each_offence_is_caught),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
