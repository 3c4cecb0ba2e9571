/* Copying past the cache. Where the destination is not cached, that saves reading it first. */
#pragma once

#include <string.h>

#include "base/compiler.h"

/* A rank's share of the last cache. What that could hold until it is read had better stay in it. */
enum { CACHE_SHARE = 8 << 20 };

/* For a caller that does not know how much else the program touches. It copies past the cache if
 * the last such copy to the same place has since been crowded out by others. Needs the lock. */
enum { COPY_BY_HISTORY_FROM = 128 << 10 };

void copy_by_history(char *to, const char *from, uint64_t length);

#if defined(__x86_64__)
#include <emmintrin.h>

static inline void copy_uncached(char *to, const char *from, uint64_t length)
{
    uint64_t done = smaller(-(uintptr_t)to % CACHE_LINE, length);
    memcpy(to, from, done);
    for (; length - done >= CACHE_LINE; done += CACHE_LINE) {
#pragma GCC unroll 4
        for (uint64_t part = 0; part < CACHE_LINE; part += sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + done + part),
                             _mm_loadu_si128((const __m128i *)(from + done + part)));
    }
    memcpy(to + done, from + done, length - done);
    /* No later release would order these stores. */
    _mm_sfence();
}
#else
static inline void copy_uncached(char *to, const char *from, uint64_t length)
{
    memcpy(to, from, length);
}
#endif
