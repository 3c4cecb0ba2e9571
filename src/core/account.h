/* A thread that has waited long gives an account of what it waits for, twice a second.
 *
 * Nothing is recorded when a wait begins. Instead the waiter is asked once it has slept for a
 * while, and the code around it, which has the facts at hand, answers with core_awaits_*.
 */
#pragma once

#include "base/clock.h"
#include "core/core.h"

enum { ACCOUNT_EVERY = 500 * MILLISECOND };

typedef enum { AWAITS_OTHER, AWAITS_MESSAGE, AWAITS_RECEIVE } Awaits;

typedef struct {
    int64_t since; /* when anything last happened; 0 if the thread polls, or waits for a socket */
    int *peers;    /* from whom it needs something; they may repeat, and ANY_PEER is one */
    int peer_count;
    int operations; /* how many it waits for; the next three describe the first */
    Awaits awaits;
    Pattern pattern;   /* of a send too; otherwise only `tag.high`, the context, may be known */
    uint64_t length;   /* of a send */
    bool is_throttled; /* flow control holds back one of the sends */
    const char *thing; /* what else it waits for, or NULL */
    uint64_t token;    /* stands for a lock that it wants, or 0 */
} Account;

/* Gets each account, on the thread that gives it. It may let go of the lock. */
typedef void Witness(const Account *account);

void core_set_witness(Endpoint *endpoint, Witness *witness);

/* CORE_WAIT_UNTIL, with a statement that tells what the wait is for. Only a step that has not ended
 * the wait is followed by more than the condition. */
#define CORE_WAIT_FOR(endpoint, condition, telling)                                                \
    do {                                                                                           \
        core_push(endpoint);                                                                       \
        if (condition)                                                                             \
            break;                                                                                 \
        for (Waiter waiter_ = {}; core_wait_step(endpoint, &waiter_), !(condition);) {             \
            if (UNLIKELY(waiter_.is_asked)) {                                                      \
                telling;                                                                           \
                core_give_account(endpoint, &waiter_);                                             \
            }                                                                                      \
        }                                                                                          \
    } while (0)

#define CORE_WAIT_FOR_OPERATION(endpoint, operation)                                               \
    CORE_WAIT_FOR(endpoint, operation_has_ended(operation),                                        \
                  core_awaits_operation(endpoint, operation))

COLD void core_awaits_operation(Endpoint *endpoint, const Operation *operation);
COLD void core_awaits_message(Endpoint *endpoint, Pattern pattern);
COLD void core_awaits_peer(Endpoint *endpoint, int peer);
COLD void core_awaits_thing(Endpoint *endpoint, const char *thing, uint64_t context);
COLD void core_awaits_token(Endpoint *endpoint, uint64_t token);

/* Passes on what has been told, and may let go of the lock. The next step does not sleep. If
 * nothing was told, the sends that wait for a receive stand in. */
COLD void core_give_account(Endpoint *endpoint, Waiter *waiter);

/* The same for one that has found nothing once more, but has no Waiter: it may be waiting for
 * anything. Only a run of such calls is passed on. `thing` may be NULL. */
COLD void core_note_vain_look(Endpoint *endpoint, const char *thing);

/* Whether nothing more will happen here or because of this endpoint, unless a program makes a call
 * or a packet arrives. `*history` changes whenever the helper has done anything. */
bool core_is_at_rest(Endpoint *endpoint, uint64_t *history);
