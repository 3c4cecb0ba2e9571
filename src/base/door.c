/* A socket's low-water mark keeps it silent until a whole greeting or welcome, or its end, has
 * arrived. Callers wait aside until then, and when too many wait, the oldest goes.
 */
#include "base/door.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/fatal.h"

/* A flood of strangers must not keep the caller from its other work. */
enum { STEPS_FOR_EACH_CALL = 32 };

/* It differs between versions of the protocols, and so do all proofs. */
constexpr uint64_t PROTOCOL = 2;

typedef struct {
    Claim claim;
    uint64_t proof;
} Greeting;

typedef enum { PROOF_OF_CALLER, PROOF_OF_DOOR } Proof;

static uint64_t prove(Proof proof, const Visit *visit)
{
    uint64_t words[] = {PROTOCOL << 1 | proof, visit->address.words[0], visit->address.words[1],
                        visit->claim.caller,   visit->claim.path,       visit->claim.detail};
    return siphash(visit->secret, words, COUNT_OF(words));
}

static void watch(const Door *door, int socket)
{
    if (epoll_ctl(door->events, EPOLL_CTL_ADD, socket,
                  &(struct epoll_event){EPOLLIN, {.fd = socket}}))
        fatal("cannot watch a socket: %m");
}

void door_open(Door *door, int listener, Secret secret)
{
    descriptors_make_room();
    *door = (Door){epoll_create1(EPOLL_CLOEXEC), listener, secret, {}, 0};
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
    descriptors_shield_streams();
    int socket = accept4(door->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    bool is_exhausted = socket < 0 && errno == EMFILE;
    if (door->waiting_count == DOOR_WAITING_MAX || (is_exhausted && door->waiting_count))
        dismiss_oldest(door);
    else if (is_exhausted)
        descriptors_make_room();
    if (socket < 0)
        return;
    set_low_water(socket, sizeof(Greeting));
    door->waiting[door->waiting_count++] = socket;
    watch(door, socket);
}

/* These two return as door_greet does. On a connection that has failed, they give the cause. */
static int send_whole(int socket, const void *bytes, ssize_t length)
{
    ssize_t sent = send(socket, bytes, (size_t)length, MSG_NOSIGNAL);
    return sent == length ? 0 : sent < 0 ? errno : ENOBUFS;
}

static int receive_whole(int socket, void *bytes, ssize_t length)
{
    ssize_t got = recv(socket, bytes, (size_t)length, 0);
    if (got != length)
        return got < 0 ? errno : ECONNRESET;
    set_low_water(socket, 1);
    return 0;
}

static bool hear_greeting(const Door *door, int socket, Visit *visit)
{
    Greeting greeting;
    if (receive_whole(socket, &greeting, sizeof greeting))
        return false;
    *visit = (Visit){door->secret, interfaces_address_of(socket), greeting.claim};
    return greeting.proof == prove(PROOF_OF_CALLER, visit);
}

int door_admit(Door *door, Visit *visit)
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
        if (hear_greeting(door, socket, visit))
            return socket;
        close(socket);
    }
    return -1;
}

bool door_welcome(int socket, const Visit *visit)
{
    uint64_t proof = prove(PROOF_OF_DOOR, visit);
    return !send_whole(socket, &proof, sizeof proof);
}

int door_greet(int socket, const Visit *visit)
{
    set_low_water(socket, sizeof(uint64_t));
    return send_whole(socket, &(Greeting){visit->claim, prove(PROOF_OF_CALLER, visit)},
                      sizeof(Greeting));
}

int door_hear_welcome(int socket, const Visit *visit)
{
    uint64_t proof;
    int error = receive_whole(socket, &proof, sizeof proof);
    return error || proof == prove(PROOF_OF_DOOR, visit) ? error : ECONNREFUSED;
}
