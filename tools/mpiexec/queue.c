/* The bytes move back to the start only when at least as many were dropped, so at linear cost. */
#include "queue.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fatal.h"

enum { READ_SIZE = 64 << 10 };

void queue_add(Queue *queue, const void *bytes, size_t length)
{
    if (!length)
        return;
    if (queue->start && queue->start >= queue->length) {
        memmove(queue->memory, queue_front(queue), queue->length);
        queue->start = 0;
    }
    size_t end = queue->start + queue->length;
    if (end + length > queue->capacity) {
        queue->capacity = 2 * (end + length);
        queue->memory = reallocate(queue->memory, queue->capacity, 1);
    }
    memcpy(queue->memory + end, bytes, length);
    queue->length += length;
}

void queue_drop(Queue *queue, size_t length)
{
    queue->start += length;
    queue->length -= length;
}

void queue_clear(Queue *queue)
{
    free(queue->memory);
    *queue = (Queue){};
}

bool queue_write(Queue *queue, int descriptor)
{
    ssize_t written = queue->length ? write(descriptor, queue_front(queue), queue->length) : 0;
    if (written > 0)
        queue_drop(queue, (size_t)written);
    return written >= 0 || errno == EAGAIN;
}

bool queue_read(Queue *queue, int descriptor)
{
    static char bytes[READ_SIZE];
    ssize_t length = read(descriptor, bytes, sizeof bytes);
    if (length > 0)
        queue_add(queue, bytes, (size_t)length);
    return length > 0 || (length < 0 && errno == EAGAIN);
}
