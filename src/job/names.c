/* There is no server and no file: a name is a listening local socket, at which a thread of the
 * publisher hands out the text. It is offered twice, to the publisher's job and to the whole host.
 * A launcher that may have ranks on other hosts keeps a copy for them.
 */
#include "job/names.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/hash.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/thread.h"
#include "job/job.h"
#include "job/launcher.h"
#include "job/local_socket.h"

typedef enum { SCOPE_JOB, SCOPE_HOST, SCOPES } Scope;

typedef struct {
    List link;
    char *name, *text;
    int listeners[SCOPES]; /* the host's is -1 if another job was first */
    pthread_t thread;
} Offer;

static List offers = {&offers, &offers};

/* Spawned ranks share their parents' launcher, so they count as the same job. */
static int open_socket(int (*open_named)(const char *), Scope scope, const char *name)
{
    pid_t job = job_join()->launcher ? job_join()->launcher : getpid();
    char socket_name[64];
    snprintf(socket_name, sizeof socket_name, "name/%d/%016" PRIx64, scope == SCOPE_JOB ? job : 0,
             hash_text(0, name));
    return open_named(socket_name);
}

/* Returns the answer, or NULL if it is a refusal or there is no launcher to ask. */
static const char *ask_launcher(const char *command, const char *name, const char *text)
{
    bool is_spread = job_join()->hosts > 1 && launcher_kind == LAUNCHER_OTHER;
    Wire *wire = launcher_kind == LAUNCHER_MPIEXEC || is_spread ? &launcher_wire : &deputy_wire;
    errno = 0;
    if (wire->socket < 0 || 2 * strlen(text) >= WIRE_VALUE_MAX)
        return NULL;
    char *port = wire_encode(text, strlen(text));
    wire_send(wire, "cmd=%s service=%016" PRIx64 "%s%s", command, hash_text(0, name),
              *port ? " port=" : "", port);
    free(port);
    const char *answer = wire_receive(wire, true);
    errno = answer ? EADDRINUSE : errno;
    return answer && wire_number(answer, "rc", 0) == 0 ? answer : NULL;
}

/* Runs until the job's listener is shut down. */
static void *hand_out(void *argument)
{
    const Offer *offer = argument;
    struct pollfd ready[SCOPES] = {{offer->listeners[SCOPE_JOB], POLLIN, 0},
                                   {offer->listeners[SCOPE_HOST], POLLIN, 0}};
    while (TEMP_FAILURE_RETRY(poll(ready, SCOPES, -1)) > 0 &&
           !(ready[SCOPE_JOB].revents & POLLHUP)) {
        for (Scope scope = 0; scope < SCOPES; scope++) {
            int asker = ready[scope].revents ? local_socket_accept(ready[scope].fd) : -1;
            if (asker < 0)
                continue;
            send(asker, offer->text, strlen(offer->text) + 1, MSG_NOSIGNAL | MSG_DONTWAIT);
            close(asker);
        }
    }
    return NULL;
}

bool names_publish(const char *name, const char *text)
{
    int listener = open_socket(local_socket_listen, SCOPE_JOB, name);
    if (listener < 0)
        return false;
    if (!ask_launcher("publish_name", name, text) && errno == EADDRINUSE) {
        close(listener);
        return false;
    }
    Offer *offer = allocate(sizeof *offer);
    *offer = (Offer){.name = copy_text(name),
                     .text = copy_text(text),
                     .listeners = {listener, open_socket(local_socket_listen, SCOPE_HOST, name)}};
    list_append(&offers, &offer->link);
    offer->thread = thread_start(hand_out, offer);
    pthread_setname_np(offer->thread, "dunlin-names");
    return true;
}

static void withdraw(Offer *offer)
{
    ask_launcher("unpublish_name", offer->name, "");
    shutdown(offer->listeners[SCOPE_JOB], SHUT_RDWR);
    pthread_join(offer->thread, NULL);
    for (Scope scope = 0; scope < SCOPES; scope++) {
        /* Shutting down also silences the copies that children of fork hold. */
        shutdown(offer->listeners[scope], SHUT_RDWR);
        close(offer->listeners[scope]);
    }
    list_remove(&offer->link);
    free(offer->name);
    free(offer->text);
    free(offer);
}

bool names_withdraw(const char *name, const char *text)
{
    LIST_FOR_EACH (node, &offers) {
        Offer *offer = CONTAINER_OF(node, Offer, link);
        if (strcmp(offer->name, name) == 0 && strcmp(offer->text, text) == 0) {
            withdraw(offer);
            return true;
        }
    }
    return false;
}

void names_withdraw_all(void)
{
    LIST_FOR_EACH (node, &offers)
        withdraw(CONTAINER_OF(node, Offer, link));
}

static bool ask_publisher(Scope scope, const char *name, char *text, size_t capacity)
{
    unsigned holds = lock_suspend();
    int publisher = open_socket(local_socket_connect, scope, name);
    ssize_t length = 0;
    if (publisher >= 0) {
        length = TEMP_FAILURE_RETRY(recv(publisher, text, capacity, MSG_WAITALL));
        close(publisher);
    }
    lock_resume(holds);
    return length > 0 && text[length - 1] == '\0';
}

bool names_look_up(const char *name, char *text, size_t capacity)
{
    const char *answer = ask_launcher("lookup_name", name, "");
    char *found = answer ? wire_decode_text(answer, "port", NULL) : NULL;
    bool fits = found && (size_t)snprintf(text, capacity, "%s", found) < capacity;
    free(found);
    return fits || ask_publisher(SCOPE_JOB, name, text, capacity) ||
           ask_publisher(SCOPE_HOST, name, text, capacity);
}
