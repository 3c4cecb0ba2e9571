/* Only Dunlin's mpiexec starts ranks (tools/mpiexec/head.c). A process that has another launcher,
 * or none, starts one as its deputy, and from then on they fail together. The deputy's standard
 * input is the far end of this process's lifeline.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/fatal.h"
#include "job/job.h"
#include "job/launcher.h"
#include "job/lifeline.h"

static pid_t deputy, deputys_client;
static int lifeline = -1;

/* The deputy stays until the spawned ranks have ended, and a shell must wait for their output and
 * learn of their failure. */
__attribute__((destructor)) static void await_deputy(void)
{
    if (!deputy || getpid() != deputys_client)
        return;
    lifeline_detach(lifeline);
    shutdown(deputy_wire.socket, SHUT_RDWR);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(deputy, &status, 0));
    if (status && !exit_status)
        fatal_with_status(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE,
                          "the ranks that it spawned have failed");
}

/* mpiexec lies in ../bin from the library. */
static void find_mpiexec(char *path, size_t capacity)
{
    Dl_info library;
    char file[PATH_MAX];
    if (dladdr(&deputy, &library) && realpath(library.dli_fname, file)) {
        *strrchr(file, '/') = '\0';
        snprintf(path, capacity, "%s/../bin/mpiexec", file);
    } else {
        snprintf(path, capacity, "mpiexec");
    }
}

/* Returns 0 or an errno. */
static int start_deputy(char *mpiexec)
{
    int sockets[2], ends[2];
    descriptors_shield_streams();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        return errno;
    int error = pipe2(ends, O_CLOEXEC) ? errno : 0;
    if (error) {
        close(sockets[0]);
        close(sockets[1]);
        return error;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, sockets[1], 3);
    char *arguments[] = {mpiexec, "--spawn-for=3", NULL};
    error = posix_spawnp(&deputy, mpiexec, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(sockets[1]);
    close(ends[1]);
    lifeline = ends[0];
    deputys_client = getpid();
    deputy_wire.socket = sockets[0];
    if (error) {
        wire_close(&deputy_wire);
        close(lifeline);
        lifeline = -1;
    }
    return error;
}

/* Only once it has answered, so that a deputy which cannot run is a mere error. */
static void hang_on_deputy(void)
{
    lifeline_attach(lifeline, getpid());
    if (poll(&(struct pollfd){lifeline, POLLIN, 0}, 1, 0) == 1)
        fatal("the mpiexec that runs the spawned ranks has gone");
}

static const char *ask(Wire *wire, const char *words, size_t length, const char *parent_port)
{
    char folder[PATH_MAX];
    char *fields[] = {wire_encode(words, length), wire_encode_words(environ),
                      wire_encode(folder, getcwd(folder, sizeof folder) ? strlen(folder) : 0),
                      wire_encode(parent_port, strlen(parent_port))};
    wire_send(wire, "cmd=spawn words=%s environment=%s folder=%s parent=%s", fields[0], fields[1],
              fields[2], fields[3]);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        free(fields[i]);
    return wire_receive(wire, true);
}

char *job_spawn(const char *words, size_t length, const char *parent_port)
{
    Wire *wire = launcher_kind == LAUNCHER_MPIEXEC ? &launcher_wire : &deputy_wire;
    if (wire->socket < 0) {
        char mpiexec[PATH_MAX + 16], problem[2 * PATH_MAX];
        find_mpiexec(mpiexec, sizeof mpiexec);
        int error = start_deputy(mpiexec);
        if (error) {
            snprintf(problem, sizeof problem, "cannot run %s: %s", mpiexec, strerror(error));
            return copy_text(problem);
        }
    }
    const char *answer = ask(wire, words, length, parent_port);
    if (answer && wire == &deputy_wire)
        hang_on_deputy();
    return answer ? wire_decode_text(answer, "problem", NULL) : copy_text("mpiexec has gone");
}
