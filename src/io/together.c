/* The group that shares a file, and its choice of method for each collective access.
 *
 * Aggregators pay for themselves only when they turn many small requests into few large ones.
 * Otherwise each member goes to the file by itself.
 */
#include <stdlib.h>

#include "base/fatal.h"
#include "io/two_phase.h"

enum {
    AGGREGATORS_PER_HOST = 4,
    HOST_WINDOW = 512 << 10, /* stays in the cache between being filled and being written */
    NETWORK_WINDOW = 4 << 20,
    LARGE_READ = 32 << 10,
    FEW_PIECES = 4,  /* a member writes so many to a host's cache faster than it can trade them */
    FEW_READERS = 3, /* so many can each sieve a host's cached pages faster than they can trade */
};

/* All the members' accesses taken together. */
typedef struct {
    uint64_t bytes, pieces, spans, more;
    int64_t low, high;
} Survey;

/* A Kernel for a stream of one survey. */
static void merge_surveys(void *out, const void *left, const void *right, uint64_t length)
{
    if (!length)
        return;
    Survey first, second;
    memcpy(&first, left, sizeof first);
    memcpy(&second, right, sizeof second);
    Survey both = {first.bytes + second.bytes,
                   first.pieces + second.pieces,
                   first.spans + second.spans,
                   first.more + second.more,
                   first.low < second.low ? first.low : second.low,
                   first.high > second.high ? first.high : second.high};
    memcpy(out, &both, sizeof both);
}

static const Reducer survey_reducer = {
    .kernel = merge_surveys, .unit = sizeof(Survey), .commutative = true};

/* What a member tells the others when the file is opened. */
typedef struct {
    int32_t rank, place_on_host;
    int64_t block;
} Member;

static int by_place_then_rank(const void *left, const void *right)
{
    const Member *first = left, *second = right;
    int order = first->place_on_host - second->place_on_host;
    return order ? order : first->rank - second->rank;
}

/* Peers outside the group count too, as each may open the same file by itself. */
static bool knows_other_hosts(const Endpoint *endpoint)
{
    for (int peer = 0; peer < core_peer_count(endpoint); peer++)
        if (!core_peer_is_local(endpoint, peer))
            return true;
    return false;
}

void io_join(IoFile *file, IoGroup group)
{
    int size = group.peers.size;
    Member self = {.rank = group.rank, .block = (int64_t)file->storage.block};
    for (int rank = 0; rank < group.rank; rank++)
        self.place_on_host += core_peer_is_local(group.endpoint, peer_map_at(&group.peers, rank));
    Member *members = allocate((size_t)size * sizeof self);
    coll_allgather(group.team, buffer_of_bytes(&self, sizeof self),
                   blocks_of_bytes(members, sizeof self));

    /* Every host gives one aggregator before any gives a second. */
    qsort(members, (size_t)size, sizeof self, by_place_then_rank);
    file->group = group;
    file->has_other_clients =
        file->storage.kind == STORAGE_NFS && knows_other_hosts(group.endpoint);
    file->candidates = allocate((size_t)size * sizeof(int));
    for (int i = 0; i < size; i++) {
        file->candidates[i] = members[i].rank;
        file->hosts += members[i].place_on_host == 0;
        file->hints.aggregators += members[i].place_on_host < AGGREGATORS_PER_HOST;
    }
    int64_t block =
        members[0].block > 0 && members[0].block <= IO_WINDOW_MAX ? members[0].block : 1;
    file->storage.block = (uint64_t)block; /* choices that depend on it must be the same on all */
    file->hints.window = ROUND_UP(file->hosts > 1 ? NETWORK_WINDOW : HOST_WINDOW, block);
    free(members);
}

void io_leave(IoFile *file)
{
    free(file->candidates);
}

Outcome io_access_locked(IoFile *file, const Access *access)
{
    Outcome outcome = {0, io_lock(file, access->write, access->region)};
    if (outcome.error)
        return outcome;
    outcome = io_access(file, access);
    int error = io_unlock(file, access->region);
    return error ? (Outcome){0, error} : outcome;
}

static Survey survey_group(IoFile *file, Region region, bool more)
{
    Survey survey = {region.length, region_pieces(region), 0, more, INT64_MAX, 0};
    if (region.length && region_bounds(region, &survey.low, &survey.high))
        survey.spans = (uint64_t)(survey.high - survey.low);
    Buffer buffer = buffer_of_bytes(&survey, sizeof survey);
    coll_allreduce(file->group.team, buffer, buffer, &survey_reducer);
    return survey;
}

static bool is_worth_gathering(const IoFile *file, bool write, const Survey *survey)
{
    Choice choice = write ? file->hints.gather_writes : file->hints.gather_reads;
    if (choice != CHOICE_AUTOMATIC)
        return choice == CHOICE_ALWAYS;
    /* A host's writers take turns at a file, so one trades pieces while another writes, for free.
     */
    uint64_t large = larger(file->storage.block, write ? HOST_WINDOW : LARGE_READ);
    if (!survey->pieces || survey->bytes / survey->pieces >= large)
        return false;
    uint64_t span = (uint64_t)(survey->high - survey->low);
    bool interleaved = survey->spans > span, dense = survey->bytes >= span;
    if (file->hosts > 1)
        return interleaved || dense;
    uint64_t members = (uint64_t)file->group.peers.size;
    if (!write && members <= FEW_READERS && file->hints.sieve != CHOICE_NEVER)
        return false;
    return interleaved && survey->pieces > FEW_PIECES * members;
}

Outcome io_access_together(IoFile *file, const Access *access, bool *more)
{
    /* A member whose region goes backwards offers nothing, and then helps itself. */
    bool ascends = region_ascends(access->region);
    Access offered = ascends ? *access : (Access){.write = access->write};
    Survey survey = survey_group(file, offered.region, *more);
    *more = survey.more;

    bool dense = survey.bytes && survey.bytes == (uint64_t)(survey.high - survey.low);
    if (access->write && dense && file->group.rank == 0) {
        unsigned holds = lock_suspend();
        storage_expect(&file->storage, survey.low, survey.bytes);
        lock_resume(holds);
    }
    if (is_worth_gathering(file, access->write, &survey)) {
        Outcome outcome = two_phase_access(file, &offered);
        if (ascends)
            return outcome;
    }
    return io_access_locked(file, access);
}
