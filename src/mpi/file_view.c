/* A file's view, and the individual position within it. */
#include <stdckdint.h>

#include "base/hash.h"
#include "mpi/bodies.h"
#include "mpi/call.h"
#include "mpi/file.h"

/* A view as the program states it, with its types as they lie in the file. */
typedef struct {
    MPI_Offset displacement;
    Datatype *etype, *filetype;
    const Representation *representation;
    Datatype *stored_etype, *stored_filetype;
} Proposal;

void file_view_release(File *file)
{
    object_release(&file->etype->object);
    object_release(&file->filetype->object);
    if (file->view.layout)
        layout_release(file->view.layout);
}

static void adopt(File *file, const Proposal *proposal)
{
    file->displacement = proposal->displacement;
    file->etype = proposal->etype;
    file->filetype = proposal->filetype;
    file->representation = proposal->representation;
    file->view = view_create(datatype_layout(proposal->stored_filetype), proposal->displacement);
    file->unit = proposal->stored_etype->size ? (uint64_t)proposal->stored_etype->size : 1;
    file->writable = file->mode & MPI_MODE_RDONLY ? 0 : view_length_without_overlap(file->view);
    file->position = 0;
    object_retain(&file->etype->object);
    object_retain(&file->filetype->object);
    if (file->view.layout)
        layout_retain(file->view.layout);
}

void file_view_reset(File *file)
{
    Datatype *byte = datatype_named(MPI_BYTE);
    adopt(file, &(Proposal){0, byte, byte, &native_representation, byte, byte});
}

static int check_displacement(const File *file, MPI_Offset displacement)
{
    bool sequential = file->mode & MPI_MODE_SEQUENTIAL;
    if (sequential != (displacement == MPI_DISPLACEMENT_CURRENT))
        return fail(MPI_ERR_ARG, "MPI_DISPLACEMENT_CURRENT and MPI_MODE_SEQUENTIAL go together");
    if (!sequential && displacement < 0)
        return fail(MPI_ERR_ARG, "the displacement %lld is negative", (long long)displacement);
    return MPI_SUCCESS;
}

/* A type's pieces lie in the file and in order, and may overlap only if the file is not written. */
static int check_order(const File *file, const char *role, const Datatype *type, MPI_Offset origin)
{
    int64_t start;
    if (!type->size)
        return MPI_SUCCESS;
    if (ckd_add(&start, origin > 0 ? origin : 0, type->true_lb) || start < 0)
        return fail(MPI_ERR_IO, "the %s starts at %lld, outside the file", role,
                    (long long)type->true_lb);
    const Layout *layout = datatype_layout(type);
    LayoutCursor cursor = layout_cursor(layout, 0, layout->ascending ? 0 : layout->size);
    int64_t least = INT64_MIN;
    for (LayoutPiece piece; layout_next(&cursor, &piece);) {
        if (piece.displacement < least)
            return fail(MPI_ERR_IO, "the %s goes back to byte %lld from %lld", role,
                        (long long)piece.displacement, (long long)least);
        least = piece.displacement + (file->mode & MPI_MODE_RDONLY ? 0 : (int64_t)piece.length);
    }
    return MPI_SUCCESS;
}

static int examine(const File *file, Proposal *proposal, const char *datarep)
{
    Datatype *etype = proposal->etype, *filetype = proposal->filetype;
    TRY(check_displacement(file, proposal->displacement));
    if (!etype->committed || !filetype->committed)
        return fail(MPI_ERR_TYPE, "the %s is not committed",
                    etype->committed ? "filetype" : "etype");
    if (etype->size && filetype->size % etype->size)
        return fail(MPI_ERR_TYPE, "a filetype of %lld bytes is not made of etypes of %lld",
                    (long long)filetype->size, (long long)etype->size);
    TRY(representation_find(datarep, &proposal->representation));
    TRY(representation_of_type(proposal->representation, etype, &proposal->stored_etype));
    TRY(representation_of_type(proposal->representation, filetype, &proposal->stored_filetype));
    TRY(check_order(file, "etype", proposal->stored_etype, proposal->displacement));
    return check_order(file, "filetype", proposal->stored_filetype, proposal->displacement);
}

