/* Partitioned communication, as a set of ordinary messages.
 *
 * The sender's init sends an offer and the receiver's posts a receive for one, so the two pair up
 * in the order of their inits. The offer says how the data is cut into pieces, and gives them tags
 * of their own. A piece is one of the sender's partitions, or several where those are very many. It
 * is sent when it is ready, and the receiver posts a receive for each when it starts; as a tag's
 * messages keep their order, rounds need no numbers.
 */
#include <inttypes.h>
#include <stdckdint.h>
#include <stdlib.h>

#include "layout/layout.h"
#include "mpi/bodies.h"
#include "mpi/point_to_point.h"

enum { MAX_PIECES = 1024 };
enum { CHANNEL_OFFER = CHANNEL_PARTITION, CHANNEL_PIECE };

typedef struct {
    uint64_t first_tag;
    uint64_t length, piece_length; /* the last piece may be shorter */
    int64_t piece_count;
} Offer;

typedef struct Transfer Transfer;

typedef struct {
    Operation operation;
    Transfer *transfer;
    Layout *slice; /* of the data's layout, if pieces would end inside its elements */
    int unready;   /* the sender's: partitions that it still waits for */
    bool arrived;  /* the receiver's */
} Piece;

struct Transfer {
    Request *request; /* NULL once that is freed; the offer may still be under way */
    Buffer data;
    uint64_t context;
    int peer, rank, tag;
    int partitions;
    Offer offer;
    Operation offering;
    Piece *pieces; /* NULL until the offer is known, and for MPI_PROC_NULL */
    int64_t unfinished;

    int partitions_per_piece; /* the sender's */
    bool *ready;

    bool started; /* the receiver's, while it waits for the offer */
};

static void free_transfer(Transfer *transfer)
{
    buffer_release(transfer->data);
    for (int64_t i = 0; transfer->pieces && i < transfer->offer.piece_count; i++)
        if (transfer->pieces[i].slice)
            layout_release(transfer->pieces[i].slice);
    free(transfer->pieces);
    free(transfer->ready);
    free(transfer);
}

/* An offer is never withdrawn, as the inits after it would then pair up wrongly. */
static int destroy_request(Request *request)
{
    Transfer *transfer = request->state;
    transfer->request = NULL;
    if (operation_has_ended(&transfer->offering))
        free_transfer(transfer);
    return MPI_SUCCESS;
}

/* Cut short where the receiver has less room than the sender has data. */
static uint64_t piece_start(const Transfer *transfer, int64_t index)
{
    return smaller(index * transfer->offer.piece_length,
                   smaller(transfer->offer.length, transfer->data.length));
}

static Buffer piece_buffer(const Transfer *transfer, int64_t index)
{
    uint64_t start = piece_start(transfer, index),
             length = piece_start(transfer, index + 1) - start;
    if (transfer->pieces[index].slice)
        return (Buffer){transfer->data.base, transfer->pieces[index].slice, length};
    Layout *layout = transfer->data.layout;
    uint64_t distance = layout && start ? start / layout->size * layout->extent : start;
    return (Buffer){(void *)((uintptr_t)transfer->data.base + distance), layout, length};
}

static Tag piece_tag(const Transfer *transfer, int64_t index)
{
    return (Tag){transfer->context + CHANNEL_PIECE, transfer->offer.first_tag + index};
}

static void on_piece_ended(Operation *operation)
{
    Piece *piece = CONTAINER_OF(operation, Piece, operation);
    Transfer *transfer = piece->transfer;
    piece->arrived = true;
    if (!--transfer->unfinished)
        request_end(transfer->request);
}

static void slice_pieces(Transfer *transfer)
{
    for (int64_t i = 0; i < transfer->offer.piece_count; i++) {
        uint64_t start = piece_start(transfer, i), end = piece_start(transfer, i + 1);
        transfer->pieces[i].slice = layout_slice(transfer->data.layout, start, end - start);
        if (!transfer->pieces[i].slice)
            fatal("out of memory while dividing a datatype among partitions");
    }
}

static void make_pieces(Transfer *transfer)
{
    transfer->pieces = allocate_zeroed(transfer->offer.piece_count, sizeof(Piece));
    for (int64_t i = 0; i < transfer->offer.piece_count; i++)
        transfer->pieces[i].transfer = transfer;
    const Layout *layout = transfer->data.layout;
    if (layout && transfer->offer.piece_length % layout->size)
        slice_pieces(transfer);
}

