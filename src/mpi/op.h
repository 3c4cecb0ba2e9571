/* Reduction operations, and how one is bound to a datatype for the folders below. */
#pragma once

#include "coll/kernel.h"
#include "mpi/datatype.h"

struct Op {
    Object object;
    Operator operation; /* OPERATOR_COUNT for a user's function */
    bool commutative;
    bool freed;                  /* by the user, though a collective may still hold it */
    MPI_User_function *function; /* a user's operation has one of these two */
    MPI_User_function_c *wide_function;
};

/* For collectives: checks that the operation suits the type. The reducer works on the type's packed
 * stream, whatever its layout, and borrows both objects. */
int op_reducer(Op *op, Datatype *type, Reducer *out);

/* For a reducer that is in use while the lock is not held, since the user may free its operation
 * and type. */
void op_retain_reducer(const Reducer *reducer);
void op_release_reducer(const Reducer *reducer);

/* For windows: checks that the operation is predefined, that all of the type's data has one
 * predefined type, and that they suit each other. MPI_REPLACE and MPI_NO_OP suit any. After that,
 * kernel_find(op->operation, type->element) is not NULL. */
int op_check_accumulate(const Op *op, const Datatype *type);

/* Whether MPI_Compare_and_swap takes the type: a predefined integer, logical or byte. */
static inline bool datatype_is_comparable(const Datatype *type)
{
    return type->predefined &&
           type->operations & (1 << OPERATOR_BIT_AND | 1 << OPERATOR_LOGICAL_AND);
}
