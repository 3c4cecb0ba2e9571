/* Sending without a copy: the pages of a lent body go through a pipe into the socket.
 *
 * The kernel reads those pages until the peer has the bytes, so such a frame waits for a receipt.
 * The link has one pipe. While that holds bytes for a full socket, other rails copy.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "link/tcp/rail.h"

enum { PIPE_SIZE = 256 * 1024 };

void pipe_close(Pipe *pipe)
{
    if (pipe->is_open) {
        close(pipe->ends[0]);
        close(pipe->ends[1]);
    }
    *pipe = (Pipe){.is_refused = pipe->is_refused};
}

/* A user's pipes share a quota, and a small one would be slower than copying. A splice of
 * nothing shows whether seccomp allows the call. */
static bool pipe_open(Pipe *pipe)
{
    if (!pipe->is_open && !pipe->is_refused) {
        descriptors_shield_streams();
        pipe->is_open = !pipe2(pipe->ends, O_CLOEXEC | O_NONBLOCK);
        pipe->is_refused = !pipe->is_open || fcntl(pipe->ends[0], F_SETPIPE_SZ, PIPE_SIZE) < 0 ||
                           splice(pipe->ends[0], NULL, pipe->ends[1], NULL, 0, 0) < 0;
    }
    return !pipe->is_refused;
}

/* splice has no flag against SIGPIPE, which it may raise even when it has moved something. */
static ssize_t splice_quietly(const Pipe *pipe, int socket, bool more_follows)
{
    sigset_t broken, before;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken, &before);
    ssize_t sent = splice(pipe->ends[0], NULL, socket, NULL, pipe->held,
                          SPLICE_F_NONBLOCK | (more_follows ? SPLICE_F_MORE : 0));
    int cause = errno;
    if (sent != (ssize_t)pipe->held && !sigismember(&before, SIGPIPE))
        sigtimedwait(&broken, NULL, &(struct timespec){});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return sent;
}

uint64_t rail_splice(Rail *rail, const char *bytes, uint64_t length)
{
    Pipe *pipe = &rail->peer->link->pipe;
    if ((pipe->held && pipe->user != rail) || !pipe_open(pipe))
        return 0;
    pipe->user = rail;
    uint64_t done = 0;
    while (done < length && !rail->is_blocked) {
        if (!pipe->held) {
            /* The kernel refuses some mappings, such as a device's, that plain copying can use. */
            ssize_t taken =
                vmsplice(pipe->ends[1], &(struct iovec){(void *)(bytes + done), length - done}, 1,
                         SPLICE_F_NONBLOCK);
            if (taken <= 0)
                break;
            pipe->held = (uint64_t)taken;
        }
        uint64_t sent = rail_count_sent(
            rail, splice_quietly(pipe, rail->socket, done + pipe->held < length), pipe->held);
        pipe->held -= sent;
        done += sent;
    }
    return done;
}
