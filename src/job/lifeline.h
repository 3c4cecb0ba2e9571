/* A lifeline is a pipe or socket whose other end only the launcher holds, and never writes to. When
 * the launcher closes it or dies, however that happens, the kernel kills those who hang on it. No
 * process has to watch.
 *
 * A pipe must not be opened a second time: before Linux 5.6, closing any opening signals the rest.
 */
#pragma once

#include <fcntl.h>
#include <signal.h>

/* `owner` is a process, or a process group negated. */
static inline bool lifeline_attach(int read_end, pid_t owner)
{
    return fcntl(read_end, F_SETOWN, owner) == 0 && fcntl(read_end, F_SETSIG, SIGKILL) == 0 &&
           fcntl(read_end, F_SETFL, O_ASYNC) == 0;
}

static inline void lifeline_detach(int read_end)
{
    fcntl(read_end, F_SETFL, 0);
}
