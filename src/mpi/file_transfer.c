/* Reading and writing. Every such call is one Transfer, in one of a few manners.
 *
 * A transfer is prepared by its caller, which checks it and moves the file's position, and is then
 * performed there or on a lane. A rank whose arguments are wrong still takes part in a collective
 * call, with nothing to move, so that the others do not hang.
 */
#include "mpi/file_transfer.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "mpi/status.h"

/* So much is moved at once, as a thread would take longer to start. */
enum { PROMPT_BYTES = 64 << 10, PROMPT_PIECES = 16 };

typedef struct {
    Chore chore;
    File *file;
    unsigned manner;
    Payload payload;
    Region region;
    Request *request; /* NULL if nobody will ask for the result */

    uint64_t file_bytes, memory_bytes; /* moved so far */
    int error;                         /* a value of errno */
    bool unconverted;                  /* a function of the program failed */
} Transfer;

/* Preparing. */

static int check_transfer(Transfer *transfer, MPI_Count count)
{
    const File *file = transfer->file;
    Payload *payload = &transfer->payload;
    if (payload->write && !(file->mode & (MPI_MODE_WRONLY | MPI_MODE_RDWR)))
        return fail(MPI_ERR_READ_ONLY, "'%s' is not open for writing", file->name);
    if (!payload->write && !(file->mode & (MPI_MODE_RDONLY | MPI_MODE_RDWR)))
        return fail(MPI_ERR_ACCESS, "'%s' is not open for reading", file->name);
    if (!(transfer->manner & SHARED))
        TRY(file_check_random_access(file));
    TRY(payload_measure(payload, count));
    if (payload->file_length % file->unit)
        return fail(MPI_ERR_TYPE, "%llu bytes are not a whole number of etypes of %llu",
                    (unsigned long long)payload->file_length, (unsigned long long)file->unit);
    if (file->view.layout && !file->view.layout->size && payload->file_length) {
        if (payload->write)
            return fail(MPI_ERR_TYPE, "the filetype is empty, so the view has no room for data");
        payload->file_length = 0;
    }
    return MPI_SUCCESS;
}

/* Finds where the region starts, and moves on the position that says so. */
static int place(Transfer *transfer, MPI_Offset offset)
{
    File *file = transfer->file;
    Region *region = &transfer->region;
    if (transfer->manner & AT)
        TRY(file_position_of(file, 0, offset, &region->start));
    else if ((transfer->manner & ORDERED) == ORDERED)
        region->start = file_shared_advance_in_order(file, region->length);
    else if (transfer->manner & SHARED)
        region->start = file_shared_advance(file, region->length);
    else
        region->start = file->position;

    int64_t low, high;
    if (region->length && !region_bounds(*region, &low, &high))
        return fail(MPI_ERR_ARG, "%llu bytes from etype %llu of the view lie outside any file",
                    (unsigned long long)region->length,
                    (unsigned long long)(region->start / file->unit));
    if (transfer->payload.write && region->length &&
        region->start + region->length > file->writable)
        return fail(
            MPI_ERR_IO,
            "copies of the filetype overlap from etype %llu of the view on, as its extent is %lld",
            (unsigned long long)(file->writable / file->unit), (long long)file->filetype->extent);
    if (!(transfer->manner & (AT | SHARED)))
        file->position += region->length;
    return MPI_SUCCESS;
}

/* After a failure the transfer is valid, and empty. */
static int prepare(Transfer *transfer, File *file, unsigned manner, MPI_Offset offset,
                   const void *address, MPI_Count count, Datatype *type)
{
    *transfer = (Transfer){
        .file = file,
        .manner = manner,
        .payload = {file->representation, manner & WRITE, (void *)address, .type = type},
        .region.view = file->view,
    };
    bool ordered = (manner & ORDERED) == ORDERED;
    if (ordered)
        lane_drain(&file->collective);
    int error = check_transfer(transfer, count);
    if (!error) {
        transfer->region.length = transfer->payload.file_length;
        error = place(transfer, offset);
    } else if (ordered) {
        file_shared_advance_in_order(file, 0);
    }
    if (error)
        transfer->region = (Region){};
    return error;
}

/* Performing. */

/* Atomic mode locks each rank's own region, which leaves no room for aggregators. */
static bool is_together(const Transfer *transfer)
{
    return transfer->manner & ALL && !transfer->file->io.atomic;
}

/* Moves the next bytes of the region, and returns how many. `*more` is io_access_together's. */
static uint64_t move(Transfer *transfer, Buffer memory, bool *more)
{
    IoFile *io = &transfer->file->io;
    Access access = {transfer->payload.write,
                     region_part(transfer->region, transfer->file_bytes, memory.length), memory};
    Outcome outcome =
        is_together(transfer) ? io_access_together(io, &access, more) : io_access(io, &access);
    transfer->file_bytes += outcome.bytes;
    if (outcome.error)
        transfer->error = outcome.error;
    return outcome.bytes;
}

/* Converts and moves the batch that starts at `*mark`. Returns whether it was whole. */
static bool move_batch(Transfer *transfer, Mark *mark, void *batch, bool *more)
{
    const Payload *payload = &transfer->payload;
    uint64_t length = transfer->region.length, limit = mark->file_bytes + CONVERSION_BATCH;
    Mark from = *mark, to = from;
    if (!payload_advance(payload, &to, limit < length ? limit : length) ||
        to.file_bytes == from.file_bytes ||
        (payload->write && !payload_convert(payload, from, to, batch))) {
        transfer->unconverted = true;
        return false;
    }
    *more = to.file_bytes < length;
    uint64_t wanted = to.file_bytes - from.file_bytes;
    bool whole = move(transfer, buffer_of_bytes(batch, wanted), more) == wanted;
    if (!whole)
        to = from;
    transfer->unconverted = (!whole && !payload_advance(payload, &to, transfer->file_bytes)) ||
                            (!payload->write && !payload_convert(payload, from, to, batch));
    if (!transfer->unconverted)
        *mark = to;
    return whole && !transfer->unconverted;
}

