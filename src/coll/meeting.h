/* A meeting is one member's part in a collective that runs in an area.
 *
 * It never waits: each call does what it can, so blocking calls and background tasks share it. An
 * area holds one meeting at a time, in the order in which the collectives were called.
 */
#pragma once

#include "coll/area.h"

typedef enum { ADVANCE_STUCK, ADVANCE_MOVED, ADVANCE_ENDED } Advance;

typedef enum {
    MEETING_NONE,  /* messages are better */
    MEETING_FOLD,  /* each member folds whole operands: barriers and short reductions */
    MEETING_TALLY, /* the last to come folds them for all, which suits crowded cores */
    MEETING_SLICE, /* each folds its share of long ones */
    MEETING_MOVE,  /* nothing is reduced */
} MeetingStyle;

typedef struct {
    Area *area;
    const Collective *collective;
    MeetingStyle style;
    CollResult result;
    bool needs_messages;    /* it only agrees on the length, and the data is still to move */
    uint64_t length;        /* of a block, or of a share */
    uint64_t piece, stride; /* how much of each a round carries, and how far apart in a post */
    uint64_t first, rounds;
    uint64_t posted, folded, finished; /* rounds, counted from `first` */
    int operands, sources;             /* how many have been seen in the oldest round that waits */
} Meeting;

static inline bool meeting_is_possible(const Collective *collective)
{
    return !collective->varying && collective->kind != COLL_SCAN &&
           collective->kind != COLL_EXSCAN && collective->kind != COLL_NEIGHBOURS;
}

/* The same on all members. */
MeetingStyle meeting_style(const Area *area, const Collective *collective);

void meeting_begin(Meeting *meeting, Area *area, const Collective *collective, MeetingStyle style);
Advance meeting_advance(Meeting *meeting);

/* Names the members that a stuck meeting may be waiting for; see core/account.h. */
COLD void meeting_tell_awaited(const Meeting *meeting);

/* Begins a meeting and waits for its end. Returns false if it `needs_messages`. */
bool meeting_run(Area *area, const Collective *collective, MeetingStyle style, CollResult *result);

[[noreturn]] COLD void meeting_refuse(const Area *area, uint64_t own_length, int rank,
                                      uint64_t length);

/* So many looks take about as long as an answer from a far core. */
enum { QUICK_LOOKS = 32 };

/* A short barrier, broadcast or allreduce of two members takes little more than one transfer of a
 * line, so it is worth doing without a Meeting. It posts just what one would, and returns false
 * with nothing done if it does not apply. */
static inline bool meet_briefly(Area *area, const Collective *collective)
{
    CollKind kind = collective->kind;
    Buffer in = collective->receive.first, out = kind == COLL_BCAST ? in : collective->send.first;
    if (kind != COLL_BARRIER && kind != COLL_BCAST && kind != COLL_ALLREDUCE)
        return false;
    if (UNLIKELY(area->size != 2 || area->crowded || in.length > CELL_PAYLOAD || in.layout ||
                 out.layout))
        return false;
    uint64_t round = area->round;
    int rank = area->rank, other = !rank;
    Post post;
    if (kind != COLL_BCAST || rank == collective->root) {
        if (!area_reserve(area, round, in.length, in.length, true, &post))
            return false;
        copy_bytes(post.bytes, out.base, in.length);
        area_publish(&post);
        area_wake(area, other, other + 1);
    }
    if (kind != COLL_BCAST || rank != collective->root) {
        for (int looks = 0; !area_peek(area, round, 0, other, &post); looks++)
            if (LIKELY(looks < QUICK_LOOKS))
                cpu_relax();
            else
                area_await_post(area, round, other);
        if (UNLIKELY(post.length != in.length)) {
            if (kind == COLL_BCAST)
                return false;
            meeting_refuse(area, in.length, other, post.length);
        }
        if (kind == COLL_BCAST)
            copy_bytes(in.base, post.bytes, in.length);
        else if (in.length)
            reducer_apply(collective->reducer, in.base, rank ? post.bytes : out.base,
                          rank ? out.base : post.bytes, in.length);
        area->floor = round;
    }
    area_finish(area, area->round++);
    return true;
}
