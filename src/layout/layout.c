/* Builds layouts in a normal form, so that equal shapes copy equally fast however they were told.
 *
 * Runs that touch are one run. A level that adds nothing is skipped. A child of few runs is spelt
 * out in its parent, and a long list of evenly spaced equal parts is rolled up into a repetition.
 * Each step adds a bounded number of parts, so memory stays in proportion to the description.
 */
#include "layout/layout.h"

#include <stdckdint.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "layout/device.h"
#include "layout/parts.h"
#include "layout/shuffle.h"

enum {
    FEW_RUNS = 8,       /* so many are always spelt out, and never rolled up */
    SHORT_LIST = 64,    /* children are also spelt out while the parent stays this short */
    UNITS_PER_RUN = 3,  /* on average; beyond this, whole runs copy faster */
    FIRST_CAPACITY = 4, /* a draft this small is not worth trimming */
};

void layout_retain(Layout *layout)
{
    layout->references++;
}

static void drop(Layout *layout, Layout **doomed)
{
    if (layout && !--layout->references) {
        layout->next = *doomed;
        *doomed = layout;
    }
}

void layout_release(Layout *layout)
{
    if (--layout->references)
        return;
    for (layout->next = NULL; layout;) {
        Layout *doomed = layout->next;
        for (uint64_t part = 0; layout->children && part < layout->part_count; part++)
            drop(layout->children[part], &doomed);
        drop(layout->twin, &doomed);
        device_forget(layout);
        free(layout->children);
        free(layout->offsets);
        free(layout->shuffle);
        free(layout);
        layout = doomed;
    }
}

Layout *layout_clone(const Layout *layout)
{
    size_t bytes = sizeof *layout + (layout->part_count + 1) * sizeof(LayoutPart);
    Layout *clone = memcpy(allocate(bytes), layout, bytes);
    clone->references = 1;
    clone->unit = 0;
    clone->offsets = NULL;
    clone->shuffle = NULL;
    if (!layout->children)
        return clone;
    clone->children = allocate(layout->part_count * sizeof(Layout *));
    for (uint64_t part = 0; part < layout->part_count; part++)
        if ((clone->children[part] = layout->children[part]))
            layout_retain(clone->children[part]);
    return clone;
}

bool layout_span(const Layout *layout, uint64_t count, int64_t *low, int64_t *high)
{
    int64_t last;
    *low = *high = 0;
    if (!count || !layout->size)
        return true;
    return !ckd_mul(&last, count - 1, layout->extent) &&
           !ckd_add(low, layout->true_lb, last < 0 ? last : 0) &&
           !ckd_add(high, layout->true_ub, last > 0 ? last : 0);
}

/* Leaves room for one more part and the end mark. */
static bool make_room(LayoutBuilder *builder, bool for_child)
{
    Layout *draft = builder->draft;
    bool grows = !draft || draft->part_count + 2 > builder->capacity;
    if (grows) {
        uint64_t capacity = draft ? 2 * builder->capacity : FIRST_CAPACITY;
        Layout *larger = realloc(draft, sizeof *draft + capacity * sizeof(LayoutPart));
        if (!larger)
            return false;
        if (!draft)
            *larger = (Layout){.references = 1, .ascending = true};
        builder->draft = draft = larger;
        builder->capacity = capacity;
    }
    if (draft->children ? !grows : !for_child)
        return true;
    Layout **children = realloc(draft->children, builder->capacity * sizeof(Layout *));
    if (!children)
        return false;
    for (uint64_t part = 0; !draft->children && part < draft->part_count; part++)
        children[part] = NULL;
    draft->children = children;
    return true;
}

static bool extends_last_run(const Layout *draft, int64_t displacement)
{
    if (!draft->part_count || part_child(draft, draft->part_count - 1))
        return false;
    const LayoutPart *last = &draft->parts[draft->part_count - 1];
    return last->displacement + (int64_t)(draft->size - last->start) == displacement;
}

static void widen_bounds(Layout *draft, int64_t low, int64_t high)
{
    if (draft->size && low < draft->true_ub)
        draft->ascending = false;
    if (!draft->size || low < draft->true_lb)
        draft->true_lb = low;
    if (!draft->size || high > draft->true_ub)
        draft->true_ub = high;
}

