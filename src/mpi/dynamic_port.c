/* Ports, and the exchange by which the roots of two groups get to know each other.
 *
 * A port is a local socket (job/local_socket.h), and its name "dunlin:HOST:NUMBER:SECRET". Anyone
 * on the host can see the number, so a caller must also show the secret. The socket carries only
 * the introductions; all else goes through the core.
 *
 *   caller -> port    the secret, and its group
 *   port -> caller    its group
 *   caller -> port    one byte, so a caller that has given up is never taken as connected
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/random.h"
#include "job/local_socket.h"
#include "mpi/bodies.h"
#include "mpi/dynamic.h"
#include "mpi/runtime.h"

#define PORT_FORMAT "dunlin:%s:%016" PRIx64 ":%016" PRIx64 "%016" PRIx64

enum { NAP_MILLISECONDS = 2, LARGEST_GROUP = 1 << 24 };

/* How long a caller may stay silent before its secret is known. */
static const int64_t patience = 5L * SECOND;
static const uint64_t introduction_mark = 0x64756e6c696e0001;

typedef struct {
    char host[HOST_NAME_MAX + 1];
    uint64_t number, secret[2];
} PortName;

typedef struct {
    List link;
    PortName name;
    int listener;
} Port;

/* Goes ahead of a group's addresses. */
typedef struct {
    uint64_t mark, context, size;
} Introduction;

static List ports = {&ports, &ports};

/* Waiting on sockets. This process keeps up with its messages meanwhile, and other threads may run.
 * A `deadline` of 0 is none. */

static bool await_socket(int socket, short event, int64_t deadline)
{
    for (;;) {
        int nap = core_progress(endpoint) ? 0 : NAP_MILLISECONDS;
        unsigned holds = lock_suspend();
        int ready = poll(&(struct pollfd){socket, event, 0}, 1, nap);
        lock_resume(holds);
        if (ready > 0)
            return true;
        if (deadline && clock_now() > deadline) {
            errno = ETIMEDOUT;
            return false;
        }
    }
}

