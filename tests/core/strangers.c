/* Callers that say nothing, too little or nonsense get nothing, and the job's own still get in. A
 * burst of sends then arrives although its sender makes no further call.
 */
/* ranks: 2 */
/* threaded */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/door.h"
#include "core/network.h"
#include "support/messages.h"

enum { STRANGERS = 3 * DOOR_WAITING_MAX, BURST = 100, BURSTS = 50 };

static Endpoint *endpoint;
static uint64_t seed = 1;

static int call(size_t length)
{
    const Whereabouts *listener = &endpoint->network->name.tcp.whereabouts;
    int socket = interfaces_dial(listener->addresses[0], listener->port);
    CHECK_EQUAL(poll(&(struct pollfd){socket, POLLOUT, 0}, 1, -1), 1);
    unsigned char noise[256];
    for (size_t i = 0; i < length; i++)
        noise[i] = (unsigned char)random_below(&seed, 256);
    CHECK_EQUAL(send(socket, noise, length, 0), length);
    return socket;
}

static void expect_dismissal(int socket)
{
    while (!poll(&(struct pollfd){socket, POLLIN, 0}, 1, 0))
        dunlin_progress(endpoint);
    char byte;
    CHECK(recv(socket, &byte, 1, 0) < 1);
    close(socket);
}

static void move(int from, uint64_t *value)
{
    dunlin_request *request;
    if (dunlin_self(endpoint) == from)
        dunlin_send(endpoint, !from, (Tag){0, 0}, value, sizeof *value, &request);
    else
        dunlin_receive(endpoint, (dunlin_selector){from, {0, 0}, {0, 0}}, value, sizeof *value,
                       &request);
    CHECK_EQUAL(dunlin_wait(endpoint, request, NULL), DUNLIN_OK);
}

/* The sender waits for a signal, outside the library. Many punctual bursts come between the two
 * that it leaves, since such a program gets no alarm. */
static void check_bursts(pid_t sender)
{
    sigset_t arrived;
    sigemptyset(&arrived);
    sigaddset(&arrived, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &arrived, NULL);
    static uint64_t values[BURST];
    for (int burst = 0; burst <= BURSTS; burst++) {
        dunlin_request *requests[BURST];
        for (uint64_t i = 0; i < BURST; i++) {
            values[i] = dunlin_self(endpoint) ? 0 : i;
            if (dunlin_self(endpoint))
                move(0, &values[i]);
            else
                dunlin_send(endpoint, 1, (Tag){0, 0}, &values[i], sizeof *values, &requests[i]);
            CHECK_EQUAL(values[i], i);
        }
        if (burst % BURSTS == 0)
            CHECK(!(dunlin_self(endpoint) ? kill(sender, SIGUSR1) : sigwait(&arrived, &(int){})));
        for (int i = 0; !dunlin_self(endpoint) && i < BURST; i++)
            CHECK_EQUAL(dunlin_wait(endpoint, requests[i], NULL), DUNLIN_OK);
        move(1, values);
    }
}

int main(void)
{
    setenv("DUNLIN_TRANSPORTS", "tcp", true);
    endpoint = dunlin_open();
    int silent[STRANGERS];
    for (int i = 0; i < STRANGERS; i++) {
        silent[i] = call(random_below(&seed, 3) * 7);
        expect_dismissal(call(64 + random_below(&seed, 192)));
    }
    uint64_t sender = (uint64_t)getpid();
    move(0, &sender);
    CHECK_EQUAL(dunlin_peer_count(endpoint), 2);
    check_bursts((pid_t)sender);
    expect_dismissal(silent[0]);
    dunlin_close(endpoint);
    return 0;
}
