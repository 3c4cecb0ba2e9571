/* What a fuzz target defines, and how it takes its input apart.
 *
 * A target passes if it returns or calls `fatal`, which is how the library refuses a peer's
 * nonsense. It runs under libFuzzer, or as an ordinary test on mutations of its samples.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

typedef struct {
    const unsigned char *next;
    size_t left;
} Input;

typedef struct {
    void (*run)(Input *input);
    void (*tidy)(void);         /* after each run, however it ended; or NULL */
    const char *const *samples; /* ending with NULL; or NULL if any bytes will do */
    const char *sample_file;    /* instead */
    bool needs_own_process;     /* as what it runs keeps state for good */
    int quick_runs;             /* as an ordinary test */
} Fuzzer;

extern const Fuzzer fuzzer;

/* NULL past the last. */
const char *fuzzer_sample(int index);

#ifndef SOURCES
#define SOURCES "."
#endif

#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Replaces a function, whatever its parameters. */
#define DOES_NOTHING(name, result)                                                                 \
    intptr_t __wrap_##name(void)                                                                   \
    {                                                                                              \
        return (intptr_t)(result);                                                                 \
    }

/* Past its end, an input is zeros. */
static inline void take_bytes(Input *input, void *bytes, size_t length)
{
    size_t taken = smaller(length, input->left);
    memset(bytes, 0, length);
    memcpy(bytes, input->next, taken);
    input->next += taken;
    input->left -= taken;
}

static inline unsigned take_below(Input *input, unsigned bound)
{
    unsigned char byte;
    take_bytes(input, &byte, 1);
    return byte % bound;
}

/* Mostly small or beside a power of two, and seldom just any. */
static inline uint64_t take_number(Input *input)
{
    unsigned choice = take_below(input, 256);
    if (choice < 160)
        return choice % (choice < 96 ? 4 : 32);
    if (choice < 200)
        return take_below(input, 256) * 8;
    if (choice < 250) {
        uint64_t power = UINT64_C(1) << take_below(input, choice < 236 ? 19 : 64);
        return (choice % 8 ? power : -power) + choice % 3 - 1;
    }
    uint64_t any;
    take_bytes(input, &any, sizeof any);
    return any;
}

/* Up to `end` or the input's. The caller frees it. */
static inline char *take_text(Input *input, char end)
{
    const unsigned char *stop = memchr(input->next, end, input->left);
    size_t length = stop ? (size_t)(stop - input->next) : input->left;
    char *text = calloc(length + 1, 1);
    REQUIRE(text);
    take_bytes(input, text, length);
    take_below(input, 1);
    return text;
}

/* A copy with not a byte to spare, so that a sanitizer sees any read past it. */
static inline void *exact_copy(const void *bytes, size_t length)
{
    void *copy = malloc(length + !length);
    REQUIRE(copy);
    return memcpy(copy, bytes, length);
}
