/* The three ways to meet. Long data goes through in pieces, a round for each, so copies into the
 * area overlap with copies out of it and stay in cache. Reductions keep the order of fold.h.
 */
#include "coll/meeting.h"

#include <inttypes.h>

#include "base/fatal.h"
#include "coll/algorithms.h"
#include "coll/fold.h"

enum {
    FOLD_MOST_READ = 16 << 10, /* more than this is quicker to slice, despite the second wait */
    MOVE_LEAST_PIECE = 8 << 10,
    MOVE_PIECES = 4,
    /* The core has better ways for longer blocks that have only one reader. */
    PERSONAL_MOST = 64 << 10,
};

static bool is_personal(CollKind kind)
{
    return kind == COLL_SCATTER || kind == COLL_ALLTOALL;
}

/* The room for each member in a slot that has a part for all. */
static uint64_t part_of_slot(const Area *area)
{
    return area->slot_length / area->size / CACHE_LINE * CACHE_LINE;
}

MeetingStyle meeting_style(const Area *area, const Collective *collective)
{
    if (collective->varying)
        return MEETING_NONE;
    uint64_t length = block_length(collective, area->rank);
    switch (collective->kind) {
    case COLL_BARRIER:
        return MEETING_FOLD;
    case COLL_BCAST:
    case COLL_ALLGATHER:
        return MEETING_MOVE;
    case COLL_GATHER:
    case COLL_SCATTER:
    case COLL_ALLTOALL:
        return length <= PERSONAL_MOST ? MEETING_MOVE : MEETING_NONE;
    case COLL_REDUCE:
    case COLL_ALLREDUCE:
        /* Levels differ in width between members; this bound does not. */
        if (length <= CELL_PAYLOAD ||
            length <= FOLD_MOST_READ / smaller(area->size - 1, area->crowded ? INT32_MAX : 16))
            return MEETING_FOLD;
        /* fall through */
    case COLL_REDUCE_SCATTER:
        return collective->reducer->unit <= part_of_slot(area) ? MEETING_SLICE : MEETING_NONE;
    default:
        return MEETING_NONE;
    }
}

static bool has_root(const Collective *collective)
{
    return collective->kind == COLL_REDUCE || collective->kind == COLL_GATHER;
}

/* Whether the collective leaves data with this member. */
static bool is_reader(const Meeting *meeting)
{
    return !has_root(meeting->collective) || meeting->collective->root == meeting->area->rank;
}

static void wake_readers(const Meeting *meeting)
{
    int root = meeting->collective->root;
    if (has_root(meeting->collective))
        area_wake(meeting->area, root, root + 1);
    else
        area_wake(meeting->area, 0, meeting->area->size);
}

/* A member posts only after it has finished earlier collectives, so one that has heard from all,
 * even at second hand, need not look how far they are. */
static void heard_from_all(const Meeting *meeting)
{
    meeting->area->floor = larger(meeting->area->floor, meeting->first);
}

static void finish_round(Meeting *meeting)
{
    area_finish(meeting->area, meeting->first + meeting->finished++);
    meeting->sources = 0;
}

COLD _Noreturn static void refuse_lengths(const Meeting *meeting, int rank, uint64_t length)
{
    fatal("ranks disagree on the length of a collective: its rank %d has %" PRIu64
          " bytes where its rank %d has %" PRIu64,
          rank, length, meeting->area->rank, meeting->length);
}

/* Folding whole operands, a level of the tree in each round. */

static const void *fold(const Reducer *reducer, const void **operands, int count, uint64_t length,
                        void *out, char *spare)
{
    const void *left = operands[0], *right = operands[count - 1];
    uint64_t stride = ROUND_UP(length, CACHE_LINE);
    int split = fold_left(count);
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
        wake_readers(meeting);
    } else if (level == area->levels) {
        area_wake(area, level->ranks[0], level->ranks[0] + level->count);
    } else {
        for (int index = 0; index < level->count; index++) {
            int rank = level->ranks[index];
            area_wake(area, rank, fold_first(area->size, fold_leaf_of(area->size, rank) + 1));
        }
    }
}

