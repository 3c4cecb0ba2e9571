/* Ports. A port is a door (base/door.h), and its name "dunlin:SECRET:STACK:NUMBER:ADDRESS,ADDRESS".
 * A caller tries all the addresses at once, and goes on where it is first welcomed.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/door.h"
#include "base/interfaces.h"
#include "base/random.h"
#include "base/settings.h"
#include "mpi/bodies.h"
#include "mpi/dynamic.h"
#include "mpi/runtime.h"

/* The smaller of the two ABIs' limits, so that a name suits programs of both. */
enum { PORT_NAME_MAX = 256 };

/* How long it may take until any address answers, even if only to have the caller wait. */
static const int64_t patience = 20L * SECOND;

typedef struct {
    Secret secret;
    Whereabouts whereabouts;
} PortName;

typedef struct {
    List link;
    PortName name;
    Door door;
} Port;

static List ports = {&ports, &ports};

/* As many addresses as there is room for. */
static void write_port_name(const PortName *name, char *text)
{
    const Whereabouts *whereabouts = &name->whereabouts;
    size_t length = (size_t)snprintf(
        text, PORT_NAME_MAX, "dunlin:%016" PRIx64 "%016" PRIx64 ":%016" PRIx64 ":%d",
        name->secret.words[0], name->secret.words[1], whereabouts->stack, whereabouts->port);
    for (int index = 0; index < whereabouts->count; index++) {
        IpText address = ip_text(whereabouts->addresses[index]);
        if (length + strlen(address.text) + 1 < PORT_NAME_MAX)
            length += (size_t)snprintf(text + length, PORT_NAME_MAX - length, "%c%s",
                                       index ? ',' : ':', address.text);
    }
}

static int read_port_name(const char *text, PortName *name)
{
    TRY(check_pointer(text, "port_name"));
    *name = (PortName){};
    Whereabouts *whereabouts = &name->whereabouts;
    int length = 0;
    sscanf(text, " dunlin:%16" SCNx64 "%16" SCNx64 ":%16" SCNx64 ":%5" SCNu16 ":%n",
           &name->secret.words[0], &name->secret.words[1], &whereabouts->stack, &whereabouts->port,
           &length);
    bool is_sound = length;
    const char *rest = text + length;
    for (SettingItem item; is_sound && setting_next_item(&rest, &item);)
        is_sound = whereabouts->count < ADDRESSES_MAX &&
                   ip_read(item.text, &whereabouts->addresses[whereabouts->count++]);
    if (!is_sound || !whereabouts->count)
        return fail(MPI_ERR_PORT, "\"%.80s\" is not a name that Dunlin's MPI_Open_port gave", text);
    return MPI_SUCCESS;
}

static int find_port(const char *text, Port **port)
{
    PortName name;
    TRY(read_port_name(text, &name));
    LIST_FOR_EACH (node, &ports) {
        *port = CONTAINER_OF(node, Port, link);
        if (!memcmp(&(*port)->name.secret, &name.secret, sizeof name.secret))
            return MPI_SUCCESS;
    }
    return fail(MPI_ERR_PORT, "the port %d is not open in this process", name.whereabouts.port);
}

/* Callers that are still queued get an error, and so does a thread that is accepting. */
static void close_port(Port *port)
{
    door_close(&port->door);
    list_remove(&port->link);
    free(port);
}

static void close_all_ports(void)
{
    LIST_FOR_EACH (node, &ports)
        close_port(CONTAINER_OF(node, Port, link));
}

int port_open(bool this_host_only, char *port_name)
{
    PortName name = {.secret = {{random_bits(), random_bits()}}};
    int listener = interfaces_listen(this_host_only, &name.whereabouts);
    if (listener < 0)
        return fail(MPI_ERR_OTHER, "cannot open a port: %s", strerror(errno));
    Port *port = allocate(sizeof *port);
    port->name = name;
    door_open(&port->door, listener, name.secret);
    list_append(&ports, &port->link);
    runtime_on_stop(close_all_ports);
    write_port_name(&name, port_name);
    return MPI_SUCCESS;
}

