/* Runs tell an aggregator which bytes of its window a member means. Evenly spaced pieces of one
 * length make a single run, so the description of a regular view is tiny.
 */
#pragma once

#include "io/view.h"

/* Offsets count from the start of the window. */
typedef struct {
    uint32_t offset, length, stride, count;
} Run;

typedef struct {
    Run *runs;
    size_t count, capacity;
} RunList;

/* Appends the runs of an ascending region that lies in the window at the file offset `base`. */
void runs_describe(RunList *list, Region region, int64_t base);

/* Spreads packed bytes over the window, and sets their bits in `filled`. */
void runs_scatter(const Run *runs, size_t count, const char *packed, char *window,
                  uint64_t *filled);

/* Packs the bytes that lie in the window before `end`, and returns how many those are. */
uint64_t runs_gather(const Run *runs, size_t count, const char *window, uint32_t end, char *packed);

/* The first bit in [from, end) that is `set`, or else `end`. */
uint32_t bits_find(const uint64_t *bits, uint32_t from, uint32_t end, bool set);

static inline size_t bits_words(uint64_t bits)
{
    return (bits + 63) / 64;
}
