/* The constructors of derived datatypes. Each checks its arguments and writes them down as a
 * recipe; what a recipe means is in datatype_shape.c. They follow `wide`, which says whether the
 * _c twin was called, because decoding must give arguments back as they came. */
#include <stdlib.h>

#include "mpi/attribute.h"
#include "mpi/bodies.h"
#include "mpi/datatype_recipe.h"

#define SCALAR(kind, value) ((Argument){kind, 1, COUNTS_OF(&(value))})
#define INTEGER(value) SCALAR(AS_INTEGER, value)
#define COUNT(value) SCALAR(wide ? AS_LARGE_COUNT : AS_INTEGER, value)
#define ADDRESS(value) SCALAR(wide ? AS_LARGE_COUNT : AS_ADDRESS, value)
#define INTEGERS(length, array) ((Argument){AS_INTEGER, length, COUNTS_OF(array)})
#define COUNTS(length, view) ((Argument){wide ? AS_LARGE_COUNT : AS_INTEGER, length, view})
#define ADDRESSES(length, view) ((Argument){wide ? AS_LARGE_COUNT : AS_ADDRESS, length, view})

#define RECIPE(combiner, type_count, types, ...)                                                   \
    (&(Recipe){combiner, COUNT_OF(((Argument[]){__VA_ARGS__})), (Argument[]){__VA_ARGS__},         \
               type_count, types})
#define DERIVE(combiner, ...) create(RECIPE(combiner, 1, &oldtype, __VA_ARGS__), newtype)

static int create(const Recipe *recipe, Datatype **newtype)
{
    TRY(datatype_create(recipe, newtype));
    (*newtype)->handles = 1;
    return MPI_SUCCESS;
}

static int check_lengths(MPI_Count count, Counts lengths)
{
    if (count)
        TRY(check_pointer(lengths.values, "array_of_blocklengths"));
    for (MPI_Count i = 0; i < count; i++)
        if (counts_at(lengths, i) < 0)
            return fail(MPI_ERR_ARG, "block %lld has the negative length %lld", (long long)i,
                        (long long)counts_at(lengths, i));
    return MPI_SUCCESS;
}

static int check_blocks(MPI_Count count, Counts lengths, Counts displacements)
{
    if (count)
        TRY(check_pointer(displacements.values, "array_of_displacements"));
    return check_lengths(count, lengths);
}

int mpi_type_dup(Datatype *oldtype, Datatype **newtype)
{
    Datatype *type;
    TRY(create(&(Recipe){.combiner = MPI_COMBINER_DUP, .type_count = 1, .types = &oldtype}, &type));
    if (oldtype->committed)
        datatype_commit(type);
    int error = attributes_copy(&oldtype->object, &type->object);
    if (error)
        object_release(&type->object);
    else
        *newtype = type;
    return error;
}

int mpi_type_contiguous(MPI_Count count, Datatype *oldtype, Datatype **newtype, bool wide)
{
    return DERIVE(MPI_COMBINER_CONTIGUOUS, COUNT(count));
}

int mpi_type_vector(MPI_Count count, MPI_Count blocklength, MPI_Count stride, Datatype *oldtype,
                    Datatype **newtype, bool wide)
{
    return DERIVE(MPI_COMBINER_VECTOR, COUNT(count), COUNT(blocklength), COUNT(stride));
}

int mpi_type_create_hvector(MPI_Count count, MPI_Count blocklength, MPI_Count stride,
                            Datatype *oldtype, Datatype **newtype, bool wide)
{
    return DERIVE(MPI_COMBINER_HVECTOR, COUNT(count), COUNT(blocklength), ADDRESS(stride));
}

int mpi_type_indexed(MPI_Count count, Counts lengths, Counts displacements, Datatype *oldtype,
                     Datatype **newtype, bool wide)
{
    TRY(check_blocks(count, lengths, displacements));
    return DERIVE(MPI_COMBINER_INDEXED, COUNT(count), COUNTS(count, lengths),
                  COUNTS(count, displacements));
}

int mpi_type_create_hindexed(MPI_Count count, Counts lengths, Counts displacements,
                             Datatype *oldtype, Datatype **newtype, bool wide)
{
    TRY(check_blocks(count, lengths, displacements));
    return DERIVE(MPI_COMBINER_HINDEXED, COUNT(count), COUNTS(count, lengths),
                  ADDRESSES(count, displacements));
}

int mpi_type_create_indexed_block(MPI_Count count, MPI_Count blocklength, Counts displacements,
                                  Datatype *oldtype, Datatype **newtype, bool wide)
{
    return DERIVE(MPI_COMBINER_INDEXED_BLOCK, COUNT(count), COUNT(blocklength),
                  COUNTS(count, displacements));
}

