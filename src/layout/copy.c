/* Copies any range of a stream to or from packed bytes.
 *
 * The walk ends at flat layouts, whose parts are all runs. There a loop is chosen once for many
 * runs, so that each run costs one or two moves of a fixed width. No byte outside the layout is
 * read or written: a gap may be unmapped, or be another thread's.
 */
#include "base/processor.h"
#include "base/uncached.h"
#include "layout/device.h"
#include "layout/parts.h"
#include "layout/shuffle.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

enum {
    WIDEST_MOVE = 64,
    RECORD_FIELDS = 16,  /* an element of so few runs is copied a field at a time, */
    RECORD_BATCH = 32,   /* over as many elements as stay in the nearest cache */
    SHUFFLED_ROW = 64,   /* runs in a row that repay the start of a shuffle */
    LONG_COPY = 2 << 10, /* from about here, memcpy writes lines without reading them */
    BOUNCE_BYTES = 8 << 10,
    PREFETCH_BYTES = 16 << 10,
};

/* A width of 0 means any length. Else the length is the width, or with `twice` up to double it. */
static ALWAYS_INLINE void move(char *to, const char *from, uint64_t length, uint64_t width,
                               bool twice)
{
    memcpy(to, from, width ? width : length);
    if (twice)
        memcpy(to + length - width, from + length - width, width);
}

/* Calls `loop` with the constant width that suits `length`, so that each case is compiled apart. */
#define WITH_WIDTH(length, loop, ...)                                                              \
    switch (length) {                                                                              \
    case 1:                                                                                        \
        loop(__VA_ARGS__, 1, false);                                                               \
        break;                                                                                     \
    case 2 ... 3:                                                                                  \
        loop(__VA_ARGS__, 2, true);                                                                \
        break;                                                                                     \
    case 4:                                                                                        \
        loop(__VA_ARGS__, 4, false);                                                               \
        break;                                                                                     \
    case 5 ... 7:                                                                                  \
        loop(__VA_ARGS__, 4, true);                                                                \
        break;                                                                                     \
    case 8:                                                                                        \
        loop(__VA_ARGS__, 8, false);                                                               \
        break;                                                                                     \
    case 9 ... 15:                                                                                 \
        loop(__VA_ARGS__, 8, true);                                                                \
        break;                                                                                     \
    case 16:                                                                                       \
        loop(__VA_ARGS__, 16, false);                                                              \
        break;                                                                                     \
    case 17 ... 32:                                                                                \
        loop(__VA_ARGS__, 16, true);                                                               \
        break;                                                                                     \
    case 33 ... WIDEST_MOVE:                                                                       \
        loop(__VA_ARGS__, 32, true);                                                               \
        break;                                                                                     \
    default:                                                                                       \
        loop(__VA_ARGS__, 0, false);                                                               \
    }

/* Runs of one length, at even steps within rows that are themselves evenly spaced. */
typedef struct {
    char *first;
    uint64_t step, row_step;
} Grid;

static ALWAYS_INLINE void move_grid(Grid to, Grid from, uint64_t rows, uint64_t count,
                                    uint64_t length, uint64_t width, bool twice)
{
    for (uint64_t row = 0; row < rows; row++) {
        char *out = address_at(to.first, row * to.row_step);
        char *in = address_at(from.first, row * from.row_step);
        uint64_t left = count;
        for (; left >= 4; left -= 4) {
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++)
                move(address_at(out, i * to.step), address_at(in, i * from.step), length, width,
                     twice);
            out = address_at(out, 4 * to.step);
            in = address_at(in, 4 * from.step);
        }
        for (; left; left--, out = address_at(out, to.step), in = address_at(in, from.step))
            move(out, in, length, width, twice);
    }
}

static NOINLINE void copy_grid(const Grid *to, const Grid *from, uint64_t rows, uint64_t count,
                               uint64_t length)
{
    WITH_WIDTH(length, move_grid, *to, *from, rows, count, length)
}

static ALWAYS_INLINE void move_list(const uint32_t *offsets, uint64_t count, char *origin,
                                    char *packed, Direction direction, uint64_t length,
                                    uint64_t width, bool twice)
{
    if (direction == PACKING) {
#pragma GCC unroll 4
        for (uint64_t i = 0; i < count; i++)
            move(packed + i * length, address_at(origin, offsets[i]), length, width, twice);
    } else {
#pragma GCC unroll 4
        for (uint64_t i = 0; i < count; i++)
            move(address_at(origin, offsets[i]), packed + i * length, length, width, twice);
    }
}

static inline void copy_run(char *memory, char *packed, uint64_t length, Direction direction)
{
    if (direction == PACKING)
        copy_bytes(packed, memory, length);
    else
        copy_bytes(memory, packed, length);
}

