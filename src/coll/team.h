/* The inside of a team, which only this folder sees. */
#pragma once

#include "coll/meeting.h"

typedef struct Search Search;

/* A sequence of collectives. Blocking and started ones are kept apart, so that neither waits for
 * the other, and because some programs start one on either side of a barrier. */
typedef struct {
    uint64_t tags;           /* how many its collectives have taken */
    uint64_t uses, next_try; /* how many could have met in an area, and at which to seek one */
    Area *area;              /* or NULL; the same on all members */
    Search *search;          /* while one is under way */
} Track;

struct Team {
    Endpoint *endpoint;
    uint64_t context;
    PeerMap members, remote;
    Shape shape;
    bool surveyed; /* the rest of the shape is known, and: */
    bool may_meet; /* there are several members, all on this host, and no other side */
    Track blocking, started;
    List queue; /* started plans that meet or may yet, oldest first */
};

/* Finds out where the members are, on first use. */
const Shape *team_shape(Team *team);

static inline bool team_may_meet(Team *team, const Collective *collective)
{
    team_shape(team);
    return team->may_meet && meeting_is_possible(collective);
}

/* How the collective runs in the track's area, if it does. */
static inline MeetingStyle track_style(const Track *track, const Collective *collective)
{
    return track->area ? meeting_style(track->area, collective) : MEETING_NONE;
}

const Collective *search_advance(const Team *team, Track *track);

/* For each collective that may meet, in their order: gives the next collective that the search for
 * an area needs run by message, until it gives NULL. */
static inline const Collective *track_next_errand(const Team *team, Track *track)
{
    if (LIKELY(track->area || (!track->search && ++track->uses < track->next_try)))
        return NULL;
    return search_advance(team, track);
}

/* Keeps the layouts of a collective that may meet, which another thread could free meanwhile. */
static inline void visit_layouts(const Collective *collective, void (*visit)(Layout *layout))
{
    if (UNLIKELY(collective->send.first.layout))
        visit(collective->send.first.layout);
    if (UNLIKELY(collective->receive.first.layout))
        visit(collective->receive.first.layout);
}

/* Runs a collective by messages, and waits for its end. */
CollResult plan_run(Team *team, const Collective *collective);