/* Adds a part as it is given. False on overflow or for lack of memory. */
static bool append(LayoutBuilder *builder, int64_t displacement, uint64_t length, Layout *child)
{
    uint64_t count = child ? length / child->size : 1;
    int64_t low = 0, high = (int64_t)length, size, span;
    if (!make_room(builder, child) || (child && !layout_span(child, count, &low, &high)))
        return false;
    Layout *draft = builder->draft;
    if (ckd_add(&low, low, displacement) || ckd_add(&high, high, displacement) ||
        ckd_add(&size, draft->size, length))
        return false;
    widen_bounds(draft, low, high);
    if (child || !extends_last_run(draft, displacement)) {
        if (draft->children)
            draft->children[draft->part_count] = child;
        draft->parts[draft->part_count++] = (LayoutPart){displacement, draft->size};
        draft->runs += child ? count * child->runs : 1;
    }
    if (child) {
        layout_retain(child);
        if (!child->ascending || (count > 1 && child->extent < child->true_ub - child->true_lb))
            draft->ascending = false;
    }
    draft->size = (uint64_t)size;
    return !ckd_sub(&span, draft->true_ub, draft->true_lb);
}

static bool append_runs(LayoutBuilder *builder, int64_t displacement, uint64_t length,
                        const Layout *child)
{
    int64_t low, high;
    if (!layout_span(child, length / child->size, &low, &high))
        return false;
    LayoutCursor cursor = layout_cursor(child, 0, length);
    for (LayoutPiece piece; layout_next(&cursor, &piece);)
        if (ckd_add(&piece.displacement, piece.displacement, displacement) ||
            !append(builder, piece.displacement, piece.length, NULL))
            return false;
    return true;
}

/* Whether `length` bytes of the layout's stream are as well described by its only part. */
static bool is_transparent(const Layout *layout, uint64_t length)
{
    if (layout->part_count != 1)
        return false;
    const Layout *child = part_child(layout, 0);
    if (length == layout->size || layout_is_dense(layout))
        return true;
    int64_t tiled;
    return child && !ckd_mul(&tiled, layout->size / child->size, child->extent) &&
           tiled == layout->extent;
}

static bool append_simplified(LayoutBuilder *builder, int64_t displacement, uint64_t length,
                              Layout *child)
{
    for (; child && is_transparent(child, length); child = part_child(child, 0))
        if (ckd_add(&displacement, displacement, child->parts[0].displacement))
            return false;
    if (child) {
        uint64_t runs = length / child->size * child->runs;
        uint64_t so_far = builder->draft ? builder->draft->part_count : 0;
        if (runs <= FEW_RUNS || so_far + runs <= SHORT_LIST)
            return append_runs(builder, displacement, length, child);
    }
    return append(builder, displacement, length, child);
}

void layout_add(LayoutBuilder *builder, int64_t displacement, uint64_t count, Layout *child)
{
    int64_t length;
    if (builder->failed || ckd_mul(&length, count, child ? child->size : 1))
        builder->failed = true;
    else if (length)
        builder->failed = !append_simplified(builder, displacement, (uint64_t)length, child);
}

/* A long list of equal blocks, of which some have joined, copies fastest block by block: with no
 * branch on a length, and from a table a quarter the size of the parts. */
static void list_units(Layout *layout)
{
    if (layout->part_count <= FEW_RUNS || layout->true_ub - layout->true_lb > UINT32_MAX)
        return;
    uint64_t unit = layout->size;
    for (uint64_t part = 0; part < layout->part_count; part++)
        unit = smaller(unit, part_length(layout, part));
    if (layout->size / unit > UNITS_PER_RUN * layout->part_count)
        return;
    for (uint64_t part = 0; part < layout->part_count; part++)
        if (part_length(layout, part) % unit)
            return;
    uint32_t *offset = layout->offsets = malloc(layout->size / unit * sizeof *offset);
    if (!offset)
        return;
    layout->unit = unit;
    for (uint64_t part = 0; part < layout->part_count; part++)
        for (uint64_t at = 0; at < part_length(layout, part); at += unit)
            *offset++ = (uint32_t)(layout->parts[part].displacement - layout->true_lb + at);
}

/* Turns the draft into a layout as it stands. */
static Layout *seal(LayoutBuilder *builder, int64_t extent)
{
    bool failed = builder->failed || (!builder->draft && !make_room(builder, false));
    Layout *layout = builder->draft;
    bool has_grown = builder->capacity > FIRST_CAPACITY;
    *builder = (LayoutBuilder){};
    if (failed) {
        if (layout)
            layout_release(layout);
        return NULL;
    }
    size_t bytes = sizeof *layout + (layout->part_count + 1) * sizeof(LayoutPart);
    Layout *trimmed = has_grown ? realloc(layout, bytes) : NULL;
    if (trimmed)
        layout = trimmed;
    layout->extent = extent;
    layout->parts[layout->part_count] = (LayoutPart){0, layout->size};
    if (!layout->children) {
        list_units(layout);
        layout->shuffle = shuffle_plan(layout);
    }
    return layout;
}