/* Whole runs [first, end) of one element of a flat layout. */
static void copy_runs(const Layout *layout, uint64_t first, uint64_t end, char *origin,
                      char *packed, Direction direction)
{
    const LayoutPart *parts = layout->parts + first;
    uint64_t length = layout->unit;
    if (length) {
        const uint32_t *offsets = layout->offsets + parts->start / length;
        uint64_t count = (layout->parts[end].start - parts->start) / length;
        char *lowest = address_at(origin, layout->true_lb);
        WITH_WIDTH(length, move_list, offsets, count, lowest, packed, direction, length)
    } else if (!shuffle_runs(parts, end - first, origin, packed, direction)) {
        for (uint64_t part = first; part < end; part++, packed += length) {
            length = part_length(layout, part);
            copy_run(address_at(origin, layout->parts[part].displacement), packed, length,
                     direction);
        }
    }
}

/* Some bytes of a stream, and where they lie when packed. */
typedef struct {
    const Layout *layout;
    char *base, *packed;
    uint64_t offset, length;
} Range;

static inline void range_advance(Range *range, uint64_t length)
{
    range->packed += length;
    range->length -= length;
    range->offset += length;
    if (range->offset == range->layout->size) {
        range->offset = 0;
        range->base = address_at(range->base, range->layout->extent);
    }
}

/* The start of the range, up to the end of `part`, as a range of that part's own stream. */
static inline Range range_in_part(const Range *range, uint64_t part)
{
    const LayoutPart *at = &range->layout->parts[part];
    return (Range){part_child(range->layout, part), address_at(range->base, at->displacement),
                   range->packed, range->offset - at->start,
                   smaller(at[1].start - range->offset, range->length)};
}

static inline void copy_rest_of_run(Range *range, uint64_t part, Direction direction)
{
    Range run = range_in_part(range, part);
    copy_run(address_at(run.base, run.offset), run.packed, run.length, direction);
    range_advance(range, run.length);
}

/* Copies the range up to the end of its first element, in a flat layout. */
static void copy_rest_of_element(Range *range, Direction direction)
{
    const Layout *layout = range->layout;
    uint64_t end = smaller(range->offset + range->length, layout->size);
    uint64_t first = part_holding(layout, range->offset);
    uint64_t last = end == layout->size ? layout->part_count - 1 : part_holding(layout, end - 1);
    copy_rest_of_run(range, first, direction);
    if (last > first + 1) {
        copy_runs(layout, first + 1, last, range->base, range->packed, direction);
        range_advance(range, layout->parts[last].start - range->offset);
    }
    if (last > first)
        copy_rest_of_run(range, last, direction);
}

/* Copies rows, `row_extent` apart, of `count` elements of a flat layout. */
static void copy_fields(const Layout *layout, char *base, char *packed, uint64_t rows,
                        uint64_t row_extent, uint64_t count, Direction direction)
{
    for (uint64_t part = 0; part < layout->part_count; part++) {
        const LayoutPart *field = &layout->parts[part];
        Grid memory = {address_at(base, field->displacement), layout->extent, row_extent};
        Grid stream = {packed + field->start, layout->size, count * layout->size};
        copy_grid(direction == PACKING ? &stream : &memory,
                  direction == PACKING ? &memory : &stream, rows, count, part_length(layout, part));
    }
}

/* Copies one or more of `count` whole elements of a flat layout, and says how many. */
static uint64_t copy_elements(const Layout *layout, char *base, char *packed, uint64_t count,
                              Direction direction)
{
    if (layout->shuffle && count >= layout->shuffle->elements)
        return shuffle_elements(layout->shuffle, base, packed, count, direction);
    if (layout->part_count > RECORD_FIELDS || count < layout->part_count) {
        copy_runs(layout, 0, layout->part_count, base, packed, direction);
        return 1;
    }
    if (layout->part_count > 1)
        count = smaller(count, RECORD_BATCH);
    copy_fields(layout, base, packed, 1, 0, count, direction);
    return count;
}

static inline void range_pass_elements(Range *range, uint64_t count)
{
    range->base = address_at(range->base, count * range->layout->extent);
    range->packed += count * range->layout->size;
    range->length -= count * range->layout->size;
}

static void copy_flat(Range *range, Direction direction)
{
    const Layout *layout = range->layout;
    if (layout_is_dense(layout)) {
        copy_run(address_at(range->base, layout->true_lb + range->offset), range->packed,
                 range->length, direction);
        return;
    }
    if (range->offset)
        copy_rest_of_element(range, direction);
    for (uint64_t count = range->length / layout->size, done; count; count -= done) {
        done = copy_elements(layout, range->base, range->packed, count, direction);
        range_pass_elements(range, done);
    }
    if (range->length)
        copy_rest_of_element(range, direction);
}

/* Whether each element is one strided row, best copied by the same loop as its neighbours. */
static bool is_row(const Layout *layout)
{
    const Layout *child = layout->children[0];
    return layout->part_count == 1 && !child->children && child->part_count == 1 &&
           (!child->shuffle || layout->runs < SHUFFLED_ROW);
}

static void copy_rows(Range *range, Direction direction)
{
    const Layout *row = range->layout;
    uint64_t rows = range->length / row->size;
    copy_fields(row->children[0], address_at(range->base, row->parts[0].displacement),
                range->packed, rows, row->extent, row->runs, direction);
    range_pass_elements(range, rows);
}

