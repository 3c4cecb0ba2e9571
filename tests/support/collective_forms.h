/* Runs a collective in whichever of its forms `form` names. */
#pragma once

#include <mpi.h>

#include "check.h"

typedef enum { BLOCKING, STARTED, PERSISTENT, FORMS } Form;

static Form form;
static MPI_Request form_request;

static inline int finish_form(int error)
{
    if (!error && form == PERSISTENT)
        error = MPI_Start(&form_request);
    if (error || form == BLOCKING)
        return error;
    error = MPI_Wait(&form_request, MPI_STATUS_IGNORE);
    if (form == PERSISTENT)
        MPI_Request_free(&form_request);
    return error;
}

/* IN_FORM(Bcast, Ibcast, , ...) is MPI_Bcast and its kin; with _c as `twin`, their wide twins. */
#define IN_FORM(blocking, started, twin, ...)                                                      \
    finish_form(form == BLOCKING ? MPI_##blocking##twin(__VA_ARGS__)                               \
                : form == STARTED                                                                  \
                    ? MPI_##started##twin(__VA_ARGS__, &form_request)                              \
                    : MPI_##blocking##_init##twin(__VA_ARGS__, MPI_INFO_NULL, &form_request))