int mpi_type_create_hindexed_block(MPI_Count count, MPI_Count blocklength, Counts displacements,
                                   Datatype *oldtype, Datatype **newtype, bool wide)
{
    return DERIVE(MPI_COMBINER_HINDEXED_BLOCK, COUNT(count), COUNT(blocklength),
                  ADDRESSES(count, displacements));
}

int mpi_type_create_struct(MPI_Count count, Counts lengths, Counts displacements,
                           const MPI_Datatype *handles, Datatype **newtype, bool wide)
{
    TRY(check_blocks(count, lengths, displacements));
    if (count)
        TRY(check_pointer(handles, "array_of_types"));
    Datatype **types = calloc(count + 1, sizeof *types);
    if (!types)
        return fail(MPI_ERR_NO_MEM, "no memory is left for %lld blocks", (long long)count);
    int error = MPI_SUCCESS;
    for (MPI_Count i = 0; i < count && !error; i++)
        error = datatype_from_handle(handles[i], &types[i]);
    if (!error)
        error = create(RECIPE(MPI_COMBINER_STRUCT, count, types, COUNT(count),
                              COUNTS(count, lengths), ADDRESSES(count, displacements)),
                       newtype);
    free(types);
    return error;
}

int mpi_type_create_resized(Datatype *oldtype, MPI_Count lb, MPI_Count extent, Datatype **newtype,
                            bool wide)
{
    return DERIVE(MPI_COMBINER_RESIZED, ADDRESS(lb), ADDRESS(extent));
}

static int check_array(int ndims, int order)
{
    if (ndims < 1)
        return fail(MPI_ERR_DIMS, "an array cannot have %d dimensions", ndims);
    if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN)
        return fail(MPI_ERR_ARG, "the order %d is not MPI_ORDER_C or MPI_ORDER_FORTRAN", order);
    return MPI_SUCCESS;
}

int mpi_type_create_subarray(int ndims, Counts sizes, Counts subsizes, Counts starts, int order,
                             Datatype *oldtype, Datatype **newtype, bool wide)
{
    TRY(check_array(ndims, order));
    for (int i = 0; i < ndims; i++) {
        long long size = counts_at(sizes, i), subsize = counts_at(subsizes, i);
        long long start = counts_at(starts, i);
        if (subsize < 0 || subsize > size || start < 0 || start > size - subsize)
            return fail(MPI_ERR_ARG,
                        "in dimension %d, %lld elements from %lld do not lie within %lld", i,
                        subsize, start, size);
    }
    return DERIVE(MPI_COMBINER_SUBARRAY, INTEGER(ndims), COUNTS(ndims, sizes),
                  COUNTS(ndims, subsizes), COUNTS(ndims, starts), INTEGER(order));
}

static int check_distribution(int dimension, long long size, int distribution, int block,
                              int processes)
{
    if (size < 0 || processes < 1)
        return fail(MPI_ERR_ARG, "dimension %d has %lld elements and %d processes", dimension, size,
                    processes);
    if (distribution == MPI_DISTRIBUTE_NONE)
        return processes == 1
                   ? MPI_SUCCESS
                   : fail(MPI_ERR_ARG, "dimension %d is not distributed, but has %d processes",
                          dimension, processes);
    if (distribution != MPI_DISTRIBUTE_BLOCK && distribution != MPI_DISTRIBUTE_CYCLIC)
        return fail(MPI_ERR_ARG, "dimension %d has the unknown distribution %d", dimension,
                    distribution);
    if (block != MPI_DISTRIBUTE_DFLT_DARG && (block < 1 || (distribution == MPI_DISTRIBUTE_BLOCK &&
                                                            (long long)block * processes < size)))
        return fail(MPI_ERR_ARG, "in dimension %d, blocks of %d on %d processes do not cover %lld",
                    dimension, block, processes, size);
    return MPI_SUCCESS;
}

int mpi_type_create_darray(int size, int rank, int ndims, Counts gsizes, const int *distribs,
                           const int *dargs, const int *psizes, int order, Datatype *oldtype,
                           Datatype **newtype, bool wide)
{
    TRY(check_array(ndims, order));
    if (rank < 0 || rank >= size)
        return fail(MPI_ERR_RANK, "the rank %d is outside a grid of %d processes", rank, size);
    long long grid = 1;
    for (int i = 0; i < ndims; i++) {
        TRY(check_distribution(i, counts_at(gsizes, i), distribs[i], dargs[i], psizes[i]));
        if (grid <= size)
            grid *= psizes[i];
    }
    if (grid != size)
        return fail(MPI_ERR_ARG, "the product of array_of_psizes is not the size, %d", size);
    return DERIVE(MPI_COMBINER_DARRAY, INTEGER(size), INTEGER(rank), INTEGER(ndims),
                  COUNTS(ndims, gsizes), INTEGERS(ndims, distribs), INTEGERS(ndims, dargs),
                  INTEGERS(ndims, psizes), INTEGER(order));
}
