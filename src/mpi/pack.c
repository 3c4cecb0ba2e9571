/* Explicit packing. Packed data is the type's stream with no header, so it matches any message of
 * the same signature. A call that fails has written nothing and leaves the position alone. */
#include <stdckdint.h>
#include <stdlib.h>

#include "mpi/bodies.h"
#include "mpi/call.h"
#include "mpi/datatype.h"

/* Finds `length` bytes at `*position` in a buffer of `size`, and moves the position past them. */
static int take_packed(const void *buffer, MPI_Count size, MPI_Count *position, uint64_t length,
                       Buffer *bytes)
{
    if (*position < 0 || *position > size)
        return fail(MPI_ERR_ARG, "the position %lld is outside a buffer of %lld bytes",
                    (long long)*position, (long long)size);
    if (length > (uint64_t)(size - *position))
        return fail(MPI_ERR_TRUNCATE, "%llu bytes at position %lld do not fit a buffer of %lld",
                    (unsigned long long)length, (long long)*position, (long long)size);
    if (length && !buffer)
        return fail(MPI_ERR_ARG, "the packed buffer is NULL");
    *bytes = buffer_locate(buffer_of_bytes((void *)((uintptr_t)buffer + *position), length));
    *position += (MPI_Count)length;
    return MPI_SUCCESS;
}

static int packed_size(MPI_Count count, MPI_Count each, MPI_Count *size)
{
    if (ckd_mul(size, count, each))
        return fail(MPI_ERR_COUNT, "%lld elements of %lld bytes exceed 63 bits", (long long)count,
                    (long long)each);
    return MPI_SUCCESS;
}

static int check_representation(const char *name)
{
    if (strcmp(name, "external32") != 0)
        return fail(MPI_ERR_UNSUPPORTED_DATAREP, "the representation \"%s\" is not \"external32\"",
                    name);
    return MPI_SUCCESS;
}

/* The host converts, so packed bytes on a device go through a copy. */
static int convert(const Datatype *type, Buffer data, Buffer packed, bool encoding)
{
    void *copy = packed.layout ? malloc(packed.length) : NULL;
    if (packed.layout && !copy)
        return fail(MPI_ERR_NO_MEM, "no memory for a copy of %llu bytes of the GPU's",
                    (unsigned long long)packed.length);
    if (copy && !encoding)
        buffer_read(packed, 0, copy, packed.length);
    if (encoding)
        external32_encode(type, data, 0, copy ?: packed.base, packed.length);
    else
        external32_decode(type, data, 0, copy ?: packed.base, packed.length);
    if (copy && encoding)
        buffer_write(packed, 0, copy, packed.length);
    free(copy);
    return MPI_SUCCESS;
}

int mpi_pack(const void *inbuf, MPI_Count incount, Datatype *datatype, void *outbuf,
             MPI_Count outsize, MPI_Count *position, Comm *comm)
{
    (void)comm;
    Buffer data, packed;
    TRY(datatype_buffer(datatype, inbuf, incount, &data));
    TRY(take_packed(outbuf, outsize, position, data.length, &packed));
    buffer_copy(packed, data, data.length);
    return MPI_SUCCESS;
}

int mpi_unpack(const void *inbuf, MPI_Count insize, MPI_Count *position, void *outbuf,
               MPI_Count outcount, Datatype *datatype, Comm *comm)
{
    (void)comm;
    Buffer data, packed;
    TRY(datatype_buffer(datatype, outbuf, outcount, &data));
    TRY(take_packed(inbuf, insize, position, data.length, &packed));
    buffer_copy(data, packed, data.length);
    return MPI_SUCCESS;
}

int mpi_pack_size(MPI_Count incount, Datatype *datatype, Comm *comm, MPI_Count *size)
{
    (void)comm;
    return packed_size(incount, datatype->size, size);
}

int mpi_pack_external(const char *datarep, const void *inbuf, MPI_Count incount, Datatype *datatype,
                      void *outbuf, MPI_Count outsize, MPI_Count *position)
{
    Buffer data, packed;
    MPI_Count length;
    TRY(mpi_pack_external_size(datarep, incount, datatype, &length));
    TRY(datatype_buffer(datatype, inbuf, incount, &data));
    TRY(take_packed(outbuf, outsize, position, length, &packed));
    return convert(datatype, data, packed, true);
}

int mpi_unpack_external(const char *datarep, const void *inbuf, MPI_Count insize,
                        MPI_Count *position, void *outbuf, MPI_Count outcount, Datatype *datatype)
{
    Buffer data, packed;
    MPI_Count length;
    TRY(mpi_pack_external_size(datarep, outcount, datatype, &length));
    TRY(datatype_buffer(datatype, outbuf, outcount, &data));
    TRY(take_packed(inbuf, insize, position, length, &packed));
    return convert(datatype, data, packed, false);
}

int mpi_pack_external_size(const char *datarep, MPI_Count incount, Datatype *datatype,
                           MPI_Count *size)
{
    TRY(check_representation(datarep));
    return packed_size(incount, datatype->external_size, size);
}
