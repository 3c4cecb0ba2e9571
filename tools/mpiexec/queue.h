/* Bytes that wait their turn, for descriptors that must never block the main thread. */
#pragma once

#include <stddef.h>

typedef struct {
    char *memory;
    size_t start, length, capacity;
} Queue;

static inline char *queue_front(const Queue *queue)
{
    return queue->memory + queue->start;
}

void queue_add(Queue *queue, const void *bytes, size_t length);

/* What is dropped stays readable until the queue next grows. */
void queue_drop(Queue *queue, size_t length);
void queue_clear(Queue *queue);

/* These move as much as can go at once, and return false if the descriptor has ended or failed. */
bool queue_write(Queue *queue, int descriptor);
bool queue_read(Queue *queue, int descriptor);
