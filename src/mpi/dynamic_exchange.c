/* The exchange by which the roots of two groups get to know each other over a socket. It carries
 * only the introductions; all else goes through the core.
 *
 *   both ways          the root's address, which tells the other how widely its group must listen
 *   caller -> called   its group
 *   called -> caller   its group
 *   caller -> called   one byte, so a caller that has given up is never taken as connected
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/lock.h"
#include "mpi/bodies.h"
#include "mpi/dynamic.h"
#include "mpi/runtime.h"

enum { NAP_MILLISECONDS = 2, LARGEST_GROUP = 1 << 24 };

static const uint64_t introduction_mark = 0x64756e6c696e0001;

/* Goes ahead of a group's addresses. */
typedef struct {
    uint64_t mark, context, size;
} Introduction;

bool dynamic_await(struct pollfd *sockets, int count, int64_t deadline)
{
    for (;;) {
        int nap = core_progress(endpoint) ? 0 : NAP_MILLISECONDS;
        int ready = UNLOCKED(poll(sockets, (nfds_t)count, nap));
        if (ready > 0)
            return true;
        core_note_vain_look(endpoint, "a connection");
        if (deadline && clock_now() > deadline) {
            errno = ETIMEDOUT;
            return false;
        }
    }
}

static bool transfer(int socket, short direction, void *bytes, size_t length)
{
    for (char *next = bytes; length;) {
        dynamic_await(&(struct pollfd){socket, direction, 0}, 1, 0);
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
    uint64_t context;
    int size; /* of the other group */
    Address *addresses;
} Exchange;

static bool meet_root(Exchange *exchange)
{
    Address address;
    core_peer_address(endpoint, core_self(endpoint), &address);
    if (!transfer(exchange->socket, POLLOUT, &address, sizeof address) ||
        !transfer(exchange->socket, POLLIN, &address, sizeof address))
        return false;
    core_listen_for(endpoint, &address);
    return true;
}

static bool send_group(Exchange *exchange, const Group *group)
{
    Introduction mine = {introduction_mark, comm_draw_context(), group->peers.size};
    exchange->context ^= mine.context;
    group_have_listen(group);
    Address *addresses = group_addresses(group);
    bool is_sent = transfer(exchange->socket, POLLOUT, &mine, sizeof mine) &&
                   transfer(exchange->socket, POLLOUT, addresses, mine.size * sizeof *addresses);
    free(addresses);
    return is_sent;
}

static bool receive_group(Exchange *exchange)
{
    Introduction theirs;
    if (!transfer(exchange->socket, POLLIN, &theirs, sizeof theirs))
        return false;
    if (theirs.mark != introduction_mark || theirs.size < 1 || theirs.size > LARGEST_GROUP) {
        errno = EPROTO;
        return false;
    }
    exchange->context ^= theirs.context & -(uint64_t)CHANNELS;
    exchange->size = (int)theirs.size;
    exchange->addresses = allocate_zeroed(theirs.size, sizeof(Address));
    return transfer(exchange->socket, POLLIN, exchange->addresses, theirs.size * sizeof(Address));
}

static bool converse(Exchange *exchange, const Group *group, Side side)
{
    char confirmation = 'y';
    if (!meet_root(exchange))
        return false;
    if (side == SIDE_CALLED)
        return receive_group(exchange) && send_group(exchange, group) &&
               transfer(exchange->socket, POLLIN, &confirmation, 1);
    return send_group(exchange, group) && receive_group(exchange) &&
           (side == SIDE_EQUAL || transfer(exchange->socket, POLLOUT, &confirmation, 1));
}

static int get_acquainted(const Exchange *exchange, Group *group, Acquaintance *acquaintance)
{
    acquaintance->context = exchange->context;
    TRY(group_from_addresses(exchange->size, exchange->addresses, group->session,
                             &acquaintance->remote));
    if (group_count_common(group, acquaintance->remote))
        return fail(MPI_ERR_GROUP, "the two groups have members in common");
    return MPI_SUCCESS;
}

bool dynamic_exchange(int socket, Side side, Group *group, Acquaintance *acquaintance, int *error)
{
    Exchange exchange = {.socket = socket};
    bool has_met = converse(&exchange, group, side);
    if (has_met)
        *error = get_acquainted(&exchange, group, acquaintance);
    free(exchange.addresses);
    return has_met;
}

/* As the standard asks, a partner out of reach gives no communicator and no error. */
int mpi_comm_join(int fd, Comm **intercomm)
{
    Group *self = group_from_range(1, core_self(endpoint), 1, NULL);
    Acquaintance partner = {};
    int error = MPI_SUCCESS, refusal;
    *intercomm = NULL;
    if (fcntl(fd, F_GETFD) < 0 || !dynamic_exchange(fd, SIDE_EQUAL, self, &partner, &refusal))
        error = fail(MPI_ERR_OTHER, "cannot meet a partner over the descriptor %d: %s", fd,
                     strerror(errno));
    else if (!refusal)
        *intercomm =
            comm_create(self, partner.remote, partner.context, comm_self.object.errhandler);
    if (partner.remote)
        group_release(partner.remote);
    group_release(self);
    return error;
}
