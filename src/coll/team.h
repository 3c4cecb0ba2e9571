/* The inside of a team, which only this folder sees. */
#pragma once

#include "coll/meeting.h"

struct Team {
    Endpoint *endpoint;
    uint64_t context;
    PeerMap members, remote;
    Shape shape;
    bool surveyed;     /* `shape.crowded` is known */
    uint64_t sequence; /* counts blocking collectives that went by message; the tag of the next */
    uint64_t started;  /* the same for the others */
    uint64_t next_try; /* the count at which to seek an area */
    Area *area;        /* or NULL; the same on all members */
};

/* Finds out on first use whether the team is crowded. */
const Shape *team_shape(Team *team);

/* How the collective runs in the team's area, if it does. */
static inline MeetingStyle team_style(const Team *team, const Collective *collective)
{
    return team->area ? meeting_style(team->area, collective) : MEETING_NONE;
}

/* Runs a collective by messages, and waits for its end. */
CollResult plan_run(Team *team, const Collective *collective);
