/* Assertions and seeded random numbers for tests that run as a job. A failure ends the job. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* The branch is in the macro, where the analyser sees it however shallowly it follows calls. */
#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : check_failed(0, 1, #condition, __FILE__, __LINE__))
#define CHECK_EQUAL(actual, expected)                                                              \
    check_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)

[[noreturn]] static inline void check_failed(long long actual, long long expected, const char *text,
                                             const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, text, actual, expected);
    _Exit(EXIT_FAILURE);
}

static inline void check_equal(long long actual, long long expected, const char *text,
                               const char *file, int line)
{
    if (actual != expected)
        check_failed(actual, expected, text, file, line);
}

/* The same seed gives the same numbers on every machine. */
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 24) % bound;
}
