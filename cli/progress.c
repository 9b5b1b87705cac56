/* The line that shows long work on a terminal, and stopping on Ctrl-C.
 *
 * The work only stores where it has got to. A thread, which exists only if standard error is a
 * terminal, draws that a few times a second, so the line stays alive during one long call. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system.h"
#include "cli.h"

enum { QUIET_NS = 500000000, REDRAW_NS = 100000000 };

static const char erase_line[] = "\r\033[K";

static wk_mutex terminal = WK_MUTEX_INIT;
static _Atomic(const char *) stage;
static _Atomic int64_t steps_done, steps_in_all;
static atomic_bool drawn;

/* Safe in a signal handler. */
static void erase(void) {
  if (!atomic_exchange(&drawn, false)) return;
  ssize_t ignored = write(STDERR_FILENO, erase_line, sizeof erase_line - 1);
  (void)ignored;
}

static void draw(double seconds) {
  const char *name = stage;
  pid_t foreground = tcgetpgrp(STDERR_FILENO);
  if (!name || (foreground > 0 && foreground != getpgrp())) return;
  char steps[64] = "";
  int64_t total = steps_in_all;
  if (total > 1) snprintf(steps, sizeof steps, " %" PRId64 " of %" PRId64, steps_done + 1, total);
  drawn = true;
  fprintf(stderr, "%s%s%s, %.1f s", erase_line, name, steps, seconds);
}

static void *keep_drawing(void *unused) {
  for (int64_t start = wk_clock_ns();;) {
    nanosleep(&(struct timespec){.tv_nsec = REDRAW_NS}, NULL);
    int64_t elapsed = wk_clock_ns() - start;
    wk_lock(&terminal);
    if (elapsed >= QUIET_NS) draw((double)elapsed / 1e9);
    wk_unlock(&terminal);
  }
  return unused;
}

void progress_abandon(void) {
  stage = NULL;
  wk_writer_abandon();
  erase();
}

/* The signal's own action is restored by then, so the shell sees how the program ended. */
static void stop(int signal_number) {
  progress_abandon();
  raise(signal_number);
}

static void stop_on(int signal_number) {
  struct sigaction before, action = {.sa_handler = stop, .sa_flags = SA_RESETHAND};
  if (sigaction(signal_number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
    sigaction(signal_number, &action, NULL);
}

void progress_start(void) {
  stop_on(SIGINT);
  stop_on(SIGTERM);
  stop_on(SIGHUP);
  /* A write past the limit on file sizes then fails, as one to a full disk does. */
  signal(SIGXFSZ, SIG_IGN);
  const char *kind = getenv("TERM");
  if (!isatty(STDERR_FILENO) || (kind && strcmp(kind, "dumb") == 0)) return;

  /* Signals must reach the thread that writes files. Without a thread there is just no line. */
  sigset_t all, before;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  if (pthread_create(&thread, NULL, keep_drawing, NULL) == 0) pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void progress_show(const char *name, int64_t done, int64_t total) {
  steps_done = done;
  steps_in_all = total;
  stage = name;
}

void progress_hide(void) {
  wk_lock(&terminal);
  stage = NULL;
  erase();
  wk_unlock(&terminal);
}

void progress_print(void *user, const char *text, size_t length) {
  (void)user;
  wk_lock(&terminal);
  erase();
  fwrite(text, 1, length, stdout);
  fputc('\n', stdout);
  wk_unlock(&terminal);
}