/* A child with more than half of the range is left until last and needs no call, so each call has
 * at most half of its caller's bytes, and the stack is shallow however deeply layouts nest. */
static void copy_range(Range *range, Direction direction) // NOLINT(misc-no-recursion)
{
    while (range->length) {
        const Layout *layout = range->layout;
        range->base = address_at(range->base, skip_elements(layout, &range->offset));
        if (!layout->children) {
            copy_flat(range, direction);
            return;
        }
        Range largest = {};
        uint64_t half = range->length / 2;
        for (uint64_t part = part_holding(layout, range->offset); range->length;) {
            if (!range->offset && range->length >= layout->size && is_row(layout)) {
                copy_rows(range, direction);
                continue;
            }
            Range inner = range_in_part(range, part);
            range_advance(range, inner.length);
            part = range->offset ? part + 1 : 0;
            if (!inner.layout)
                copy_run(address_at(inner.base, inner.offset), inner.packed, inner.length,
                         direction);
            else if (inner.length > half)
                largest = inner;
            else
                copy_range(&inner, direction);
        }
        *range = largest;
    }
}

static void copy_stream(const Layout *layout, const void *base, uint64_t offset, const void *packed,
                        uint64_t length, Direction direction)
{
    copy_range(&(Range){layout, (char *)base, (char *)packed, offset, length}, direction);
}

/* AMD's processors wait for another core's lines one after another, unless asked for many at once.
 * Intel's overlap such misses by themselves, and the two remedies below only slow them. */
static bool misses_come_singly(void)
{
#if defined(__x86_64__)
    return PROCESSOR_HAS(SSE4A, sse4a); /* which only AMD has */
#else
    return true;
#endif
}

/* The packed side is usually a link's, and its lines are in the reader's cache. Small stores would
 * fetch those one by one, only to overwrite them; one long memcpy from a bounce buffer does not. */
NOINLINE void layout_pack(const Layout *layout, const void *base, uint64_t offset, void *packed,
                          uint64_t length)
{
    alignas(CACHE_LINE) char bounce[BOUNCE_BYTES];
    char *to = packed;
    if (UNLIKELY(layout->on_device)) {
        device_read((Buffer){(void *)base, (Layout *)layout, 0}, offset, packed, length);
        return;
    }
    while (length >= LONG_COPY && layout->size / layout->runs < 2 * LONG_COPY &&
           misses_come_singly()) {
        uint64_t bytes = smaller(BOUNCE_BYTES, length);
        copy_stream(layout, base, offset, bounce, bytes, PACKING);
        __asm__("" : "+r"(bytes)); /* or the compiler, knowing a bound, inlines a slower copy */
        memcpy(to, bounce, bytes);
        to += bytes;
        offset += bytes;
        length -= bytes;
    }
    copy_stream(layout, base, offset, to, length, PACKING);
}

/* Likewise the lines are in the writer's cache, and are best asked for all at once. */
NOINLINE void layout_unpack(const Layout *layout, void *base, uint64_t offset, const void *packed,
                            uint64_t length)
{
    if (UNLIKELY(layout->on_device)) {
        device_write((Buffer){base, (Layout *)layout, 0}, offset, packed, length);
        return;
    }
    uint64_t ahead =
        length > CACHE_LINE && misses_come_singly() ? smaller(length, PREFETCH_BYTES) : 0;
    for (uint64_t line = 0; line < ahead; line += CACHE_LINE)
        __builtin_prefetch((const char *)packed + line);
    copy_stream(layout, base, offset, packed, length, UNPACKING);
}

static NOINLINE void copy_between_layouts(Buffer to, Buffer from, uint64_t length)
{
    alignas(CACHE_LINE) char bounce[BOUNCE_BYTES];
    for (uint64_t offset = 0; offset < length; offset += BOUNCE_BYTES) {
        uint64_t bytes = smaller(BOUNCE_BYTES, length - offset);
        copy_stream(from.layout, from.base, offset, bounce, bytes, PACKING);
        copy_stream(to.layout, to.base, offset, bounce, bytes, UNPACKING);
    }
}

NOINLINE void buffer_write_uncached(Buffer buffer, uint64_t offset, const void *packed,
                                    uint64_t length)
{
    if (buffer.layout)
        buffer_write(buffer, offset, packed, length);
    else
        copy_uncached(address_at(buffer.base, offset), packed, length);
}

void buffer_copy(Buffer to, Buffer from, uint64_t length)
{
    if (to.base == from.base && to.layout == from.layout)
        return;
    if (!to.layout && !from.layout)
        copy_bytes(to.base, from.base, length);
    else if (UNLIKELY(buffer_is_on_device(to) || buffer_is_on_device(from)))
        device_copy(to, from, length);
    else if (!to.layout)
        copy_stream(from.layout, from.base, 0, to.base, length, PACKING);
    else if (!from.layout)
        copy_stream(to.layout, to.base, 0, from.base, length, UNPACKING);
    else
        copy_between_layouts(to, from, length);
}
