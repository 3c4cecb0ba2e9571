/* Patterns are made piece by piece in host memory, and copied or compared from there. */
#include "buffer.h"

#include <stdlib.h>
#include <string.h>

#include "gpu.h"
#include "team.h"

enum { PIECE = 256 * 1024 };

static uint32_t piece[PIECE / sizeof(uint32_t)];

Buffer buffer_allocate(size_t bytes, bool is_on_gpu)
{
    bytes = ROUND_UP(larger(bytes, 1), PAGE_BYTES);
    Buffer buffer = {is_on_gpu ? gpu_allocate(bytes) : aligned_alloc(PAGE_BYTES, bytes), is_on_gpu};
    if (!buffer.address)
        team_fail("cannot allocate %zu bytes", bytes);
    return buffer;
}

void buffer_free(Buffer buffer)
{
    (buffer.is_on_gpu ? gpu_free : free)(buffer.address);
}

/* Makes the piece that starts at byte `done`, and returns its length. */
static size_t make_piece(Pattern pattern, size_t done, size_t bytes)
{
    size_t length = smaller(PIECE, bytes - done);
    uint32_t word = pattern.start + (uint32_t)(done / sizeof word) * pattern.step;
    for (size_t i = 0; i * sizeof word < length; i++, word += pattern.step)
        piece[i] = word;
    return length;
}

void buffer_fill(Buffer buffer, size_t offset, size_t bytes, Pattern pattern)
{
    for (size_t done = 0; done < bytes; done += PIECE) {
        size_t length = make_piece(pattern, done, bytes);
        if (buffer.is_on_gpu)
            gpu_copy(buffer.address + offset + done, piece, length);
        else
            memcpy(buffer.address + offset + done, piece, length);
    }
}

size_t buffer_verify(Buffer buffer, size_t offset, size_t bytes, Pattern pattern)
{
    static char fetched[PIECE];
    for (size_t done = 0; done < bytes; done += PIECE) {
        size_t length = make_piece(pattern, done, bytes), right = 0;
        const char *found = buffer.address + offset + done;
        if (buffer.is_on_gpu) {
            gpu_copy(fetched, found, length);
            found = fetched;
        }
        if (!memcmp(found, piece, length))
            continue;
        while (right < length && found[right] == ((char *)piece)[right])
            right++;
        return done + right;
    }
    return bytes;
}
