/* Teams, and their blocking collectives.
 *
 * A team starts out with messages, which need no setting up. One that stays in use seeks an area,
 * at a point in its sequence of collectives that all members reach alike. Results are the same
 * either way, so it does no harm that having an area can depend on what other teams hold.
 */
#include "coll/team.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "job/job.h"

/* An area costs about as much as this many collectives save by it. */
enum { FIRST_TRY = 16, TRY_BACKOFF = 8 };

Team *team_create(Endpoint *endpoint, uint64_t context, PeerMap members, int rank,
                  const PeerMap *remote)
{
    Team *team = allocate(sizeof *team);
    *team = (Team){
        .endpoint = endpoint,
        .context = context,
        .members = members,
        .remote = remote ? *remote : (PeerMap){0},
        .shape = {.rank = rank, .size = members.size, .remote_size = remote ? remote->size : 0},
        .next_try = remote || members.size == 1 ? UINT64_MAX : FIRST_TRY,
    };
    return team;
}

void team_free(Team *team)
{
    if (team->area)
        area_close(team->area);
    free(team);
}

/* Other hosts and other jobs may see it differently, and members have to agree. */
static bool all_are_crowded(const Team *team)
{
    const Job *job = job_join();
    bool crowded = job->crowded && job->local_size == job->size;
    for (int rank = 0; crowded && rank < team->members.size; rank++)
        crowded = peer_map_at(&team->members, rank) < job->size;
    return crowded;
}

const Shape *team_shape(Team *team)
{
    if (!team->surveyed)
        team->shape.crowded = all_are_crowded(team);
    team->surveyed = true;
    return &team->shape;
}

COLD static void seek_area(Team *team)
{
    int rank = team->shape.rank;
    team->next_try = UINT64_MAX;
    SharedName name = {0};
    Area *area = rank ? NULL : area_open(team->endpoint, team->members, rank, &name);
    if (!area)
        name.length = 0;
    coll_bcast(team, buffer_of_bytes(&name, sizeof name), 0);
    if (rank && name.length && core_peer_is_local(team->endpoint, peer_map_at(&team->members, 0)))
        area = area_open(team->endpoint, team->members, rank, &name);

    struct {
        int64_t lacking, crowded;
    } vote = {!area, job_join()->crowded};
    Buffer votes = buffer_of_bytes(&vote, sizeof vote);
    coll_allreduce(team, votes, votes, &coll_max_int64);
    if (area && !vote.lacking) {
        area_furnish(area, vote.crowded);
        team->area = area;
        return;
    }
    if (area)
        area_close(area);
    team->next_try = team->sequence * TRY_BACKOFF;
}

NOINLINE static CollResult run_in_full(Team *team, const Collective *collective)
{
    if (UNLIKELY(team->sequence >= team->next_try))
        seek_area(team);
    MeetingStyle style = team_style(team, collective);
    if (style == MEETING_NONE)
        return plan_run(team, collective);
    CORE_WAIT_UNTIL(team->endpoint, list_is_empty(&team->area->plans));
    return meeting_run(team->area, collective, style);
}

CollResult coll_run(Team *team, const Collective *collective)
{
    Area *area = team->area;
    if (LIKELY(area && list_is_empty(&area->plans)) && meet_briefly(area, collective))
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
