/* Making runs from a region, and copying along them. */
#include "io/runs.h"

#include "base/fatal.h"

static void append(RunList *list, Run run)
{
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 64;
        list->runs = reallocate(list->runs, list->capacity, sizeof run);
    }
    list->runs[list->count++] = run;
}

void runs_describe(RunList *list, Region region, int64_t base)
{
    Run run = {};
    LayoutCursor cursor = region_cursor(region);
    for (LayoutPiece piece; layout_next(&cursor, &piece);) {
        uint32_t offset = (uint32_t)(region.view.origin + piece.displacement - base);
        if (run.count == 1)
            run.stride = offset - run.offset;
        if (piece.length == run.length && offset == run.offset + run.count * run.stride) {
            run.count++;
            continue;
        }
        if (run.count)
            append(list, run);
        run = (Run){offset, (uint32_t)piece.length, 0, 1};
    }
    if (run.count)
        append(list, run);
}

static inline void bits_set(uint64_t *bits, uint32_t from, uint32_t length)
{
    uint32_t last = from + length - 1;
    uint64_t mask = UINT64_MAX << from % 64;
    for (uint32_t word = from / 64; word < last / 64; word++) {
        bits[word] |= mask;
        mask = UINT64_MAX;
    }
    bits[last / 64] |= mask & UINT64_MAX >> (63 - last % 64);
}

uint32_t bits_find(const uint64_t *bits, uint32_t from, uint32_t end, bool set)
{
    for (; from < end; from += 64 - from % 64) {
        uint64_t word = (set ? bits[from / 64] : ~bits[from / 64]) >> from % 64;
        if (word) {
            from += (uint32_t)__builtin_ctzll(word);
            break;
        }
    }
    return from < end ? from : end;
}

void runs_scatter(const Run *runs, size_t count, const char *packed, char *window, uint64_t *filled)
{
    for (size_t i = 0; i < count; i++) {
        for (Run run = runs[i]; run.count; run.count--, run.offset += run.stride) {
            copy_bytes(window + run.offset, packed, run.length);
            bits_set(filled, run.offset, run.length);
            packed += run.length;
        }
    }
}

uint64_t runs_gather(const Run *runs, size_t count, const char *window, uint32_t end, char *packed)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        for (Run run = runs[i]; run.count && run.offset < end;
             run.count--, run.offset += run.stride) {
            uint32_t length = run.length < end - run.offset ? run.length : end - run.offset;
            copy_bytes(packed + total, window + run.offset, length);
            total += length;
        }
    }
    return total;
}