/* Where a position lies in the file. */
static int offset_of(const File *file, uint64_t position, MPI_Offset *offset)
{
    Region region = {file->view, position, 1};
    int64_t low, high;
    if (region.view.layout && !region.view.layout->size)
        *offset = file->displacement;
    else if (region_bounds(region, &low, &high))
        *offset = region_offset(region, 0);
    else
        return fail(MPI_ERR_ARG, "etype %llu of the view lies outside any file",
                    (unsigned long long)(position / file->unit));
    return MPI_SUCCESS;
}

static int change_view(File *file, Proposal *proposal, const char *datarep)
{
    TRY(agree_on_value(file->comm, examine(file, proposal, datarep), (int64_t)hash_text(0, datarep),
                       "the data representation"));
    uint64_t shared = file_shared_reset(file, 0);
    if (proposal->displacement == MPI_DISPLACEMENT_CURRENT)
        TRY(agree_on_error(file->comm, offset_of(file, shared, &proposal->displacement)));
    file_view_release(file);
    adopt(file, proposal);
    return MPI_SUCCESS;
}

int mpi_file_set_view(File *fh, MPI_Offset disp, Datatype *etype, Datatype *filetype,
                      const char *datarep, Info *info)
{
    file_settle(fh);
    Proposal proposal = {.displacement = disp, .etype = etype, .filetype = filetype};
    int error = change_view(fh, &proposal, datarep);
    if (proposal.stored_etype)
        object_release(&proposal.stored_etype->object);
    if (proposal.stored_filetype)
        object_release(&proposal.stored_filetype->object);
    if (!error)
        file_apply_hints(fh, info);
    return error;
}

void file_skip_set_view(File *fh, int error)
{
    file_settle(fh);
    agree_on_error(fh->comm, error);
}

int mpi_file_get_view(File *fh, MPI_Offset *disp, Datatype **etype, Datatype **filetype,
                      char *datarep)
{
    *disp = fh->displacement;
    datatype_hand_out(*etype = fh->etype);
    datatype_hand_out(*filetype = fh->filetype);
    text_give(representation_name(fh->representation), datarep, MPI_MAX_DATAREP_STRING);
    return MPI_SUCCESS;
}

int mpi_file_get_type_extent(File *fh, Datatype *datatype, MPI_Count *extent)
{
    Datatype *stored;
    TRY(representation_of_type(fh->representation, datatype, &stored));
    *extent = stored->extent;
    object_release(&stored->object);
    return MPI_SUCCESS;
}

int file_position_of(const File *file, uint64_t from, MPI_Offset offset, uint64_t *position)
{
    int64_t bytes;
    if (ckd_mul(&bytes, offset, file->unit) || ckd_add(&bytes, bytes, from))
        return fail(MPI_ERR_ARG, "the offset %lld leads beyond any file", (long long)offset);
    if (bytes < 0)
        return fail(MPI_ERR_ARG, "the offset %lld leads to a negative position", (long long)offset);
    *position = (uint64_t)bytes;
    return MPI_SUCCESS;
}

int file_seek_target(File *file, uint64_t current, MPI_Offset offset, int whence,
                     uint64_t *position)
{
    TRY(file_check_random_access(file));
    if (whence == MPI_SEEK_SET || whence == MPI_SEEK_CUR)
        return file_position_of(file, whence == MPI_SEEK_CUR ? current : 0, offset, position);
    if (whence != MPI_SEEK_END)
        return fail(MPI_ERR_ARG, "%d is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END", whence);
    int64_t size;
    TRY(file_size(file, &size));
    return file_position_of(file, ROUND_UP(view_length(file->view, size), file->unit), offset,
                            position);
}

int mpi_file_seek(File *fh, MPI_Offset offset, int whence)
{
    return file_seek_target(fh, fh->position, offset, whence, &fh->position);
}

int mpi_file_get_position(File *fh, MPI_Offset *offset)
{
    TRY(file_check_random_access(fh));
    *offset = (MPI_Offset)(fh->position / fh->unit);
    return MPI_SUCCESS;
}

int mpi_file_get_byte_offset(File *fh, MPI_Offset offset, MPI_Offset *disp)
{
    uint64_t position;
    TRY(file_position_of(fh, 0, offset, &position));
    return offset_of(fh, position, disp);
}
