/* The sentry. A thread that sleeps on shared memory cannot wait for sockets too, so this one does.
 * It touches nothing that the library's lock guards, and no packet wakes it unless it is armed.
 */
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "link/tcp/rail.h"

static void *run(void *argument)
{
    TcpLink *link = argument;
    Sentry *sentry = &link->sentry;
    prctl(PR_SET_NAME, "dunlin-sentry", 0, 0, 0);
    while (!atomic_load_explicit(&sentry->stopping, memory_order_relaxed)) {
        struct epoll_event event;
        uint64_t expiries;
        if (epoll_wait(sentry->events, &event, 1, TICK / MILLISECOND + 1) < 1) {
            if (atomic_load_explicit(&sentry->wants_ticks, memory_order_relaxed))
                link_neglected(link);
        } else if (event.data.fd != sentry->timer) {
            link_stirred(link);
        } else if (read(sentry->timer, &expiries, sizeof expiries) > 0) {
            link_neglected(link);
        }
    }
    return NULL;
}

static int watch(const Sentry *sentry, int operation, int source, uint32_t events)
{
    return epoll_ctl(sentry->events, operation, source,
                     &(struct epoll_event){events, {.fd = source}});
}

void tcp_start_sentry(TcpLink *link)
{
    Sentry *sentry = &link->sentry;
    if (sentry->started)
        return;
    sentry->events = epoll_create1(EPOLL_CLOEXEC);
    sentry->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (sentry->events < 0 || sentry->timer < 0 ||
        watch(sentry, EPOLL_CTL_ADD, sentry->timer, EPOLLIN) ||
        watch(sentry, EPOLL_CTL_ADD, link->events, EPOLLONESHOT))
        fatal("cannot watch sockets: %m");
    sentry->thread = thread_start(run, link);
    sentry->started = true;
}

void tcp_arm(TcpLink *link)
{
    tcp_start_sentry(link);
    watch(&link->sentry, EPOLL_CTL_MOD, link->events, EPOLLIN | EPOLLONESHOT);
}

static void set_timer(const Sentry *sentry, int64_t nanoseconds)
{
    timerfd_settime(sentry->timer, 0, &(struct itimerspec){.it_value = clock_timespec(nanoseconds)},
                    NULL);
}

void tcp_set_alarm(TcpLink *link, int64_t nanoseconds)
{
    tcp_start_sentry(link);
    set_timer(&link->sentry, nanoseconds);
}

void sentry_stop(Sentry *sentry)
{
    if (!sentry->started)
        return;
    atomic_store_explicit(&sentry->stopping, true, memory_order_relaxed);
    set_timer(sentry, 1);
    pthread_join(sentry->thread, NULL);
    close(sentry->events);
    close(sentry->timer);
}
