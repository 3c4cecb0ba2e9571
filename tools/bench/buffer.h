/* Memory for messages, in a host or a GPU, and the patterns that show whether they arrived. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { PAGE_BYTES = 4096 }; /* to which buffers are aligned */

typedef struct {
    char *address;
    bool is_on_gpu;
} Buffer;

/* Word i is start + i * step. So the sum of patterns is a pattern too, and reductions are checked
 * like any transfer. */
typedef struct {
    uint32_t start, step;
} Pattern;

Buffer buffer_allocate(size_t bytes, bool is_on_gpu);
void buffer_free(Buffer buffer);

void buffer_fill(Buffer buffer, size_t offset, size_t bytes, Pattern pattern);

/* How many of the bytes are right before the first that is wrong. */
size_t buffer_verify(Buffer buffer, size_t offset, size_t bytes, Pattern pattern);
