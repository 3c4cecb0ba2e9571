/* The style of meeting that only moves data. A post holds a piece of its writer's one block, or if
 * the collective is personal, a part for each reader with a piece of the block that is meant for
 * it.
 */
#include "base/uncached.h"
#include "coll/meeting_styles.h"

enum {
    /* Readers start on the first piece while the next is written. Where all both write and read,
     * none is idle meanwhile, and short pieces only cost. */
    PIECES = 8,
    LEAST_PIECE = 32 << 10,
    LEAST_PIECE_OF_ROOT = 8 << 10,
    PREFETCH_MOST = 1 << 10,
    /* Longer blocks with only one reader go better by message, unless pieces can be ample. */
    PERSONAL_MOST = 64 << 10,
    AMPLE_PART = 16 << 10,
    /* Where members take turns, each piece costs a turn, and no two copies overlap. */
    CROWDED_PIECES = 4,
    /* From here on they do in any case, since messages find the best way to copy. */
    BY_MESSAGE_FROM = 2 << 20,
    /* Or from here, where one copy by the kernel may beat two. */
    DIRECT_FROM = 256 << 10,
};

static bool is_personal(CollKind kind)
{
    return kind == COLL_SCATTER || kind == COLL_ALLTOALL;
}

static bool suits_messages(const Area *area, CollKind kind, uint64_t length)
{
    if (length > DEVICE_LENGTH && area_is_on_devices(area))
        return true;
    if (length >= DIRECT_FROM && (kind == COLL_GATHER ? area->crowded : area->size == 2))
        return true;
    if (kind == COLL_BCAST || kind == COLL_ALLGATHER)
        return false;
    if (area->crowded && is_personal(kind) && length > CROWDED_PIECES * part_of_slot(area))
        return true;
    return length > PERSONAL_MOST && (part_of_slot(area) < AMPLE_PART || length >= BY_MESSAGE_FROM);
}

/* Members that disagree on the length must not part ways over it, so even blocks that go by message
 * take one round, in which only their length is posted. */
void meeting_cut_blocks(Meeting *meeting, uint64_t length)
{
    const Area *area = meeting->area;
    bool personal = is_personal(meeting->collective->kind);
    meeting->length = meeting->piece = length;
    meeting->stride = personal ? length : 0;
    meeting->rounds = 1;
    meeting->needs_messages = false;
    if (length <= CACHE_LINE)
        return;
    if (UNLIKELY(suits_messages(area, meeting->collective->kind, length))) {
        meeting->needs_messages = true;
        meeting->piece = meeting->stride = 0;
        return;
    }
    uint64_t most = personal ? part_of_slot(area) : area->slot_length;
    uint64_t least = has_one_source(meeting->collective) ? LEAST_PIECE_OF_ROOT : LEAST_PIECE;
    if (!area->crowded)
        most = smaller(most, larger(least, ROUND_UP(length / PIECES, CACHE_LINE)));
    meeting->piece = smaller(length, most);
    meeting->stride = personal ? ROUND_UP(meeting->piece, CACHE_LINE) : 0;
    meeting->rounds = count_rounds(meeting);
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
    uint64_t room = length_in_piece(meeting, meeting->length, offset);
    uint64_t length = smaller(room, length_in_piece(meeting, block.length, offset));
    hand_over(&meeting->area->handover, block, offset, to, length);
    /* Readers take the whole piece, and must not find there what an earlier collective left. */
    if (UNLIKELY(length < room))
        memset(to + length, 0, room - length);
}

static void read_parts(const Meeting *meeting, char *to)
{
    const Area *area = meeting->area;
    const Blocks *blocks = &meeting->collective->send;
    uint64_t stride = meeting->stride;
    if (!blocks->first.layout && blocks->first.length == stride && meeting->length == stride &&
        blocks->stride == (int64_t)stride) {
        /* A long copy overwrites the readers' lines without fetching them, as short ones must. */
        uint64_t before = area->rank * stride, after = (area->size - 1) * stride - before;
        buffer_read(blocks->first, before + stride, to, after);
        buffer_read(blocks->first, 0, to + after, before);
        return;
    }
    for (int index = 0; index < area->size - 1; index++)
        read_piece(meeting, blocks_at(blocks, other_at(area, area->rank, index)),
                   to + index * stride);
}

