/* Events are fetched one at a time, so a handler may free any watch that it has forgotten. */
#include "events.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/fatal.h"

static int events = -1;

void events_watch(int descriptor, Watch *watch)
{
    events_choose(descriptor, watch, true, false);
}

void events_choose(int descriptor, Watch *watch, bool to_read, bool to_write)
{
    if (descriptor >= 0 && events < 0)
        events = epoll_create1(EPOLL_CLOEXEC);
    if ((descriptor < 0 || events < 0) && (to_read || to_write))
        fatal("mpiexec cannot open a descriptor: %m%s", descriptors_advice(errno));
    struct epoll_event event = {(to_read ? EPOLLIN : 0) | (to_write ? EPOLLOUT : 0),
                                {.ptr = watch}};
    if (!event.events)
        events_forget(descriptor);
    else if (epoll_ctl(events, EPOLL_CTL_ADD, descriptor, &event) &&
             (errno != EEXIST || epoll_ctl(events, EPOLL_CTL_MOD, descriptor, &event)))
        fatal("mpiexec cannot watch a descriptor: %s", strerror(errno));
}

void events_forget(int descriptor)
{
    epoll_ctl(events, EPOLL_CTL_DEL, descriptor, NULL);
}

void events_close(int *descriptor)
{
    if (*descriptor < 0)
        return;
    events_forget(*descriptor);
    close(*descriptor);
    *descriptor = -1;
}

void events_handle_next(int64_t deadline)
{
    int64_t left = deadline - clock_now();
    int timeout = left > 0 ? (int)(left / MILLISECOND) + 1 : 0;
    struct epoll_event event;
    if (epoll_wait(events, &event, 1, deadline ? timeout : -1) == 1) {
        Watch *watch = event.data.ptr;
        watch->on_ready(watch);
    }
}
