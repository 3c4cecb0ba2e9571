/* Picks the style of a meeting, and does what all styles share: beginning, waiting and waking. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/fatal.h"
#include "coll/meeting_styles.h"
#include "layout/device.h"

enum {
    /* Reading more than this to fold it is slower than slicing, despite the second wait. */
    FOLD_MOST_READ = 16 << 10,
    TALLY_MOST_READ = 64 << 10,
    ROOT_MOST_READ = 128 << 10, /* on crowded cores, where the others then need not wait */
    LOOK_FOR = 4 * MICROSECOND, /* a few switches' worth */
};

MeetingStyle meeting_style(const Area *area, const Collective *collective)
{
    if (!meeting_is_possible(collective))
        return MEETING_NONE;
    uint64_t length = block_length(collective, area->rank);
    if (UNLIKELY(length > DEVICE_LENGTH) && collective->reducer && area_is_on_devices(area))
        return MEETING_NONE;
    bool for_all = collective->kind == COLL_BARRIER || collective->kind == COLL_ALLREDUCE;
    if (area->crowded && for_all && length <= TALLY_MOST_READ / (uint64_t)area->size)
        return MEETING_TALLY;
    switch (collective->kind) {
    case COLL_BARRIER:
        return MEETING_FOLD;
    case COLL_BCAST:
    case COLL_ALLGATHER:
    case COLL_GATHER:
    case COLL_SCATTER:
    case COLL_ALLTOALL:
        return MEETING_MOVE;
    case COLL_REDUCE:
        if (area->crowded && length <= ROOT_MOST_READ / (uint64_t)area->most_operands)
            return MEETING_FOLD;
        [[fallthrough]];
    case COLL_ALLREDUCE:
        if (length <= CELL_PAYLOAD || length <= FOLD_MOST_READ / (uint64_t)area->most_operands)
            return MEETING_FOLD;
        [[fallthrough]];
    case COLL_REDUCE_SCATTER:
        return collective->reducer->unit <= part_of_slot(area) ? MEETING_SLICE : MEETING_NONE;
    default:
        return MEETING_NONE;
    }
}

/* Whether all but `except` have posted, as this member just has. */
static bool is_complete(const Area *area, uint64_t round, int phase, int except)
{
    /* Pairs with itself: of members that post at the same time, one sees the others' posts. */
    atomic_thread_fence(memory_order_seq_cst);
    Post post;
    for (int index = 0; index < area->size - 1; index++) {
        int rank = other_at(area, area->rank, index);
        if (rank != except && !area_peek(area, round, phase, rank, &post))
            return false;
    }
    return true;
}

/* On crowded cores, to wake readers before they have all that they wait for costs a switch each. */
void meeting_wake(const Meeting *meeting, uint64_t index, int phase, int reader)
{
    const Area *area = meeting->area;
    if (!area_may_have_sleepers(area))
        return;
    if (!area->crowded || has_one_source(meeting->collective) ||
        is_complete(area, meeting->first + index, phase, reader))
        area_wake(area, reader < 0 ? 0 : reader, reader < 0 ? area->size : reader + 1);
}

void meeting_refuse(const Area *area, uint64_t own_length, int rank, uint64_t length)
{
    fatal("ranks disagree on the length of a collective: its rank %d has %" PRIu64
          " bytes where its rank %d has %" PRIu64,
          rank, length, area->rank, own_length);
}

void meeting_begin(Meeting *meeting, Area *area, const Collective *collective, MeetingStyle style)
{
    meeting->area = area;
    meeting->collective = collective;
    meeting->style = style;
    meeting->result = COLL_OK;
    meeting->needs_messages = false;
    meeting->first = area->round;
    meeting->stride = meeting->posted = meeting->folded = meeting->finished = 0;
    meeting->operands = meeting->sources = 0;
    if (UNLIKELY(buffer_is_on_device(collective->send.first) ||
                 buffer_is_on_device(collective->receive.first)) &&
        block_length(collective, area->rank) > DEVICE_LENGTH)
        area_call_for_devices(area);
    if (style == MEETING_FOLD || style == MEETING_TALLY) {
        meeting->length = meeting->piece = collective->send.first.length;
        meeting->rounds = style == MEETING_FOLD ? area->level_count : 1;
        return;
    }
    if (style == MEETING_SLICE)
        meeting_cut_slices(meeting);
    else
        meeting_cut_blocks(meeting, block_length(collective, area->rank));
}

Advance meeting_advance(Meeting *meeting)
{
    MeetingStyle style = meeting->style;
    bool moved = style == MEETING_FOLD    ? meeting_fold(meeting)
                 : style == MEETING_TALLY ? meeting_tally(meeting)
                 : style == MEETING_MOVE  ? meeting_move(meeting)
                                          : meeting_slice(meeting);
    if (meeting->finished < meeting->rounds)
        return moved ? ADVANCE_MOVED : ADVANCE_STUCK;
    meeting->area->round = meeting->first + meeting->rounds;
    return ADVANCE_ENDED;
}

/* On crowded cores, a member gives up its core only to one that can use it. If all that share it
 * wait for the same, the last to come keeps looking for a while, and so saves a switch. */
static Advance look_instead_of_yielding(Meeting *meeting)
{
    uint64_t steps = 3 * meeting->first + meeting->posted + meeting->folded + meeting->finished;
    Advance advance = ADVANCE_STUCK;
    if (area_is_last_on_core(meeting->area, steps))
        for (int64_t end = clock_now() + LOOK_FOR; advance == ADVANCE_STUCK && clock_now() < end;)
            advance = meeting_advance(meeting);
    return advance;
}

void meeting_tell_awaited(const Meeting *meeting)
{
    const Area *area = meeting->area;
    const Collective *collective = meeting->collective;
    uint64_t round = meeting->first + meeting->finished;
    bool needs_root = has_one_source(collective) && area->rank != collective->root;
    Post post;
    for (int rank = 0; rank < area->size; rank++) {
        /* Relaxed: nothing of the member's is read on the strength of it. */
        uint64_t finished =
            atomic_load_explicit(&area->board->seats[rank].finished, memory_order_relaxed);
        bool lags =
            finished < round || (finished == round && !area_peek(area, round, 0, rank, &post));
        if (needs_root ? rank == collective->root : rank != area->rank && lags)
            area_tell_awaited(area, rank);
    }
}

static Advance wait_to_advance(Meeting *meeting)
{
    Advance advance = ADVANCE_STUCK;
    bool drowsy = false;
    for (Waiter waiter = {}; advance == ADVANCE_STUCK; advance = meeting_advance(meeting)) {
        if (UNLIKELY(waiter.is_asked)) {
            meeting_tell_awaited(meeting);
            core_give_account(meeting->area->endpoint, &waiter);
        }
        core_wait_step(meeting->area->endpoint, &waiter);
        if (UNLIKELY(waiter.bell) && !drowsy) {
            area_change_drowsy(meeting->area, 1);
            drowsy = true;
        }
    }
    if (drowsy)
        area_change_drowsy(meeting->area, -1);
    return advance;
}

bool meeting_run(Area *area, const Collective *collective, MeetingStyle style, CollResult *result)
{
    Meeting meeting;
    meeting_begin(&meeting, area, collective, style);
    for (Advance advance = ADVANCE_MOVED; advance != ADVANCE_ENDED;) {
        advance = meeting_advance(&meeting);
        if (advance == ADVANCE_STUCK && area->crowded)
            advance = look_instead_of_yielding(&meeting);
        if (advance == ADVANCE_STUCK)
            advance = wait_to_advance(&meeting);
    }
    *result = meeting.result;
    return !meeting.needs_messages;
}