/* Notes where the others' operands lie. Returns whether all have come. */
static bool find_operands(Meeting *meeting, uint64_t round, const int *ranks, int count, int own,
                          uint64_t offset)
{
    for (; meeting->operands < count; meeting->operands++) {
        int index = meeting->operands, rank = ranks ? ranks[index] : index;
        Post post;
        if (index == own)
            continue;
        if (!area_peek(meeting->area, round, 0, rank, &post))
            return false;
        if (UNLIKELY(post.length != meeting->length))
            refuse_lengths(meeting, rank, post.length);
        meeting->area->operands[index] = post.bytes + offset;
    }
    meeting->operands = 0;
    return true;
}

static bool post_operand(Meeting *meeting, const Level *level)
{
    Area *area = meeting->area;
    uint64_t length = meeting->length;
    Buffer own =
        meeting->posted ? buffer_of_bytes(area->spare, length) : meeting->collective->send.first;
    Post post;
    if (!area_reserve(area, meeting->first + meeting->posted, length, length, &post))
        return false;
    buffer_read(own, 0, post.bytes, length);
    area_publish(&post);
    area->operands[level->own] = own.layout ? post.bytes : own.base;
    meeting->posted++;
    wake_level(meeting, level);
    return true;
}

static bool advance_fold(Meeting *meeting)
{
    Area *area = meeting->area;
    const Collective *collective = meeting->collective;
    const Level *level = &area->levels[meeting->finished];
    bool moved = meeting->posted == meeting->finished;
    if (moved && !post_operand(meeting, level))
        return false;

    bool last = meeting->posted == meeting->rounds;
    if (!last || is_reader(meeting)) {
        if (!find_operands(meeting, meeting->first + meeting->finished, level->ranks, level->count,
                           level->own, 0))
            return moved;
        Buffer out = collective->receive.first;
        if (meeting->length)
            fold(collective->reducer, area->operands, level->count, meeting->length,
                 last && !out.layout ? out.base : area->spare, area->spare + area->slot_length);
        if (last && out.layout)
            buffer_write(out, 0, area->spare, meeting->length);
        if (last)
            heard_from_all(meeting);
    }
    finish_round(meeting);
    return true;
}

/* Slicing. A post has a part for each member, with a piece of that member's share. In its own part
 * the poster later puts the piece that it has folded, and advances the phase. */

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
    Buffer send = meeting->collective->send.first;
    Post post;
    if (meeting->posted == meeting->rounds ||
        !area_reserve(area, meeting->first + meeting->posted, area->size * meeting->stride,
                      meeting->length, &post))
        return false;
    for (int rank = 0; rank < area->size; rank++) {
        Range piece = piece_of_share(meeting, rank, meeting->posted);
        if (rank != area->rank || send.layout)
            buffer_read(send, piece.offset, post.bytes + rank * meeting->stride, piece.length);
    }
    area_publish(&post);
    meeting->posted++;
    area_wake(area, 0, area->size);
    return true;
}

static bool fold_slice(Meeting *meeting)
{
    Area *area = meeting->area;
    const Collective *collective = meeting->collective;
    uint64_t round = meeting->first + meeting->folded, part = area->rank * meeting->stride;
    Post own;
    if (meeting->folded == meeting->posted ||
        !find_operands(meeting, round, NULL, area->size, area->rank, part))
        return false;
    heard_from_all(meeting);
    area_peek(area, round, 0, area->rank, &own);

    Buffer send = collective->send.first;
    Range piece = piece_of_share(meeting, area->rank, meeting->folded);
    char *result = own.bytes + part;
    area->operands[area->rank] = send.layout ? result : buffer_part(send, piece.offset, 0).base;
    if (piece.length)
        fold(collective->reducer, area->operands, area->size, piece.length, result, area->spare);
    if (collective->kind == COLL_REDUCE_SCATTER) {
        piece.offset = meeting->folded * meeting->piece;
    } else {
        area_advance_phase(&own);
        wake_readers(meeting);
    }
    if (is_reader(meeting))
        buffer_write(collective->receive.first, piece.offset, result, piece.length);
    meeting->folded++;
    return true;
}

