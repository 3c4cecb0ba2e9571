/* The styles of meeting that reduce, all in the order of fold.h. A barrier reduces nothing. */
#include "coll/fold.h"
#include "coll/meeting_styles.h"

/* Folding whole operands, a level of the tree in each round. */

static const void *fold(const Reducer *reducer, char **operands, int count, uint64_t length,
                        void *out, char *spare)
{
    const void *left = operands[0], *right = operands[count - 1];
    uint64_t stride = ROUND_UP(length, CACHE_LINE);
    int split = count == 2 ? 1 : fold_left(count);
    if (split > 1)
        left = fold(reducer, operands, split, length, spare, spare + stride);
    if (count - split > 1)
        right = fold(reducer, operands + split, count - split, length, spare + stride,
                     spare + 2 * stride);
    reducer_apply(reducer, out, left, right, length);
    return out;
}

static void wake_level(const Meeting *meeting, const Level *level)
{
    const Area *area = meeting->area;
    if (area->level_count == 1) {
        wake_readers(meeting, meeting->posted, 0);
    } else if (!level->ranks) {
        area_wake(area, level->first, level->first + level->count);
    } else {
        for (int index = 0; index < level->count; index++) {
            int rank = level->ranks[index];
            area_wake(area, rank, fold_first(area->size, fold_leaf_of(area->size, rank) + 1));
        }
    }
}

/* Notes where the others' operands lie. Returns whether all have come. */
static bool find_operands(Meeting *meeting, uint64_t round, const Level *level)
{
    Area *area = meeting->area;
    for (; meeting->operands < level->count; meeting->operands++) {
        int index = meeting->operands, rank = level->first + index;
        if (index == level->own)
            continue;
        if (level->ranks)
            rank = level->ranks[index];
        Post post;
        if (!area_take(area, round, rank, &post))
            return false;
        if (UNLIKELY(post.length != meeting->length))
            meeting_refuse(meeting->area, meeting->length, rank, post.length);
        area->operands[index] = part_for(meeting, &post, rank, area->rank);
    }
    meeting->operands = 0;
    return true;
}

/* A piece of this member's operand, packed. */
static char *own_operand(const Meeting *meeting, uint64_t offset, uint64_t length)
{
    Buffer send = meeting->collective->send.first;
    if (LIKELY(!send.layout))
        return (char *)((uintptr_t)send.base + offset);
    buffer_read(send, offset, meeting->area->partial, length);
    return meeting->area->partial;
}

static bool post_operand(Meeting *meeting, const Level *level)
{
    Area *area = meeting->area;
    uint64_t length = meeting->length;
    bool is_read = meeting->rounds > 1 || !has_root(meeting->collective) || !is_reader(meeting);
    Post post;
    if (is_read &&
        !area_reserve(area, meeting->first + meeting->posted, length, length, true, &post))
        return false;
    char *own = meeting->posted ? area->partial : own_operand(meeting, 0, length);
    if (is_read) {
        hand_over(&area->handover, buffer_of_bytes(own, length), 0, post.bytes, length);
        area_publish(&post);
        wake_level(meeting, level);
    }
    area->operands[level->own] = own;
    meeting->posted++;
    return true;
}

bool meeting_fold(Meeting *meeting)
{
    Area *area = meeting->area;
    const Collective *collective = meeting->collective;
    const Level *level = &area->levels[meeting->finished];
    bool moved = meeting->posted == meeting->finished;
    if (moved && !post_operand(meeting, level))
        return false;

    bool last = meeting->posted == meeting->rounds;
    if (!last || is_reader(meeting)) {
        if (!find_operands(meeting, meeting->first + meeting->finished, level))
            return moved;
        Buffer out = collective->receive.first;
        if (meeting->length)
            fold(collective->reducer, area->operands, level->count, meeting->length,
                 last && !out.layout ? out.base : area->partial, area->spare);
        if (last && out.layout)
            buffer_write(out, 0, area->partial, meeting->length);
        if (last)
            heard_from_all(meeting);
    }
    finish_round(meeting);
    return true;
}

/* Tallying. The result takes the place of the first member's operand, in the next phase. */

static void fold_for_all(Meeting *meeting)
{
    Area *area = meeting->area;
    if (meeting->length) {
        if (!find_operands(meeting, meeting->first, &(Level){.count = area->size, .own = -1}))
            meeting_refuse(area, meeting->length, meeting->operands, 0);
        fold(meeting->collective->reducer, area->operands, area->size, meeting->length,
             area->operands[0], area->spare);
    }
    /* Relaxed: nobody counts again before having seen the next phase. */
    atomic_store_explicit(&area->board->tally, 0, memory_order_relaxed);
    area_advance_phase(area, meeting->first, 0);
    if (area_may_have_sleepers(area))
        area_wake(area, 0, area->size);
}

