/* What gfortran would compile the modules to, under the names that MPICH's modules give it.
 *
 * Having it here keeps the library whole without a Fortran compiler, and free of libgfortran. Our
 * module mpi shares the types of mpi_f08. MPICH's has others, in mpi_constants and mpi_sizeofs.
 */
#include "fortran/glue.h"

/* Comparisons of handles. MPICH also compares one with an INTEGER. */

NAMED int are_equal(const int *left, const int *right)
{
    return *left == *right;
}

NAMED int differ(const int *left, const int *right)
{
    return *left != *right;
}

#define COMPARISON(kind, test, function)                                                           \
    ALIAS(__mpi_constants_MOD_##kind##test, function);                                             \
    ALIAS(__mpi_f08_types_MOD_mpi_##kind##_##test, function);                                      \
    ALIAS(__mpi_f08_types_MOD_mpi_##kind##_f08_##test##_f, function);                              \
    ALIAS(__mpi_f08_types_MOD_mpi_##kind##_f_##test##_f08, function)

/* The tables through which CLASS(*) holds a value of a derived type. */

typedef struct {
    int hash; /* tells types apart. gfortran's own are below FIRST_HASH. */
    size_t bytes;
    const void *parent, *initial;
    void (*copy)(const void *from, void *to);
    const void *finalise, *deallocate;
} TypeTable;

enum { FIRST_HASH = 100000000 };

static const MPI_Status zeros;

static void copy_handle(const void *from, void *to)
{
    *(int *)to = *(const int *)from;
}

static void copy_status(const void *from, void *to)
{
    *(MPI_Status *)to = *(const MPI_Status *)from;
}

#define TYPE_TABLE(module, kind, Type, copier)                                                     \
    EXPORT TypeTable __##module##_MOD___vtab_##module##_Mpi_##kind = {.hash = FIRST_HASH +         \
                                                                              __COUNTER__,         \
                                                                      .bytes = sizeof(Type),       \
                                                                      .initial = &zeros,           \
                                                                      .copy = copier}

#define HANDLE_TYPE(kind)                                                                          \
    COMPARISON(kind, eq, are_equal);                                                               \
    COMPARISON(kind, neq, differ);                                                                 \
    TYPE_TABLE(mpi_f08_types, kind, int, copy_handle);                                             \
    TYPE_TABLE(mpi_constants, kind, int, copy_handle)

HANDLE_TYPE(comm);
HANDLE_TYPE(datatype);
HANDLE_TYPE(errhandler);
HANDLE_TYPE(file);
HANDLE_TYPE(group);
HANDLE_TYPE(info);
HANDLE_TYPE(message);
HANDLE_TYPE(op);
HANDLE_TYPE(request);
HANDLE_TYPE(session);
HANDLE_TYPE(win);
TYPE_TABLE(mpi_f08_types, status, MPI_Status, copy_status);
TYPE_TABLE(mpi_constants, status, MPI_Status, copy_status);

/* MPI_SIZEOF */

#define SIZEOF(bytes)                                                                              \
    NAMED void size_is_##bytes(const void *variable, int *size, int *ierror)                       \
    {                                                                                              \
        (void)variable;                                                                            \
        *size = bytes;                                                                             \
        error_out(ierror, MPI_SUCCESS);                                                            \
    }

SIZEOF(1)
SIZEOF(2)
SIZEOF(4)
SIZEOF(8)
SIZEOF(16)
SIZEOF(32)

#define ANY_RANK(type, bytes) ALIAS(__mpi_f08_types_MOD_mpi_sizeof_##type, size_is_##bytes)
#define SCALAR_AND_VECTOR(type, bytes)                                                             \
    ALIAS(__mpi_sizeofs_MOD_mpi_sizeof_##type, size_is_##bytes);                                   \
    ALIAS(__mpi_sizeofs_MOD_mpi_sizeof_##type##v, size_is_##bytes)

ANY_RANK(character, 1);
ANY_RANK(logical, 4);
ANY_RANK(xint8, 1);
ANY_RANK(xint16, 2);
ANY_RANK(xint32, 4);
ANY_RANK(xint64, 8);
ANY_RANK(xreal32, 4);
ANY_RANK(xreal64, 8);
ANY_RANK(xreal128, 16);
ANY_RANK(xcomplex32, 8);
ANY_RANK(xcomplex64, 16);
ANY_RANK(xcomplex128, 32);

SCALAR_AND_VECTOR(ch, 1);
SCALAR_AND_VECTOR(ch1, 1);
SCALAR_AND_VECTOR(cx, 8);
SCALAR_AND_VECTOR(cx8, 8);
SCALAR_AND_VECTOR(cx16, 16);
SCALAR_AND_VECTOR(d, 8);
SCALAR_AND_VECTOR(i, 4);
SCALAR_AND_VECTOR(i1, 1);
SCALAR_AND_VECTOR(i2, 2);
SCALAR_AND_VECTOR(i4, 4);
SCALAR_AND_VECTOR(i8, 8);
SCALAR_AND_VECTOR(l, 4);
SCALAR_AND_VECTOR(l4, 4);
SCALAR_AND_VECTOR(r, 4);
SCALAR_AND_VECTOR(r4, 4);
SCALAR_AND_VECTOR(r8, 8);