static bool transfer(int socket, short direction, void *bytes, size_t length, int64_t deadline)
{
    for (char *next = bytes; length;) {
        if (!await_socket(socket, direction, deadline))
            return false;
        ssize_t moved = direction == POLLIN
                            ? recv(socket, next, length, MSG_DONTWAIT)
                            : send(socket, next, length, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (moved == 0)
            errno = ECONNRESET;
        if (moved > 0) {
            next += moved;
            length -= (size_t)moved;
        } else if (errno != EAGAIN && errno != EINTR) {
            return false;
        }
    }
    return true;
}

/* Introductions. Each side draws half of the context. */

typedef struct {
    int socket;
    int64_t deadline;
    uint64_t context;
    int size; /* of the other group */
    Address *addresses;
} Exchange;

static bool send_group(Exchange *exchange, const Group *group)
{
    Introduction mine = {introduction_mark, comm_draw_context(), group->peers.size};
    exchange->context ^= mine.context;
    Address *addresses = group_addresses(group);
    bool is_sent = transfer(exchange->socket, POLLOUT, &mine, sizeof mine, exchange->deadline) &&
                   transfer(exchange->socket, POLLOUT, addresses, mine.size * sizeof *addresses,
                            exchange->deadline);
    free(addresses);
    return is_sent;
}

static bool receive_group(Exchange *exchange)
{
    Introduction theirs;
    if (!transfer(exchange->socket, POLLIN, &theirs, sizeof theirs, exchange->deadline))
        return false;
    if (theirs.mark != introduction_mark || theirs.size < 1 || theirs.size > LARGEST_GROUP) {
        errno = EPROTO;
        return false;
    }
    exchange->context ^= theirs.context & -(uint64_t)CHANNELS;
    exchange->size = (int)theirs.size;
    exchange->addresses = allocate_zeroed(theirs.size, sizeof(Address));
    return transfer(exchange->socket, POLLIN, exchange->addresses, theirs.size * sizeof(Address),
                    0);
}

/* Ends an exchange that went well. */
static int get_acquainted(Exchange *exchange, Group *group, Acquaintance *acquaintance)
{
    acquaintance->context = exchange->context;
    int error = group_from_addresses(exchange->size, exchange->addresses, group->session,
                                     &acquaintance->remote);
    free(exchange->addresses);
    if (!error && group_count_common(group, acquaintance->remote))
        return fail(MPI_ERR_GROUP, "the two groups have members in common");
    return error;
}

/* Ports. */

static int read_port_name(const char *text, PortName *name)
{
    TRY(check_pointer(text, "port_name"));
    int length = 0;
    sscanf(text, " dunlin:%64[^:]:%16" SCNx64 ":%16" SCNx64 "%16" SCNx64 " %n", name->host,
           &name->number, &name->secret[0], &name->secret[1], &length);
    if (!length || text[length])
        return fail(MPI_ERR_PORT, "\"%.80s\" is not a name that Dunlin's MPI_Open_port gave", text);
    return MPI_SUCCESS;
}

static int open_socket(int (*open_named)(const char *), const PortName *name)
{
    char text[32];
    snprintf(text, sizeof text, "port/%016" PRIx64, name->number);
    return open_named(text);
}

/* Takes the same time wherever they differ. */
static bool is_same_secret(const uint64_t *first, const uint64_t *second)
{
    return ((first[0] ^ second[0]) | (first[1] ^ second[1])) == 0;
}

static int find_port(const char *text, Port **port)
{
    PortName name;
    TRY(read_port_name(text, &name));
    LIST_FOR_EACH (node, &ports) {
        *port = CONTAINER_OF(node, Port, link);
        if ((*port)->name.number == name.number)
            return MPI_SUCCESS;
    }
    return fail(MPI_ERR_PORT, "the port %016" PRIx64 " is not open in this process", name.number);
}

/* Callers that are still queued get an error, and so does a thread that is accepting. */
static void close_port(Port *port)
{
    shutdown(port->listener, SHUT_RDWR);
    close(port->listener);
    list_remove(&port->link);
    free(port);
}

static void close_all_ports(void)
{
    LIST_FOR_EACH (node, &ports)
        close_port(CONTAINER_OF(node, Port, link));
}

int mpi_open_port(Info *info, char *port_name)
{
    (void)info;
    PortName name = {.number = random_bits(), .secret = {random_bits(), random_bits()}};
    gethostname(name.host, sizeof name.host - 1);
    int listener = open_socket(local_socket_listen, &name);
    if (listener < 0)
        return fail(MPI_ERR_OTHER, "cannot open a port: %s", strerror(errno));
    Port *port = allocate(sizeof *port);
    *port = (Port){.name = name, .listener = listener};
    list_append(&ports, &port->link);
    runtime_on_stop(close_all_ports);
    snprintf(port_name, MPI_MAX_PORT_NAME, PORT_FORMAT, *name.host ? name.host : "localhost",
             name.number, name.secret[0], name.secret[1]);
    return MPI_SUCCESS;
}

int mpi_close_port(const char *port_name)
{
    Port *port;
    TRY(find_port(port_name, &port));
    close_port(port);
    return MPI_SUCCESS;
}

static bool admit(Exchange *exchange, const PortName *name, const Group *group)
{
    uint64_t secret[2];
    char confirmation;
    return transfer(exchange->socket, POLLIN, secret, sizeof secret, clock_now() + patience) &&
           is_same_secret(secret, name->secret) && receive_group(exchange) &&
           send_group(exchange, group) && transfer(exchange->socket, POLLIN, &confirmation, 1, 0);
}

int port_accept(const char *port_name, Group *group, Acquaintance *acquaintance)
{
    for (;;) {
        /* Another thread may close the port whenever this one waits. */
        Port *port;
        TRY(find_port(port_name, &port));
        PortName name = port->name;
        Exchange exchange = {.socket = local_socket_accept(port->listener)};
        if (exchange.socket < 0 && errno != EAGAIN && errno != EACCES && errno != ECONNABORTED)
            return fail(MPI_ERR_OTHER, "cannot accept at the port: %s", strerror(errno));
        if (exchange.socket < 0) {
            await_socket(port->listener, POLLIN, clock_now());
            continue;
        }
        bool is_admitted = admit(&exchange, &name, group);
        close(exchange.socket);
        if (is_admitted)
            return get_acquainted(&exchange, group, acquaintance);
        free(exchange.addresses);
    }
}

int port_connect(const char *port_name, Group *group, int64_t timeout, Acquaintance *acquaintance)
{
    PortName name;
    TRY(read_port_name(port_name, &name));
    Exchange exchange = {.deadline = timeout ? clock_now() + timeout : 0};
    exchange.socket = open_socket(local_socket_connect, &name);
    if (exchange.socket < 0)
        return fail(MPI_ERR_PORT,
                    "cannot reach the port %016" PRIx64 " of %s (%s); it must be open, on this "
                    "host and the same user's",
                    name.number, name.host, strerror(errno));
    bool is_admitted = transfer(exchange.socket, POLLOUT, name.secret, sizeof name.secret, 0) &&
                       send_group(&exchange, group) && receive_group(&exchange) &&
                       transfer(exchange.socket, POLLOUT, "y", 1, 0);
    int reason = errno;
    close(exchange.socket);
    if (is_admitted)
        return get_acquainted(&exchange, group, acquaintance);
    free(exchange.addresses);
    return fail(MPI_ERR_PORT, "the port %016" PRIx64 " %s", name.number,
                reason == ETIMEDOUT ? "did not accept within the timeout"
                                    : "was closed, or its name is not as it was given");
}

/* As the standard asks, a partner out of reach gives no communicator and no error. */
int mpi_comm_join(int fd, Comm **intercomm)
{
    Group *self = group_from_range(1, core_self(endpoint), 1, NULL);
    Exchange exchange = {.socket = fd};
    Acquaintance partner = {0};
    int error = MPI_SUCCESS;
    *intercomm = NULL;
    if (fcntl(fd, F_GETFD) < 0 || !send_group(&exchange, self) || !receive_group(&exchange)) {
        error = fail(MPI_ERR_OTHER, "cannot meet a partner over the descriptor %d: %s", fd,
                     strerror(errno));
        free(exchange.addresses);
    } else if (get_acquainted(&exchange, self, &partner) == MPI_SUCCESS) {
        *intercomm =
            comm_create(self, partner.remote, partner.context, comm_self.object.errhandler);
    }
    if (partner.remote)
        group_release(partner.remote);
    group_release(self);
    return error;
}
