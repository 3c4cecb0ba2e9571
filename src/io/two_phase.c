/* Two-phase access: members trade small pieces with aggregators, which move large ones.
 *
 * The file is cut into windows of one size, dealt to the aggregators in turn, so a stripe of a
 * parallel file system has one client. Work goes in rounds. A round starts at the first byte that
 * anybody has left, and ends after SLOTS windows for each aggregator, or sooner if a member's share
 * would pass ROUND_BYTES; so memory is bounded, and empty stretches of the file cost nothing.
 *
 * In a round every member starts all of its messages before it serves any window. An aggregator can
 * therefore take its members one at a time without deadlock, and aggregators need not keep in step.
 *
 * A failure, or the end of the file, is a `stop`: an offset before which all is done. The round is
 * still played out, so nobody hangs, and then everybody learns of the lowest stop.
 */
#include "io/two_phase.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "core/account.h"
#include "io/runs.h"

enum { SLOTS = 8, ROUND_BYTES = 16 << 20 };

#define NOWHERE INT64_MAX

/* What a member wants of a window: `bytes` within [low, high), described by so many runs. */
typedef struct {
    uint32_t runs, bytes, low, high;
} Claim;

/* The member's own record of a claim. */
typedef struct {
    int aggregator, slot;
    uint64_t skip; /* bytes of the access that come before it */
    size_t first_run;
    Operation runs, data;
} Share;

/* Members take the minimum of each field. */
typedef struct {
    int64_t first, limit, stop, negated_error;
} Accord;

typedef struct {
    IoFile *file;
    const Access *access;
    uint64_t done; /* bytes of the access in earlier rounds */
    int64_t stop;
    int error;

    /* As a member, for this round. Claims are indexed by rank, then by slot. */
    Claim (*made)[SLOTS];
    Share *shares;
    size_t share_count;
    RunList runs;
    char *stage;  /* holds the round's bytes if memory is scattered */
    char *packed; /* where those are, in either case */

    /* As an aggregator. */
    int seat; /* among the aggregators, or -1 */
    Claim (*received)[SLOTS];
    char *window, *parcel; /* a parcel is one member's part of the window, packed */
    uint64_t *filled;      /* a bit for each byte of the window; zero between windows */
} Exchange;

typedef enum { MESSAGE_RUNS, MESSAGE_DATA, MESSAGE_KINDS } MessageKind;

static void start_message(Exchange *exchange, Operation *operation, bool send, int rank, int slot,
                          MessageKind kind, Buffer buffer)
{
    const IoGroup *group = &exchange->file->group;
    Tag tag = {.high = group->context, .low = (uint64_t)slot * MESSAGE_KINDS + kind};
    int peer = peer_map_at(&group->peers, rank);
    if (send)
        core_send(group->endpoint, operation, peer, tag, buffer, 0);
    else
        core_receive(group->endpoint, operation, (Pattern){tag, EXACT_MASK, peer}, buffer, 0);
}

static void await(Exchange *exchange, const Operation *operation)
{
    CORE_WAIT_FOR_OPERATION(exchange->file->group.endpoint, operation);
}

static void pass_message(Exchange *exchange, bool send, int rank, int slot, MessageKind kind,
                         Buffer buffer)
{
    Operation operation;
    start_message(exchange, &operation, send, rank, slot, kind, buffer);
    await(exchange, &operation);
}

/* The member's side. */

static Region remainder_of(const Exchange *exchange, uint64_t skip)
{
    Region region = exchange->access->region;
    return region_part(region, skip, region.length - skip);
}

static char *packed_at(const Exchange *exchange, const Share *share)
{
    return exchange->packed + (share->skip - exchange->done);
}

/* Claims this member's bytes in windows [first, end), and returns how many those are. */
static uint64_t make_claims(Exchange *exchange, int64_t first, int64_t end)
{
    const IoFile *file = exchange->file;
    int64_t size = file->hints.window, aggregators = file->hints.aggregators;
    memset(exchange->made, 0, (size_t)file->group.peers.size * sizeof *exchange->made);
    exchange->share_count = exchange->runs.count = 0;
    uint64_t skip = exchange->done;
    while (skip < exchange->access->region.length) {
        Region part = remainder_of(exchange, skip);
        int64_t low = region_offset(part, 0), window = low / size, base = window * size;
        if (window >= end)
            break;
        if (base < NOWHERE - size)
            part.length = region_bytes_before(part, base + size);
        Share *share = &exchange->shares[exchange->share_count++];
        *share = (Share){.aggregator = file->candidates[window % aggregators],
                         .slot = (int)((window - first) / aggregators),
                         .skip = skip,
                         .first_run = exchange->runs.count};
        runs_describe(&exchange->runs, part, base);
        exchange->made[share->aggregator][share->slot] = (Claim){
            (uint32_t)(exchange->runs.count - share->first_run), (uint32_t)part.length,
            (uint32_t)(low - base), (uint32_t)(region_offset(part, part.length - 1) - base + 1)};
        skip += part.length;
    }
    return skip - exchange->done;
}

