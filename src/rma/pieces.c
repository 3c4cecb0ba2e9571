/* Listing the pieces of a stream, and copying to and from them. */
#include "rma/pieces.h"

#include "layout/layout.h"

static void drop_last_bytes(Pieces *pieces, uint64_t excess)
{
    pieces->length -= excess;
    while (excess >= pieces->list[pieces->count - 1].iov_len)
        excess -= pieces->list[--pieces->count].iov_len;
    pieces->list[pieces->count - 1].iov_len -= excess;
}

void pieces_list(Pieces *pieces, Buffer stream, uint64_t offset, uint64_t limit, unsigned granule)
{
    uint64_t left = stream.length - offset, length = left < limit ? left : limit;
    uintptr_t base = (uintptr_t)stream.base;
    int count = 0;
    if (stream.layout) {
        LayoutCursor cursor = layout_cursor(stream.layout, offset, length);
        length = 0;
        for (LayoutPiece piece; count < PIECES_MAX && layout_next(&cursor, &piece);) {
            pieces->list[count++] =
                (struct iovec){(void *)(base + (uintptr_t)piece.displacement), piece.length};
            length += piece.length;
        }
    } else {
        pieces->list[count++] = (struct iovec){(void *)(base + offset), length};
    }
    pieces->count = count;
    pieces->length = length;
    if (length < left && count)
        drop_last_bytes(pieces, length % granule);
}

static bool pieces_copy(const Pieces *pieces, char *packed, bool write)
{
    if (pieces->peer != IN_THIS_PROCESS) {
        struct iovec local = {packed, pieces->length};
        return core_access(pieces->endpoint, pieces->peer, write, &local, 1, pieces->list,
                           pieces->count);
    }
    for (int index = 0; index < pieces->count; index++) {
        struct iovec piece = pieces->list[index];
        if (write)
            copy_bytes(piece.iov_base, packed, piece.iov_len);
        else
            copy_bytes(packed, piece.iov_base, piece.iov_len);
        packed += piece.iov_len;
    }
    return true;
}

bool pieces_read(const Pieces *pieces, void *packed)
{
    return pieces_copy(pieces, packed, false);
}

bool pieces_write(const Pieces *pieces, const void *packed)
{
    return pieces_copy(pieces, (char *)packed, true);
}
