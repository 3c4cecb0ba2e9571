/* What the styles of meeting share. Long data goes through in pieces, a round for each, so copies
 * into the area overlap with copies out of it and stay in cache.
 */
#pragma once

#include "coll/algorithms.h"
#include "coll/meeting.h"

/* These set the lengths and the number of rounds. */
void meeting_cut_slices(Meeting *meeting);
void meeting_cut_blocks(Meeting *meeting, uint64_t length);

/* Each takes the steps that need no waiting, and returns whether there were any. */
bool meeting_fold(Meeting *meeting);
bool meeting_tally(Meeting *meeting);
bool meeting_slice(Meeting *meeting);
bool meeting_move(Meeting *meeting);

/* The room for each reader in a post that has a part for each. */
static inline uint64_t part_of_slot(const Area *area)
{
    return area->slot_length / (area->size - 1) / CACHE_LINE * CACHE_LINE;
}

/* The others of `rank` are numbered from the one after it, round the ring. */
static inline int other_at(const Area *area, int rank, int index)
{
    int other = rank + 1 + index;
    return other < area->size ? other : other - area->size;
}

static inline char *part_for(const Meeting *meeting, const Post *post, int writer, int reader)
{
    int index = reader - writer - 1;
    return post->bytes + (index < 0 ? index + meeting->area->size : index) * meeting->stride;
}

static inline bool has_root(const Collective *collective)
{
    return collective->kind == COLL_REDUCE || collective->kind == COLL_GATHER;
}

/* Whether the collective leaves data with this member. */
static inline bool is_reader(const Meeting *meeting)
{
    return !has_root(meeting->collective) || meeting->collective->root == meeting->area->rank;
}

static inline bool has_one_source(const Collective *collective)
{
    return collective->kind == COLL_BCAST || collective->kind == COLL_SCATTER;
}

/* Follows a post in the round at `index` that only `reader` reads, or all if that is negative. */
void meeting_wake(const Meeting *meeting, uint64_t index, int phase, int reader);

static inline void wake_readers(const Meeting *meeting, uint64_t index, int phase)
{
    meeting_wake(meeting, index, phase,
                 has_root(meeting->collective) ? meeting->collective->root : -1);
}

/* A member posts only after it has finished earlier collectives, so one that has heard from all,
 * even at second hand, need not look how far they are. */
static inline void heard_from_all(const Meeting *meeting)
{
    meeting->area->floor = larger(meeting->area->floor, meeting->first);
}

static inline void finish_round(Meeting *meeting)
{
    area_finish(meeting->area, meeting->first + meeting->finished++);
    meeting->sources = 0;
}

static inline uint64_t count_rounds(const Meeting *meeting)
{
    if (LIKELY(meeting->length <= meeting->piece))
        return 1;
    return (meeting->length + meeting->piece - 1) / meeting->piece;
}
