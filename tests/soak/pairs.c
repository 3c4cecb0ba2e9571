/* The fast paths: floods of small messages, and rallies of blocking calls between two ranks. */
#include <inttypes.h>
#include <stdlib.h>

#include "soak/soak.h"

enum { WINDOW = 256, FLOOD_LENGTH_MAX = 72, MOST_STROKES = 64 };

typedef struct {
    unsigned char bytes[WINDOW][FLOOD_LENGTH_MAX];
    MPI_Request requests[WINDOW];
    MPI_Status statuses[WINDOW];
} Batch;

static int flood_length(uint64_t key, uint64_t limit)
{
    return (int)((hash_scramble(key) >> 48) * (limit + 1) >> 16);
}

void run_flood(Turn *turn)
{
    static const uint64_t limits[] = {8, 8, 33, FLOOD_LENGTH_MAX};
    uint64_t *common = &turn->common, seed = draw(common, UINT64_MAX);
    uint64_t limit = smaller(limits[draw(common, COUNT_OF(limits))], options.longest);
    uint64_t total = 1 + draw(common, options.flood);
    int shift = turn->size > 1 ? 1 + (int)draw(common, (uint64_t)turn->size - 1) : 0;
    int to = (turn->rank + shift) % turn->size,
        from = (turn->rank + turn->size - shift) % turn->size;
    uint64_t out = key_of(seed, turn->rank, to), in = key_of(seed, from, turn->rank);
    /* A sender that runs ahead fills the link, and the receiver's queue of unexpected messages. */
    uint64_t lead = WINDOW << draw(common, 8), sent = 0;
    MPI_Request *sends = allocated(lead, sizeof *sends);
    Batch *batch = allocated(1, sizeof *batch);
    for (uint64_t received = 0; received < total;) {
        int started = 0;
        for (; sent < total && (uint64_t)started < lead; sent++)
            MPI_Isend(contents(out + sent), flood_length(out + sent, limit), MPI_BYTE, to,
                      turn->tag, turn->comm, &sends[started++]);
        for (int count; received < sent; received += (uint64_t)count) {
            count = (int)smaller(WINDOW, sent - received);
            for (int index = 0; index < count; index++)
                MPI_Irecv(batch->bytes[index], (int)limit, MPI_BYTE, from, turn->tag, turn->comm,
                          &batch->requests[index]);
            MPI_Waitall(count, batch->requests, batch->statuses);
            for (int index = 0, length; index < count; index++) {
                uint64_t key = in + received + (uint64_t)index;
                MPI_Get_count(&batch->statuses[index], MPI_BYTE, &length);
                EXPECT(length == flood_length(key, limit),
                       "message %" PRIu64 " of a flood from rank %d has the wrong length", key - in,
                       from);
                contents_check(batch->bytes[index], key, (uint64_t)length, "a flood's message");
                turn->bytes += (uint64_t)length;
            }
        }
        MPI_Waitall(started, sends, MPI_STATUSES_IGNORE);
    }
    turn->messages += total;
    free(sends);
    free(batch);
}

typedef enum { STANDARD, SYNCHRONOUS, READY, PERSISTENT, PARTITIONED, EXCHANGE, STROKES } Stroke;

static void signal_to(const Turn *turn, int partner)
{
    MPI_Send(NULL, 0, MPI_BYTE, partner, turn->tag, turn->comm);
}

static void await_signal(const Turn *turn, int partner)
{
    MPI_Recv(NULL, 0, MPI_BYTE, partner, turn->tag, turn->comm, MPI_STATUS_IGNORE);
}

static void run_once(MPI_Request *request, bool is_partitioned_send)
{
    MPI_Start(request);
    if (is_partitioned_send)
        MPI_Pready(0, *request);
    MPI_Wait(request, MPI_STATUS_IGNORE);
    MPI_Request_free(request);
}

static void serve(Turn *turn, Stroke stroke, int partner, const Parcel *parcel)
{
    MPI_Request request;
    int done, count = parcel->count, tag = turn->tag;
    if (stroke == SYNCHRONOUS) {
        MPI_Issend(parcel->start, count, parcel->type, partner, tag + 1, turn->comm, &request);
        dawdle(turn);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        EXPECT(!done, "a synchronous send ended before its receive began");
        signal_to(turn, partner);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (stroke == READY) {
        await_signal(turn, partner);
        MPI_Rsend(parcel->start, count, parcel->type, partner, tag, turn->comm);
    } else if (stroke == PERSISTENT) {
        MPI_Send_init(parcel->start, count, parcel->type, partner, tag, turn->comm, &request);
        run_once(&request, false);
    } else if (stroke == PARTITIONED) {
        MPI_Psend_init(parcel->start, 1, count, parcel->type, partner, tag, turn->comm,
                       MPI_INFO_NULL, &request);
        run_once(&request, true);
    } else {
        MPI_Send(parcel->start, count, parcel->type, partner, tag, turn->comm);
    }
}

static void take(Turn *turn, Stroke stroke, int partner, const Parcel *parcel)
{
    MPI_Request request;
    int count = parcel->count, tag = turn->tag;
    if (stroke == SYNCHRONOUS) {
        await_signal(turn, partner);
        MPI_Recv(parcel->start, count, parcel->type, partner, tag + 1, turn->comm,
                 MPI_STATUS_IGNORE);
    } else if (stroke == READY) {
        MPI_Irecv(parcel->start, count, parcel->type, partner, tag, turn->comm, &request);
        signal_to(turn, partner);
        dawdle(turn);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (stroke == PERSISTENT) {
        MPI_Recv_init(parcel->start, count, parcel->type, partner, tag, turn->comm, &request);
        run_once(&request, false);
    } else if (stroke == PARTITIONED) {
        MPI_Precv_init(parcel->start, 1, count, parcel->type, partner, tag, turn->comm,
                       MPI_INFO_NULL, &request);
        run_once(&request, false);
    } else {
        MPI_Recv(parcel->start, count, parcel->type, partner, tag, turn->comm, MPI_STATUS_IGNORE);
    }
}

static void play(Turn *turn, int partner, uint64_t state, uint64_t limit)
{
    Stroke stroke = one_in(&state, 2) ? STANDARD : draw(&state, STROKES);
    uint64_t length = draw_length(&state, limit);
    bool serves = stroke == EXCHANGE || one_in(&state, 2) == (turn->rank < partner);
    Parcel parcel = parcel_make(&turn->own, length);
    if (serves)
        parcel_fill(&parcel, key_of(state, turn->rank, partner));
    if (stroke == EXCHANGE) {
        MPI_Sendrecv_replace(parcel.start, parcel.count, parcel.type, partner, turn->tag, partner,
                             turn->tag, turn->comm, MPI_STATUS_IGNORE);
    } else if (serves) {
        serve(turn, stroke, partner, &parcel);
        parcel_free(&parcel);
        return;
    } else {
        take(turn, stroke, partner, &parcel);
    }
    parcel_check(&parcel, key_of(state, partner, turn->rank), length, "a rally's message");
    turn->messages++;
    turn->bytes += length;
}

void run_rally(Turn *turn)
{
    uint64_t *common = &turn->common, seed = draw(common, UINT64_MAX), limit = draw_limit(common);
    uint64_t strokes = 1 + draw(common, limit > 1 << 18 ? MOST_STROKES / 8 : MOST_STROKES);
    int sum = (int)draw(common, (uint64_t)turn->size);
    int partner = (sum + turn->size - turn->rank) % turn->size;
    for (uint64_t stroke = 0; stroke < strokes && partner != turn->rank; stroke++)
        play(turn, partner, hash_combine(seed, stroke), limit);
}
