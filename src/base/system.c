#include "base/system.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20 };

static int64_t read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t wk_clock_ns(void) { return read_clock(CLOCK_MONOTONIC); }
int64_t wk_coarse_clock_ns(void) { return read_clock(CLOCK_MONOTONIC_COARSE); }

/* Not getrusage, whose peak is inherited from the parent process. 0 when unknown. */
static int64_t status_bytes(const char *field) {
  FILE *file = fopen("/proc/self/status", "re");
  if (!file) return 0;
  int64_t kilobytes = 0;
  for (char line[256]; fgets(line, sizeof line, file);)
    if (strncmp(line, field, strlen(field)) == 0)
      kilobytes = strtoll(line + strlen(field), NULL, 10);
  fclose(file);
  return kilobytes * 1024;
}

int64_t wk_peak_resident_bytes(void) { return status_bytes("VmHWM:"); }
int64_t wk_resident_bytes(void) { return status_bytes("VmRSS:"); }

/* A sanitizer makes frames several times as large. */
#ifdef __SANITIZE_ADDRESS__
enum { STACK_RESERVE = 256 << 10 };
#else
enum { STACK_RESERVE = 64 << 10 };
#endif

typedef struct stack_end {
  bool known;
  uintptr_t lowest, reserve;
} stack_end;

static stack_end find_stack_end(void) {
  pthread_attr_t attributes;
  void *lowest = NULL;
  size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
  }
  return (stack_end){true, (uintptr_t)lowest, size / 2 < STACK_RESERVE ? size / 2 : STACK_RESERVE};
}

bool wk_stack_has_room(void) {
  static _Thread_local stack_end end;
  if (!end.known) end = find_stack_end();
  return (uintptr_t)__builtin_frame_address(0) - end.lowest >= end.reserve;
}

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static size_t padding_to(const void *address, size_t alignment) {
  return -(uintptr_t)address & (alignment - 1);
}

void *wk_pages_alloc(size_t bytes) {
  /* Only aligned stretches can be huge pages, so map more than is needed and trim it. */
  size_t slack = bytes >= HUGE_PAGE ? HUGE_PAGE : 0;
  bytes += -bytes & (page_size() - 1);
  char *mapped =
      mmap(NULL, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return NULL;
  if (!slack) return mapped;

  size_t head = padding_to(mapped, HUGE_PAGE);
  if (head) munmap(mapped, head);
  munmap(mapped + head + bytes, slack - head);
  madvise(mapped + head, bytes, MADV_HUGEPAGE);
  return mapped + head;
}

void wk_pages_free(void *pages, size_t bytes) { munmap(pages, bytes); }

void wk_pages_evict(const void *start, size_t bytes) {
  size_t page = page_size(), head = padding_to(start, page);
  if (bytes >= head + page)
    madvise((char *)start + head, (bytes - head) / page * page, MADV_DONTNEED);
}

void *wk_shared_library_open(const char *name, const char **reason) {
  void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  *reason = library ? NULL : dlerror();
  return library;
}

/* ISO C has no cast between an object pointer and a function pointer. */
typedef union symbol {
  void *address;
  wk_any_fn *function;
} symbol;

wk_any_fn *wk_shared_library_function(void *library, const char *name) {
  return (symbol){dlsym(library, name)}.function;
}

const void *wk_shared_library_data(void *library, const char *name) { return dlsym(library, name); }

bool wk_shared_library_offer(const char *name, wk_any_fn *function) {
  /* RTLD_DEFAULT would also search this file's own scope, which other libraries do not see. */
  void *address = (symbol){.function = function}.address, *global = dlopen(NULL, RTLD_LAZY);
  Dl_info holder;
  if (global && !dlsym(global, name) && dladdr(address, &holder))
    dlopen(holder.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  return global && dlsym(global, name) == address;
}
