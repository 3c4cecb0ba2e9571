/* Copies between a stretch and packed bytes. */
#include "rma/stretch.h"

#include <errno.h>

#include "layout/layout.h"

enum { PIECES_A_CALL = 256 };

static bool copy_by_kernel(const Stretch *stretch, char *packed, bool write)
{
    LayoutCursor cursor = layout_cursor(stretch->place.layout, stretch->offset, stretch->length);
    struct iovec here = {packed, 0}, there[PIECES_A_CALL];
    int count = 0;
    for (LayoutPiece piece; layout_next(&cursor, &piece);) {
        there[count++] = (struct iovec){
            buffer_moved(stretch->place, (uintptr_t)piece.displacement).base, piece.length};
        here.iov_len += piece.length;
        if (count < PIECES_A_CALL && cursor.offset < cursor.end)
            continue;
        if (!core_access(stretch->endpoint, stretch->peer, write, &here, 1, there, count)) {
            if (write && here.iov_base != packed)
                errno = EFAULT;
            return false;
        }
        here = (struct iovec){(char *)here.iov_base + here.iov_len, 0};
        count = 0;
    }
    return true;
}

bool stretch_read(const Stretch *stretch, void *packed)
{
    if (stretch->peer != IN_THIS_PROCESS)
        return copy_by_kernel(stretch, packed, false);
    buffer_read(stretch->place, stretch->offset, packed, stretch->length);
    return true;
}

bool stretch_write(const Stretch *stretch, const void *packed)
{
    if (stretch->peer != IN_THIS_PROCESS)
        return copy_by_kernel(stretch, (char *)packed, true);
    buffer_write(stretch->place, stretch->offset, packed, stretch->length);
    return true;
}