static void start_shares(Exchange *exchange, uint64_t length)
{
    const Access *access = exchange->access;
    if (!length)
        return;
    if (access->memory.layout) {
        free(exchange->stage);
        exchange->packed = exchange->stage = allocate(length);
        if (access->write)
            buffer_read(access->memory, exchange->done, exchange->stage, length);
    } else {
        exchange->packed = (char *)access->memory.base + exchange->done;
    }
    for (size_t i = 0; i < exchange->share_count; i++) {
        Share *share = &exchange->shares[i];
        if (share->aggregator == exchange->file->group.rank)
            continue;
        Claim claim = exchange->made[share->aggregator][share->slot];
        start_message(
            exchange, &share->runs, true, share->aggregator, share->slot, MESSAGE_RUNS,
            buffer_of_bytes(exchange->runs.runs + share->first_run, claim.runs * sizeof(Run)));
        start_message(exchange, &share->data, access->write, share->aggregator, share->slot,
                      MESSAGE_DATA, buffer_of_bytes(packed_at(exchange, share), claim.bytes));
    }
}

static void finish_shares(Exchange *exchange)
{
    const Access *access = exchange->access;
    for (size_t i = 0; i < exchange->share_count; i++) {
        const Share *share = &exchange->shares[i];
        if (share->aggregator != exchange->file->group.rank) {
            await(exchange, &share->runs);
            await(exchange, &share->data);
        }
        /* Less than was claimed arrives from beyond a stop. */
        uint64_t arrived = share->data.envelope.length;
        if (!access->write && access->memory.layout && arrived)
            buffer_write(access->memory, share->skip, packed_at(exchange, share), arrived);
    }
}

/* The aggregator's side. */

/* Moves bytes [low, high) of the window at `base`, and returns where in the window it got to. */
static uint32_t move_window(Exchange *exchange, int64_t base, uint32_t low, uint32_t high)
{
    if (exchange->stop != NOWHERE)
        return low;
    Access access = {exchange->access->write,
                     {{NULL, base}, low, high - low},
                     buffer_of_bytes(exchange->window + low, high - low)};
    Outcome outcome = io_access_locked(exchange->file, &access);
    if (outcome.error || outcome.bytes < high - low) {
        exchange->stop = base + low + (int64_t)outcome.bytes;
        exchange->error = outcome.error;
    }
    return low + (uint32_t)outcome.bytes;
}

static void write_filled(Exchange *exchange, int64_t base, uint32_t low, uint32_t high)
{
    uint64_t *filled = exchange->filled;
    for (uint32_t from = low; from < high;) {
        uint32_t end = bits_find(filled, from, high, false);
        move_window(exchange, base, from, end);
        from = bits_find(filled, end, high, true);
    }
    memset(filled + low / 64, 0, (bits_words(high) - low / 64) * sizeof *filled);
}

/* For a read, here and below, the window holds the file's bytes up to `end`. */
static void serve_self(Exchange *exchange, int slot, uint32_t end)
{
    int rank = exchange->file->group.rank;
    Share *share = exchange->shares;
    while (share->aggregator != rank || share->slot != slot)
        share++;
    const Run *runs = exchange->runs.runs + share->first_run;
    size_t count = exchange->made[rank][slot].runs;
    char *packed = packed_at(exchange, share);
    if (exchange->access->write)
        runs_scatter(runs, count, packed, exchange->window, exchange->filled);
    else
        share->data.envelope.length = runs_gather(runs, count, exchange->window, end, packed);
}

static void serve_other(Exchange *exchange, int rank, int slot, uint32_t end)
{
    Claim claim = exchange->received[rank][slot];
    Run *runs = allocate(claim.runs * sizeof *runs);
    pass_message(exchange, false, rank, slot, MESSAGE_RUNS,
                 buffer_of_bytes(runs, claim.runs * sizeof *runs));
    Buffer parcel = buffer_of_bytes(exchange->parcel, claim.bytes);
    if (exchange->access->write) {
        pass_message(exchange, false, rank, slot, MESSAGE_DATA, parcel);
        runs_scatter(runs, claim.runs, exchange->parcel, exchange->window, exchange->filled);
    } else {
        parcel.length = runs_gather(runs, claim.runs, exchange->window, end, exchange->parcel);
        pass_message(exchange, true, rank, slot, MESSAGE_DATA, parcel);
    }
    free(runs);
}

