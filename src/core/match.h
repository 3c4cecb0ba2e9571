/* The two queues of matching: receives that wait for a message, and messages that wait for a
 * receive. Each is a list, oldest first, and most searches end at its head.
 *
 * Only when a search runs deep are entries also hashed, by their tag under a mask. The hashed
 * entries of a queue are always its oldest, and a bucket keeps their order.
 */
#pragma once

#include "core/core.h"

/* MPI's wildcards make four classes. A search in any further one walks the queue. */
enum { MATCH_CLASSES = 4 };

typedef struct {
    Tag mask;
    bool any_source;
} MatchClass;

typedef struct {
    MatchClass classes[MATCH_CLASSES];
    int count;
} MatchClasses;

typedef struct {
    List *buckets;
    uint64_t size; /* a power of two, or 0 */
    uint64_t count;
    unsigned shift;
} MatchIndex;

typedef struct {
    List queue;
    MatchIndex index; /* holds every class */
    MatchClasses classes;
    List classless; /* hashed in no class, for want of one */
    uint64_t last_order;
} PostedQueue;

typedef struct {
    List queue;
    MatchClasses classes;
    MatchIndex indices[MATCH_CLASSES];
} UnexpectedQueue;

struct dunlin_message {
    Envelope envelope;
    List queue;
    uint32_t length; /* of `payload` */
    uint8_t hashed;  /* a bit for each class */
    bool is_offer;
    List buckets[MATCH_CLASSES];
    alignas(8) unsigned char payload[];
};

static inline bool pattern_matches(Pattern pattern, Tag tag, int source)
{
    return !((pattern.tag.high ^ tag.high) & pattern.mask.high) &&
           !((pattern.tag.low ^ tag.low) & pattern.mask.low) &&
           (pattern.source == source || pattern.source == ANY_PEER);
}

/* While a receive is posted, its envelope holds what it asks for. */
static inline Pattern receive_pattern(const Operation *receive)
{
    return (Pattern){receive->envelope.tag, receive->mask, receive->envelope.source};
}

void posted_init(PostedQueue *posted);
void posted_free(PostedQueue *posted);
void posted_add(PostedQueue *posted, Operation *receive);
void posted_remove(PostedQueue *posted, Operation *receive);
Operation *posted_find(PostedQueue *posted, Tag tag, int source);

/* False only if no earlier receive could take a message meant for this, the latest one. */
bool posted_may_be_preempted(const PostedQueue *posted, const Operation *receive);

void unexpected_init(UnexpectedQueue *unexpected);
void unexpected_free(UnexpectedQueue *unexpected);
void unexpected_add(UnexpectedQueue *unexpected, Message *message);
void unexpected_remove(UnexpectedQueue *unexpected, Message *message);
Message *unexpected_find(UnexpectedQueue *unexpected, Pattern pattern);
