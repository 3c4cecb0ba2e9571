/* The general path: an origin sends orders, and the target serves them in the order sent.
 *
 * An active message's header is the window's context plus an OrderKind, and one word: where the
 * data lies in the window, or the argument of a signal, or the ticket that a reply answers. An
 * order with no ticket gets no reply, but any later reply shows that it was served.
 *
 * A target keeps the latest layout that each origin sent it, its shape, and orders refer to that.
 * So a datatype that is used again travels once, and the target packs as fast as the origin does.
 */
#pragma once

#include "rma/window.h"

typedef enum {
    ORDER_PUT,
    ORDER_GET,
    ORDER_UPDATE,
    ORDER_BULK_PUT, /* the data of these two moves as a matched message, tagged with the header */
    ORDER_BULK_GET,
    ORDER_SHAPE, /* part of a description, whose whole length is in the header */
    /* Signals. */
    ORDER_CONFIRM,
    ORDER_LOCK,
    ORDER_UNLOCK,
    ORDER_LOCK_MOVED,
    ORDER_POST,
    ORDER_COMPLETE,
    ORDER_REFUSAL,
    ORDER_ERRAND_REPLY,
    /* Replies, which go by their ticket and not by the context. */
    ORDER_REPLY,  /* to a Transfer, with the next stretch of its data */
    ORDER_ANSWER, /* to a signal; one with a payload declines it */
    ORDER_KINDS
} OrderKind;

static_assert(ORDER_KINDS == 16, "kinds fill the low bits of a context");

/* The arguments of ORDER_CONFIRM. */
typedef enum { CONFIRM_ONLY, CONFIRM_AND_KEEP_SERVING } Confirmation;

/* The payload is this, then any data. */
typedef struct {
    uint64_t ticket;
    uint32_t origin : 29; /* its rank */
    uint32_t is_shaped : 1;
    uint32_t is_errand : 1; /* the ticket is then its number */
    uint32_t wants_data : 1;
    uint16_t length;
    Update update;
    uint64_t offset; /* of this part in a shaped stream; but in a bulk order, the whole length */
} Order;

enum { ORDER_DATA_MAX = ACTIVE_MAX - CACHE_LINE };

/* From these lengths on, a put or a get moves as a matched message. */
enum { BULK_MIN = 32 * 1024, NETWORK_BULK_MIN = ORDER_DATA_MAX + 1 };

static inline Tag order_header(const Window *window, OrderKind kind, uint64_t word)
{
    return (Tag){window->plan.context + kind, word};
}

/* Each side starts its half of a bulk transfer in the order of the orders, so one tag suffices. */
static inline Tag bulk_tag(const Window *window, OrderKind kind)
{
    return (Tag){window->plan.context, kind};
}

/* The origin's side, in order.c. */

struct Access {
    OrderKind kind; /* ORDER_PUT, ORDER_GET or ORDER_UPDATE */
    Update update;
    Buffer place;              /* its base is an offset in the window */
    Buffer outgoing, incoming; /* either may be empty */
};

/* The longest stretch from `offset` on that is within `limit`, and splits no element of an update.
 */
static inline uint64_t next_length(const Access *access, uint64_t offset, uint64_t limit)
{
    uint64_t left = access->place.length - offset;
    if (left <= limit)
        return left;
    return access->kind == ORDER_UPDATE ? limit - limit % element_sizes[access->update.element]
                                        : limit;
}

/* How many outgoing bytes belong to a stretch. The last gets all that are left, which for a
 * compare-and-swap is more than its own length. */
static inline uint64_t outgoing_share(const Access *access, uint64_t offset, uint64_t length)
{
    uint64_t left = access->outgoing.length > offset ? access->outgoing.length - offset : 0;
    return left > length && offset + length < access->place.length ? length : left;
}

/* Sends the order for one stretch at once. */
void order_stretch(Window *window, Target *target, const Access *access, uint64_t offset,
                   uint64_t length, uint64_t ticket, bool is_errand);

/* Whether an order would leave at once. */
bool orders_have_room(const Window *window, const Target *target);

/* Returns the transfer, if the origin's buffers are still in use. */
Transfer *order_access(Window *window, Target *target, const Access *access);

typedef enum { SIGNAL_GRANTED, SIGNAL_DECLINED, SIGNAL_PENDING } Answer;

/* `answer` is NULL if the signal has none. It is SIGNAL_PENDING until the target has answered. */
void order_signal(Window *window, int rank, OrderKind kind, uint64_t argument, Answer *answer);
void order_await_answer(const Window *window, const Answer *answer);

typedef enum {
    ORDERS_SENT,      /* the origin's buffers are free, and no data lags behind its order */
    ORDERS_FOLLOWED,  /* as well, the caller's next signal will do as a confirmation */
    ORDERS_CONFIRMED, /* the target has served them */
} Finish;

/* Waits for the orders sent so far to one target, or to all if that is NULL. */
RmaResult orders_finish(Window *window, Target *target, Finish finish);

/* Has a rank on another host release a lock after it has served the orders sent so far. It waits
 * only for bulk data, and spares orders_finish a confirmation. */
void orders_unlock(Window *window, int rank, bool exclusive);

/* Has a neighbour serve orders from now on, even while it computes. */
void orders_summon(Window *window, Target *target);

void orders_mark_unconfirmed(Window *window, Target *target);

static inline bool target_is_busy(const Target *target)
{
    return !list_is_empty(&target->busy);
}

/* These three return false if the peer was not asked for any such thing. */
bool order_take_reply(int peer, uint64_t ticket, const void *data, uint64_t length);
bool order_take_answer(int peer, uint64_t ticket, bool agrees);

/* It comes before the reply or the bulk data, if the order had a ticket. */
bool order_take_refusal(Window *window, int peer, uint64_t ticket);

/* Errands, in errand.c. */

enum { ERRAND_MISSED = -1 };

/* Has a neighbour do an access that fits one order, or merely answer an
 * ORDER_CONFIRM. Returns about how many nanoseconds that took, or else that it never will. */
int64_t errand_run(Window *window, Target *target, const Access *access, int64_t patience);

static inline bool errand_was_found_late(const Window *window, uint64_t number)
{
    /* Relaxed: it is a hint. */
    return atomic_load_explicit(&window->desk->errand_found_late, memory_order_relaxed) == number;
}

bool errand_claim(Desk *origin, uint64_t number);
bool errand_take_reply(Window *window, const void *data, uint64_t length);

/* Whether an order of `size` bytes can be served with no harm to memory outside the window; in
 * order_check.c. Where it lies in the window is checked as it is served. */
bool order_is_sound(const Window *window, int peer, Tag header, const Order *order, size_t size);

/* The target's side, in serve.c. */

void serve_add_window(Window *window);
void serve_remove_window(Window *window);
void serve_unattended(Window *window); /* from now on, even while this rank computes */
void serve_on_demand(Window *window);  /* the same, once a neighbour has summoned it */
void serve_answer(const Window *window, int peer, uint64_t ticket, bool agrees);