static int create_transfer(const RequestClass *class, const void *address, int partitions,
                           MPI_Count count, const Datatype *datatype, int rank, int tag, Comm *comm,
                           Request **request)
{
    Route route;
    MPI_Count total;
    if (partitions < 0)
        return fail(MPI_ERR_ARG, "the number of partitions, %d, is negative", partitions);
    if (count < 0 || ckd_mul(&total, count, partitions))
        return fail(MPI_ERR_COUNT, "%d partitions cannot have %lld elements each", partitions,
                    (long long)count);
    /* A partitioned receive allows no wildcards, so it is checked as a send is. */
    TRY(route_send(address, total, datatype, rank, tag, comm, &route));
    buffer_retain(route.buffer);
    Transfer *transfer = allocate(sizeof *transfer);
    *transfer = (Transfer){.data = route.buffer,
                           .context = comm->context,
                           .rank = rank,
                           .tag = tag,
                           .partitions = partitions};
    if (rank != MPI_PROC_NULL)
        transfer->peer = peer_map_at(&comm->peers, rank);
    *request = transfer->request = request_create(class, &comm->object, transfer);
    return MPI_SUCCESS;
}

/* Sending. */

static void send_piece(Transfer *transfer, int index)
{
    Operation *send = &transfer->pieces[index].operation;
    Tag tag = piece_tag(transfer, index);
    Buffer buffer = piece_buffer(transfer, index);
    if (core_try_send(endpoint, transfer->peer, tag, buffer)) {
        on_piece_ended(send);
        return;
    }
    core_send(endpoint, send, transfer->peer, tag, buffer, CORE_UNATTENDED);
    operation_when_ended(send, on_piece_ended);
}

static int start_sending(Request *request)
{
    Transfer *transfer = request->state;
    memset(transfer->ready, 0, transfer->partitions);
    if (!transfer->pieces) {
        request_end(request);
        return MPI_SUCCESS;
    }
    int64_t each = transfer->partitions_per_piece;
    transfer->unfinished = transfer->offer.piece_count;
    for (int64_t i = 0; i < transfer->offer.piece_count; i++)
        transfer->pieces[i].unready = (int)smaller(each, transfer->partitions - i * each);
    if (!transfer->partitions)
        send_piece(transfer, 0);
    return MPI_SUCCESS;
}

static void tell_awaited(const Request *request)
{
    const Transfer *transfer = request->state;
    core_awaits_thing(endpoint, "a partitioned transfer", transfer->context);
    core_awaits_peer(endpoint, transfer->peer);
}

static const RequestClass send_class = {start_sending, NULL, NULL, destroy_request, tell_awaited};

static void on_offer_sent(Operation *offering)
{
    Transfer *transfer = CONTAINER_OF(offering, Transfer, offering);
    if (!transfer->request)
        free_transfer(transfer);
}

int mpi_psend_init(const void *buf, int partitions, MPI_Count count, Datatype *datatype, int dest,
                   int tag, Comm *comm, Info *info, Request **request)
{
    static uint64_t tags_used;
    (void)info;
    TRY(create_transfer(&send_class, buf, partitions, count, datatype, dest, tag, comm, request));
    Transfer *transfer = (*request)->state;
    transfer->ready = allocate_zeroed(partitions + (size_t)1, sizeof(bool));
    if (dest == MPI_PROC_NULL)
        return MPI_SUCCESS;
    int last = partitions ? partitions - 1 : 0, each = last / MAX_PIECES + 1;
    transfer->partitions_per_piece = each;
    transfer->offer = (Offer){.first_tag = tags_used += MAX_PIECES,
                              .length = transfer->data.length,
                              .piece_length = transfer->data.length / (last + 1) * each,
                              .piece_count = last / each + 1};
    make_pieces(transfer);
    core_send(endpoint, &transfer->offering, transfer->peer,
              (Tag){comm->context + CHANNEL_OFFER, tag},
              buffer_of_bytes(&transfer->offer, sizeof(Offer)), CORE_UNATTENDED);
    operation_when_ended(&transfer->offering, on_offer_sent);
    return MPI_SUCCESS;
}

static int check_partition(const Transfer *transfer, int partition)
{
    if (partition >= 0 && partition < transfer->partitions)
        return MPI_SUCCESS;
    return fail(MPI_ERR_ARG, "there is no partition %d among the %d", partition,
                transfer->partitions);
}

static int blame(const Request *request, int error)
{
    if (error && request)
        error_blame(request->owner);
    return error;
}

static int mark_ready(Request *request, int partition)
{
    if (!request || request->class != &send_class || request->stage != REQUEST_ACTIVE)
        return fail(MPI_ERR_REQUEST, "the request is not a partitioned send that has been started");
    Transfer *transfer = request->state;
    TRY(check_partition(transfer, partition));
    if (transfer->ready[partition])
        return fail(MPI_ERR_ARG, "the partition %d is ready already", partition);
    transfer->ready[partition] = true;
    if (!transfer->pieces)
        return MPI_SUCCESS;
    int index = partition / transfer->partitions_per_piece;
    if (!--transfer->pieces[index].unready)
        send_piece(transfer, index);
    return MPI_SUCCESS;
}

