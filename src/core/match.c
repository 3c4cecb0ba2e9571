/* Searching and hashing the two queues that match.h describes. */
#include "core/match.h"

#include <stdlib.h>

#include "base/fatal.h"

/* Walking this far costs less than hashing. */
enum { SHALLOW = 8 };
enum { BUCKETS_MIN = 64, PREEMPTION_SEARCH = 64 };

static MatchClass class_of(Pattern pattern)
{
    return (MatchClass){pattern.mask, pattern.source == ANY_PEER};
}

/* Returns -1 if the class is new and there is no room for it. */
static int find_or_add_class(MatchClasses *known, MatchClass class)
{
    for (int i = 0; i < known->count; i++) {
        const MatchClass *other = &known->classes[i];
        if (other->mask.high == class.mask.high && other->mask.low == class.mask.low &&
            other->any_source == class.any_source)
            return i;
    }
    if (known->count == MATCH_CLASSES)
        return -1;
    known->classes[known->count] = class;
    return known->count++;
}

static List *bucket_of(const MatchIndex *index, MatchClass class, Tag tag, int source)
{
    uint64_t key = (tag.high & class.mask.high) * 0xd1342543de82ef95 + (tag.low & class.mask.low);
    if (!class.any_source)
        key += (uint64_t)source * 0xaf251af3b0f025b5;
    /* Multiplying by 2^64 / phi spreads consecutive tags with hardly a collision. */
    return &index->buckets[(key + (key >> 32)) * 0x9e3779b97f4a7c15 >> index->shift];
}

/* Returns true if the index had to grow, which empties it. */
static bool index_reserve(MatchIndex *index, uint64_t more)
{
    uint64_t needed = index->count + more;
    if (index->size && needed <= index->size)
        return false;
    free(index->buckets);
    for (index->size = BUCKETS_MIN; index->size < needed;)
        index->size *= 2;
    index->shift = (unsigned)__builtin_clzll(index->size) + 1;
    index->buckets = allocate(index->size * sizeof *index->buckets);
    for (uint64_t i = 0; i < index->size; i++)
        list_init(&index->buckets[i]);
    index->count = 0;
    return true;
}

static Operation *receive_at(const List *node)
{
    return CONTAINER_OF(node, Operation, queue);
}

void posted_init(PostedQueue *posted)
{
    list_init(&posted->queue);
    list_init(&posted->classless);
}

void posted_free(PostedQueue *posted)
{
    free(posted->index.buckets);
}

void posted_add(PostedQueue *posted, Operation *receive)
{
    receive->order = 0; /* which says that it is not hashed */
    list_append(&posted->queue, &receive->queue);
}

void posted_remove(PostedQueue *posted, Operation *receive)
{
    list_remove(&receive->queue);
    if (UNLIKELY(receive->order)) {
        list_remove(&receive->bucket);
        if (!--posted->index.count)
            posted->classes.count = 0;
    }
}

NOINLINE FLATTEN static void hash_receives(PostedQueue *posted)
{
    List *head = &posted->queue, *first = head;
    uint64_t count = 0;
    for (; first->previous != head && !receive_at(first->previous)->order; count++)
        first = first->previous;
    if (index_reserve(&posted->index, count)) {
        first = head->next;
        list_init(&posted->classless);
    }
    for (List *node = first; node != head; node = node->next) {
        Operation *receive = receive_at(node);
        Pattern pattern = receive_pattern(receive);
        MatchClass class = class_of(pattern);
        List *bucket = find_or_add_class(&posted->classes, class) < 0
                           ? &posted->classless
                           : bucket_of(&posted->index, class, pattern.tag, pattern.source);
        list_append(bucket, &receive->bucket);
        receive->order = ++posted->last_order;
        posted->index.count++;
    }
}

static Operation *older_in_bucket(const List *bucket, Tag tag, int source, Operation *oldest)
{
    for (List *node = bucket->next; node != bucket; node = node->next) {
        Operation *receive = CONTAINER_OF(node, Operation, bucket);
        if (oldest && receive->order > oldest->order)
            break;
        if (pattern_matches(receive_pattern(receive), tag, source))
            return receive;
    }
    return oldest;
}

NOINLINE FLATTEN static Operation *posted_search(PostedQueue *posted, Tag tag, int source)
{
    List *head = &posted->queue, *node = head->next->next;
    for (int depth = 0; !posted->index.count && depth < SHALLOW; depth++, node = node->next) {
        if (node == head)
            return NULL;
        if (pattern_matches(receive_pattern(receive_at(node)), tag, source))
            return receive_at(node);
    }
    if (!receive_at(head->previous)->order)
        hash_receives(posted);
    Operation *oldest = older_in_bucket(&posted->classless, tag, source, NULL);
    for (int i = 0; i < posted->classes.count; i++)
        oldest = older_in_bucket(bucket_of(&posted->index, posted->classes.classes[i], tag, source),
                                 tag, source, oldest);
    return oldest;
}