static bool collect_slices(Meeting *meeting)
{
    const Area *area = meeting->area;
    const Collective *collective = meeting->collective;
    if (meeting->finished == meeting->folded)
        return false;
    bool collects = collective->kind != COLL_REDUCE_SCATTER && is_reader(meeting);
    for (; collects && meeting->sources < area->size - 1; meeting->sources++) {
        int rank = (area->rank + 1 + meeting->sources) % area->size;
        Post post;
        if (!area_peek(area, meeting->first + meeting->finished, 1, rank, &post))
            return false;
        Range piece = piece_of_share(meeting, rank, meeting->finished);
        buffer_write(collective->receive.first, piece.offset, post.bytes + rank * meeting->stride,
                     piece.length);
    }
    finish_round(meeting);
    return true;
}

static bool advance_slice(Meeting *meeting)
{
    bool moved = post_slices(meeting);
    moved |= fold_slice(meeting);
    return collect_slices(meeting) || moved;
}

static void cut_slices(Meeting *meeting)
{
    const Area *area = meeting->area;
    uint64_t unit = meeting->collective->reducer->unit;
    meeting->length = share_length(meeting->collective->send.first.length, unit, area->size);
    meeting->piece = smaller(meeting->length, part_of_slot(area) / unit * unit);
    bool is_short = area->size * meeting->piece <= CELL_PAYLOAD;
    meeting->stride = is_short ? meeting->piece : ROUND_UP(meeting->piece, CACHE_LINE);
}

/* Moving. A post has a piece of the poster's block, or if personal, a piece of each of its blocks.
 */

static void cut_blocks(Meeting *meeting, uint64_t length)
{
    const Area *area = meeting->area;
    bool personal = is_personal(meeting->collective->kind);
    meeting->length = meeting->piece = length;
    meeting->stride = personal ? length : 0;
    if (length <= CACHE_LINE)
        return;
    uint64_t most = personal ? part_of_slot(area) : area->slot_length;
    if (!area->crowded)
        most = smaller(most, larger(MOVE_LEAST_PIECE, ROUND_UP(length / MOVE_PIECES, CACHE_LINE)));
    meeting->piece = smaller(length, most);
    meeting->stride = personal ? ROUND_UP(meeting->piece, CACHE_LINE) : 0;
}

static uint64_t count_rounds(const Meeting *meeting)
{
    if (LIKELY(meeting->length <= meeting->piece))
        return 1;
    return (meeting->length + meeting->piece - 1) / meeting->piece;
}

static bool has_one_source(const Collective *collective)
{
    return collective->kind == COLL_BCAST || collective->kind == COLL_SCATTER;
}

static bool is_source(const Meeting *meeting)
{
    const Collective *collective = meeting->collective;
    bool is_root = meeting->area->rank == collective->root;
    return has_one_source(collective) ? is_root : collective->kind != COLL_GATHER || !is_root;
}

/* How much of a block lies in the piece at `offset`. */
static uint64_t length_in_piece(const Meeting *meeting, uint64_t length, uint64_t offset)
{
    return offset < length ? smaller(meeting->piece, length - offset) : 0;
}

static void read_piece(const Meeting *meeting, Buffer block, char *to)
{
    uint64_t offset = meeting->posted * meeting->piece;
    buffer_read(block, offset, to,
                length_in_piece(meeting, smaller(block.length, meeting->length), offset));
}

static bool post_piece(Meeting *meeting)
{
    Area *area = meeting->area;
    const Collective *collective = meeting->collective;
    bool personal = is_personal(collective->kind);
    uint64_t bytes = personal ? area->size * meeting->stride : meeting->piece;
    Post post;
    if (!area_reserve(area, meeting->first + meeting->posted, bytes, meeting->length, &post))
        return false;
    if (!personal)
        read_piece(
            meeting,
            (collective->kind == COLL_BCAST ? &collective->receive : &collective->send)->first,
            post.bytes);
    for (int rank = 0; personal && rank < area->size; rank++)
        if (rank != area->rank)
            read_piece(meeting, blocks_at(&collective->send, rank),
                       post.bytes + rank * meeting->stride);
    area_publish(&post);
    wake_readers(meeting);
    return true;
}

