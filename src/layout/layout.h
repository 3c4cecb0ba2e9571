/* A layout says where the bytes of one element lie, in the order in which they travel.
 *
 * Elements follow each other `extent` bytes apart, and their bytes in a row are the layout's
 * stream. An element is a list of parts; a part is a run of bytes, or whole elements of another
 * layout. So memory grows with the description and not with the count, and any byte of the stream
 * is found by one binary search at each level. No code here recurses as deep as layouts nest.
 *
 * Layouts are immutable, and counted under the library's lock (see "layout/buffer.h").
 */
#pragma once

#include <stdint.h>

#include "layout/buffer.h"

typedef struct {
    int64_t displacement;
    uint64_t start; /* in the element's stream; the next part's start is this one's end */
} LayoutPart;

struct Layout {
    uint64_t size;            /* bytes of data in an element; at most INT64_MAX */
    int64_t extent;           /* may be zero or negative */
    int64_t true_lb, true_ub; /* an element's data lies within [true_lb, true_ub) */
    uint64_t runs;            /* at least the number of contiguous pieces in an element */
    bool ascending;           /* within an element, each piece starts at or after the last's end */
    bool on_device;           /* a buffer with this layout is in GPU memory; see device.h */

    /* The rest is private to this folder. */
    uint64_t references;
    uint64_t part_count;
    uint64_t unit;           /* if not 0, all parts are runs of a whole number of units, */
    uint32_t *offsets;       /* and this is where each unit lies, from `true_lb` */
    Layout **children;       /* for each part, NULL if it is a run; itself NULL if all are */
    struct Shuffle *shuffle; /* a plan to move whole elements in vector registers, or NULL */
    Layout *twin;            /* the same on a device, or NULL; it holds a reference */
    struct Upload *uploads;  /* of a layout on a device, for its kernel */
    Layout *next;            /* for traversals that need no stack */
    uint64_t mark;           /* likewise; zero between them */
    LayoutPart parts[];      /* none is empty; one more than `part_count`, to end the last */
};

/* Whether any number of elements form one run, which then starts at `true_lb`. */
static inline bool layout_is_dense(const Layout *layout)
{
    return layout->runs == 1 && layout->extent == (int64_t)layout->size;
}

/* The bounds [*low, *high) of the data of `count` elements. False if they overflow. */
bool layout_span(const Layout *layout, uint64_t count, int64_t *low, int64_t *high);

/* Constructors give one reference, and take their own of any layout that they keep. They return
 * NULL if a size or an offset would overflow, or if memory runs out. */

Layout *layout_of_bytes(uint64_t size);

/* `count` blocks, `stride` bytes apart, each of `block` elements of `child`. */
Layout *layout_strided(uint64_t count, uint64_t block, int64_t stride, Layout *child,
                       int64_t extent);

/* One element that is bytes [offset, offset + length) of the stream of `layout`, and on a device
 * if that is. */
Layout *layout_slice(Layout *layout, uint64_t offset, uint64_t length);

/* Collects the parts of an element. It starts zeroed, and layout_finish frees what it holds. */
typedef struct {
    Layout *draft;
    uint64_t capacity;
    bool failed;
} LayoutBuilder;

/* Appends `count` elements of `child`, or `count` bytes if that is NULL. */
void layout_add(LayoutBuilder *builder, int64_t displacement, uint64_t count, Layout *child);
Layout *layout_finish(LayoutBuilder *builder, int64_t extent);

/* Walks over the contiguous pieces of a range of the stream, in stream order. It owns nothing, so
 * it may be copied or dropped at any time. Pieces that touch are joined. */
typedef struct {
    const Layout *layout;
    uint64_t offset, end; /* the range of the stream that is left */

    /* Private: the run that holds `offset` is `part` of the element of `leaf` at `origin`. */
    const Layout *leaf;
    uint64_t part, within, leaf_end;
    int64_t origin;
} LayoutCursor;

typedef struct {
    int64_t displacement; /* from the first element's base */
    uint64_t length;
} LayoutPiece;

/* A NULL layout stands for contiguous bytes, as in a Buffer. */
static inline LayoutCursor layout_cursor(const Layout *layout, uint64_t offset, uint64_t length)
{
    return (LayoutCursor){.layout = layout, .offset = offset, .end = offset + length};
}

/* False at the end of the range. */
bool layout_next(LayoutCursor *cursor, LayoutPiece *piece);

/* Where the stream's byte `offset` lies, from the first element's base. */
int64_t layout_displacement(const Layout *layout, uint64_t offset);

/* How many bytes of the stream lie before `displacement`. The stream must not go backwards, and
 * the extent must be positive. */
uint64_t layout_bytes_before(const Layout *layout, int64_t displacement);

/* Describes a layout to a peer, in `*length` bytes that the caller frees. */
void *layout_encode(Layout *layout, uint64_t *length);

/* NULL if the bytes are not a description. Sizes and bounds are worked out afresh, so they are
 * true of the result whatever was sent. The bytes need no alignment. */
Layout *layout_decode(const void *bytes, uint64_t length);
