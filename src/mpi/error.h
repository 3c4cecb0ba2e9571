/* How a body reports an error: it returns the class, and leaves a sentence that says why.
 *
 * Inside the library an error is its bare class. The glue raises it on an error handler, as a code
 * whose string holds that sentence. A value that a program's callback returned passes unchanged.
 */
#pragma once

#include <stddef.h>

#include "mpi/handle.h"

COLD PRINTF_LIKE(2, 3) int error_describe(int class, const char *format, ...);

/* Tells the compiler and the analyser that a failing path never rejoins the successful one. */
static inline int error_is_certain(int error)
{
    if (error == MPI_SUCCESS)
        unreachable();
    return error;
}

/* return fail(MPI_ERR_RANK, "the root %d is outside a communicator of %d", root, size); */
#define fail(class, ...) error_is_certain(error_describe(class, __VA_ARGS__))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        int error_ = (call);                                                                       \
        if (UNLIKELY(error_))                                                                      \
            return error_;                                                                         \
    } while (0)

/* Has the error that this call is about to return raised on `object`, which may be NULL, and not on
 * the call's own first object. It is retained until then. Of several, the first counts. */
COLD void error_blame(Object *object);

/* Turns a class into a code that carries the sentence of its latest failure, for a status. */
COLD int error_code(int error);

/* error_code for the result of `call`, after which earlier failures explain no later result.
 * `*sentence` may be set to NULL. */
int error_conclude(int error, const char *call, const char **sentence);

/* Writes at most MPI_MAX_ERROR_STRING bytes. */
void error_text(int code, char *text);

/* The value of the attribute MPI_LASTUSEDCODE. */
extern int error_last_used;
