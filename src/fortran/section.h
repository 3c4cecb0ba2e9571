/* The buffers of mpi_f08, which arrive as gfortran's array descriptors.
 *
 * A contiguous one is just its address. Any other is a section, and the standard reads it as if its
 * elements lay side by side. Where it has a count and a datatype of its own, those become one
 * datatype and nothing is copied. A collective or a reduction works on a copy instead.
 */
#pragma once

#include "fortran/frame.h"
#include "fortran/sentinels.h"

/* As in every gfortran since 8. */
typedef struct {
    void *first;
    ptrdiff_t offset;
    size_t element_bytes;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span; /* the bytes that a stride of 1 stands for */
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[];
} Descriptor;

typedef struct {
    void *address;
    MPI_Count count;
    MPI_Datatype type;
} Data;

/* A quick test, which misses only odd cases such as a stride in a dimension of one element. */
static inline bool is_plainly_contiguous(const Descriptor *array)
{
    ptrdiff_t elements = 1;
    for (int i = 0; i < array->rank; i++) {
        if (UNLIKELY(array->dimensions[i].stride != elements))
            return false;
        elements *= array->dimensions[i].upper - array->dimensions[i].lower + 1;
    }
    return !array->rank || array->span <= (ptrdiff_t)array->element_bytes;
}

void section_describe(Frame *frame, const Descriptor *array, int partitions, Data *data);
void *section_copy(Frame *frame, const Descriptor *array, bool comes_back);

/* `partitions` is 1 but in a partitioned call. */
static inline Data data_in(Frame *frame, const Descriptor *array, int partitions, MPI_Count count,
                           MPI_Datatype type)
{
    Data data = {f08_buffer_in(array->first), count, type};
    if (UNLIKELY(!is_plainly_contiguous(array)))
        section_describe(frame, array, partitions, &data);
    return data;
}

/* A copy follows the call's request if there is one: it is filled at each start, and `comes_back`
 * at each completion. */
static inline void *contiguous_in(Frame *frame, const Descriptor *array, bool comes_back)
{
    if (LIKELY(is_plainly_contiguous(array)))
        return f08_buffer_in(array->first);
    return section_copy(frame, array, comes_back);
}

/* Memory that MPI keeps cannot be a section. */
void *f08_region_in(Frame *frame, const Descriptor *array);