static Layout *layout_of_part(int64_t displacement, uint64_t length, Layout *child, int64_t extent)
{
    LayoutBuilder builder = {};
    builder.failed = !append(&builder, displacement, length, child);
    return seal(&builder, extent);
}

/* Whether the parts are equal and evenly spaced. */
static bool is_regular(const Layout *layout, int64_t *stride)
{
    *stride = 0;
    for (uint64_t part = 1; part < layout->part_count; part++) {
        int64_t step;
        if (ckd_sub(&step, layout->parts[part].displacement,
                    layout->parts[part - 1].displacement) ||
            (part > 1 && step != *stride) || part_length(layout, part) != part_length(layout, 0) ||
            part_child(layout, part) != part_child(layout, 0))
            return false;
        *stride = step;
    }
    return true;
}

Layout *layout_finish(LayoutBuilder *builder, int64_t extent)
{
    Layout *list = seal(builder, extent);
    int64_t stride;
    if (!list || list->part_count <= FEW_RUNS || !is_regular(list, &stride))
        return list;
    Layout *step = layout_of_part(0, part_length(list, 0), part_child(list, 0), stride);
    Layout *rolled = NULL;
    if (step) {
        rolled = layout_of_part(list->parts[0].displacement, list->size, step, extent);
        layout_release(step);
    }
    layout_release(list);
    return rolled;
}

static Layout *layout_of_elements(uint64_t count, Layout *child, int64_t extent)
{
    LayoutBuilder builder = {};
    layout_add(&builder, 0, count, child);
    return layout_finish(&builder, extent);
}

Layout *layout_of_bytes(uint64_t size)
{
    return layout_of_elements(size, NULL, (int64_t)size);
}

static Layout *layout_of_blocks(uint64_t count, uint64_t block, int64_t stride, Layout *child,
                                int64_t extent)
{
    LayoutBuilder builder = {};
    for (uint64_t i = 0; i < count; i++) {
        int64_t displacement;
        builder.failed |= ckd_mul(&displacement, i, stride);
        layout_add(&builder, displacement, block, child);
    }
    return layout_finish(&builder, extent);
}

/* Libraries such as BLACS make a vector of runs for every message, so that goes straight to its
 * normal form: a few runs are spelt out, and more stay a repetition. */
Layout *layout_strided(uint64_t count, uint64_t block, int64_t stride, Layout *child,
                       int64_t extent)
{
    if (count <= FEW_RUNS && layout_is_dense(child))
        return layout_of_blocks(count, block, stride, child, extent);
    Layout *step = layout_of_elements(count ? block : 0, child, stride);
    if (!step)
        return NULL;
    int64_t size;
    bool is_repetition = count > FEW_RUNS && step->runs == 1 && !layout_is_dense(step) &&
                         !ckd_mul(&size, count, step->size);
    Layout *layout = is_repetition ? layout_of_part(0, (uint64_t)size, step, extent)
                                   : layout_of_elements(count, step, extent);
    layout_release(step);
    return layout;
}

/* Adds the outermost whole elements, or else the rest of a run, that start at `offset` and fit in
 * `length`. Returns how many bytes that was. */
static uint64_t add_largest_at(LayoutBuilder *builder, Layout *layout, uint64_t offset,
                               uint64_t length)
{
    uint64_t origin = 0;
    while (layout) {
        origin += skip_elements(layout, &offset);
        if (!offset && length >= layout->size) {
            layout_add(builder, (int64_t)origin, length / layout->size, layout);
            return length - length % layout->size;
        }
        uint64_t part = part_holding(layout, offset);
        offset -= layout->parts[part].start;
        origin += (uint64_t)layout->parts[part].displacement;
        length = smaller(length, part_length(layout, part) - offset);
        layout = part_child(layout, part);
    }
    layout_add(builder, (int64_t)(origin + offset), length, NULL);
    return length;
}

Layout *layout_slice(Layout *layout, uint64_t offset, uint64_t length)
{
    LayoutBuilder builder = {};
    for (uint64_t end = offset + length; offset < end;)
        offset += add_largest_at(&builder, layout, offset, end - offset);
    Layout *slice = layout_finish(&builder, 0);
    if (slice)
        slice->on_device = layout->on_device;
    return slice;
}
