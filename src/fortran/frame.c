/* The life of a call's temporaries. */
#include "fortran/frame.h"

#include <stdlib.h>

void frame_add(Frame *frame, Temporary *temporary)
{
    temporary->next = frame->temporaries;
    frame->temporaries = temporary;
}

static void free_memory(Temporary *temporary, const MPI_Request *request)
{
    (void)request;
    free(temporary);
}

void *frame_allocate(Frame *frame, size_t count, size_t size)
{
    Temporary *temporary = malloc(sizeof *temporary + count * size);
    if (!temporary) {
        frame_refuse(frame, MPI_ERR_NO_MEM, "no memory is left to convert an argument");
        return NULL;
    }
    temporary->finish = free_memory;
    frame_add(frame, temporary);
    return temporary + 1;
}

void frame_refuse(Frame *frame, int class, const char *sentence)
{
    if (frame->failure)
        return;
    int code = MPIR_Fortran_refuse(&frame->caller, class, sentence);
    frame->failure = code ? code : class; /* a handler may have cleared it */
}

void frame_finish(Frame *frame, const MPI_Request *request)
{
    for (Temporary *each = frame->temporaries, *next; each; each = next) {
        next = each->next;
        each->finish(each, request);
    }
}
