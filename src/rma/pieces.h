/* A stretch of an operation's stream, as a list of the contiguous pieces that it has at the target.
 * The kernel takes this form, and a message can carry it without the target knowing of layouts.
 */
#pragma once

#include "core/core.h"

enum { PIECES_MAX = 256, IN_THIS_PROCESS = -1 };

typedef struct {
    Endpoint *endpoint;
    int peer; /* whose addresses these are, or IN_THIS_PROCESS */
    int count;
    struct iovec *list; /* has room for PIECES_MAX */
    uint64_t length;
} Pieces;

/* Lists as much of the stream from `offset` on as fits, in at most `limit` bytes and a whole number
 * of `granule`s. */
void pieces_list(Pieces *pieces, Buffer stream, uint64_t offset, uint64_t limit, unsigned granule);

/* False means a bad address in another process. */
bool pieces_read(const Pieces *pieces, void *packed);
bool pieces_write(const Pieces *pieces, const void *packed);