static void serve_window(Exchange *exchange, int slot, int64_t window)
{
    const IoGroup *group = &exchange->file->group;
    uint32_t low = UINT32_MAX, high = 0;
    for (int rank = 0; rank < group->peers.size; rank++) {
        Claim claim = exchange->received[rank][slot];
        low = claim.runs && claim.low < low ? claim.low : low;
        high = claim.high > high ? claim.high : high;
    }
    if (!high)
        return;
    uint64_t size = (uint64_t)exchange->file->hints.window;
    if (!exchange->window) {
        exchange->window = allocate(size);
        exchange->parcel = allocate(size);
        exchange->filled = allocate_zeroed(bits_words(size), sizeof *exchange->filled);
    }
    int64_t base = window * (int64_t)size;
    uint32_t end = exchange->access->write ? high : move_window(exchange, base, low, high);
    if (exchange->received[group->rank][slot].runs)
        serve_self(exchange, slot, end);
    /* Each aggregator starts after itself, so they do not all call on one member at once. */
    for (int step = 1; step < group->peers.size; step++) {
        int rank = (group->rank + step) % group->peers.size;
        if (exchange->received[rank][slot].runs)
            serve_other(exchange, rank, slot, end);
    }
    if (exchange->access->write)
        write_filled(exchange, base, low, high);
}

/* Rounds. */

static Accord agree_on_round(const Exchange *exchange)
{
    Region left = remainder_of(exchange, exchange->done);
    Accord accord = {left.length ? region_offset(left, 0) : NOWHERE,
                     left.length > ROUND_BYTES ? region_offset(left, ROUND_BYTES) : NOWHERE,
                     exchange->stop, -exchange->error};
    Buffer buffer = buffer_of_bytes(&accord, sizeof accord);
    coll_allreduce(exchange->file->group.team, buffer, buffer, &coll_min_int64);
    return accord;
}

static void play_round(Exchange *exchange, Accord accord)
{
    const IoHints *hints = &exchange->file->hints;
    int64_t aggregators = hints->aggregators;
    int64_t first = accord.first / hints->window, end = first + SLOTS * aggregators;
    if ((accord.limit - 1) / hints->window < end)
        end = (accord.limit - 1) / hints->window + 1;

    uint64_t length = make_claims(exchange, first, end);
    start_shares(exchange, length);
    coll_alltoall(exchange->file->group.team,
                  blocks_of_bytes(exchange->made, sizeof *exchange->made),
                  blocks_of_bytes(exchange->received, sizeof *exchange->received));
    int64_t own = first + (exchange->seat + aggregators - first % aggregators) % aggregators;
    for (int slot = 0; slot < SLOTS && exchange->seat >= 0; slot++)
        serve_window(exchange, slot, own + slot * aggregators);
    finish_shares(exchange);
    exchange->done += length;
}

static int seat_of(const IoFile *file)
{
    int seat = file->hints.aggregators - 1;
    while (seat >= 0 && file->candidates[seat] != file->group.rank)
        seat--;
    return seat;
}

Outcome two_phase_access(IoFile *file, const Access *access)
{
    size_t members = (size_t)file->group.peers.size;
    Exchange exchange = {
        .file = file,
        .access = access,
        .stop = NOWHERE,
        .seat = seat_of(file),
        .made = allocate(members * sizeof *exchange.made),
        .received = allocate(members * sizeof *exchange.received),
        .shares = allocate((size_t)file->hints.aggregators * SLOTS * sizeof(Share)),
    };
    Accord accord = agree_on_round(&exchange);
    for (; accord.first != NOWHERE && accord.stop == NOWHERE; accord = agree_on_round(&exchange))
        play_round(&exchange, accord);

    void *memory[] = {exchange.made,  exchange.received, exchange.shares, exchange.runs.runs,
                      exchange.stage, exchange.window,   exchange.parcel, exchange.filled};
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        free(memory[i]);

    uint64_t bytes =
        region_bytes_before(region_part(access->region, 0, exchange.done), accord.stop);
    return (Outcome){bytes, bytes < access->region.length ? (int)-accord.negated_error : 0};
}
