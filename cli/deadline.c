/* --timeout, which bounds the whole command.
 *
 * A run gets the time that is left, so that it stops cleanly and says where it was. A timer ends
 * what cannot be stopped that way, such as one long kernel or a read from a pipe. */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/system.h"
#include "cli.h"

static const double grace_seconds = 0.5, shortest_seconds = 1e-9, longest_seconds = 1e8;

static double limit_seconds;
static int64_t start_ns;
static char message[80];
static size_t message_length;

static void give_up(int signal_number) {
  (void)signal_number;
  progress_abandon();
  ssize_t ignored = write(STDERR_FILENO, message, message_length);
  (void)ignored;
  _exit(1);
}

void deadline_start(double seconds) {
  if (seconds == 0 || seconds > longest_seconds) return;
  limit_seconds = seconds;
  start_ns = wk_clock_ns();
  message_length =
      (size_t)snprintf(message, sizeof message, "wick: timed out after %.3g s\n", seconds);
  int64_t microseconds = (int64_t)((seconds + grace_seconds) * 1e6);
  struct itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
  setitimer(ITIMER_REAL, &timer, NULL);
}

void deadline_apply(wk_runner *runner) {
  if (limit_seconds == 0) return;
  double left = limit_seconds - (double)(wk_clock_ns() - start_ns) / 1e9;
  wk_runner_set_timeout(runner, left > shortest_seconds ? left : shortest_seconds);
}
