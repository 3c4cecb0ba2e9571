/* How a track comes by an area: its first member makes one and broadcasts the name, and all vote.
 *
 * A track starts out with messages, which need no setting up. One that stays in use searches at a
 * point in its sequence that all members reach alike. Results are the same either way, so it does
 * no harm that having an area can depend on what other teams hold.
 */
#include <stdlib.h>

#include "base/fatal.h"
#include "coll/team.h"
#include "job/job.h"

enum { TRY_BACKOFF = 8 };

struct Search {
    Collective errand;
    SharedName name; /* of no length if the first member has no area */
    Area *area;
    struct {
        int64_t lacking, crowded;
    } vote;
};

static const Collective *begin(const Team *team, Track *track)
{
    Search *search = track->search = allocate_zeroed(1, sizeof *search);
    if (!team->shape.rank)
        search->area = area_open(team->endpoint, team->members, 0, &search->name);
    if (!search->area)
        search->name.length = 0;
    search->errand.kind = COLL_BCAST;
    search->errand.receive.first = buffer_of_bytes(&search->name, sizeof search->name);
    return &search->errand;
}

static const Collective *vote(const Team *team, Search *search)
{
    if (team->shape.rank && search->name.length)
        search->area = area_open(team->endpoint, team->members, team->shape.rank, &search->name);
    if (search->area)
        search->area->context = team->context + 1;
    search->vote.lacking = !search->area;
    search->vote.crowded = job_join()->crowding > 0;
    Buffer votes = buffer_of_bytes(&search->vote, sizeof search->vote);
    search->errand = (Collective){COLL_ALLREDUCE, .send.first = votes, .receive.first = votes,
                                  .reducer = &coll_max_int64};
    return &search->errand;
}

static void settle(Track *track)
{
    Search *search = track->search;
    if (!search->vote.lacking) {
        area_furnish(search->area, search->vote.crowded);
        track->area = search->area;
    } else if (search->area) {
        area_close(search->area);
    }
    track->next_try *= TRY_BACKOFF;
    track->search = NULL;
    free(search);
}

COLD const Collective *search_advance(const Team *team, Track *track)
{
    if (!track->search)
        return begin(team, track);
    if (track->search->errand.kind == COLL_BCAST)
        return vote(team, track->search);
    settle(track);
    return NULL;
}
