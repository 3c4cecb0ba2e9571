/* A failed job ends in steps, all within a second: a moment in which the other ranks can print
 * their own last words, then SIGTERM, then SIGKILL. The message comes after all their output.
 *
 * A signal to mpiexec is passed on. Ranks that handle a request to stop may take their time, say to
 * write a checkpoint, until it is repeated.
 */
#include "supervisor.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fatal.h"
#include "output.h"
#include "server.h"

enum { LAST_WORDS = 100 * MILLISECOND, GRACE = 400 * MILLISECOND };

typedef enum {
    RUNNING,
    ASKED_TO_STOP,   /* a signal was passed on, and the ranks have until the deadline to react */
    HANDLING_SIGNAL, /* they have, and go on */
    FAILED,
    TERMINATING,
    KILLING,
} Phase;

static Phase phase;
static int64_t deadline, time_limit; /* of the phase and of the job; 0 is none */
static const Rank *suspect;
static int signals, stop_signal;
static bool is_delivered;
static Problem outcome;

static void enter(Phase next, int64_t duration)
{
    phase = next;
    deadline = duration ? clock_now() + duration : 0;
}

static void signal_all(int signal)
{
    LIST_FOR_EACH (node, &worlds)
        world_signal(WORLD_OF(node), signal);
}

void supervisor_fail_with_line(int status, const char *line)
{
    if (phase >= FAILED)
        return;
    refuse(&outcome, status, "%s", line);
    enter(FAILED, LAST_WORDS);
}

static Problem describe(const Rank *rank, int status, const char *what)
{
    Problem problem;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    refuse(&problem, status, "mpiexec: rank %s on %s %s", rank_name(rank), host, what);
    return problem;
}

void supervisor_fail(const Rank *rank, int status, const char *format, ...)
{
    char what[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    Problem problem = describe(rank, status, what);
    if (rank == suspect && phase == FAILED) {
        outcome = problem;
        suspect = NULL;
    }
    supervisor_fail_with_line(status, problem.text);
}

/* After a request to stop, a script may be saving what its program left. */
void supervisor_suspect(const Rank *rank)
{
    if (phase != RUNNING)
        return;
    supervisor_fail(rank, EXIT_FAILURE, "ran a program that ended without calling MPI_Finalize");
    suspect = rank;
}

static void judge_signal(const Rank *rank, int signal)
{
    /* As in a shell, a reader that has seen enough needs no message. */
    if (signal == SIGPIPE && output_has_lost_reader())
        supervisor_fail_with_line(STATUS_SIGNAL + signal, "");
    else
        supervisor_fail(rank, STATUS_SIGNAL + signal, "was killed by signal %d (%s)%s", signal,
                        strsignal(signal), signal == stop_signal ? ", sent to mpiexec" : "");
}

static void judge_exit(const Rank *rank, int status)
{
    if (rank->stage == RANK_JOINED && rank->world->is_client) {
        supervisor_fail(rank, EXIT_FAILURE, "ended without calling MPI_Finalize");
    } else if (rank->stage == RANK_JOINED) {
        supervisor_fail(rank, status ? status : EXIT_FAILURE,
                        "exited with status %d without calling MPI_Finalize", status);
    } else if (status && rank->stage == RANK_STARTED && !stop_signal) {
        supervisor_fail(rank, status, "exited with status %d", status);
    } else if (rank->stage == RANK_STARTED && rank->world->parent_port) {
        supervisor_fail(rank, EXIT_FAILURE, "was spawned, but exited without calling MPI_Init");
    } else if (status && phase < FAILED && !outcome.status) {
        /* Nobody depends on this rank any more, so the others may finish. */
        char what[64];
        snprintf(what, sizeof what, "exited with status %d", status);
        outcome = describe(rank, status, what);
    }
}

static Rank *find_rank(pid_t process)
{
    LIST_FOR_EACH (node, &worlds) {
        World *world = WORLD_OF(node);
        for (Rank *rank = world->ranks; rank < world->ranks + world->size; rank++)
            if (rank->process == process)
                return rank;
    }
    return NULL;
}

void supervisor_bury(Rank *rank, int status)
{
    World *world = rank->world;
    rank->process = 0;
    world->running--;
    server_disconnect(rank);
    if (WIFSIGNALED(status))
        judge_signal(rank, WTERMSIG(status));
    else
        judge_exit(rank, WEXITSTATUS(status));
    server_check_barrier(world);
    if (!world->running)
        world_end(world, phase != RUNNING);
}

static void reap_ranks(void)
{
    int status;
    for (pid_t process; (process = waitpid(-1, &status, WNOHANG)) > 0;) {
        Rank *rank = find_rank(process);
        if (rank)
            supervisor_bury(rank, status);
    }
}

static bool ignores(pid_t process, int signal)
{
    char path[64], line[256];
    unsigned long long ignored = 0;
    snprintf(path, sizeof path, "/proc/%d/status", process);
    FILE *file = fopen(path, "re");
    while (file && fgets(line, sizeof line, file) && sscanf(line, "SigIgn: %llx", &ignored) != 1)
        continue;
    if (file)
        fclose(file);
    return ignored >> (signal - 1) & 1;
}

static void kill_for_signal(void)
{
    refuse(&outcome, STATUS_SIGNAL + stop_signal, "mpiexec: killed the ranks after signal %d (%s)",
           stop_signal, strsignal(stop_signal));
    signal_all(SIGKILL);
    enter(KILLING, 0);
}

static void check_reaction(void)
{
    LIST_FOR_EACH (node, &worlds) {
        const World *world = WORLD_OF(node);
        for (const Rank *rank = world->ranks; rank < world->ranks + world->size; rank++) {
            if (rank->process && ignores(rank->process, stop_signal)) {
                kill_for_signal();
                return;
            }
        }
    }
    enter(HANDLING_SIGNAL, 0);
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "mpiexec: the ranks are handling the signal; repeat it to kill them\n");
}

