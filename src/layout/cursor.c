/* Finds the contiguous pieces of a stream, in order.
 *
 * A cursor keeps no stack. It remembers only the innermost layout, steps from run to run there,
 * and searches from the top again when it meets a child or the end of the enclosing part.
 */
#include "layout/parts.h"

static void descend(LayoutCursor *cursor)
{
    const Layout *layout = cursor->layout;
    uint64_t offset = cursor->offset, left = cursor->end - offset, origin = 0;
    for (;;) {
        origin += skip_elements(layout, &offset);
        uint64_t part = part_holding(layout, offset);
        offset -= layout->parts[part].start;
        const Layout *child = part_child(layout, part);
        if (!child) {
            cursor->part = part;
            break;
        }
        origin += (uint64_t)layout->parts[part].displacement;
        left = smaller(left, part_length(layout, part) - offset);
        layout = child;
    }
    cursor->leaf = layout;
    cursor->within = offset;
    cursor->leaf_end = cursor->offset + left;
    cursor->origin = (int64_t)origin;
}

static inline LayoutPiece current_run(LayoutCursor *cursor)
{
    if (!cursor->leaf)
        descend(cursor);
    uint64_t start = (uint64_t)cursor->leaf->parts[cursor->part].displacement + cursor->within;
    return (LayoutPiece){(int64_t)((uint64_t)cursor->origin + start),
                         smaller(part_length(cursor->leaf, cursor->part) - cursor->within,
                                 cursor->leaf_end - cursor->offset)};
}

static inline void pass_run(LayoutCursor *cursor, uint64_t length)
{
    const Layout *leaf = cursor->leaf;
    cursor->offset += length;
    cursor->within = 0;
    if (++cursor->part == leaf->part_count) {
        cursor->part = 0;
        cursor->origin = (int64_t)((uint64_t)cursor->origin + (uint64_t)leaf->extent);
    }
    if (cursor->offset == cursor->leaf_end || part_child(leaf, cursor->part))
        cursor->leaf = NULL;
}

bool layout_next(LayoutCursor *cursor, LayoutPiece *piece)
{
    if (cursor->offset >= cursor->end)
        return false;
    if (!cursor->layout || layout_is_dense(cursor->layout)) {
        *piece = (LayoutPiece){layout_displacement(cursor->layout, cursor->offset),
                               cursor->end - cursor->offset};
        cursor->offset = cursor->end;
        return true;
    }
    LayoutPiece joined = current_run(cursor);
    pass_run(cursor, joined.length);
    while (cursor->offset < cursor->end) {
        LayoutPiece next = current_run(cursor);
        if ((uint64_t)next.displacement != (uint64_t)joined.displacement + joined.length)
            break;
        joined.length += next.length;
        pass_run(cursor, next.length);
    }
    *piece = joined;
    return true;
}

int64_t layout_displacement(const Layout *layout, uint64_t offset)
{
    if (!layout || !layout->size)
        return (int64_t)offset;
    LayoutCursor cursor = layout_cursor(layout, offset, 1);
    return current_run(&cursor).displacement;
}

uint64_t layout_bytes_before(const Layout *layout, int64_t displacement)
{
    if (!layout)
        return displacement > 0 ? (uint64_t)displacement : 0;
    if (!layout->size || layout->extent <= 0 || displacement <= layout->true_lb)
        return 0;
    /* The answer is in the last element that starts before the displacement, or at its end. */
    uint64_t past_first = (uint64_t)displacement - (uint64_t)layout->true_lb - 1;
    uint64_t elements = past_first / (uint64_t)layout->extent;
    int64_t within = layout->true_lb + (int64_t)(past_first % (uint64_t)layout->extent);
    uint64_t low = 0, high = layout->size;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (layout_displacement(layout, middle) <= within)
            low = middle + 1;
        else
            high = middle;
    }
    return elements * layout->size + low;
}