int mpi_pready(int partition, Request *request)
{
    return blame(request, mark_ready(request, partition));
}

int mpi_pready_range(int partition_low, int partition_high, Request *request)
{
    for (int partition = partition_low; partition <= partition_high; partition++)
        TRY(mpi_pready(partition, request));
    return MPI_SUCCESS;
}

int mpi_pready_list(int length, const int array_of_partitions[], Request *request)
{
    TRY(blame(request, check_list(array_of_partitions, length, "array_of_partitions")));
    for (int i = 0; i < length; i++)
        TRY(mpi_pready(array_of_partitions[i], request));
    return MPI_SUCCESS;
}

/* Receiving. */

/* The last piece may end the request, and with it the transfer if the program has freed that. */
static void receive_pieces(Transfer *transfer)
{
    int64_t count = transfer->unfinished = transfer->offer.piece_count;
    for (int64_t i = 0; i < count; i++) {
        Piece *piece = &transfer->pieces[i];
        piece->arrived = false;
        core_receive(endpoint, &piece->operation,
                     (Pattern){piece_tag(transfer, i), EXACT_MASK, transfer->peer},
                     piece_buffer(transfer, i), CORE_UNATTENDED);
        operation_when_ended(&piece->operation, on_piece_ended);
    }
}

static void on_offer_received(Operation *offering)
{
    Transfer *transfer = CONTAINER_OF(offering, Transfer, offering);
    if (!transfer->request) {
        free_transfer(transfer);
        return;
    }
    make_pieces(transfer);
    if (transfer->started)
        receive_pieces(transfer);
}

static int start_receiving(Request *request)
{
    Transfer *transfer = request->state;
    transfer->started = true;
    if (transfer->rank == MPI_PROC_NULL)
        request_end(request);
    else if (transfer->pieces)
        receive_pieces(transfer);
    return MPI_SUCCESS;
}

static int report_receive(Request *request, MPI_Status *status)
{
    const Transfer *transfer = request->state;
    uint64_t sent = transfer->offer.length, room = transfer->data.length;
    status_set(status, transfer->rank, transfer->pieces ? transfer->tag : MPI_ANY_TAG,
               smaller(sent, room));
    if (sent <= room)
        return MPI_SUCCESS;
    return fail(MPI_ERR_TRUNCATE,
                "partitions of %" PRIu64 " bytes from rank %d (tag %d) do not fit the buffer of "
                "%" PRIu64,
                sent, transfer->rank, transfer->tag, room);
}

static const RequestClass receive_class = {start_receiving, report_receive, NULL, destroy_request,
                                           tell_awaited};

int mpi_precv_init(void *buf, int partitions, MPI_Count count, Datatype *datatype, int source,
                   int tag, Comm *comm, Info *info, Request **request)
{
    (void)info;
    TRY(create_transfer(&receive_class, buf, partitions, count, datatype, source, tag, comm,
                        request));
    if (source == MPI_PROC_NULL)
        return MPI_SUCCESS;
    Transfer *transfer = (*request)->state;
    core_receive(endpoint, &transfer->offering,
                 (Pattern){{comm->context + CHANNEL_OFFER, tag}, EXACT_MASK, transfer->peer},
                 buffer_of_bytes(&transfer->offer, sizeof(Offer)), 0);
    operation_when_ended(&transfer->offering, on_offer_received);
    return MPI_SUCCESS;
}

static bool has_arrived(const Request *request, int partition)
{
    const Transfer *transfer = request->state;
    if (request->stage != REQUEST_ACTIVE || operation_has_ended(&request->operation))
        return true;
    uint64_t length = transfer->data.length / transfer->partitions;
    uint64_t end = (partition + (uint64_t)1) * length;
    if (!transfer->pieces || !length || end > transfer->offer.length)
        return false;
    uint64_t each = transfer->offer.piece_length;
    for (uint64_t i = (end - length) / each; i <= (end - 1) / each; i++)
        if (!transfer->pieces[i].arrived)
            return false;
    return true;
}

int mpi_parrived(Request *request, int partition, int *flag)
{
    *flag = true;
    if (!request)
        return MPI_SUCCESS;
    if (request->class != &receive_class)
        return blame(request, fail(MPI_ERR_REQUEST, "the request is not a partitioned receive"));
    TRY(blame(request, check_partition(request->state, partition)));
    if (!has_arrived(request, partition))
        core_poll(endpoint);
    *flag = has_arrived(request, partition);
    return MPI_SUCCESS;
}
