/* A view shows part of a file as one stream of bytes, as a Buffer does with memory. A region is a
 * range of that stream.
 */
#pragma once

#include "layout/layout.h"

typedef struct {
    Layout *layout; /* borrowed; NULL if the stream is the file itself from `origin` on */
    int64_t origin; /* the file offset of the first element's base */
} View;

typedef struct {
    View view;
    uint64_t start, length;
} Region;

/* The view whose elements, laid out as `layout` says, start at the file offset `origin`. */
View view_create(Layout *layout, int64_t origin);

/* How many bytes of the stream a file of this size holds. */
uint64_t view_length(View view, int64_t file_size);

/* How many bytes of the stream come before the first element that overlaps an earlier one, or
 * UINT64_MAX if none does. An element's own pieces must ascend. */
uint64_t view_length_without_overlap(View view);

/* File offsets [*low, *high) that enclose the region. False if they are not all possible. The
 * functions below take only regions that pass. */
bool region_bounds(Region region, int64_t *low, int64_t *high);

/* The file offset of the region's byte `index`. */
int64_t region_offset(Region region, uint64_t index);

/* Whether every byte lies beyond the one before. Pieces may overlap, and elements interlock. */
bool region_ascends(Region region);

/* How many bytes of an ascending region lie before a file offset. */
uint64_t region_bytes_before(Region region, int64_t offset);

/* Roughly how many contiguous pieces the region has. */
uint64_t region_pieces(Region region);

static inline Region region_part(Region region, uint64_t skip, uint64_t length)
{
    return (Region){region.view, region.start + skip, length};
}

static inline LayoutCursor region_cursor(Region region)
{
    return layout_cursor(region.view.layout, region.start, region.length);
}
