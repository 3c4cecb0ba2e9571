/* Arithmetic between places in a view's stream and offsets in the file. */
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

bool region_bounds(Region region, int64_t *low, int64_t *high)
{
    const Layout *layout = region.view.layout;
    if (__builtin_add_overflow(region.start, region.length, high))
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
    return !__builtin_add_overflow(*low, region.view.origin, low) &&
           !__builtin_add_overflow(*high, region.view.origin, high) && *low >= 0;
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
