/* Failing, and a thread beside MPI that stops its process at random and notices hangs.
 *
 * It measures time in its own ticks, so a stop from outside counts as one tick and not as a hang.
 */
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "soak/soak.h"

enum { TICK = 20 * MILLISECOND, LONGEST_TICK = SECOND, TICKS_FOR_PAUSE = 4, THREADS_SHOWN = 3 };

static int own_rank, job_size;
static pthread_t watcher;
static pid_t stopper;
static int stopper_line;
static atomic_bool stopping;
static _Atomic uint64_t current_round;
static _Atomic int64_t elapsed;
static const char *_Atomic activities[THREADS_SHOWN];

void soak_fail(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const char *names[THREADS_SHOWN];
    for (int thread = 0; thread < THREADS_SHOWN; thread++)
        names[thread] = atomic_load_explicit(&activities[thread], memory_order_relaxed) ?: "-";
    fprintf(stderr,
            "soak: rank %d (in %s %s %s): %s; to run this round again, add --seed %" PRIu64
            " --first-round %" PRIu64 " --rounds 1\n",
            own_rank, names[0], names[1], names[2], text, options.seed,
            atomic_load_explicit(&current_round, memory_order_relaxed));
    _Exit(EXIT_FAILURE);
}

/* A child does the stopping. A timer of the process's own would not do to resume it: the kernel
 * drops a timer whose signal comes just before the stop. */
void watch_prepare(void)
{
    int ends[2];
    pid_t parent = getpid();
    EXPECT(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) && (stopper = fork()) >= 0,
           "no child: %m");
    if (stopper) {
        close(ends[1]);
        stopper_line = ends[0];
        return;
    }
    dup2(ends[1], STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    for (struct timespec length; read(STDIN_FILENO, &length, sizeof length) == sizeof length;) {
        kill(parent, SIGSTOP);
        nanosleep(&length, NULL);
        kill(parent, SIGCONT);
    }
    _exit(EXIT_SUCCESS);
}

static void stop_process(int64_t nanoseconds)
{
    struct timespec length = clock_timespec(nanoseconds);
    send(stopper_line, &length, sizeof length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void *watch(void *unused)
{
    uint64_t state = hash_combine(options.seed, (uint64_t)own_rank), seen = 0;
    int64_t total = 0, round_began = 0;
    while (!atomic_load_explicit(&stopping, memory_order_relaxed)) {
        int64_t before = clock_now();
        nanosleep(&(struct timespec){.tv_nsec = TICK}, NULL);
        if (options.pause && one_in(&state, TICKS_FOR_PAUSE * (uint64_t)job_size))
            stop_process((int64_t)(50 + draw(&state, options.pause)) * MICROSECOND);
        total += (int64_t)smaller((uint64_t)(clock_now() - before), LONGEST_TICK);
        atomic_store_explicit(&elapsed, total, memory_order_relaxed);
        uint64_t round = atomic_load_explicit(&current_round, memory_order_relaxed);
        if (round != seen)
            round_began = total;
        seen = round;
        EXPECT((uint64_t)(total - round_began) / SECOND < options.patience,
               "hung for %" PRIu64 " s", options.patience);
    }
    return unused;
}

void watch_start(int rank, int size)
{
    own_rank = rank;
    job_size = size;
    EXPECT(!pthread_create(&watcher, NULL, watch, NULL), "no thread");
}

void watch_round(uint64_t round)
{
    atomic_store_explicit(&current_round, round, memory_order_relaxed);
}

void watch_activity(int thread, const char *name)
{
    atomic_store_explicit(&activities[thread], name, memory_order_relaxed);
}

double watch_seconds(void)
{
    return (double)atomic_load_explicit(&elapsed, memory_order_relaxed) / SECOND;
}

void watch_stop(void)
{
    atomic_store_explicit(&stopping, true, memory_order_relaxed);
    pthread_join(watcher, NULL);
    close(stopper_line);
    waitpid(stopper, NULL, 0);
}

void dawdle(Turn *turn)
{
    if (!one_in(&turn->own, 24))
        return;
    int64_t length = (int64_t)draw(&turn->own, one_in(&turn->own, 8) ? 4000 : 200) * MICROSECOND;
    nanosleep(&(struct timespec){.tv_nsec = length}, NULL);
}
