/* Teams, and their blocking collectives. */
#include "coll/team.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "job/job.h"

/* An area costs about as much as this many collectives save by it. */
enum { FIRST_TRY = 16 };

/* So many bytes that nobody needs cost less than messages would. */
enum { SHORT_PADDING = 4 << 10 };

Team *team_create(Endpoint *endpoint, uint64_t context, PeerMap members, int rank,
                  const PeerMap *remote)
{
    Team *team = allocate(sizeof *team);
    team->endpoint = endpoint;
    team->context = context;
    team->members = members;
    team->remote = remote ? *remote : (PeerMap){};
    team->shape = (Shape){.rank = rank, .size = members.size, .remote_size = team->remote.size};
    team->surveyed = team->may_meet = false;
    team->blocking = team->started = (Track){.next_try = FIRST_TRY};
    list_init(&team->queue);
    return team;
}

void team_inherit(Team *team, const Team *twin)
{
    team->shape = twin->shape;
    hosts_retain(team->shape.hosts);
    team->surveyed = twin->surveyed;
    team->may_meet = twin->may_meet;
}

void team_free(Team *team)
{
    if (team->blocking.area)
        area_close(team->blocking.area);
    if (team->started.area)
        area_close(team->started.area);
    hosts_release(team->shape.hosts);
    free(team);
}

static Hosts *find_hosts(const Team *team)
{
    uint64_t *names = allocate(team->members.size * sizeof *names);
    for (int rank = 0; rank < team->members.size; rank++)
        names[rank] = core_peer_host(team->endpoint, peer_map_at(&team->members, rank));
    Hosts *hosts = hosts_create(names, team->members.size);
    free(names);
    return hosts;
}

NOINLINE static void survey(Team *team)
{
    int size = team->members.size, job_size = job_join()->size;
    bool all_local = true, one_job = true;
    for (int rank = 0; all_local && rank < size; rank++) {
        int peer = peer_map_at(&team->members, rank);
        all_local = core_peer_is_local(team->endpoint, peer);
        one_job &= peer < job_size;
    }
    team->surveyed = true;
    team->may_meet = all_local && size > 1 && !team->remote.size;
    /* Ranks may judge their cores differently, so all go by the first. One of another job might
     * have exited before it is asked. */
    if (!all_local)
        team->shape.hosts = find_hosts(team);
    else if (one_job && size > 2)
        team->shape.crowded = core_peer_is_crowded(team->endpoint, peer_map_at(&team->members, 0));
}

const Shape *team_shape(Team *team)
{
    if (UNLIKELY(!team->surveyed))
        survey(team);
    return &team->shape;
}

/* Runs `meets` if it can, and else `collective`, which has the same effect. */
static CollResult meet_or_send(Team *team, const Collective *meets, const Collective *collective)
{
    Track *track = &team->blocking;
    MeetingStyle style = track_style(track, meets);
    CollResult result;
    if (style != MEETING_NONE) {
        visit_layouts(meets, layout_retain);
        if (UNLIKELY(!meeting_run(track->area, meets, style, &result)))
            result = plan_run(team, collective);
        visit_layouts(meets, layout_release);
        return result;
    }
    result = plan_run(team, collective);
    if (team_may_meet(team, meets))
        for (const Collective *errand; (errand = track_next_errand(team, track));)
            plan_run(team, errand);
    return result;
}

/* All members know every block of an allgather. If those are short or not too uneven, they meet as
 * if each were the longest. */
static CollResult allgather_varying(Team *team, const Collective *collective)
{
    Collective even = *collective;
    Buffer *longest = &even.receive.first;
    uint64_t total = 0;
    *longest = (Buffer){};
    for (int rank = 0; rank < team->members.size; rank++) {
        Buffer block = blocks_at(&collective->receive, rank);
        total += block.length;
        *longest = block.length > longest->length ? block : *longest;
    }
    even.varying =
        longest->length > larger(SHORT_PADDING, 2 * total / (uint64_t)team->members.size);
    return meet_or_send(team, &even, collective);
}

/* Likewise every share of a reduce-scatter. If all together are short, each member reduces all. */
static CollResult reduce_scatter_short(Team *team, const Collective *collective)
{
    alignas(max_align_t) char bytes[SHORT_PADDING];
    Buffer all = buffer_of_bytes(bytes, collective->send.first.length);
    Buffer own = collective->receive.first;
    Collective whole = {COLL_ALLREDUCE, .send = collective->send, .receive.first = all,
                        .reducer = collective->reducer};
    uint64_t offset = 0;
    for (int rank = 0; rank < team->shape.rank; rank++)
        offset += collective->shares[rank];
    visit_layouts(collective, layout_retain);
    CollResult result = meet_or_send(team, &whole, &whole);
    buffer_write(own, 0, bytes + offset, own.length);
    visit_layouts(collective, layout_release);
    return result;
}

NOINLINE static CollResult run_varying(Team *team, const Collective *collective)
{
    team_shape(team);
    if (team->may_meet && collective->kind == COLL_ALLGATHER && collective->receive.each)
        return allgather_varying(team, collective);
    if (team->may_meet && collective->shares && collective->send.first.length <= SHORT_PADDING)
        return reduce_scatter_short(team, collective);
    return plan_run(team, collective);
}

NOINLINE static CollResult run_in_full(Team *team, const Collective *collective)
{
    return UNLIKELY(collective->varying) ? run_varying(team, collective)
                                         : meet_or_send(team, collective, collective);
}

CollResult coll_run(Team *team, const Collective *collective)
{
    Area *area = team->blocking.area;
    if (LIKELY(area) && meet_briefly(area, collective))
        return COLL_OK;
    return run_in_full(team, collective);
}

void coll_barrier(Team *team)
{
    static const Collective barrier = {.kind = COLL_BARRIER};
    coll_run(team, &barrier);
}

CollResult coll_bcast(Team *team, Buffer buffer, int root)
{
    return coll_run(team, &(Collective){COLL_BCAST, .root = root, .receive.first = buffer});
}

CollResult coll_allreduce(Team *team, Buffer send, Buffer receive, const Reducer *reducer)
{
    return coll_run(team, &(Collective){COLL_ALLREDUCE, .send.first = send,
                                        .receive.first = receive, .reducer = reducer});
}

CollResult coll_allgather(Team *team, Buffer send, Blocks receive)
{
    return coll_run(team, &(Collective){COLL_ALLGATHER, .varying = receive.each, .send.first = send,
                                        .receive = receive});
}

CollResult coll_alltoall(Team *team, Blocks send, Blocks receive)
{
    bool in_place = send.each ? send.each == receive.each
                              : send.first.length && send.first.base == receive.first.base &&
                                    send.first.layout == receive.first.layout;
    return coll_run(team, &(Collective){COLL_ALLTOALL, .varying = send.each || receive.each,
                                        .in_place = in_place, .send = send, .receive = receive});
}

#define DEFINE_REDUCER(name, OPERATOR)                                                             \
    static void name##_kernel(void *out, const void *a, const void *b, uint64_t bytes)             \
    {                                                                                              \
        kernel_find(OPERATOR, ELEMENT_INT64)(out, a, b, bytes);                                    \
    }                                                                                              \
    const Reducer name = {.kernel = name##_kernel, .unit = sizeof(int64_t), .commutative = true}

DEFINE_REDUCER(coll_sum_int64, OPERATOR_SUM);
DEFINE_REDUCER(coll_min_int64, OPERATOR_MIN);
DEFINE_REDUCER(coll_max_int64, OPERATOR_MAX);
