/* Streams of messages in every mode, received with wildcards, probes, truncation and cancelling.
 *
 * Receives are checked in the order of their posting. Each must hold the oldest message of its
 * sender that fits it and that no earlier receive took, which is all of MPI's rules of order.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "soak/soak.h"

enum { TAGS = 3, SHIFTS = 3, MOST_LETTERS = 160, MOST_PENDING = 48, BUDGET = 6 << 20 };

typedef struct {
    int from, to, tag;
    uint64_t key, length;
    bool taken;
} Letter;

typedef struct {
    int source, tag;
} Pattern;

typedef struct {
    Pattern pattern;
    Parcel parcel;
    MPI_Request request;
} Receive;

typedef struct {
    Turn *turn;
    uint64_t seed, limit, letters_each;
    int shifts[SHIFTS], hub; /* all write to the hub as well, unless it is -1 */
    Letter *incoming, *outgoing;
    int incoming_count, outgoing_count, received, sent;
    Parcel *parcels; /* of the outgoing */
    MPI_Request *requests;
    Receive pending[MOST_PENDING];
    int oldest, pending_count;
} Traffic;

static bool writes_to(const Traffic *traffic, int from, int to)
{
    bool writes = to == traffic->hub;
    for (int index = 0; index < SHIFTS; index++)
        writes |= (from + traffic->shifts[index]) % traffic->turn->size == to;
    return writes;
}

/* All that this rank sends or receives. Streams take turns, and each keeps its order. */
static Letter *list_letters(const Traffic *traffic, bool outgoing, int *count)
{
    const Turn *turn = traffic->turn;
    Letter *letters = allocated(traffic->letters_each * (uint64_t)turn->size, sizeof *letters);
    for (uint64_t number = 0; number < traffic->letters_each; number++)
        for (int other = 0; other < turn->size; other++) {
            int from = outgoing ? turn->rank : other, to = outgoing ? other : turn->rank;
            if (!writes_to(traffic, from, to) ||
                (to == traffic->hub && number > 1024 / (uint64_t)turn->size))
                continue;
            uint64_t key = hash_combine(key_of(traffic->seed, from, to), number), state = key;
            int tag = (int)draw(&state, TAGS);
            letters[(*count)++] =
                (Letter){from, to, tag, key, draw_length(&state, traffic->limit), false};
        }
    return letters;
}

static void send_next(Traffic *traffic)
{
    Turn *turn = traffic->turn;
    const Letter *letter = &traffic->outgoing[traffic->sent];
    Parcel *parcel = &traffic->parcels[traffic->sent];
    MPI_Request *request = &traffic->requests[traffic->sent++];
    *parcel = parcel_make(&turn->own, letter->length);
    parcel_fill(parcel, letter->key);
    (one_in(&turn->own, 6) ? MPI_Issend : MPI_Isend)(parcel->start, parcel->count, parcel->type,
                                                     letter->to, letter->tag, turn->comm, request);
    /* The datatype need not outlive the call. */
    if (parcel->type != MPI_BYTE && one_in(&turn->own, 2)) {
        MPI_Type_free(&parcel->type);
        parcel->type = MPI_BYTE;
    }
}

/* Returns whether any send may still be under way. */
static bool reap_sends(Traffic *traffic, bool wait)
{
    int count, *done = allocated((uint64_t)traffic->sent, sizeof *done);
    (wait ? MPI_Waitsome : MPI_Testsome)(traffic->sent, traffic->requests, &count, done,
                                         MPI_STATUSES_IGNORE);
    for (int index = 0; index < count; index++)
        parcel_free(&traffic->parcels[done[index]]);
    free(done);
    return count != MPI_UNDEFINED;
}

static bool overlap(Pattern one, Pattern other)
{
    return (one.source == other.source || one.source == MPI_ANY_SOURCE ||
            other.source == MPI_ANY_SOURCE) &&
           (one.tag == other.tag || one.tag == MPI_ANY_TAG || other.tag == MPI_ANY_TAG);
}

static bool fits(const Letter *letter, Pattern pattern)
{
    return !letter->taken && overlap((Pattern){letter->from, letter->tag}, pattern);
}

