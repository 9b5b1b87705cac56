#include "base/cpu.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "base/error.h"
#include "base/hash.h"

static const char *const isa_names[WK_ISA_COUNT] = {"scalar", "avx2", "avx512", "neon"};

const char *wk_isa_name(wk_isa isa) { return isa_names[isa]; }

/* detect_isas gives a bit for each wk_isa, and one this much higher if it has dot products. */
enum { DOT_PRODUCTS = WK_ISA_COUNT };

#if defined(__x86_64__)

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static unsigned detect_isas(void) {
  /* Registers that the system saves on a context switch, from XCR0. */
  enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };
  enum { AVX_VNNI = 1 << 4 }; /* which the cpuid.h of some compilers has wrong */
  unsigned isas = 1u << WK_ISA_SCALAR, eax, ebx, ecx, edx, saved;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx)) return isas;
  if (!has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return isas;
  __asm__("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  if (!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) return isas;
  if (!has_all(saved, SAVES_YMM) || !has_all(ebx, bit_AVX2)) return isas;
  isas |= 1u << WK_ISA_AVX2;
#ifdef WK_EMULATED_AVX512
  isas |= 1u << WK_ISA_AVX512 | (1u << WK_ISA_AVX2 | 1u << WK_ISA_AVX512) << DOT_PRODUCTS;
#endif
  if (has_all(saved, SAVES_ZMM) &&
      has_all(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
    isas |= 1u << WK_ISA_AVX512;
  if (has_all(ecx, bit_AVX512VNNI)) isas |= 1u << (DOT_PRODUCTS + WK_ISA_AVX512);
  if (eax >= 1 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && has_all(eax, AVX_VNNI))
    isas |= 1u << (DOT_PRODUCTS + WK_ISA_AVX2);
  return isas;
}

#elif defined(__aarch64__)

static unsigned detect_isas(void) {
  unsigned has_dot_products = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  return 1u << WK_ISA_SCALAR | 1u << WK_ISA_NEON | has_dot_products << (DOT_PRODUCTS + WK_ISA_NEON);
}

#else

static unsigned detect_isas(void) { return 1u << WK_ISA_SCALAR; }

#endif

/* Remembered, because CPUID traps in a virtual machine. */
static unsigned available_isas(void) {
  static atomic_uint known;
  unsigned isas = atomic_load_explicit(&known, memory_order_relaxed);
  if (!isas) atomic_store_explicit(&known, isas = detect_isas(), memory_order_relaxed);
  return isas;
}

bool wk_isa_available(wk_isa isa) { return available_isas() >> isa & 1; }

static atomic_int selected_isa = -1;

wk_isa wk_isa_current(void) {
  int selected = atomic_load_explicit(&selected_isa, memory_order_relaxed);
  if (selected >= 0) return (wk_isa)selected;
  return (wk_isa)(31 - __builtin_clz(available_isas() % (1u << DOT_PRODUCTS)));
}

static atomic_bool dot_products_hidden;

bool wk_isa_has_dot_products(wk_isa isa) {
  return !dot_products_hidden && available_isas() >> (DOT_PRODUCTS + isa) & 1;
}

void wk_isa_hide_dot_products(bool hidden) { dot_products_hidden = hidden; }

bool wk_isa_select(const char *name) {
  for (int isa = 0; isa < WK_ISA_COUNT; isa++) {
    if (strcmp(name, isa_names[isa]) != 0) continue;
    if (!wk_isa_available((wk_isa)isa))
      return wk_fail(WK_ERR_UNSUPPORTED, "this processor does not have %s", name);
    selected_isa = isa;
    return true;
  }
  return wk_fail(WK_ERR_ARGUMENT,
                 "unknown instruction set '%s': choose scalar, avx2, avx512 or neon", name);
}

/* A container may see every core of its host yet have the time of only a few. 0 for no quota. */
static int64_t cores_by_quota(void) {
  FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
  if (!file) return 0;
  char line[64], *rest = line;
  int64_t quota = fgets(line, sizeof line, file) ? strtoll(line, &rest, 10) : 0;
  fclose(file);
  int64_t period = quota > 0 ? strtoll(rest, NULL, 10) : 0;
  return period > 0 ? wk_ceil_div(quota, period) : 0;
}

int wk_cpu_count(void) {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : sysconf(_SC_NPROCESSORS_ONLN);
  int64_t quota = cores_by_quota();
  return (int)wk_max(1, quota ? wk_min(cores, quota) : cores);
}

uint64_t wk_cpu_place(void) {
  char host[256] = "";
  cpu_set_t allowed;
  wk_hash hash = {0};
  if (gethostname(host, sizeof host - 1) == 0) wk_hash_bytes(&hash, host, strlen(host));
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    wk_hash_bytes(&hash, &allowed, sizeof allowed);
  return hash.low;
}