/* A faulty call still takes as many rounds as on the other members, where that can be managed. */
COLD static void adopt_length(Meeting *meeting, int rank, uint64_t length)
{
    Meeting adopted = *meeting;
    cut_blocks(&adopted, length);
    adopted.rounds = count_rounds(&adopted);
    if (!has_one_source(meeting->collective) && (adopted.rounds > 1 || meeting->rounds > 1))
        refuse_lengths(meeting, rank, length);
    if (adopted.result == COLL_OK)
        adopted.result =
            judge_length(meeting->collective, length, meeting->collective->receive.first.length);
    adopted.posted = smaller(adopted.posted, adopted.rounds);
    *meeting = adopted;
}

static bool take_piece(Meeting *meeting, int rank, Buffer block)
{
    Post post;
    if (!area_peek(meeting->area, meeting->first + meeting->finished, 0, rank, &post))
        return false;
    if (UNLIKELY(post.length != meeting->length))
        adopt_length(meeting, rank, post.length);
    uint64_t offset = meeting->finished * meeting->piece;
    buffer_write(block, offset, post.bytes + meeting->area->rank * meeting->stride,
                 length_in_piece(meeting, smaller(block.length, post.length), offset));
    return true;
}

static bool take_pieces(Meeting *meeting)
{
    const Area *area = meeting->area;
    const Collective *collective = meeting->collective;
    if (has_one_source(collective)) {
        if (area->rank == collective->root)
            return true;
        if (!take_piece(meeting, collective->root, collective->receive.first))
            return false;
        if (area->size == 2)
            heard_from_all(meeting);
    } else if (is_reader(meeting)) {
        for (; meeting->sources < area->size - 1; meeting->sources++) {
            int rank = area->rank + 1 + meeting->sources;
            rank -= rank < area->size ? 0 : area->size;
            if (!take_piece(meeting, rank, blocks_at(&collective->receive, rank)))
                return false;
        }
        heard_from_all(meeting);
    }
    return true;
}

static void copy_own_block(Meeting *meeting)
{
    const Collective *collective = meeting->collective;
    int rank = meeting->area->rank;
    bool rooted = collective->kind == COLL_GATHER || collective->kind == COLL_SCATTER;
    if (collective->kind == COLL_BCAST || (rooted && rank != collective->root))
        return;
    Buffer to = blocks_at(&collective->receive, collective->kind == COLL_SCATTER ? 0 : rank);
    Buffer from = blocks_at(&collective->send, is_personal(collective->kind) ? rank : 0);
    if (from.length > to.length)
        meeting->result = COLL_TRUNCATED;
    if (to.base != from.base || to.layout != from.layout)
        buffer_copy(to, from, smaller(to.length, from.length));
}

static bool advance_move(Meeting *meeting)
{
    bool moved = meeting->posted < meeting->rounds && (!is_source(meeting) || post_piece(meeting));
    /* The last post is on its way to its readers meanwhile. */
    if (moved && ++meeting->posted == meeting->rounds)
        copy_own_block(meeting);
    if (meeting->finished == meeting->posted || !take_pieces(meeting))
        return moved;
    finish_round(meeting);
    return true;
}

void meeting_begin(Meeting *meeting, Area *area, const Collective *collective, MeetingStyle style)
{
    *meeting =
        (Meeting){.area = area, .collective = collective, .style = style, .first = area->round};
    if (style == MEETING_FOLD) {
        meeting->length = collective->send.first.length;
        meeting->rounds = area->level_count;
        return;
    }
    if (style == MEETING_SLICE)
        cut_slices(meeting);
    else
        cut_blocks(meeting, block_length(collective, area->rank));
    meeting->rounds = count_rounds(meeting);
}

Advance meeting_advance(Meeting *meeting)
{
    bool moved = meeting->style == MEETING_FOLD   ? advance_fold(meeting)
                 : meeting->style == MEETING_MOVE ? advance_move(meeting)
                                                  : advance_slice(meeting);
    if (meeting->finished < meeting->rounds)
        return moved ? ADVANCE_MOVED : ADVANCE_STUCK;
    meeting->area->round = meeting->first + meeting->rounds;
    return ADVANCE_ENDED;
}

CollResult meeting_run(Area *area, const Collective *collective, MeetingStyle style)
{
    Meeting meeting;
    meeting_begin(&meeting, area, collective, style);
    ADVANCE_TO_END(area->endpoint, meeting_advance(&meeting));
    return meeting.result;
}
