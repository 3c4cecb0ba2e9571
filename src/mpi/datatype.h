/* A datatype is three things: a layout, which says where its bytes lie; a signature, which says
 * what they mean; and a recipe, which says how the user made it.
 *
 * All three are complete when a constructor returns and never change, so committing only sets a
 * flag. Whoever keeps a datatype past the call retains its object.
 */
#pragma once

#include <stdckdint.h>

#include "coll/kernel.h"
#include "layout/device.h"
#include "mpi/handle.h"

/* The ways to measure a stream of basic elements. A pair such as MPI_2INT is two elements. */
typedef enum { IN_BYTES, IN_ELEMENTS, IN_EXTERNAL32, MEASURE_COUNT } Measure;

typedef struct {
    uint64_t in[MEASURE_COUNT];
} Amount;

typedef struct Recipe Recipe;
typedef struct Signature Signature;

struct Datatype {
    Object object;
    MPI_Count size;
    bool plain; /* committed, and any count of it is contiguous from the address given */
    bool committed;
    bool predefined;
    bool explicit_lb, explicit_ub; /* set by resizing or by a marker, and so inherited */
    uint8_t alignment;
    uint16_t operations; /* of `basic`: a bit for each Operator that suits it */
    Element element;     /* of `basic` */
    Datatype *basic;     /* the one predefined type that all the data has; NULL if mixed or empty */
    MPI_Count lb, extent, true_lb, true_extent;
    MPI_Count element_count, external_size; /* the size in the other two measures */
    Layout *layout;                         /* read it with datatype_layout */
    Signature *signature;                   /* NULL if `basic` is a single element, or if empty */
    Recipe *recipe;                         /* NULL for a named type */
    uint64_t handles;                       /* how many times the user has yet to free it */
    Datatype *link;                         /* for traversals; NULL between them */
};

/* Never NULL, even for a contiguous type; borrowed from the type. */
Layout *datatype_layout(const Datatype *type);

/* The object behind a predefined handle, such as MPI_BYTE. */
static inline Datatype *datatype_named(MPI_Datatype handle)
{
    return (Datatype *)handle_tables[KIND_DATATYPE]
        .predefined[predefined_slot(KIND_DATATYPE, HANDLE_VALUE(handle))];
}

int datatype_buffer_slowly(const Datatype *type, const void *address, MPI_Count count, Buffer *out);

/* Checks that the type is committed, the count not negative, the length within 63 bits and the
 * address not null (MPI_BOTTOM suits a type of absolute addresses). The buffer has no layout if
 * its bytes are contiguous, and `base` is then where they start; else it borrows the type's. In GPU
 * memory it has a layout either way. */
static inline int datatype_buffer(const Datatype *type, const void *address, MPI_Count count,
                                  Buffer *out)
{
    int64_t length;
    if (LIKELY(type->plain && address && !ckd_mul(&length, count, type->size) && count >= 0 &&
               !cuda_may_be_loaded())) {
        *out = buffer_of_bytes(address, (uint64_t)length);
        return MPI_SUCCESS;
    }
    /* The copy lets the caller's buffer stay in registers on the fast path. */
    Buffer buffer = {};
    int error = datatype_buffer_slowly(type, address, count, &buffer);
    *out = buffer;
    return error;
}

/* The same with no check of the address, for a place in a window or a file: `base` comes out as
 * `displacement` plus the offset of contiguous data. */
int datatype_buffer_at(const Datatype *type, int64_t displacement, MPI_Count count, Buffer *out);

/* A place between two basic elements in the stream of a type, which repeats without end. */
typedef struct {
    Amount before;
    Datatype *basic; /* of the element that starts here; never a pair; NULL if the type is empty */
    uint64_t run;    /* at least one: so many elements of that type follow in a row */
} Place;

/* The last place that is at most `amount` into the stream. */
Place datatype_locate(const Datatype *type, Measure measure, uint64_t amount);

/* Convert between a buffer of `type` and bytes [offset, offset + length) of its external32 stream.
 * Both ends are places between elements, as datatype_locate finds them. */
void external32_encode(const Datatype *type, Buffer from, uint64_t offset, void *external,
                       uint64_t length);
void external32_decode(const Datatype *type, Buffer to, uint64_t offset, const void *external,
                       uint64_t length);

/* Gives the bytes that a predefined type takes in a file, or returns an error. */
typedef int FileExtent(Datatype *basic, void *state, MPI_Count *extent);

/* Makes the type again as it lies in a file of another representation: each predefined type becomes
 * as many unaligned bytes as `extent_of` says, or as external32 does if that is NULL. The result is
 * committed, and the caller releases its object. */
int datatype_in_file(Datatype *type, FileExtent *extent_of, void *state, Datatype **result);

/* Counts one more handle in the user's hands, which MPI_Type_free takes back. */
void datatype_hand_out(Datatype *type);