static Receive *pending_at(Traffic *traffic, int index)
{
    return &traffic->pending[(traffic->oldest + index) % MOST_PENDING];
}

/* Whether a message is left for the pattern, whatever the pending receives take. */
static bool is_sure(Traffic *traffic, Pattern pattern)
{
    int spare = 0;
    for (int index = 0; index < traffic->incoming_count; index++)
        spare += fits(&traffic->incoming[index], pattern);
    for (int index = 0; index < traffic->pending_count; index++)
        spare -= overlap(pending_at(traffic, index)->pattern, pattern);
    return spare > 0;
}

static Pattern draw_pattern(Traffic *traffic)
{
    uint64_t *state = &traffic->turn->own;
    int index = one_in(state, 2) ? 0 : (int)draw(state, (uint64_t)traffic->incoming_count);
    while (traffic->incoming[index].taken)
        index = (index + 1) % traffic->incoming_count;
    const Letter *letter = &traffic->incoming[index];
    return (Pattern){one_in(state, 5) ? MPI_ANY_SOURCE : letter->from,
                     one_in(state, 3) ? MPI_ANY_TAG : letter->tag};
}

static Letter *letter_for(Traffic *traffic, Pattern pattern, const MPI_Status *status)
{
    Pattern got = {status->MPI_SOURCE, status->MPI_TAG};
    for (Letter *letter = traffic->incoming; letter < traffic->incoming + traffic->incoming_count;
         letter++)
        if (letter->from == got.source && fits(letter, pattern)) {
            EXPECT(letter->tag == got.tag, "tag %d from rank %d overtook tag %d", got.tag,
                   got.source, letter->tag);
            return letter;
        }
    soak_fail("a message with tag %d that rank %d did not send was matched for (%d, %d)", got.tag,
              got.source, pattern.source, pattern.tag);
}

static void check_length(const Letter *letter, const MPI_Status *status)
{
    int length;
    MPI_Get_count(status, MPI_BYTE, &length);
    EXPECT((uint64_t)length == letter->length,
           "the message from rank %d with tag %d has %d bytes, not %" PRIu64, letter->from,
           letter->tag, length, letter->length);
}

static void check_oldest(Traffic *traffic, int error, const MPI_Status *status)
{
    Receive *receive = pending_at(traffic, 0);
    Letter *letter = letter_for(traffic, receive->pattern, status);
    uint64_t length = smaller(letter->length, receive->parcel.capacity);
    MPI_Error_class(error, &error);
    EXPECT(error == (length < letter->length ? MPI_ERR_TRUNCATE : MPI_SUCCESS),
           "error %d for %" PRIu64 " bytes in a buffer of %" PRIu64, error, letter->length,
           receive->parcel.capacity);
    if (!error)
        check_length(letter, status);
    parcel_check(&receive->parcel, letter->key, length, "a message's buffer");
    letter->taken = true;
    traffic->received++;
    traffic->oldest = (traffic->oldest + 1) % MOST_PENDING;
    traffic->pending_count--;
    traffic->turn->messages++;
    traffic->turn->bytes += length;
}

/* No call may block before all is sent, or two ranks could wait for each other. */
static bool may_block(Traffic *traffic)
{
    return traffic->sent == traffic->outgoing_count && !one_in(&traffic->turn->own, 8);
}

static void try_oldest(Traffic *traffic)
{
    MPI_Request *request = &pending_at(traffic, 0)->request;
    MPI_Status status;
    int done = true;
    int error = may_block(traffic) ? MPI_Wait(request, &status) : MPI_Test(request, &done, &status);
    if (done)
        check_oldest(traffic, error, &status);
}

static void cancel_newest(Traffic *traffic)
{
    Receive *receive = pending_at(traffic, traffic->pending_count - 1);
    MPI_Status status;
    int cancelled, done = false;
    MPI_Cancel(&receive->request);
    while (!done)
        MPI_Request_get_status(receive->request, &done, &status);
    MPI_Test_cancelled(&status, &cancelled);
    if (!cancelled)
        return;
    MPI_Wait(&receive->request, MPI_STATUS_IGNORE);
    parcel_check(&receive->parcel, 0, 0, "a cancelled receive's buffer");
    traffic->pending_count--;
}

