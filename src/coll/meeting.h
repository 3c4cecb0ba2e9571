/* A meeting is one member's part in a collective that runs in an area.
 *
 * It never waits: each call does what it can, so blocking calls and background tasks share it. An
 * area holds one meeting at a time, in the order in which the collectives were called.
 */
#pragma once

#include "coll/area.h"

typedef enum { ADVANCE_STUCK, ADVANCE_MOVED, ADVANCE_ENDED } Advance;

/* Waits afresh whenever `advance` has moved, so a long collective is not taken for an idle one. */
#define ADVANCE_TO_END(endpoint, advance)                                                          \
    for (Advance advance_ = ADVANCE_MOVED; advance_ != ADVANCE_ENDED;)                             \
    CORE_WAIT_UNTIL(endpoint, (advance_ = (advance)) != ADVANCE_STUCK)

typedef enum {
    MEETING_NONE,  /* messages are better */
    MEETING_FOLD,  /* each member folds whole operands: barriers and short reductions */
    MEETING_SLICE, /* each folds its share of long ones */
    MEETING_MOVE,  /* nothing is reduced */
} MeetingStyle;

typedef struct {
    Area *area;
    const Collective *collective;
    MeetingStyle style;
    CollResult result;
    uint64_t length;        /* of a block, or of a share */
    uint64_t piece, stride; /* how much of each a round carries, and how far apart in a post */
    uint64_t first, rounds;
    uint64_t posted, folded, finished; /* rounds, counted from `first` */
    int operands, sources;             /* how many have been seen in the oldest round that waits */
} Meeting;

/* The same on all members. */
MeetingStyle meeting_style(const Area *area, const Collective *collective);

void meeting_begin(Meeting *meeting, Area *area, const Collective *collective, MeetingStyle style);
Advance meeting_advance(Meeting *meeting);

/* Begins a meeting and waits for its end. */
CollResult meeting_run(Area *area, const Collective *collective, MeetingStyle style);
