/* A failed job ends in steps, all within a second: a moment in which the other ranks can print
 * their own last words, then SIGTERM, then SIGKILL. The message comes after all their output.
 *
 * A signal to mpiexec is passed on. Ranks that handle a request to stop may take their time, say to
 * write a checkpoint, until it is repeated.
 *
 * Every launcher takes these steps for its own ranks, and tells the others when the job has failed.
 * The first failure to reach the head is the job's.
 */
#include "supervisor.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fatal.h"
#include "base/system_text.h"
#include "branches.h"
#include "hangs.h"
#include "head.h"
#include "output.h"
#include "server.h"
#include "text.h"
#include "tree.h"
#include "uplink.h"

enum { LAST_WORDS = 100 * MILLISECOND, GRACE = 400 * MILLISECOND, PARTING = 2 * SECOND };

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
static bool is_dismissed, is_delivered;
static unsigned long long earlier_kills_for_memory;
static Problem outcome;
static int culprit = HEAD; /* the host on which the job has failed */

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

bool supervisor_has_failed(void)
{
    return phase >= FAILED;
}

static void halt(void)
{
    supervisor_on_halt(NULL);
    tree_order(EVERYONE, NULL, "cmd=halt");
}

static void set_failure(int status, const char *line)
{
    if (tree.uplink)
        tree_report(line, "cmd=failure status=%d", status);
    else
        refuse(&outcome, status, "%s", line);
}

void supervisor_fail_with_line(int status, const char *line)
{
    if (phase >= FAILED)
        return;
    set_failure(status, line);
    halt();
}

/* After a request to stop, an agent whose output is not taken leaves without a word. */
void supervisor_lose_host(const char *host, const char *how)
{
    char *line = text_format("mpiexec: lost the host %s: %s", host, how);
    if (is_dismissed && stop_signal)
        supervisor_fail_with_line(STATUS_SIGNAL + stop_signal, "");
    supervisor_fail_with_line(EXIT_FAILURE, line);
    free(line);
}

/* A host reports again only to correct itself. */
void supervisor_on_failure(const Message *message)
{
    int host = wire_number(message->line, "from", HEAD);
    if (phase < FAILED) {
        culprit = host;
        halt();
    }
    if (host == culprit)
        set_failure(wire_number(message->line, "status", EXIT_FAILURE), message->body);
}

void supervisor_on_status(const Message *message)
{
    if (phase < FAILED && !outcome.status)
        refuse(&outcome, wire_number(message->line, "status", EXIT_FAILURE), "%s", message->body);
}

void supervisor_on_halt(const Message *message)
{
    (void)message;
    if (phase >= FAILED)
        return;
    enter(FAILED, LAST_WORDS);
    branches_prune();
}

void supervisor_on_dismiss(const Message *message)
{
    (void)message;
    is_dismissed = true;
    branches_prune();
}

static Problem describe(const Rank *rank, int status, const char *what)
{
    Problem problem;
    refuse(&problem, status, "mpiexec: rank %s on %s %s", rank_name(rank), tree.name, what);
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
        set_failure(status, problem.text);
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

/* By the kernel, on the whole host, for any control group's limit or its own. */
static unsigned long long count_kills_for_memory(void)
{
    return strtoull(system_field("oom_kill ", "/proc/vmstat").text, NULL, 10);
}

static const char *explain_signal(int signal)
{
    if (signal == SIGKILL && count_kills_for_memory() > earlier_kills_for_memory)
        return ", probably as the host or the job's control group ran out of memory";
    return signal == stop_signal ? ", sent to mpiexec" : "";
}

static void judge_signal(const Rank *rank, int signal)
{
    /* As in a shell, a reader that has seen enough needs no message. */
    if (signal == SIGPIPE && output_has_lost_reader())
        supervisor_fail_with_line(STATUS_SIGNAL + signal, "");
    else
        supervisor_fail(rank, STATUS_SIGNAL + signal, "was killed by signal %d (%s)%s", signal,
                        strsignal(signal), explain_signal(signal));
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
    } else if (status) {
        /* Nobody depends on this rank any more, so the others may finish. */
        char what[64];
        snprintf(what, sizeof what, "exited with status %d", status);
        tree_report(describe(rank, status, what).text, "cmd=status status=%d", status);
    }
}

