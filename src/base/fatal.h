/* Messages to the user, and faults that no caller could recover from. */
#pragma once

#include <stddef.h>
#include <stdio.h>

#include "base/compiler.h"

/* Gives later messages their "rank 3 on h2" and says how to end the whole job. `end_job` sees
 * to it that the user gets the line, or another rank's if several fail at once. */
void fatal_configure(int rank, void (*end_job)(int status, const char *line));

/* Writes one line to standard error: "dunlin: rank 3 on h2: ...". */
COLD PRINTF_LIKE(1, 2) void complain(const char *format, ...);

/* Complains, then ends the job with `status`, or with 1. */
[[noreturn]] COLD PRINTF_LIKE(2, 3) void fatal_with_status(int status, const char *format, ...);
#define fatal(...) fatal_with_status(1, __VA_ARGS__)

/* For the library's own bookkeeping: these never return NULL. Memory whose size a caller chose
 * comes from malloc instead, and its lack is reported to that caller. */
__attribute__((returns_nonnull, malloc)) void *allocate(size_t bytes);
__attribute__((returns_nonnull, malloc)) void *allocate_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull, malloc)) char *copy_text(const char *text);
__attribute__((returns_nonnull)) FILE *text_open(char **text, size_t *length); /* open_memstream */

/* Makes room for one more element after `count`, in an array that starts as NULL and grows by this
 * call alone. It doubles at each power of two, so no capacity need be kept. */
__attribute__((returns_nonnull)) void *grow(void *array, size_t count, size_t size);
