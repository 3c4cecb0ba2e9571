/* Operations: which types they suit, and what a user's function is shown. */
/* ranks: 1 3 */
#include <mpi.h>
#include <stddef.h>
#include <sys/mman.h>

#include "check.h"
#include "errors.h"

enum { COUNT = 3000 };

/* Joining strings of decimal digits does not commute. `unsent` lies outside the sparse type. */
typedef struct {
    int unsent[2];
    long digits, scale;
} Number;

static MPI_Datatype expected_type;

static void join_wide(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
    CHECK(*type == expected_type);
    Number *left = in, *right = inout;
    for (MPI_Count i = 0; i < *count; i++) {
        right[i].digits += left[i].digits * right[i].scale;
        right[i].scale *= left[i].scale;
    }
}

static void join(void *in, void *inout, int *count, MPI_Datatype *type)
{
    join_wide(in, inout, &(MPI_Count){*count}, type);
}

static MPI_Datatype number_type(int is_sparse)
{
    MPI_Datatype fields, type;
    MPI_Type_create_struct(2, (int[]){is_sparse ? 0 : 2, 2},
                           (MPI_Aint[]){0, offsetof(Number, digits)},
                           (MPI_Datatype[]){MPI_INT, MPI_LONG}, &fields);
    MPI_Type_create_resized(fields, 0, sizeof(Number), &type);
    MPI_Type_free(&fields);
    MPI_Type_commit(&type);
    return type;
}

static void test_user_function(int is_sparse, int is_wide, int rank, int size)
{
    static Number mine[COUNT], all[COUNT];
    MPI_Datatype type = expected_type = number_type(is_sparse);
    MPI_Op op;
    int commutes;
    CHECK(!(is_wide ? MPI_Op_create_c(join_wide, 0, &op) : MPI_Op_create(join, 0, &op)));
    MPI_Op_commutative(op, &commutes);
    CHECK(!commutes);
    for (int i = 0; i < COUNT; i++) {
        mine[i] = (Number){{}, (i + rank) % 10, 10};
        all[i] = (Number){{5}, 7, 10};
    }
    MPI_Reduce_local(mine, all, COUNT, type, op);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(all[i].digits, mine[i].digits * 10 + 7);
    MPI_Request request;
    MPI_Iallreduce(mine, all, COUNT, type, op, MPI_COMM_WORLD, &request);
    MPI_Op_free(&op);
    MPI_Type_free(&type);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++) {
        long digits = 0;
        for (int each = 0; each < size; each++)
            digits = digits * 10 + (i + each) % 10;
        CHECK_EQUAL(all[i].digits, digits);
        CHECK(!is_sparse || all[i].unsent[0] == 5);
    }
}

static const MPI_Aint FAR = (MPI_Aint)1 << 40;

static void add_far_apart(void *in, void *inout, int *count, MPI_Datatype *type)
{
    CHECK(*count == 1 && *type == expected_type);
    for (MPI_Aint at = 0; at <= FAR; at += FAR)
        ((char *)inout)[at] += ((char *)in)[at];
}

static int reduce_two_bytes(char *bytes, MPI_Aint distance)
{
    MPI_Op op;
    MPI_Comm comm;
    MPI_Op_create(add_far_apart, 1, &op);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Type_create_hvector(2, 1, distance, MPI_CHAR, &expected_type);
    MPI_Type_commit(&expected_type);
    int error = MPI_Allreduce(MPI_IN_PLACE, bytes, 1, expected_type, op, comm);
    MPI_Type_free(&expected_type);
    MPI_Comm_free(&comm);
    MPI_Op_free(&op);
    return class_of(error);
}

