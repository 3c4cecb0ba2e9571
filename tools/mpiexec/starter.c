/* Every host must have mpiexec at the same path. A command line holds no more than that path and
 * the host's name; the user's own words travel later, over the channel, and meet no shell.
 */
#include "starter.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "job/wire.h"
#include "text.h"

const char *starter_name(void)
{
    static const char *const names[] = {[METHOD_SSH] = "ssh",
                                        [METHOD_RSH] = "rsh",
                                        [METHOD_SLURM] = "srun",
                                        [METHOD_FORK] = "mpiexec"};
    const Launching *launching = &tree.terms.launching;
    bool is_replaced = *launching->program && launching->method != METHOD_FORK;
    return is_replaced ? launching->program : names[launching->method];
}

/* Returns a pipe that holds the invitation and then ends, or -1. */
static int pack(const Invitation *invitation)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return -1;
    char *text = wire_encode(invitation, sizeof *invitation);
    dprintf(ends[1], "%s\n", text);
    free(text);
    close(ends[1]);
    return ends[0];
}

/* ssh may need the terminal, to ask for a password. The others must not get its signals. */
static pid_t run(const char *const *words, const Invitation *invitation, bool shares_terminal)
{
    int input = pack(invitation);
    if (input < 0)
        return 0;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK |
                                              (shares_terminal ? 0 : POSIX_SPAWN_SETPGROUP));
    pid_t process;
    int error = posix_spawnp(&process, words[0], &actions, &attributes, (char **)words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(input);
    errno = error;
    return error ? 0 : process;
}

/* Makes a text one word for sh and csh alike. `quoted` has room for four times as much. */
static void quote(const char *text, char *quoted)
{
    for (*quoted++ = '\''; *text; text++) {
        if (*text == '\'' || *text == '!')
            quoted += sprintf(quoted, "'\\%c'", *text);
        else
            *quoted++ = *text;
    }
    stpcpy(quoted, "'");
}

static pid_t run_remote_shell(const char *mpiexec, const char *host, const Invitation *invitation)
{
    char quoted[4 * PATH_MAX];
    quote(mpiexec, quoted);
    char *command = text_format("exec %s --agent=%s", quoted, host);
    const char *ssh[] = {"ssh", "-xT", "-oConnectTimeout=20", host, command, NULL};
    const char *other[] = {starter_name(), host, command, NULL};
    pid_t process = run(strcmp(starter_name(), "ssh") == 0 ? ssh : other, invitation, true);
    free(command);
    return process;
}

/* One task on each host, with all that the job has there, whatever steps are running and whatever
 * the environment says of the job's own tasks. */
static pid_t run_step(const char *mpiexec, const char *hosts, int count,
                      const Invitation *invitation)
{
    static const char *const of_tasks[] = {
        "SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_GPUS_PER_TASK",
        "SLURM_GPU_BIND",      "SLURM_MEM_BIND",     "SLURM_EXACT",         "SLURM_HOSTFILE"};
    for (size_t i = 0; i < COUNT_OF(of_tasks); i++)
        unsetenv(of_tasks[i]);
    char number[16];
    snprintf(number, sizeof number, "%d", count);
    // clang-format off
    const char *words[] = {
        starter_name(), "--nodelist", hosts, "--nodes", number, "--ntasks", number,
        "--ntasks-per-node=1", "--distribution=block", "--overlap", "--whole", "--cpu-bind=none",
        "--mpi=none", "--input=all", "--kill-on-bad-exit=1", "--export=ALL", "--chdir=/",
        mpiexec, "--agent=", NULL};
    // clang-format on
    return run(words, invitation, false);
}

pid_t starter_run(const char *names, int count, const Invitation *invitation)
{
    char mpiexec[PATH_MAX];
    if (!realpath("/proc/self/exe", mpiexec))
        return 0;
    if (invitation->launching.method == METHOD_SLURM)
        return run_step(mpiexec, names, count, invitation);
    if (invitation->launching.method == METHOD_FORK)
        return run((const char *[]){mpiexec, "--agent", names, NULL}, invitation, false);
    return run_remote_shell(mpiexec, names, invitation);
}