static Rank *find_rank(pid_t process)
{
    LIST_FOR_EACH (node, &worlds) {
        FOR_EACH_RANK (rank, WORLD_OF(node))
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
    if (world->running == world->local_size - 1)
        tree_report(describe(rank, 0, "exited while others wait for it to start MPI").text,
                    "cmd=absent world=%d", world->number);
    if (world->running)
        return;
    tree_report(NULL, "cmd=ended world=%d", world->number);
    world_end(world, phase != RUNNING);
}

static void reap_ranks(void)
{
    int status;
    for (pid_t process; (process = waitpid(-1, &status, WNOHANG)) > 0;) {
        Rank *rank = find_rank(process);
        if (rank)
            supervisor_bury(rank, status);
        else
            branches_bury(process, status);
    }
}

static bool ignores(pid_t process, int signal)
{
    SystemText ignored = system_field("SigIgn", "/proc/%d/status", process);
    return strtoull(ignored.text, NULL, 16) >> (signal - 1) & 1;
}

static void kill_for_signal(void)
{
    char line[128];
    snprintf(line, sizeof line, "mpiexec: killed the ranks after signal %d (%s)", stop_signal,
             strsignal(stop_signal));
    supervisor_fail_with_line(STATUS_SIGNAL + stop_signal, line);
    signal_all(SIGKILL);
    enter(KILLING, 0);
}

static void check_reaction(void)
{
    LIST_FOR_EACH (node, &worlds) {
        FOR_EACH_RANK (rank, WORLD_OF(node)) {
            if (rank->process && ignores(rank->process, stop_signal)) {
                kill_for_signal();
                return;
            }
        }
    }
    enter(HANDLING_SIGNAL, 0);
    if (!tree.uplink && isatty(STDERR_FILENO))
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
    if (tree_handle_own())
        return;
    events_handle_next(time_limit && (!until || time_limit < until) ? time_limit : until);
    if (time_limit && clock_now() >= time_limit) {
        time_limit = 0;
        if (phase < FAILED)
            hangs_explain(false);
        supervisor_fail_with_line(STATUS_TIMED_OUT, "mpiexec: the job has reached its time limit");
    }
}

static void handle_stop_request(int signal)
{
    stop_signal = signal;
    if (head_is_preparing()) {
        supervisor_fail_with_line(STATUS_SIGNAL + signal,
                                  "mpiexec: stopped before all hosts had answered");
    } else if (phase == RUNNING) {
        signal_all(signal);
        enter(ASKED_TO_STOP, GRACE);
    } else if (phase == HANDLING_SIGNAL) {
        kill_for_signal();
    }
}

void supervisor_on_signal(const Message *message)
{
    int signal = wire_number(message->line, "number", 0);
    if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT)
        handle_stop_request(signal);
    else
        signal_all(signal);
    if (signal == SIGTSTP && !tree.uplink)
        raise(SIGSTOP);
}

static void handle_signal(Watch *watch)
{
    (void)watch;
    struct signalfd_siginfo received;
    if (read(signals, &received, sizeof received) != sizeof received)
        return;
    if (received.ssi_signo == SIGQUIT && !tree.uplink)
        hangs_explain(false);
    if (received.ssi_signo == SIGCHLD)
        reap_ranks();
    else if (received.ssi_signo == SIGURG)
        tree_report(NULL, "cmd=curious");
    else
        tree_order(EVERYONE, NULL, "cmd=signal number=%u", received.ssi_signo);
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
    sigaddset(&set, SIGURG);
    signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    events_watch(signals, &watch);
    sigaddset(&set, SIGPIPE);
    sigprocmask(SIG_BLOCK, &set, NULL);
    earlier_kills_for_memory = count_kills_for_memory();
}

static int delivery_bell;

static void note_delivery(Watch *watch)
{
    (void)watch;
    is_delivered = eventfd_read(delivery_bell, &(eventfd_t){}) == 0;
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
        handle_next_event(0);
    for (int64_t limit = clock_now() + GRACE; !is_delivered && clock_now() < limit;)
        handle_next_event(limit);
    if (is_delivered && output_error())
        refuse(&outcome, EXIT_FAILURE, "mpiexec: cannot write the ranks' output: %s",
               strerror(output_error()));
    else if (!is_delivered && !outcome.status)
        outcome.status = STATUS_SIGNAL + stop_signal;
}

/* Waits no longer than PARTING if `is_brief`, or once mpiexec has been asked to stop. */
static void await(bool (*is_done)(void), bool is_brief)
{
    for (int64_t limit = 0; !is_done() && (!limit || clock_now() < limit);) {
        if (!limit && (is_brief || stop_signal))
            limit = clock_now() + PARTING;
        handle_next_event(limit);
    }
}

/* Output goes up the tree, so the launchers end from its leaves. */
static void wind_up(void)
{
    await(branches_have_ended, false);
    while (tree_handle_own())
        continue;
    hangs_finish();
    await_output();
    if (tree.uplink && is_delivered) {
        uplink_end_output();
        await(uplink_part, false);
    }
    await(branches_have_no_starters, true);
    branches_kill_starters();
}

int supervisor_run(int timeout)
{
    time_limit = timeout ? clock_now() + (int64_t)timeout * SECOND : 0;
    while (!list_is_empty(&worlds) || !(is_dismissed || phase >= FAILED)) {
        handle_next_event(deadline);
        if (deadline && clock_now() >= deadline)
            pass_deadline();
    }
    wind_up();
    if (tree.uplink)
        return EXIT_SUCCESS;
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