Operation *posted_find(PostedQueue *posted, Tag tag, int source)
{
    if (list_is_empty(&posted->queue))
        return NULL;
    Operation *first = receive_at(posted->queue.next);
    return LIKELY(pattern_matches(receive_pattern(first), tag, source))
               ? first
               : posted_search(posted, tag, source);
}

bool posted_may_be_preempted(const PostedQueue *posted, const Operation *receive)
{
    int depth = 0;
    for (List *node = receive->queue.previous; node != &posted->queue; node = node->previous) {
        Pattern overlap = receive_pattern(receive_at(node));
        overlap.mask.high &= receive->mask.high;
        overlap.mask.low &= receive->mask.low;
        if (++depth > PREEMPTION_SEARCH ||
            pattern_matches(overlap, receive->envelope.tag, receive->envelope.source))
            return true;
    }
    return false;
}

static Message *message_at(const List *node)
{
    return CONTAINER_OF(node, Message, queue);
}

static bool message_matches(const Message *message, Pattern pattern)
{
    return pattern_matches(pattern, message->envelope.tag, message->envelope.source);
}

void unexpected_init(UnexpectedQueue *unexpected)
{
    list_init(&unexpected->queue);
}

void unexpected_free(UnexpectedQueue *unexpected)
{
    for (int i = 0; i < MATCH_CLASSES; i++)
        free(unexpected->indices[i].buckets);
}

void unexpected_add(UnexpectedQueue *unexpected, Message *message)
{
    message->hashed = 0;
    list_append(&unexpected->queue, &message->queue);
}

void unexpected_remove(UnexpectedQueue *unexpected, Message *message)
{
    list_remove(&message->queue);
    for (unsigned hashed = message->hashed; hashed; hashed &= hashed - 1) {
        int number = __builtin_ctz(hashed);
        list_remove(&message->buckets[number]);
        unexpected->indices[number].count--;
    }
    if (list_is_empty(&unexpected->queue))
        unexpected->classes.count = 0;
}

NOINLINE FLATTEN static void hash_messages(UnexpectedQueue *unexpected, int number)
{
    MatchIndex *index = &unexpected->indices[number];
    MatchClass class = unexpected->classes.classes[number];
    List *head = &unexpected->queue, *first = head;
    uint64_t count = 0;
    for (; first->previous != head && !(message_at(first->previous)->hashed >> number & 1); count++)
        first = first->previous;
    if (index_reserve(index, count))
        first = head->next;
    for (List *node = first; node != head; node = node->next) {
        Message *message = message_at(node);
        list_append(bucket_of(index, class, message->envelope.tag, message->envelope.source),
                    &message->buckets[number]);
        message->hashed |= 1 << number;
        index->count++;
    }
}

static Message *walk_messages(const List *head, Pattern pattern, uint64_t limit, bool *complete)
{
    List *node = head->next;
    for (; node != head && limit; node = node->next, limit--)
        if (message_matches(message_at(node), pattern))
            return message_at(node);
    *complete = node == head;
    return NULL;
}

static Message *unexpected_search(UnexpectedQueue *unexpected, Pattern pattern)
{
    List *head = &unexpected->queue;
    bool complete = false;
    if (!message_at(head->next)->hashed) {
        Message *message = walk_messages(head, pattern, SHALLOW, &complete);
        if (message || complete)
            return message;
    }
    MatchClass class = class_of(pattern);
    int number = find_or_add_class(&unexpected->classes, class);
    if (number < 0)
        return walk_messages(head, pattern, UINT64_MAX, &complete);
    if (!(message_at(head->previous)->hashed >> number & 1))
        hash_messages(unexpected, number);
    List *bucket = bucket_of(&unexpected->indices[number], class, pattern.tag, pattern.source);
    for (List *node = bucket->next; node != bucket; node = node->next) {
        Message *message = CONTAINER_OF(node - number, Message, buckets);
        if (message_matches(message, pattern))
            return message;
    }
    return NULL;
}

Message *unexpected_find(UnexpectedQueue *unexpected, Pattern pattern)
{
    if (LIKELY(list_is_empty(&unexpected->queue)))
        return NULL;
    Message *first = message_at(unexpected->queue.next);
    return message_matches(first, pattern) ? first : unexpected_search(unexpected, pattern);
}
