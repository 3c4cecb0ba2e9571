/* Generalised requests and data representations, whose callbacks C calls through these. */
#include <stdlib.h>

#include "fortran/adapters.h"

static void *allocate_state(Frame *frame, size_t bytes)
{
    void *state = malloc(bytes);
    if (!state)
        frame_refuse(frame, MPI_ERR_NO_MEM, "no memory is left for the callbacks");
    return state;
}

/* Generalised requests */

typedef struct {
    void (*query)(MPI_Aint *state, MPI_Status *status, int *ierror);
    void (*release)(MPI_Aint *state, int *ierror);
    void (*cancel)(MPI_Aint *state, int *is_complete, int *ierror);
    MPI_Aint *state; /* the program's own variable: other MPIs let callbacks change it */
} Generalised;

static int call_query(void *state, MPI_Status *status)
{
    const Generalised *callbacks = state;
    int error = MPI_SUCCESS;
    callbacks->query(callbacks->state, status, &error);
    return error;
}

static int call_release(void *state)
{
    Generalised *callbacks = state;
    int error = MPI_SUCCESS;
    callbacks->release(callbacks->state, &error);
    free(callbacks);
    return error;
}

static int call_cancel(void *state, int is_complete)
{
    const Generalised *callbacks = state;
    int error = MPI_SUCCESS;
    callbacks->cancel(callbacks->state, &(int){is_complete != 0}, &error);
    return error;
}

int adapt_grequest_start(LIKE(MPI_Grequest_start), Procedure *query, Procedure *release,
                         Procedure *cancel, MPI_Aint *state, int *request)
{
    Frame frame = FRAME("MPI_Grequest_start", KIND_COMM, MPI_COMM_NULL);
    Generalised *callbacks = allocate_state(&frame, sizeof *callbacks);
    if (!callbacks)
        return frame.failure;
    *callbacks = (Generalised){(typeof(callbacks->query))query, (typeof(callbacks->release))release,
                               (typeof(callbacks->cancel))cancel, state};
    int failure = call(call_query, call_release, call_cancel, callbacks, request);
    if (failure)
        free(callbacks);
    return failure;
}

/* Data representations, which last as long as the process */

/* `count` is a default INTEGER, its low half, unless the procedure came through the _c twin. */
typedef void ConversionProcedure(void *memory, int *type, MPI_Count *count, void *file,
                                 MPI_Offset *position, MPI_Aint *state, int *ierror);
typedef void ExtentProcedure(int *type, MPI_Aint *extent, MPI_Aint *state, int *ierror);

typedef struct {
    ConversionProcedure *read, *write;
    ExtentProcedure *extent;
    MPI_Aint state;
} Representation;

EXPORT Procedure mpi_conversion_fn_null_, mpi_conversion_fn_null_c_;
EXPORT Procedure f08_conversion_fn_null __asm__("__mpi_f08_callbacks_MOD_mpi_conversion_fn_null");
EXPORT
Procedure f08_conversion_fn_null_c __asm__("__mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c");

/* A program that is not position-independent gives each alias an address of its own. */
static bool is_null(Procedure *conversion)
{
    return conversion == mpi_conversion_fn_null_ || conversion == mpi_conversion_fn_null_c_ ||
           conversion == f08_conversion_fn_null || conversion == f08_conversion_fn_null_c;
}

#define CONVERTER(name, direction, Count)                                                          \
    static int name(void *memory, MPI_Datatype type, Count count, void *file, MPI_Offset position, \
                    void *state)                                                                   \
    {                                                                                              \
        Representation *callbacks = state;                                                         \
        int error = MPI_SUCCESS;                                                                   \
        callbacks->direction(memory, &type, &(MPI_Count){count}, file, &position,                  \
                             &callbacks->state, &error);                                           \
        return error;                                                                              \
    }

CONVERTER(call_read, read, int)
CONVERTER(call_write, write, int)
CONVERTER(call_read_c, read, MPI_Count)
CONVERTER(call_write_c, write, MPI_Count)

static int call_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    Representation *callbacks = state;
    int error = MPI_SUCCESS;
    callbacks->extent(&type, extent, &callbacks->state, &error);
    return error;
}

static Representation *representation_in(Frame *frame, Procedure *read, Procedure *write,
                                         Procedure *extent, MPI_Aint state)
{
    Representation *callbacks = allocate_state(frame, sizeof *callbacks);
    if (callbacks)
        *callbacks = (Representation){(ConversionProcedure *)read, (ConversionProcedure *)write,
                                      (ExtentProcedure *)extent, state};
    return callbacks;
}

static int end_registration(Frame *frame, Representation *callbacks, int failure)
{
    if (failure)
        free(callbacks);
    frame_end(frame, failure, NULL);
    return failure;
}

int adapt_register_datarep(LIKE(MPI_Register_datarep), const char *name, Procedure *read,
                           Procedure *write, Procedure *extent, const MPI_Aint *state,
                           Length length)
{
    Frame frame = FRAME("MPI_Register_datarep", KIND_FILE, 0);
    Representation *callbacks = representation_in(&frame, read, write, extent, *state);
    name = text_in(&frame, name, length);
    int failure =
        FRAME_CALL(frame, call(name, is_null(read) ? NULL : call_read,
                               is_null(write) ? NULL : call_write, call_extent, callbacks));
    return end_registration(&frame, callbacks, failure);
}

int adapt_register_datarep_c(LIKE(MPI_Register_datarep_c), const char *name, Procedure *read,
                             Procedure *write, Procedure *extent, const MPI_Aint *state,
                             Length length)
{
    Frame frame = FRAME("MPI_Register_datarep_c", KIND_FILE, 0);
    Representation *callbacks = representation_in(&frame, read, write, extent, *state);
    name = text_in(&frame, name, length);
    int failure =
        FRAME_CALL(frame, call(name, is_null(read) ? NULL : call_read_c,
                               is_null(write) ? NULL : call_write_c, call_extent, callbacks));
    return end_registration(&frame, callbacks, failure);
}
