/* The sentry. A thread that sleeps on shared memory cannot wait for links too, so this one does.
 * It touches nothing that the library's lock guards, and no packet wakes it unless it is armed.
 */
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/thread.h"
#include "core/network.h"

static void call_helper(Network *network)
{
    shm_wake(network->endpoint->link.segment);
    helper_nudge(network->endpoint->board);
}

static bool wants_ticks(Network *network)
{
    bool any = false;
    FOR_EACH_LINK (link, network)
        any |= atomic_load_explicit(&(*link)->wants_ticks, memory_order_relaxed);
    return any;
}

static void *run(void *argument)
{
    Network *network = argument;
    Sentry *sentry = &network->sentry;
    prctl(PR_SET_NAME, "dunlin-sentry", 0, 0, 0);
    while (!atomic_load_explicit(&sentry->stopping, memory_order_relaxed)) {
        struct epoll_event event;
        uint64_t expiries;
        if (epoll_wait(sentry->events, &event, 1, TICK / MILLISECOND + 1) < 1) {
            if (wants_ticks(network))
                call_helper(network);
        } else if (event.data.ptr) {
            NetLink *link = event.data.ptr;
            atomic_store_explicit(&link->is_stirred, true, memory_order_relaxed);
            shm_wake(network->endpoint->link.segment);
        } else if (read(sentry->timer, &expiries, sizeof expiries) > 0) {
            call_helper(network);
        }
    }
    return NULL;
}

static void watch(const Sentry *sentry, int operation, int source, uint32_t events, NetLink *link)
{
    if (source >= 0 &&
        epoll_ctl(sentry->events, operation, source, &(struct epoll_event){events, {.ptr = link}}))
        fatal("cannot watch the network: %m");
}

void sentry_start(Network *network)
{
    Sentry *sentry = &network->sentry;
    if (sentry->started)
        return;
    descriptors_make_room();
    sentry->events = epoll_create1(EPOLL_CLOEXEC);
    descriptors_make_room();
    sentry->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (sentry->events < 0 || sentry->timer < 0)
        fatal("cannot watch the network: %m");
    watch(sentry, EPOLL_CTL_ADD, sentry->timer, EPOLLIN, NULL);
    FOR_EACH_LINK (link, network)
        watch(sentry, EPOLL_CTL_ADD, (*link)->events, EPOLLONESHOT, *link);
    sentry->thread = thread_start(run, network);
    sentry->started = true;
}

void sentry_watch(Network *network, NetLink *link)
{
    sentry_start(network);
    watch(&network->sentry, EPOLL_CTL_MOD, link->events, EPOLLIN | EPOLLONESHOT, link);
}

void sentry_set_alarm(Network *network, int64_t nanoseconds)
{
    sentry_start(network);
    timerfd_settime(network->sentry.timer, 0,
                    &(struct itimerspec){.it_value = clock_timespec(nanoseconds)}, NULL);
}

void sentry_stop(Network *network)
{
    Sentry *sentry = &network->sentry;
    if (!sentry->started)
        return;
    atomic_store_explicit(&sentry->stopping, true, memory_order_relaxed);
    sentry_set_alarm(network, 1);
    pthread_join(sentry->thread, NULL);
    close(sentry->events);
    close(sentry->timer);
    sentry->started = false;
}
