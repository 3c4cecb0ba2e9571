/* Collectives in all three forms, several at a time, and with other traffic in between.
 *
 * Data that is only moved is contents named by its two ends. Reductions have results with a closed
 * form: sums of multiples, and intervals that can be joined only in the order of ranks.
 */
#include <stdlib.h>
#include <string.h>

#include "soak/soak.h"

enum { MOST_AT_ONCE = 4, MOST_STEPS = 12, EVERYONE = -1, GAP = 8 };

typedef enum {
    BARRIER,
    BROADCAST,
    GATHER,
    SCATTER,
    ALLGATHER,
    ALLTOALL,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    SCAN,
    EXSCAN,
    KINDS
} Kind;

typedef enum { BLOCKING, STARTED, PERSISTENT, FORMS } Form;

/* A block for each member. */
typedef struct {
    unsigned char *bytes;
    int *counts, *offsets;
} Table;

typedef struct {
    Kind kind;
    Form form;
    int root;
    bool varying, joins, in_place;
    uint64_t seed, length;
    Parcel parcel;
    Table sent, received;
    uint64_t *operands, *results;
    MPI_Op op;
    MPI_Request request;
} Call;

#define START(blocking, started, ...)                                                              \
    (call->form == BLOCKING ? MPI_##blocking(__VA_ARGS__, turn->comm)                              \
     : call->form == STARTED                                                                       \
         ? MPI_##started(__VA_ARGS__, turn->comm, &call->request)                                  \
         : MPI_##blocking##_init(__VA_ARGS__, turn->comm, MPI_INFO_NULL, &call->request))

static uint64_t block_key(const Call *call, int from, int to)
{
    return key_of(call->seed, from, call->kind == ALLGATHER ? EVERYONE : to);
}

static int block_length(const Call *call, int from, int to)
{
    uint64_t state = block_key(call, from, to);
    return (int)(call->varying ? draw_length(&state, call->length) : call->length);
}

static Table table_make(const Turn *turn, const Call *call, bool to_send)
{
    Table table = {NULL, allocated((uint64_t)turn->size, sizeof(int)),
                   allocated((uint64_t)turn->size, sizeof(int))};
    int end = 0;
    for (int other = 0; other < turn->size; other++) {
        table.offsets[other] = end;
        table.counts[other] =
            to_send ? block_length(call, turn->rank, other) : block_length(call, other, turn->rank);
        end += table.counts[other] + call->varying * GAP;
    }
    table.bytes = allocated((uint64_t)end + GAP, 1);
    for (int other = 0; other < turn->size && to_send; other++)
        memcpy(table.bytes + table.offsets[other], contents(block_key(call, turn->rank, other)),
               (size_t)table.counts[other]);
    return table;
}

static void table_free(Table table)
{
    free(table.bytes);
    free(table.counts);
    free(table.offsets);
}

static void start_moving(const Turn *turn, Call *call)
{
    Table out = call->sent = table_make(turn, call, true);
    Table in = call->received = table_make(turn, call, false);
    int root = call->root, each = (int)call->length, given = out.counts[root],
        got = in.counts[root];
    unsigned char *giving = out.bytes + out.offsets[root], *getting = in.bytes + in.offsets[root];
    MPI_Datatype byte = MPI_BYTE;
    if (call->kind == GATHER && call->varying)
        START(Gatherv, Igatherv, giving, given, byte, in.bytes, in.counts, in.offsets, byte, root);
    else if (call->kind == GATHER)
        START(Gather, Igather, giving, each, byte, in.bytes, each, byte, root);
    else if (call->kind == SCATTER && call->varying)
        START(Scatterv, Iscatterv, out.bytes, out.counts, out.offsets, byte, getting, got, byte,
              root);
    else if (call->kind == SCATTER)
        START(Scatter, Iscatter, out.bytes, each, byte, getting, each, byte, root);
    else if (call->kind == ALLGATHER && call->varying)
        START(Allgatherv, Iallgatherv, giving, given, byte, in.bytes, in.counts, in.offsets, byte);
    else if (call->kind == ALLGATHER)
        START(Allgather, Iallgather, giving, each, byte, in.bytes, each, byte);
    else if (call->varying)
        START(Alltoallv, Ialltoallv, out.bytes, out.counts, out.offsets, byte, in.bytes, in.counts,
              in.offsets, byte);
    else
        START(Alltoall, Ialltoall, out.bytes, each, byte, in.bytes, each, byte);
}

static void check_moved(Turn *turn, const Call *call)
{
    static const unsigned char zeros[GAP];
    const Table *in = &call->received;
    for (int from = 0; from < turn->size; from++) {
        if ((call->kind == GATHER && turn->rank != call->root) ||
            (call->kind == SCATTER && from != call->root))
            continue;
        const unsigned char *block = in->bytes + in->offsets[from];
        contents_check(block, block_key(call, from, turn->rank), (uint64_t)in->counts[from],
                       "a collective's block");
        if (call->varying || from == turn->size - 1)
            EXPECT(!memcmp(block + in->counts[from], zeros, GAP), "a collective overran a block");
        turn->bytes += (uint64_t)in->counts[from];
    }
    table_free(call->sent);
    table_free(call->received);
}

/* An interval is its first number and the one after its last. Others than neighbours join to 0. */
static void join(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    uint64_t *firsts = left, *seconds = right;
    for (int index = 0; index < *count; index++) {
        bool adjoin = (uint32_t)firsts[index] == seconds[index] >> 32;
        seconds[index] = adjoin ? firsts[index] >> 32 << 32 | (uint32_t)seconds[index] : 0;
    }
}

/* The reduction of an element over the ranks from `first` to just before `end`. */
static uint64_t reduced(const Call *call, uint64_t index, uint64_t first, uint64_t end)
{
    uint64_t noise = (call->seed + index) * 0x9e3779b97f4a7c15, base = noise >> 34;
    return call->joins ? (base + first) << 32 | (base + end)
                       : noise * ((end * (end + 1) - first * (first + 1)) / 2);
}

static uint64_t result_count(const Call *call)
{
    return call->length / sizeof(uint64_t);
}

static void start_reducing(const Turn *turn, Call *call)
{
    int count = (int)result_count(call);
    uint64_t rank = (uint64_t)turn->rank;
    uint64_t operands = (uint64_t)count * (call->kind == REDUCE_SCATTER ? turn->size : 1);
    call->in_place &= call->kind != REDUCE || turn->rank == call->root;
    call->operands = allocated(operands, sizeof(uint64_t));
    call->results = allocated(operands, sizeof(uint64_t));
    for (uint64_t index = 0; index < operands; index++)
        (call->in_place ? call->results : call->operands)[index] =
            reduced(call, index, rank, rank + 1);
    call->op = MPI_SUM;
    if (call->joins)
        MPI_Op_create(join, false, &call->op);
    const void *in = call->in_place ? MPI_IN_PLACE : call->operands;
    if (call->kind == REDUCE)
        START(Reduce, Ireduce, in, call->results, count, MPI_UINT64_T, call->op, call->root);
    else if (call->kind == ALLREDUCE)
        START(Allreduce, Iallreduce, in, call->results, count, MPI_UINT64_T, call->op);
    else if (call->kind == REDUCE_SCATTER)
        START(Reduce_scatter_block, Ireduce_scatter_block, in, call->results, count, MPI_UINT64_T,
              call->op);
    else if (call->kind == SCAN)
        START(Scan, Iscan, in, call->results, count, MPI_UINT64_T, call->op);
    else
        START(Exscan, Iexscan, in, call->results, count, MPI_UINT64_T, call->op);
}

static void check_reduced(Turn *turn, Call *call)
{
    uint64_t rank = (uint64_t)turn->rank, count = result_count(call);
    uint64_t end = call->kind == SCAN     ? rank + 1
                   : call->kind == EXSCAN ? rank
                                          : (uint64_t)turn->size;
    uint64_t first = call->kind == REDUCE_SCATTER ? rank * count : 0;
    if (!end || (call->kind == REDUCE && turn->rank != call->root))
        count = 0;
    for (uint64_t index = 0; index < count; index++)
        EXPECT(call->results[index] == reduced(call, first + index, 0, end),
               "element %d of %d is wrong in reduction %d of form %d", (int)index, (int)count,
               call->kind, call->form);
    turn->bytes += count * sizeof(uint64_t);
    if (call->joins)
        MPI_Op_free(&call->op);
    free(call->operands);
    free(call->results);
}

static void start(Turn *turn, Call *call)
{
    uint64_t *common = &turn->common;
    *call = (Call){.kind = draw(common, KINDS), .request = MPI_REQUEST_NULL};
    call->form = one_in(common, 2) ? BLOCKING : draw(common, FORMS);
    call->root = (int)draw(common, (uint64_t)turn->size);
    call->varying = one_in(common, 2);
    call->joins = one_in(common, 4);
    call->in_place = one_in(common, 3);
    call->seed = draw(common, UINT64_MAX);
    uint64_t limit = draw_limit(common);
    if ((call->kind >= GATHER && call->kind <= ALLTOALL) || call->kind == REDUCE_SCATTER)
        limit = smaller(limit, options.longest / (uint64_t)turn->size);
    call->length = draw_length(common, limit);

    Parcel *parcel = &call->parcel;
    if (call->kind == BARRIER && call->form == BLOCKING) {
        MPI_Barrier(turn->comm);
    } else if (call->kind == BARRIER) {
        call->form = STARTED;
        MPI_Ibarrier(turn->comm, &call->request);
    } else if (call->kind == BROADCAST) {
        *parcel = parcel_make(&turn->own, call->length);
        if (turn->rank == call->root)
            parcel_fill(parcel, call->seed);
        START(Bcast, Ibcast, parcel->start, parcel->count, parcel->type, call->root);
    } else if (call->kind <= ALLTOALL) {
        start_moving(turn, call);
    } else {
        start_reducing(turn, call);
    }
    if (call->form == PERSISTENT)
        MPI_Start(&call->request);
}

static void finish(Turn *turn, Call *call)
{
    MPI_Wait(&call->request, MPI_STATUS_IGNORE);
    if (call->form == PERSISTENT)
        MPI_Request_free(&call->request);
    if (call->kind == BROADCAST)
        parcel_check(&call->parcel, call->seed, call->length, "a broadcast's buffer");
    else if (call->kind > ALLTOALL)
        check_reduced(turn, call);
    else if (call->kind != BARRIER)
        check_moved(turn, call);
}

void run_collectives(Turn *turn)
{
    for (uint64_t steps = 1 + draw(&turn->common, MOST_STEPS); steps; steps--) {
        Call calls[MOST_AT_ONCE];
        uint64_t count = 1 + draw(&turn->common, MOST_AT_ONCE);
        for (uint64_t index = 0; index < count; index++) {
            start(turn, &calls[index]);
            dawdle(turn);
        }
        if (one_in(&turn->common, 16))
            run_rally(turn);
        uint64_t first = draw(&turn->own, count);
        for (uint64_t index = 0; index < count; index++)
            finish(turn, &calls[(first + index) % count]);
    }
}