static void move_converting(Transfer *transfer, bool *more)
{
    uint64_t length = transfer->region.length;
    void *batch = allocate(length < CONVERSION_BATCH ? length : CONVERSION_BATCH);
    Mark mark = {};
    while (move_batch(transfer, &mark, batch, more) && mark.file_bytes < length)
        continue;
    free(batch);
    transfer->file_bytes = mark.file_bytes;
    transfer->memory_bytes =
        datatype_locate(transfer->payload.type, IN_ELEMENTS, mark.elements).before.in[IN_BYTES];
}

static void move_all(Transfer *transfer)
{
    bool more = true;
    if (transfer->region.length && payload_is_converted(&transfer->payload)) {
        move_converting(transfer, &more);
    } else if (transfer->region.length) {
        more = false;
        transfer->memory_bytes = move(transfer, transfer->payload.memory, &more);
    }
    /* This rank may be an aggregator for others that have more batches. */
    while (more && is_together(transfer)) {
        more = false;
        move(transfer, buffer_of_bytes(NULL, 0), &more);
    }
}

static void perform(Transfer *transfer)
{
    IoFile *io = &transfer->file->io;
    if (is_together(transfer)) {
        move_all(transfer);
        return;
    }
    transfer->error = io_lock(io, transfer->payload.write, transfer->region);
    if (transfer->error)
        return;
    move_all(transfer);
    int error = io_unlock(io, transfer->region);
    if (error) {
        transfer->error = error;
        transfer->memory_bytes = transfer->file_bytes = 0;
    }
}

static int report(const Transfer *transfer, MPI_Status *status)
{
    status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, transfer->memory_bytes);
    if (transfer->unconverted)
        return fail(MPI_ERR_CONVERSION, "a function of the data representation '%s' failed",
                    representation_name(transfer->payload.representation));
    return file_error(transfer->payload.write ? "write" : "read", transfer->file->name,
                      transfer->error);
}

/* Blocking, nonblocking and split calls. */

int transfer_run(File *file, unsigned manner, MPI_Offset offset, const void *address,
                 MPI_Count count, Datatype *type, MPI_Status *status)
{
    if (manner & ALL)
        lane_drain(&file->collective);
    Transfer transfer;
    int error = prepare(&transfer, file, manner, offset, address, count, type);
    perform(&transfer);
    /* The position ends after what was really moved, unless another thread has moved it since. */
    Region region = transfer.region;
    if (!error && !(manner & (AT | SHARED)) && file->position == region.start + region.length)
        file->position = region.start + transfer.file_bytes / file->unit * file->unit;
    int result = report(&transfer, status);
    return error ? error : result;
}

static int report_request(Request *request, MPI_Status *status)
{
    return report(request->state, status);
}

static int destroy_request(Request *request)
{
    free(request->state);
    return MPI_SUCCESS;
}

static const RequestClass transfer_class = {.report = report_request, .destroy = destroy_request};

static void perform_chore(Chore *chore)
{
    Transfer *transfer = CONTAINER_OF(chore, Transfer, chore);
    perform(transfer);
    object_release(&transfer->payload.type->object);
    if (transfer->request)
        request_end(transfer->request);
    else
        free(transfer);
}

static bool is_prompt(const Transfer *transfer)
{
    bool alone = !(transfer->manner & ALL) ||
                 (transfer->file->comm->size == 1 && !transfer->file->collective.busy);
    return alone && !transfer->file->io.atomic && transfer->region.length <= PROMPT_BYTES &&
           region_pieces(transfer->region) <= PROMPT_PIECES;
}

int transfer_start(File *file, unsigned manner, MPI_Offset offset, const void *address,
                   MPI_Count count, Datatype *type, Request **request)
{
    Transfer *transfer = allocate(sizeof *transfer);
    int error = prepare(transfer, file, manner, offset, address, count, type);
    if (!error && request)
        *request = transfer->request = request_create(&transfer_class, &file->object, transfer);
    object_retain(&type->object);
    transfer->chore.run = perform_chore;
    if (is_prompt(transfer))
        perform_chore(&transfer->chore);
    else
        lane_add(manner & ALL ? &file->collective : &file->independent, &transfer->chore);
    return error;
}

void transfer_skip(File *file, unsigned manner)
{
    transfer_start(file, manner, 0, NULL, 0, datatype_named(MPI_BYTE), NULL);
}

int transfer_begin(File *file, unsigned manner, MPI_Offset offset, const void *address,
                   MPI_Count count, Datatype *type)
{
    if (file->split) {
        transfer_skip(file, manner);
        return fail(MPI_ERR_IO, "a split collective on '%s' has begun and not ended", file->name);
    }
    file->split_writes = manner & WRITE;
    return transfer_start(file, manner, offset, address, count, type, &file->split);
}

int transfer_end(File *file, bool write, MPI_Status *status)
{
    if (!file->split || file->split_writes != write)
        return fail(MPI_ERR_IO, "no split collective %s of '%s' has begun",
                    write ? "write" : "read", file->name);
    return request_wait(&file->split, status);
}
