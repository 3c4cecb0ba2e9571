/* Recognises array sections, and makes datatypes and copies of them. */
#include "fortran/section.h"

#include <stdlib.h>
#include <string.h>

/* False if the array is contiguous. The last extent of one of assumed size is not positive. */
static bool find_section(const Descriptor *array, Section *section)
{
    ptrdiff_t span = array->span, element_bytes = (ptrdiff_t)array->element_bytes;
    span = span > element_bytes ? span : element_bytes;
    section->first = array->first;
    section->bytes = section->element_bytes = array->element_bytes;
    section->rank = 0;
    bool has_gaps = false;
    for (int i = 0; i < array->rank; i++) {
        ptrdiff_t extent = array->dimensions[i].upper - array->dimensions[i].lower + 1;
        ptrdiff_t step = array->dimensions[i].stride * span;
        if (extent <= 0)
            return false;
        if (extent == 1)
            continue;
        has_gaps |= step != (ptrdiff_t)section->bytes;
        section->dimensions[section->rank].extent = extent;
        section->dimensions[section->rank++].step = step;
        section->bytes *= extent;
    }
    return has_gaps && section->bytes;
}

void *f08_region_in(Frame *frame, const Descriptor *array)
{
    Section section;
    if (find_section(array, &section))
        frame_refuse(frame, MPI_ERR_BUFFER, "the array section is not contiguous");
    return region_in(array->first);
}

/* Datatypes */

typedef struct {
    Temporary temporary;
    MPI_Datatype handle;
} SectionType;

/* A transfer that outlasts the call keeps what it needs of the type. */
static void free_type(Temporary *temporary, const MPI_Request *request)
{
    (void)request;
    SectionType *type = CONTAINER_OF(temporary, SectionType, temporary);
    PMPI_Type_free(&type->handle);
}

void section_describe(Frame *frame, const Descriptor *array, int partitions, Data *data)
{
    Section section;
    bool has_data = partitions > 0 && data->count > 0 && data->type != MPI_DATATYPE_NULL;
    if (!has_data || frame->failure || !find_section(array, &section))
        return;
    SectionType *type = frame_allocate(frame, 1, sizeof *type);
    if (!type)
        return;
    *type = (SectionType){{.finish = free_type}, data->type};
    int code =
        MPIR_Fortran_section_type(&frame->caller, &section, partitions, data->count, &type->handle);
    if (type->handle == data->type) {
        frame->failure = code ? code : MPI_ERR_OTHER; /* a handler may have cleared it */
        return;
    }
    frame_add(frame, &type->temporary);
    data->count = 1;
    data->type = type->handle;
}

/* Copies
 *
 * Only the elements that a call changed go back. The others may lie beyond its count, and be in use
 * by the program or by another call meanwhile. */

typedef struct {
    Temporary temporary;
    Follower follower;
    Section section;
    char *before; /* what the copy held when last in step with the section; NULL if it only goes */
    alignas(max_align_t) char elements[];
} Copy;

static inline __attribute__((always_inline)) void move_row(Copy *copy, char *row, size_t offset,
                                                           size_t bytes, bool back)
{
    ptrdiff_t extent = copy->section.dimensions[0].extent, step = copy->section.dimensions[0].step;
    char *element = copy->elements + offset;
    for (ptrdiff_t i = 0; i < extent; i++, element += bytes)
        if (!back)
            memcpy(element, row + i * step, bytes);
        else if (memcmp(element, copy->before + offset + i * bytes, bytes) != 0)
            memcpy(row + i * step, element, bytes);
}

static void move_on_host(Copy *copy, bool back)
{
    const Section *section = &copy->section;
    size_t bytes = section->element_bytes, row_bytes = bytes * section->dimensions[0].extent;
    ptrdiff_t index[MAX_DIMENSIONS] = {};
    char *row = section->first;
    for (size_t offset = 0; offset < section->bytes; offset += row_bytes) {
        if (bytes == sizeof(double))
            move_row(copy, row, offset, sizeof(double), back);
        else if (bytes == sizeof(int))
            move_row(copy, row, offset, sizeof(int), back);
        else
            move_row(copy, row, offset, bytes, back);
        int i = 1;
        for (; i < section->rank && ++index[i] == section->dimensions[i].extent; i++) {
            row -= (index[i] - 1) * section->dimensions[i].step;
            index[i] = 0;
        }
        if (i < section->rank)
            row += section->dimensions[i].step;
    }
}

static void move(Copy *copy, bool back)
{
    if (!MPIR_Fortran_move_on_device(&copy->section, copy->elements, back ? copy->before : NULL))
        move_on_host(copy, back);
    if (copy->before)
        memcpy(copy->before, copy->elements, copy->section.bytes);
}

static void fill(Follower *follower)
{
    move(CONTAINER_OF(follower, Copy, follower), false);
}

static void give_back(Follower *follower)
{
    Copy *copy = CONTAINER_OF(follower, Copy, follower);
    if (copy->before)
        move(copy, true);
}

static void free_copy(Follower *follower)
{
    free(CONTAINER_OF(follower, Copy, follower));
}

static void finish_copy(Temporary *temporary, const MPI_Request *request)
{
    Follower *follower = &CONTAINER_OF(temporary, Copy, temporary)->follower;
    if (request) {
        MPIR_Fortran_follow(*request, follower);
        return;
    }
    give_back(follower);
    free_copy(follower);
}

void *section_copy(Frame *frame, const Descriptor *array, bool comes_back)
{
    Section section;
    if (!find_section(array, &section))
        return f08_buffer_in(array->first);
    Copy *copy = malloc(sizeof *copy + (comes_back ? 2 : 1) * section.bytes);
    if (!copy) {
        frame_refuse(frame, MPI_ERR_NO_MEM, "no memory is left to copy the array section");
        return NULL;
    }
    copy->temporary.finish = finish_copy;
    copy->follower = (Follower){fill, give_back, free_copy, NULL};
    copy->section = section;
    copy->before = comes_back ? copy->elements + section.bytes : NULL;
    fill(&copy->follower);
    frame_add(frame, &copy->temporary);
    return copy->elements;
}