static void pass_deadline(void)
{
    if (phase == ASKED_TO_STOP) {
        check_reaction();
    } else if (phase == FAILED) {
        signal_all(SIGTERM);
        enter(TERMINATING, GRACE);
    } else {
        signal_all(SIGKILL);
        enter(KILLING, GRACE); /* again, should a spawn have been under way */
    }
}

static void handle_next_event(int64_t until)
{
    events_handle_next(time_limit && (!until || time_limit < until) ? time_limit : until);
    if (time_limit && clock_now() >= time_limit) {
        time_limit = 0;
        supervisor_fail_with_line(STATUS_TIMED_OUT, "mpiexec: the job has reached its time limit");
    }
}

static void handle_stop_request(int signal)
{
    stop_signal = signal;
    if (phase == RUNNING) {
        signal_all(signal);
        enter(ASKED_TO_STOP, GRACE);
    } else if (phase == HANDLING_SIGNAL) {
        kill_for_signal();
    }
}

static void handle_signal(Watch *watch)
{
    (void)watch;
    struct signalfd_siginfo received;
    if (read(signals, &received, sizeof received) != sizeof received)
        return;
    int signal = (int)received.ssi_signo;
    if (signal == SIGCHLD)
        reap_ranks();
    else if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT)
        handle_stop_request(signal);
    else
        signal_all(signal);
    if (signal == SIGTSTP)
        raise(SIGSTOP);
}

void supervisor_prepare(void)
{
    static const int passed_on[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGTSTP, SIGCONT};
    static Watch watch = {handle_signal};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++) {
        struct sigaction action; /* what nohup has set to be ignored stays so */
        if (sigaction(passed_on[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, passed_on[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    sigaddset(&set, SIGCHLD);
    signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    events_watch(signals, &watch);
    sigaddset(&set, SIGPIPE);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static int delivery_bell;

static void note_delivery(Watch *watch)
{
    (void)watch;
    is_delivered = eventfd_read(delivery_bell, &(eventfd_t){0}) == 0;
}

/* After a request to stop, a reader that takes no more output cannot keep mpiexec alive. */
static void await_output(void)
{
    static Watch watch = {note_delivery};
    Phase last_phase = phase;
    delivery_bell = output_finish(phase != RUNNING);
    events_watch(delivery_bell, &watch);
    while (!is_delivered && !stop_signal && phase == last_phase)
        handle_next_event(0);
    if (!is_delivered && phase != last_phase)
        output_finish(true);
    while (!is_delivered && !stop_signal)
        events_handle_next(0);
    for (int64_t limit = clock_now() + GRACE; !is_delivered && clock_now() < limit;)
        events_handle_next(limit);
    if (is_delivered && output_error())
        refuse(&outcome, EXIT_FAILURE, "mpiexec: cannot write the ranks' output: %s",
               strerror(output_error()));
    else if (!is_delivered && !outcome.status)
        outcome.status = STATUS_SIGNAL + stop_signal;
}

int supervisor_run(int timeout)
{
    time_limit = timeout ? clock_now() + (int64_t)timeout * SECOND : 0;
    while (!list_is_empty(&worlds)) {
        handle_next_event(deadline);
        if (deadline && clock_now() >= deadline)
            pass_deadline();
    }
    await_output();
    if (*outcome.text && is_delivered)
        fprintf(stderr, "%s%s\n", output_is_mid_line() ? "\n" : "", outcome.text);
    /* A shell leaves a loop only if the command itself died of the interrupt. */
    if (stop_signal == SIGINT && outcome.status == STATUS_SIGNAL + SIGINT) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        raise(SIGINT);
    }
    return outcome.status;
}
