/* What the code asks of the compiler and the processor beyond standard C. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ASSUME(condition) ((condition) ? (void)0 : unreachable())

/* A FLATTEN function absorbs all that it calls, so a fast path ends at NOINLINE or COLD ones. */
#define FLATTEN __attribute__((flatten))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))

#define EXPORT __attribute__((visibility("default")))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, Type, member) ((Type *)((char *)(pointer) - offsetof(Type, member)))
#define ROUND_UP(value, multiple) (((value) + (multiple) - 1) / (multiple) * (multiple))

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* For qsort and bsearch, of numbers that are not negative. */
static inline int compare_ints(const void *first, const void *second)
{
    return *(const int *)first - *(const int *)second;
}

/* Processors fetch lines in pairs, so data of different writers is kept two lines apart. */
enum { CACHE_LINE = 64, CACHE_PAIR = 128 };

/* Whether a sequentially consistent update keeps even plain loads behind it, beyond what C says.
 */
#if defined(__x86_64__)
enum { ATOMIC_UPDATES_ARE_FENCES = 1 };
#else
enum { ATOMIC_UPDATES_ARE_FENCES = 0 };
#endif

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Starts to take a line from other caches, so that a later store to it need not wait. */
static inline void prefetch_to_write(const void *address)
{
#if defined(__x86_64__)
    __asm__ volatile("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}
