/* Rank 0 inherits a file or a pipe as it is, so every byte and the end arrive exactly. Only the
 * foreground process group may read a terminal, and that is mpiexec's, so a thread passes it on.
 * The same thread serves a rank 0 on another host.
 */
#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/thread.h"

enum { BACKGROUND_PAUSE_MICROSECONDS = 100000 };

static int to_rank;

static void *pass_on(void *unused)
{
    for (char text[16 * PIPE_BUF];;) {
        ssize_t length = read(STDIN_FILENO, text, sizeof text);
        /* With SIGTTIN blocked, a job in the background gets EIO instead of being stopped. */
        if (length < 0 && (errno == EAGAIN || (errno == EIO && isatty(STDIN_FILENO))))
            usleep(BACKGROUND_PAUSE_MICROSECONDS);
        else if (length <= 0 || write(to_rank, text, (size_t)length) != length)
            break;
    }
    close(to_rank);
    return unused;
}

int input_pipe(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return -1;
    to_rank = ends[1];
    pthread_detach(thread_start(pass_on, NULL));
    return ends[0];
}

int input_connect(void)
{
    return isatty(STDIN_FILENO) ? input_pipe() : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
}