int mpi_open_port(Info *info, char *port_name)
{
    (void)info;
    return port_open(false, port_name);
}

int mpi_close_port(const char *port_name)
{
    Port *port;
    TRY(find_port(port_name, &port));
    close_port(port);
    return MPI_SUCCESS;
}

int port_accept(const char *port_name, Group *group, Acquaintance *acquaintance)
{
    for (;;) {
        /* Another thread may close the port whenever this one waits. */
        Port *port;
        TRY(find_port(port_name, &port));
        Visit visit;
        int socket = door_admit(&port->door, &visit), error;
        if (socket < 0) {
            dynamic_await(&(struct pollfd){port->door.events, POLLIN, 0}, 1, clock_now());
            continue;
        }
        bool has_met = door_welcome(socket, &visit) &&
                       dynamic_exchange(socket, SIDE_CALLED, group, acquaintance, &error);
        close(socket);
        if (has_met)
            return error;
    }
}

/* Takes one call a step further. Returns whether the port has answered on it. */
static bool advance_call(struct pollfd *call, const PortName *name, IpAddress address)
{
    Visit visit = {name->secret, address, {}};
    if (call->events == POLLOUT && !door_greet(call->fd, &visit)) {
        call->events = POLLIN;
        return false;
    }
    if (call->events == POLLIN && !door_hear_welcome(call->fd, &visit))
        return true;
    close(call->fd);
    call->fd = -1;
    return false;
}

/* Returns a socket on which the port has answered, or -1 with errno set. */
static int call_port(const PortName *name, int64_t deadline)
{
    const Whereabouts *whereabouts = &name->whereabouts;
    struct pollfd calls[ADDRESSES_MAX];
    int count = whereabouts->count, answered = -1, cause = ECONNREFUSED;
    int64_t unreachable_at = clock_now() + patience;
    for (int index = 0; index < count; index++)
        calls[index] =
            (struct pollfd){interfaces_may_reach(whereabouts, index)
                                ? interfaces_dial(whereabouts->addresses[index], whereabouts->port)
                                : -1,
                            POLLOUT, 0};
    while (answered < 0) {
        int events = 0;
        for (int index = 0; index < count; index++)
            events |= calls[index].fd < 0 ? 0 : calls[index].events;
        if (!events || (!(events & POLLIN) && clock_now() > unreachable_at))
            break;
        if (!dynamic_await(calls, count, clock_now()) && deadline && clock_now() > deadline) {
            cause = ETIMEDOUT;
            break;
        }
        for (int index = 0; index < count && answered < 0; index++)
            if (calls[index].revents &&
                advance_call(&calls[index], name, whereabouts->addresses[index]))
                answered = calls[index].fd;
    }
    for (int index = 0; index < count; index++)
        if (calls[index].fd >= 0 && calls[index].fd != answered)
            close(calls[index].fd);
    errno = cause;
    return answered;
}

int port_connect(const char *port_name, Group *group, int64_t timeout, Acquaintance *acquaintance)
{
    PortName name;
    TRY(read_port_name(port_name, &name));
    int socket = call_port(&name, timeout ? clock_now() + timeout : 0), error;
    bool is_late = socket < 0 && errno == ETIMEDOUT;
    bool has_met =
        socket >= 0 && dynamic_exchange(socket, SIDE_CALLER, group, acquaintance, &error);
    if (socket >= 0)
        close(socket);
    if (has_met)
        return error;
    return fail(MPI_ERR_PORT, "the port %d at %s%s %s", name.whereabouts.port,
                ip_text(name.whereabouts.addresses[0]).text,
                name.whereabouts.count > 1 ? " and its other addresses" : "",
                is_late ? "did not accept within the timeout"
                        : "is closed or out of reach, or its name is not as it was given");
}