static bool post_piece(Meeting *meeting)
{
    Area *area = meeting->area;
    const Collective *collective = meeting->collective;
    bool personal = is_personal(collective->kind);
    uint64_t bytes = personal ? (area->size - 1) * meeting->stride : meeting->piece;
    Post post;
    if (!area_reserve(area, meeting->first + meeting->posted, bytes, meeting->length, true, &post))
        return false;
    if (personal)
        read_parts(meeting, post.bytes);
    else
        read_piece(
            meeting,
            (collective->kind == COLL_BCAST ? &collective->receive : &collective->send)->first,
            post.bytes);
    area_publish(&post);
    wake_readers(meeting, meeting->posted, 0);
    return true;
}

/* A faulty call still takes as many rounds as on the other members, where that can be managed. */
COLD static void adopt_length(Meeting *meeting, int rank, uint64_t length)
{
    Meeting adopted = *meeting;
    meeting_cut_blocks(&adopted, length);
    if (!has_one_source(meeting->collective) && (adopted.rounds > 1 || meeting->rounds > 1 ||
                                                 adopted.needs_messages != meeting->needs_messages))
        meeting_refuse(meeting->area, meeting->length, rank, length);
    if (adopted.result == COLL_OK)
        adopted.result =
            judge_length(meeting->collective, length, meeting->collective->receive.first.length);
    adopted.posted = smaller(adopted.posted, adopted.rounds);
    *meeting = adopted;
}

static bool outgrows_cache(const Meeting *meeting)
{
    uint64_t blocks = has_one_source(meeting->collective) ? 1 : (uint64_t)meeting->area->size;
    return blocks * meeting->length >= CACHE_SHARE;
}

static bool take_piece(Meeting *meeting, int rank, Buffer block)
{
    Post post;
    if (!area_take(meeting->area, meeting->first + meeting->finished, rank, &post))
        return false;
    if (UNLIKELY(post.length != meeting->length))
        adopt_length(meeting, rank, post.length);
    uint64_t offset = meeting->finished * meeting->piece;
    uint64_t length = length_in_piece(meeting, smaller(block.length, post.length), offset);
    const char *part = part_for(meeting, &post, rank, meeting->area->rank);
    if (UNLIKELY(length > PREFETCH_MOST) && outgrows_cache(meeting))
        buffer_write_uncached(block, offset, part, length);
    else
        buffer_write(block, offset, part, length);
    return true;
}

/* Lets the misses on short pieces overlap. */
static void prefetch_pieces(const Meeting *meeting)
{
    const Area *area = meeting->area;
    for (int index = meeting->sources; index < area->size - 1; index++) {
        int rank = other_at(area, area->rank, index);
        Post post;
        if (!area_peek(area, meeting->first + meeting->finished, 0, rank, &post))
            return;
        const char *piece = part_for(meeting, &post, rank, area->rank);
        for (uint64_t offset = 0; offset < smaller(meeting->piece, PREFETCH_MOST);
             offset += CACHE_LINE)
            __builtin_prefetch(piece + offset);
    }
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
        if (area->size > 2)
            prefetch_pieces(meeting);
        for (; meeting->sources < area->size - 1; meeting->sources++) {
            int rank = other_at(area, area->rank, meeting->sources);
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
    block_copy(to, from);
}

bool meeting_move(Meeting *meeting)
{
    bool moved = meeting->posted < meeting->rounds && (!is_source(meeting) || post_piece(meeting));
    /* The last post is on its way to its readers meanwhile. */
    if (moved && ++meeting->posted == meeting->rounds && !meeting->needs_messages)
        copy_own_block(meeting);
    if (meeting->finished == meeting->posted || !take_pieces(meeting))
        return moved;
    finish_round(meeting);
    return true;
}
