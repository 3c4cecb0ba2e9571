/* Rank 0 inherits a file or a pipe as it is, so every byte and the end arrive exactly. Only the
 * foreground process group may read a terminal, and that is mpiexec's, so a thread passes it on.
 */
#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/thread.h"

enum { BACKGROUND_PAUSE_MICROSECONDS = 100000 };

static int to_rank;

static void *pass_terminal_on(void *unused)
{
    for (char text[PIPE_BUF];;) {
        ssize_t length = read(STDIN_FILENO, text, sizeof text);
        /* With SIGTTIN blocked, a job in the background gets EIO instead of being stopped. */
        if (length < 0 && (errno == EIO || errno == EAGAIN))
            usleep(BACKGROUND_PAUSE_MICROSECONDS);
        else if (length <= 0 || write(to_rank, text, (size_t)length) != length)
            break;
    }
    close(to_rank);
    return unused;
}

int input_connect(void)
{
    if (!isatty(STDIN_FILENO))
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return -1;
    to_rank = ends[1];
    pthread_detach(thread_start(pass_terminal_on, NULL));
    return ends[0];
}
