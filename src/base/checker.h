/* The tools that check a program as it runs. They see only their own process, and know only the
 * C library's locks, so the library does without what they would mistake for a fault.
 */
#pragma once

#include <stdlib.h>
#include <string.h>

/* Valgrind records which bytes this process has set. So no other process or adapter may write to
 * the program's memory, nor to shared memory where this one may have left unset bytes.
 * Its profilers preload none of these, and see the library as it really runs. */
static inline bool checker_tracks_bytes(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    return preloaded &&
           (strstr(preloaded, "vgpreload_memcheck") || strstr(preloaded, "vgpreload_helgrind") ||
            strstr(preloaded, "vgpreload_drd"));
}

void __tsan_acquire(void *address) __attribute__((weak, visibility("default")));

/* ThreadSanitizer can follow the library's atomics only if the library was built with it. */
static inline bool checker_misses_atomics(void)
{
#ifdef __SANITIZE_THREAD__
    return false;
#else
    return __tsan_acquire || checker_tracks_bytes();
#endif
}
