/* Arithmetic between places in a view's stream and offsets in the file. */
#include <stdckdint.h>

#include "io/view.h"

View view_create(Layout *layout, int64_t origin)
{
    if (layout->size && layout_is_dense(layout))
        return (View){NULL, origin + layout->true_lb};
    return (View){layout, origin};
}

uint64_t view_length(View view, int64_t file_size)
{
    const Layout *layout = view.layout;
    if (!layout)
        return file_size > view.origin ? (uint64_t)(file_size - view.origin) : 0;
    if (!layout->size)
        return 0;
    if (layout->extent <= 0)
        return region_bytes_before((Region){view, 0, layout->size}, file_size);
    return layout_bytes_before(layout, file_size - view.origin);
}

/* How much further than `shift` an element can move before it overlaps a copy that stays behind:
 * UINT64_MAX if it never will. False if it does already. */
static bool find_clearance(const Layout *layout, uint64_t shift, uint64_t *clearance)
{
    LayoutCursor staying = layout_cursor(layout, 0, layout->size), moving = staying;
    LayoutPiece fixed, moved;
    *clearance = UINT64_MAX;
    for (bool more = layout_next(&staying, &fixed) && layout_next(&moving, &moved); more;) {
        uint64_t fixed_start = (uint64_t)(fixed.displacement - layout->true_lb);
        uint64_t moved_start = (uint64_t)(moved.displacement - layout->true_lb) + shift;
        if (fixed_start + fixed.length <= moved_start) {
            more = layout_next(&staying, &fixed);
        } else if (moved_start + moved.length <= fixed_start) {
            *clearance = smaller(*clearance, fixed_start - moved_start - moved.length);
            more = layout_next(&moving, &moved);
        } else {
            return false;
        }
    }
    return true;
}

uint64_t view_length_without_overlap(View view)
{
    const Layout *layout = view.layout;
    if (!layout || !layout->size)
        return UINT64_MAX;
    uint64_t step = layout->extent < 0 ? -(uint64_t)layout->extent : (uint64_t)layout->extent;
    uint64_t span = (uint64_t)(layout->true_ub - layout->true_lb), clearance, length;
    /* The first element to overlap any overlaps element 0, as all are spaced alike. */
    for (uint64_t index = 1; index * step < span; index += clearance / step + 1) {
        if (!step || !find_clearance(layout, index * step, &clearance))
            return ckd_mul(&length, index, layout->size) ? UINT64_MAX : length;
        if (clearance == UINT64_MAX)
            break;
    }
    return UINT64_MAX;
}

bool region_bounds(Region region, int64_t *low, int64_t *high)
{
    const Layout *layout = region.view.layout;
    if (ckd_add(high, region.start, region.length))
        return false;
    *low = (int64_t)region.start;
    if (layout && region.length) {
        if (!layout->size ||
            !layout_span(layout, ((uint64_t)*high - 1) / layout->size + 1, low, high))
            return false;
        if (region_ascends(region)) {
            *low = layout_displacement(layout, region.start);
            *high = layout_displacement(layout, region.start + region.length - 1) + 1;
        }
    }
    return !ckd_add(low, *low, region.view.origin) && !ckd_add(high, *high, region.view.origin) &&
           *low >= 0;
}

int64_t region_offset(Region region, uint64_t index)
{
    const Layout *layout = region.view.layout;
    uint64_t place = region.start + index;
    return region.view.origin + (layout ? layout_displacement(layout, place) : (int64_t)place);
}

bool region_ascends(Region region)
{
    const Layout *layout = region.view.layout;
    if (!layout || !region.length)
        return true;
    bool one_element = region.start % layout->size + region.length <= layout->size;
    return layout->ascending &&
           (one_element || layout->extent >= layout->true_ub - layout->true_lb);
}

uint64_t region_bytes_before(Region region, int64_t offset)
{
    /* A search of the region alone also serves a view whose later elements would go backwards. */
    uint64_t low = 0, high = region.length;
    if (high && region_offset(region, high - 1) < offset)
        return high;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (region_offset(region, middle) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t region_pieces(Region region)
{
    const Layout *layout = region.view.layout;
    if (!layout || !region.length)
        return region.length > 0;
    uint64_t typical = layout->size > layout->runs ? layout->size / layout->runs : 1;
    return (region.length - 1) / typical + 1;
}
