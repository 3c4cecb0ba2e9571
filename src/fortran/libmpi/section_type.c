/* A datatype seen through an array section.
 *
 * The standard reads a count and a type as if the section's elements lay side by side. That makes
 * the type's displacements offsets into the stream of the section's layout, so the result has the
 * type's signature, and slices of that layout for its own.
 */
#include <stdckdint.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "base/lock.h"
#include "fortran/support.h"
#include "mpi/bodies.h"
#include "mpi/datatype_recipe.h"
#include "mpi/entry.h"

static int refuse_memory(void)
{
    return fail(MPI_ERR_NO_MEM, "no memory is left to describe the array section");
}

static Layout *layout_of_section(const Section *section)
{
    Layout *layout = layout_of_bytes(section->element_bytes);
    for (int i = 0; i < section->rank && layout; i++) {
        Layout *inner = layout;
        ptrdiff_t extent = section->dimensions[i].extent, step = section->dimensions[i].step;
        layout = layout_strided(extent, 1, step, inner, extent * step);
        layout_release(inner);
    }
    return layout;
}

static void move_on_device(const Section *section, char *elements, const char *before)
{
    Layout *layout = layout_of_section(section);
    if (!layout)
        fatal("no memory is left to describe an array section");
    Buffer buffer = buffer_on_device((Buffer){section->first, layout, section->bytes});
    char *latest = before ? allocate(section->bytes) : elements;
    buffer_read(buffer, 0, latest, section->bytes);
    if (before) {
        for (size_t at = 0; at < section->bytes; at += section->element_bytes)
            if (memcmp(elements + at, before + at, section->element_bytes) != 0)
                memcpy(latest + at, elements + at, section->element_bytes);
        buffer_write(buffer, 0, latest, section->bytes);
        free(latest);
    }
    layout_release(layout);
}

bool MPIR_Fortran_move_on_device(const Section *section, char *elements, const char *before)
{
    lock_enter();
    bool is_on_device = gpu_holds(section->first);
    if (is_on_device)
        move_on_device(section, elements, before);
    lock_leave();
    return is_on_device;
}

static int check_within(const Section *section, Buffer data)
{
    int64_t base = (int64_t)(uintptr_t)data.base, low = 0, high = (int64_t)data.length;
    if (data.layout)
        layout_span(data.layout, data.length / data.layout->size, &low, &high);
    if (base + low >= 0 && base + high <= (int64_t)section->bytes)
        return MPI_SUCCESS;
    return fail(MPI_ERR_COUNT,
                "the count and datatype span bytes %lld to %lld, but the array section has %zu",
                (long long)(base + low), (long long)(base + high), section->bytes);
}

static Layout *slices_of(Layout *whole, Buffer data)
{
    uint64_t base = (uintptr_t)data.base;
    if (!data.layout)
        return layout_slice(whole, base, data.length);
    LayoutBuilder builder = {};
    LayoutCursor cursor = layout_cursor(data.layout, 0, data.length);
    for (LayoutPiece piece; !builder.failed && layout_next(&cursor, &piece);) {
        Layout *slice = layout_slice(whole, base + (uint64_t)piece.displacement, piece.length);
        builder.failed = !slice;
        if (slice) {
            layout_add(&builder, 0, 1, slice);
            layout_release(slice);
        }
    }
    return layout_finish(&builder, 0);
}

static int layout_through(const Section *section, Buffer data, Layout **result)
{
    TRY(check_within(section, data));
    Layout *whole = layout_of_section(section);
    if (!whole)
        return refuse_memory();
    *result = slices_of(whole, data);
    layout_release(whole);
    return *result ? MPI_SUCCESS : refuse_memory();
}

/* Partitions need not lie alike, so their type has the size of one and the layout of all. A
 * partitioned transfer reads only that layout's stream. */
static int make_type(const Section *section, int partitions, MPI_Count count, Datatype *old,
                     Datatype **result)
{
    Datatype *type;
    Buffer data;
    MPI_Count total;
    if (ckd_mul(&total, count, partitions))
        return fail(MPI_ERR_COUNT, "%d partitions of %lld exceed 63 bits", partitions, count);
    TRY(datatype_buffer_at(old, 0, total, &data));
    TRY(mpi_type_contiguous(count, old, &type, true));
    Layout *layout;
    int error = layout_through(section, data, &layout);
    if (error) {
        mpi_type_free(&type);
        return error;
    }
    layout_release(type->layout);
    type->layout = layout;
    type->lb = type->true_lb = layout->true_lb;
    type->extent = type->true_extent = layout->true_ub - layout->true_lb;
    datatype_commit(type);
    *result = type;
    return MPI_SUCCESS;
}

/* Making a type takes microseconds, and a halo exchange uses the same few shapes for ever. Those
 * of a derived type are not kept, as that could hold on to much memory. */

typedef struct {
    Datatype *type; /* holds one handle */
    const Datatype *old;
    MPI_Count count;
    Section section;
} Remembered;

static Remembered remembered[32];
static unsigned next_to_forget;

static bool have_same_shape(const Section *a, const Section *b)
{
    return a->element_bytes == b->element_bytes && a->rank == b->rank &&
           !memcmp(a->dimensions, b->dimensions, a->rank * sizeof a->dimensions[0]);
}

static Datatype *recall(const Section *section, MPI_Count count, const Datatype *old)
{
    for (const Remembered *each = remembered; each < remembered + COUNT_OF(remembered); each++)
        if (each->count == count && each->old == old && have_same_shape(&each->section, section))
            return each->type;
    return NULL;
}

static void remember(Remembered latest)
{
    Remembered *place = &remembered[next_to_forget++ % COUNT_OF(remembered)];
    if (place->type)
        mpi_type_free(&place->type);
    *place = latest;
}

static int find_type(const Section *section, int partitions, MPI_Count count, MPI_Datatype *handle)
{
    Datatype *old;
    TRY(check_active());
    TRY(datatype_from_handle(*handle, &old));
    bool is_kept = old->predefined && partitions == 1;
    Datatype *type = is_kept ? recall(section, count, old) : NULL;
    if (!type) {
        TRY(make_type(section, partitions, count, old, &type));
        if (is_kept)
            remember((Remembered){type, old, count, *section});
    }
    if (is_kept) {
        type->handles++;
        object_retain(&type->object);
    }
    *handle = datatype_to_handle(type);
    return MPI_SUCCESS;
}

int MPIR_Fortran_section_type(const Caller *caller, const Section *section, int partitions,
                              MPI_Count count, MPI_Datatype *type)
{
    entry_begin();
    return entry_end(find_type(section, partitions, count, type), caller->name, caller->target);
}
