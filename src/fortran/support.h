/* What the Fortran bindings need of libmpi beyond the standard's calls. The folder libmpi/ defines
 * it, and is linked into that library.
 */
#pragma once

#include "mpi/errhandler.h"

/* For errors that a binding finds before it calls C. */
typedef struct {
    const char *name;
    Target target;
} Caller;

/* Raises an error as the call would have, and returns its code. */
EXPORT int MPIR_Fortran_refuse(const Caller *caller, int class, const char *sentence);

/* False also for a bad handle, which the call itself will report. */
EXPORT bool MPIR_Fortran_is_root(MPI_Comm comm, int root);

/* Attributes */

/* This thread's attribute_integer; see "mpi/attribute.h". */
EXPORT void **MPIR_Fortran_attribute_integer(void);

/* Has the key's extra state passed to free() when the key dies. */
EXPORT void MPIR_Fortran_key_owns_state(int keyval);

/* Sections */

enum { MAX_DIMENSIONS = 15 };

/* Elements of an array in Fortran's order. There is at least one dimension, and none is empty. */
typedef struct {
    char *first;
    size_t element_bytes, bytes;
    int rank;
    struct {
        ptrdiff_t extent, step; /* the step is in bytes */
    } dimensions[MAX_DIMENSIONS];
} Section;

/* Replaces `*type` with a committed one, which the caller frees. One of it, from `section->first`,
 * is what `count` of the old type would be if the section were contiguous. A partitioned call gives
 * the number of its partitions, and any other gives 1. */
EXPORT int MPIR_Fortran_section_type(const Caller *caller, const Section *section, int partitions,
                                     MPI_Count count, MPI_Datatype *type);

/* Does nothing and returns false unless the section is in GPU memory. Then it copies the section to
 * `elements`; or, given `before`, copies back those of `elements` that differ from it. */
EXPORT bool MPIR_Fortran_move_on_device(const Section *section, char *elements, const char *before);

/* Hears of the life of a collective's request, under the library's lock. */
typedef struct Follower {
    void (*starting)(struct Follower *follower); /* only if the request is persistent */
    void (*ended)(struct Follower *follower);    /* perhaps more than once for each start */
    void (*released)(struct Follower *follower);
    struct Follower *next;
} Follower;

EXPORT void MPIR_Fortran_follow(MPI_Request request, Follower *follower);