bool meeting_tally(Meeting *meeting)
{
    Area *area = meeting->area;
    Post post;
    if (!meeting->posted) {
        if (!area_reserve(area, meeting->first, meeting->length, meeting->length, false, &post))
            return false;
        buffer_read(meeting->collective->send.first, 0, post.bytes, meeting->length);
        if (meeting->length || !area->rank)
            area_publish(&post);
        meeting->posted++;
        /* Pairs with itself: the last to be counted sees every post. */
        if (atomic_fetch_add_explicit(&area->board->tally, 1, memory_order_acq_rel) ==
            area->size - 1)
            fold_for_all(meeting);
    }
    if (!area_peek(area, meeting->first, 1, 0, &post))
        return false;
    if (UNLIKELY(post.length != meeting->length))
        meeting_refuse(area, meeting->length, 0, post.length);
    buffer_write(meeting->collective->receive.first, 0, post.bytes, meeting->length);
    heard_from_all(meeting);
    finish_round(meeting);
    return true;
}

/* Slicing. A post has a part for each other member, with a piece of that member's share. A member
 * folds its piece onto the operand from the next one, whose lines its cache has just taken, and
 * then advances the phase of its own post. */

typedef struct {
    uint64_t offset, length;
} Range;

static Range piece_of_share(const Meeting *meeting, int rank, uint64_t index)
{
    uint64_t total = meeting->collective->send.first.length, start = rank * meeting->length;
    uint64_t end = smaller(start + meeting->length, total);
    uint64_t offset = smaller(start + index * meeting->piece, end);
    return (Range){offset, smaller(meeting->piece, end - offset)};
}

static bool post_slices(Meeting *meeting)
{
    Area *area = meeting->area;
    Post post;
    if (meeting->posted == meeting->rounds ||
        !area_reserve(area, meeting->first + meeting->posted, (area->size - 1) * meeting->stride,
                      meeting->length, false, &post))
        return false;
    for (int index = 0; index < area->size - 1; index++) {
        Range piece = piece_of_share(meeting, other_at(area, area->rank, index), meeting->posted);
        hand_over(&area->handover, meeting->collective->send.first, piece.offset,
                  post.bytes + index * meeting->stride, piece.length);
    }
    area_publish(&post);
    meeting_wake(meeting, meeting->posted++, 0, -1);
    return true;
}

static bool fold_slice(Meeting *meeting)
{
    Area *area = meeting->area;
    const Collective *collective = meeting->collective;
    uint64_t round = meeting->first + meeting->folded;
    if (meeting->folded == meeting->posted ||
        !find_operands(meeting, round, &(Level){.count = area->size, .own = area->rank}))
        return false;
    heard_from_all(meeting);

    Range piece = piece_of_share(meeting, area->rank, meeting->folded);
    char *result = area->operands[other_at(area, area->rank, 0)];
    area->operands[area->rank] = own_operand(meeting, piece.offset, piece.length);
    if (piece.length)
        fold(collective->reducer, area->operands, area->size, piece.length, result, area->spare);
    if (collective->kind == COLL_REDUCE_SCATTER)
        piece.offset = meeting->folded * meeting->piece;
    if (is_reader(meeting))
        buffer_write(collective->receive.first, piece.offset, result, piece.length);
    if (collective->kind != COLL_REDUCE_SCATTER) {
        area_advance_phase(area, round, area->rank);
        wake_readers(meeting, meeting->folded, 1);
    }
    meeting->folded++;
    return true;
}

static bool collect_slices(Meeting *meeting)
{
    const Area *area = meeting->area;
    const Collective *collective = meeting->collective;
    uint64_t round = meeting->first + meeting->finished;
    if (meeting->finished == meeting->folded)
        return false;
    bool collects = collective->kind != COLL_REDUCE_SCATTER && is_reader(meeting);
    for (; collects && meeting->sources < area->size - 1; meeting->sources++) {
        int rank = other_at(area, area->rank, meeting->sources), next = other_at(area, rank, 0);
        Post post;
        if (!area_peek(area, round, 1, rank, &post) || !area_peek(area, round, 0, next, &post))
            return false;
        Range piece = piece_of_share(meeting, rank, meeting->finished);
        buffer_write(collective->receive.first, piece.offset, part_for(meeting, &post, next, rank),
                     piece.length);
    }
    finish_round(meeting);
    return true;
}

bool meeting_slice(Meeting *meeting)
{
    /* While there is other work, each stage stays a round behind, so that it need not wait. */
    bool moved = post_slices(meeting);
    if (!moved || meeting->posted - meeting->folded > 1)
        moved |= fold_slice(meeting);
    if (!moved || meeting->folded - meeting->finished > 1)
        moved |= collect_slices(meeting);
    return moved;
}

void meeting_cut_slices(Meeting *meeting)
{
    const Area *area = meeting->area;
    uint64_t unit = meeting->collective->reducer->unit;
    meeting->length = share_length(meeting->collective->send.first.length, unit, area->size);
    meeting->piece = smaller(meeting->length, part_of_slot(area) / unit * unit);
    bool is_short = (area->size - 1) * meeting->piece <= CELL_PAYLOAD;
    meeting->stride = is_short ? meeting->piece : ROUND_UP(meeting->piece, CACHE_LINE);
    meeting->rounds = count_rounds(meeting);
}
