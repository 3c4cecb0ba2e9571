/* CUDA memory through the driver, which is loaded only when asked for. A failure ends the job. */
#pragma once

#include <stddef.h>

/* Gives this rank one of its host's devices, in turn, and returns its name. */
const char *gpu_open(void);

void *gpu_allocate(size_t bytes);
void gpu_free(void *address);

/* In either direction. It has finished on return. */
void gpu_copy(void *to, const void *from, size_t bytes);
