/* A socket's low-water mark keeps it silent until a whole greeting, or its end, has arrived. */
#include "base/door.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fatal.h"

/* A flood of strangers must not keep the caller from its other work. */
enum { STEPS_FOR_EACH_CALL = 32 };

void descriptors_raise_limit(void)
{
    struct rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur == limit.rlim_max ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}))
        fatal("all %ju file descriptors are in use, and each connection needs one; raise ulimit -n",
              (uintmax_t)limit.rlim_cur);
}

static void watch(const Door *door, int socket)
{
    if (epoll_ctl(door->events, EPOLL_CTL_ADD, socket,
                  &(struct epoll_event){EPOLLIN, {.fd = socket}}))
        fatal("cannot watch a socket: %m");
}

void door_open(Door *door, int listener, int greeting_length)
{
    *door = (Door){epoll_create1(EPOLL_CLOEXEC), listener, greeting_length, {}, 0};
    if (door->events < 0)
        fatal("cannot watch sockets: %m");
    watch(door, listener);
}

void door_close(Door *door)
{
    for (int index = 0; index < door->waiting_count; index++)
        close(door->waiting[index]);
    shutdown(door->listener, SHUT_RDWR);
    close(door->listener);
    close(door->events);
}

static void set_low_water(int socket, int bytes)
{
    setsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
}

static void forget(Door *door, int socket)
{
    int kept = 0;
    for (int index = 0; index < door->waiting_count; index++)
        if (door->waiting[index] != socket)
            door->waiting[kept++] = door->waiting[index];
    door->waiting_count = kept;
    epoll_ctl(door->events, EPOLL_CTL_DEL, socket, NULL);
}

static void dismiss_oldest(Door *door)
{
    int oldest = door->waiting[0];
    forget(door, oldest);
    close(oldest);
}

static void let_wait(Door *door)
{
    int socket = accept4(door->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    bool is_exhausted = socket < 0 && errno == EMFILE;
    if (door->waiting_count == DOOR_WAITING_MAX || (is_exhausted && door->waiting_count))
        dismiss_oldest(door);
    else if (is_exhausted)
        descriptors_raise_limit();
    if (socket < 0)
        return;
    set_low_water(socket, door->greeting_length);
    door->waiting[door->waiting_count++] = socket;
    watch(door, socket);
}

int door_admit(Door *door, void *greeting)
{
    struct epoll_event event;
    for (int step = 0; step < STEPS_FOR_EACH_CALL && epoll_wait(door->events, &event, 1, 0) == 1;
         step++) {
        int socket = event.data.fd;
        if (socket == door->listener) {
            let_wait(door);
            continue;
        }
        forget(door, socket);
        if (recv(socket, greeting, (size_t)door->greeting_length, 0) == door->greeting_length) {
            set_low_water(socket, 1);
            return socket;
        }
        close(socket);
    }
    return -1;
}
