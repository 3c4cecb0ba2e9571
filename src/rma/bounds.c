/* One span answers for nearly every access. Only in a dynamic window can it fail where each piece
 * would pass, because the gaps between pieces need not be attached.
 */
#include "rma/bounds.h"

#include <stdckdint.h>

#include "layout/layout.h"

static bool find_span(const Stretch *stretch, Span *span)
{
    const Layout *layout = stretch->place.layout;
    uint64_t end = stretch->offset + stretch->length;
    int64_t low = 0, high = (int64_t)end, start;
    if (layout && !layout_span(layout, (end - 1) / layout->size + 1, &low, &high))
        return false;
    if (ckd_add(&start, (intptr_t)stretch->place.base, low))
        return false;
    *span = (Span){(uint64_t)start, (uint64_t)high - (uint64_t)low};
    return true;
}

static bool pieces_are_attached(Target *target, const Stretch *stretch)
{
    LayoutCursor cursor = layout_cursor(stretch->place.layout, stretch->offset, stretch->length);
    for (LayoutPiece piece; layout_next(&cursor, &piece);)
        if (!regions_cover(target, (uintptr_t)stretch->place.base + (uintptr_t)piece.displacement,
                           piece.length))
            return false;
    return true;
}

bool bounds_check(const Window *window, Target *target, const Stretch *stretch, Span *span)
{
    if (!find_span(stretch, span))
        return false;
    if (window->plan.flavour != WINDOW_DYNAMIC)
        return segment_holds(&target->segment, span->start, span->length);
    return !target->desk || regions_cover(target, span->start, span->length) ||
           pieces_are_attached(target, stretch) || target->is_closed;
}
