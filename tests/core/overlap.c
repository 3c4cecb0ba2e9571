/* Transfers finish while one side makes no call. That side waits on a word of shared memory that
 * the other sets when it is done, so a missing guarantee is a hang and no timing is involved.
 */
/* ranks: 2 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */
/* threaded */
#include <dunlin.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/lock.h"
#include "memory/shared.h"
#include "support/messages.h"

enum { SENDER, RECEIVER, MOST = 3000, LONG = 1 << 20 };

typedef struct {
    int count;
    uint64_t length;
    int source;
    bool distinct_tags, after_short_message;
} Case;

static dunlin_endpoint *endpoint;
static atomic_int *arrivals;
static int self, meetings;

static void meet_outside_the_library(void)
{
    atomic_fetch_add(arrivals, 1);
    for (meetings++; atomic_load(arrivals) < 2 * meetings;)
        usleep(100);
}

static void move(int tag, void *bytes, uint64_t length)
{
    dunlin_request *request;
    if (self == SENDER)
        dunlin_send(endpoint, RECEIVER, (dunlin_tag){1, tag}, bytes, length, &request);
    else
        dunlin_receive(endpoint, (dunlin_selector){SENDER, {1, tag}, {0, 0}}, bytes, length,
                       &request);
    CHECK_EQUAL(dunlin_wait(endpoint, request, NULL), DUNLIN_OK);
}

static void run(Case what, int computing)
{
    static dunlin_request *requests[MOST];
    static unsigned char *buffers[MOST];
    if (self != computing)
        meet_outside_the_library();
    if (self == SENDER && what.after_short_message)
        move(1, NULL, 0);
    for (int i = 0; i < what.count; i++) {
        dunlin_tag tag = {0, what.distinct_tags ? i : 0};
        buffers[i] = self == SENDER ? message_make(i, what.length) : message_room(what.length);
        if (self == SENDER)
            dunlin_send(endpoint, RECEIVER, tag, buffers[i], what.length, &requests[i]);
        else
            dunlin_receive(endpoint, (dunlin_selector){what.source, tag, {0, 0}}, buffers[i],
                           what.length, &requests[i]);
    }
    if (self == computing) {
        meet_outside_the_library();
        meet_outside_the_library();
    }
    for (int i = 0; i < what.count; i++) {
        CHECK_EQUAL(dunlin_wait(endpoint, requests[i], NULL), DUNLIN_OK);
        if (self == SENDER)
            free(buffers[i]);
        else
            message_verify(buffers[i], what.length, i, what.length);
    }
    if (self != computing)
        meet_outside_the_library();
    if (self == RECEIVER && what.after_short_message)
        move(1, NULL, 0);
}

__attribute__((no_sanitize("thread"), noinline)) static int peek(const volatile unsigned char *byte)
{
    return *byte;
}

/* Neither side makes a call until the last byte is in place. */
static void check_both_computing(void)
{
    dunlin_request *request;
    unsigned char *bytes = self == SENDER ? message_make(7, LONG) : message_room(LONG);
    if (self == SENDER)
        dunlin_send(endpoint, RECEIVER, (dunlin_tag){0, 0}, bytes, LONG, &request);
    else
        dunlin_receive(endpoint, (dunlin_selector){.source = SENDER}, bytes, LONG, &request);
    while (self == RECEIVER && peek(&bytes[LONG - 1]) == UNTOUCHED)
        usleep(100);
    meet_outside_the_library();
    CHECK_EQUAL(dunlin_wait(endpoint, request, NULL), DUNLIN_OK);
    if (self == SENDER)
        free(bytes);
    else
        message_verify(bytes, LONG, 7, LONG);
}

/* The helper's first nudges come while the program holds the lock and does not poll. */
static void check_nudges_are_repeated(void)
{
    dunlin_request *request;
    unsigned char *bytes = self == SENDER ? message_make(8, LONG) : message_room(LONG);
    if (self == SENDER) {
        meet_outside_the_library();
        move(3, bytes, LONG);
        meet_outside_the_library();
        free(bytes);
        return;
    }
    dunlin_receive(endpoint, (dunlin_selector){DUNLIN_ANY_PEER, {1, 3}, {0, 0}}, bytes, LONG,
                   &request);
    for (int i = 0; i < 1000; i++)
        dunlin_progress(endpoint);
    lock_enter();
    meet_outside_the_library();
    usleep(20000);
    lock_leave();
    meet_outside_the_library();
    CHECK_EQUAL(dunlin_wait(endpoint, request, NULL), DUNLIN_OK);
    message_verify(bytes, LONG, 8, LONG);
}

/* A blocked rank sleeps, and a message wakes it. */
static void check_sleeping(void)
{
    uint64_t before = dunlin_counter_value(endpoint, DUNLIN_SLEEPS);
    meet_outside_the_library();
    if (self == SENDER)
        usleep(200000);
    move(2, NULL, 0);
    CHECK(self == SENDER || dunlin_counter_value(endpoint, DUNLIN_SLEEPS) > before);
}

int main(void)
{
    endpoint = dunlin_open();
    self = dunlin_self(endpoint);
    SharedName name;
    if (self == SENDER)
        arrivals = shared_create(sizeof *arrivals, &name);
    move(0, &name, sizeof name);
    if (self == RECEIVER)
        arrivals = shared_attach(&name);
    CHECK(arrivals);

    static const Case cases[] = {
        {1, LONG, SENDER, false, false},          {3, LONG, SENDER, true, false},
        {3, LONG, SENDER, false, false},          {1, LONG, SENDER, false, true},
        {2, LONG, DUNLIN_ANY_PEER, false, false}, {100, 20000, SENDER, true, false},
        {MOST, 200, SENDER, false, false}, /* more than a lane holds */
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        run(cases[i], RECEIVER);
        run(cases[i], SENDER);
    }
    check_both_computing();
    check_nudges_are_repeated();
    check_sleeping();
    dunlin_close(endpoint);
    return 0;
}
