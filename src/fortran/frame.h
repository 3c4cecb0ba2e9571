/* A frame holds what one call made for its arguments: strings, datatypes and copies. */
#pragma once

#include <stddef.h>

#include "fortran/support.h"

typedef struct Temporary {
    struct Temporary *next;
    /* Frees it. `request` is NULL unless the call has made one. */
    void (*finish)(struct Temporary *temporary, const MPI_Request *request);
} Temporary;

typedef struct {
    const Caller caller;
    Temporary *temporaries;
    int failure; /* of an argument. It has been raised, and C must not be called. */
} Frame;

#define FRAME(name, kind, handle) ((Frame){{name, {kind, handle}}, NULL, MPI_SUCCESS})
#define FRAME_CALL(frame, call) (UNLIKELY((frame).failure) ? (frame).failure : (call))

void frame_add(Frame *frame, Temporary *temporary);

/* Memory that lasts until the frame ends, or NULL after refusing the call. */
void *frame_allocate(Frame *frame, size_t count, size_t size);

/* Only the first failure of a call is raised. */
COLD void frame_refuse(Frame *frame, int class, const char *sentence);

void frame_finish(Frame *frame, const MPI_Request *request);

static inline void frame_end(Frame *frame, int failure, const MPI_Request *request)
{
    if (UNLIKELY(frame->temporaries))
        frame_finish(frame, failure ? NULL : request);
}