static bool probe(Traffic *traffic, Pattern pattern, MPI_Message *message)
{
    MPI_Comm comm = traffic->turn->comm;
    MPI_Status status;
    int found = true;
    if (may_block(traffic))
        MPI_Mprobe(pattern.source, pattern.tag, comm, message, &status);
    else
        MPI_Improbe(pattern.source, pattern.tag, comm, &found, message, &status);
    if (found && !traffic->pending_count)
        check_length(letter_for(traffic, pattern, &status), &status);
    return found;
}

static void post_receive(Traffic *traffic, Pattern pattern)
{
    Turn *turn = traffic->turn;
    MPI_Message message;
    bool probes = one_in(&turn->own, 8);
    if (probes && !probe(traffic, pattern, &message))
        return;
    Receive *receive = pending_at(traffic, traffic->pending_count++);
    Parcel *parcel = &receive->parcel;
    uint64_t capacity = traffic->limit;
    if (one_in(&turn->own, 16))
        capacity = draw_length(&turn->own, capacity);
    *receive = (Receive){pattern, parcel_make(&turn->own, capacity), MPI_REQUEST_NULL};
    if (probes) {
        MPI_Imrecv(parcel->start, parcel->count, parcel->type, &message, &receive->request);
        return;
    }
    MPI_Irecv(parcel->start, parcel->count, parcel->type, pattern.source, pattern.tag, turn->comm,
              &receive->request);
    if (one_in(&turn->own, 12)) {
        dawdle(turn);
        cancel_newest(traffic);
    }
}

static void step_receiving(Traffic *traffic, int depth)
{
    Pattern pattern = draw_pattern(traffic);
    if (traffic->pending_count < depth && is_sure(traffic, pattern))
        post_receive(traffic, pattern);
    else
        try_oldest(traffic);
}

static void exchange(Traffic *traffic)
{
    uint64_t *state = &traffic->turn->own;
    int depth = 1 + (int)draw(state, smaller(MOST_PENDING, BUDGET / (traffic->limit + 1) + 1));
    uint64_t haste = 1 + draw(state, 15);
    while (traffic->sent < traffic->outgoing_count || traffic->received < traffic->incoming_count) {
        bool all_received = traffic->received == traffic->incoming_count;
        if (traffic->sent < traffic->outgoing_count && (all_received || draw(state, 16) < haste))
            send_next(traffic);
        else
            step_receiving(traffic, depth);
        if (one_in(state, 16))
            reap_sends(traffic, false);
        if (one_in(state, 4))
            dawdle(traffic->turn);
    }
    while (reap_sends(traffic, true))
        continue;
}

void run_traffic(Turn *turn)
{
    uint64_t *common = &turn->common, size = (uint64_t)turn->size;
    Traffic traffic = {.turn = turn, .seed = draw(common, UINT64_MAX)};
    traffic.limit = draw_limit(common);
    traffic.hub = one_in(common, 3) ? (int)draw(common, size) : -1;
    traffic.letters_each =
        1 + draw(common, smaller(MOST_LETTERS, BUDGET / (traffic.limit + 1) / SHIFTS + 1));
    for (int index = 0; index < SHIFTS; index++)
        traffic.shifts[index] = (int)draw(common, size);
    traffic.incoming = list_letters(&traffic, false, &traffic.incoming_count);
    traffic.outgoing = list_letters(&traffic, true, &traffic.outgoing_count);
    traffic.parcels = allocated((uint64_t)traffic.outgoing_count, sizeof *traffic.parcels);
    traffic.requests = allocated((uint64_t)traffic.outgoing_count, sizeof *traffic.requests);

    MPI_Comm_set_errhandler(turn->comm, MPI_ERRORS_RETURN);
    exchange(&traffic);
    MPI_Comm_set_errhandler(turn->comm, MPI_ERRORS_ARE_FATAL);

    /* Between two barriers, nothing may be left over. */
    int found;
    MPI_Barrier(turn->comm);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, turn->comm, &found, MPI_STATUS_IGNORE);
    EXPECT(!found, "a message arrived twice");
    MPI_Barrier(turn->comm);
    free(traffic.incoming);
    free(traffic.outgoing);
    free(traffic.parcels);
    free(traffic.requests);
}