static void test_span_beyond_memory(int size)
{
    char *bytes = mmap(NULL, FAR + 1, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(bytes != MAP_FAILED);
    bytes[0] = 1;
    bytes[FAR] = 2;
    CHECK_EQUAL(reduce_two_bytes(bytes, FAR), MPI_SUCCESS);
    CHECK(bytes[0] == size && bytes[FAR] == 2 * size);
    CHECK_EQUAL(reduce_two_bytes(bytes, FAR << 20), MPI_ERR_NO_MEM);
    munmap(bytes, FAR + 1);
}

static void test_padded_pairs(int rank)
{
    static struct {
        short value;
        int index;
    } in[COUNT], inout[COUNT];
    for (int i = 0; i < COUNT; i++) {
        in[i].value = (short)(i % 3 - 1);
        in[i].index = rank + 1;
        inout[i].index = rank;
    }
    MPI_Reduce_local(in, inout, COUNT, MPI_SHORT_INT, MPI_MAXLOC);
    for (int i = 0; i < COUNT; i++)
        CHECK(inout[i].value == (i % 3 == 2) && inout[i].index == rank + (i % 3 == 2));
}

static void test_unnamed_pairs(int rank, int size)
{
    MPI_Datatype type, again, parts[2];
    MPI_Type_get_value_index(MPI_FLOAT, MPI_COUNT, &type);
    MPI_Type_get_value_index(MPI_FLOAT, MPI_COUNT, &again);
    CHECK(type == again);
    int integers, addresses, types, combiner;
    MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
    CHECK(combiner == MPI_COMBINER_VALUE_INDEX && !integers && !addresses && types == 2);
    MPI_Type_get_contents(type, 0, 0, 2, NULL, NULL, parts);
    CHECK(parts[0] == MPI_FLOAT && parts[1] == MPI_COUNT);
    CHECK_EQUAL(class_of(MPI_Type_free(&again)), MPI_ERR_TYPE);
    struct {
        float value;
        MPI_Count index;
    } best[2] = {{(float)rank, FAR + rank}, {1, FAR * (size - rank)}};
    MPI_Allreduce(MPI_IN_PLACE, best, 2, type, MPI_MAXLOC, MPI_COMM_WORLD);
    CHECK(best[0].value == size - 1 && best[0].index == FAR + size - 1 && best[1].index == FAR);
    MPI_Type_get_value_index(MPI_LOGICAL, MPI_COUNT, &type);
    CHECK(type == MPI_DATATYPE_NULL);
}

static void test_predefined(void)
{
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN,  MPI_MAX, MPI_LAND,
                          MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR};
    const int results[] = {16, 60, 6, 10, 1, 1, 0, 2, 14, 12};
    for (int i = 0; i < 10; i++) {
        int value = 10;
        MPI_Reduce_local_c(&(int){6}, &value, 1, MPI_INT, ops[i]);
        CHECK_EQUAL(value, results[i]);
    }
}

static void test_refusals(void)
{
    Number a = {}, b = {};
    MPI_Datatype mixed = number_type(0);
    MPI_Op op = MPI_SUM;
    CHECK_EQUAL(class_of(MPI_Reduce_local(&a, &b, 1, MPI_DOUBLE, MPI_BAND)), MPI_ERR_OP);
    CHECK_EQUAL(class_of(MPI_Reduce_local(&a, &b, 1, MPI_BYTE, MPI_SUM)), MPI_ERR_OP);
    CHECK_EQUAL(class_of(MPI_Reduce_local(&a, &b, 1, MPI_COMPLEX, MPI_MAX)), MPI_ERR_OP);
    CHECK_EQUAL(class_of(MPI_Reduce_local(&a, &b, 1, MPI_INT, MPI_MINLOC)), MPI_ERR_OP);
    CHECK_EQUAL(class_of(MPI_Reduce_local(&a, &b, 1, MPI_INT, MPI_REPLACE)), MPI_ERR_OP);
    CHECK_EQUAL(class_of(MPI_Reduce_local(&a, &b, 1, mixed, MPI_SUM)), MPI_ERR_OP);
    CHECK_EQUAL(class_of(MPI_Reduce_local(&a, &a, 1, MPI_INT, MPI_SUM)), MPI_ERR_BUFFER);
    CHECK_EQUAL(class_of(MPI_Op_free(&op)), MPI_ERR_OP);
    CHECK_EQUAL(class_of(MPI_Op_create(NULL, 1, &op)), MPI_ERR_ARG);
    MPI_Type_free(&mixed);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    test_predefined();
    test_padded_pairs(rank);
    test_unnamed_pairs(rank, size);
    test_refusals();
    test_span_beyond_memory(size);
    for (int variant = 0; variant < 4; variant++)
        test_user_function(variant % 2, variant / 2, rank, size);
    MPI_Finalize();
    return 0;
}
