/* A rank's side of PMI-1, which mpiexec, Hydra and Slurm all serve on the socket PMI_FD. Every
 * request waits for its answer. With no launcher, the job is this process and the table is its own.
 * A launcher that offers no PMI_FD may offer PMIx instead (pmix.h).
 *
 * Dunlin's mpiexec goes beyond PMI-1 (see tools/mpiexec/server.c): its first answer tells all that
 * others must be asked for, and a rank may use it again after `finalize`.
 */
#include "job/job.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/fatal.h"
#include "base/random.h"
#include "base/settings.h"
#include "job/cores.h"
#include "job/identity.h"
#include "job/launcher.h"
#include "job/lifeline.h"
#include "job/local_socket.h"
#include "job/mapping.h"
#include "job/pmix.h"
#include "job/table.h"

enum { LONGEST_MESSAGE = 1024 };

Wire launcher_wire = {.socket = -1}, deputy_wire = {.socket = -1};
LauncherKind launcher_kind;
int exit_status;

static Job job;
static char table_name[WIRE_NAME_MAX];
static Table own_table;
static Mapping mapping;
static bool has_left;
static pid_t joined_process; /* not a child forked from it, which shares the socket */

/* A send that failed shows here too, as the socket is then closed. */
static const char *await(const char *command)
{
    const char *answer = wire_receive(&launcher_wire, true);
    if (!answer)
        fatal("lost the launcher while waiting for its %s: %s", command, strerror(errno));
    if (!wire_field_is(answer, "cmd", command) || wire_number(answer, "rc", 0) != 0)
        fatal("expected %s from the launcher, but it said \"%.200s\"", command, answer);
    return answer;
}

static const char *require_field(const char *answer, const char *key)
{
    const char *value = wire_field(answer, key);
    if (!value)
        fatal("the launcher's answer \"%.200s\" has no %s", answer, key);
    return value;
}

static const char *get(const char *key)
{
    wire_send(&launcher_wire, "cmd=get kvsname=%s key=%s", table_name, key);
    return require_field(await("get_result"), "value");
}

static int environment_number(const char *name, int fallback)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return fallback;
    char *end;
    long number = strtol(text, &end, 10);
    if (*end || number < 0 || number > INT_MAX)
        fatal("%s is \"%s\", which is not a whole number", name, text);
    return (int)number;
}

static void read_table_name(const char *answer)
{
    if (!wire_text(answer, "kvsname", table_name, sizeof table_name))
        fatal("the launcher's answer \"%.200s\" does not name the job", answer);
    job.id = identity_of_job(table_name);
}

static void read_mapping(const char *value)
{
    char *text = copy_text(value);
    text[strcspn(text, " ")] = '\0';
    if (!mapping_parse(text, &mapping))
        fatal("cannot read the launcher's placement of the ranks, \"%.200s\"", text);
    free(text);
    int host = job_host_of(job.rank);
    for (int rank = 0; rank < job.size; rank++) {
        bool is_local = job_host_of(rank) == host;
        job.hosts = (int)larger(job.hosts, job_host_of(rank) + 1);
        job.local_size += is_local;
        job.local_rank += is_local && rank < job.rank;
    }
}

/* mpiexec ties the ranks' process group to its life, but `timeout` or `setsid` may have moved this
 * one to another group. The connection also tells mpiexec if this process dies under a script. */
static void hang_on_lifeline(const char *answer)
{
    char door[WIRE_NAME_MAX];
    int lifeline = wire_text(answer, "door", door, sizeof door) ? local_socket_connect(door) : -1;
    if (lifeline >= 0)
        lifeline_attach(lifeline, getpid());
}

static void learn_from_mpiexec(const char *answer)
{
    launcher_kind = LAUNCHER_MPIEXEC;
    read_table_name(answer);
    read_mapping(require_field(answer, "mapping"));
    job.program = wire_number(answer, "appnum", 0);
    job.crowding = wire_number(answer, "crowding", 0);
    job.universe = wire_number(answer, "universe", 0);
    job.parent_port = wire_decode_text(answer, "parent", NULL);
    job.may_spread = wire_number(answer, "spreads", 0);
    hang_on_lifeline(answer);
}

static bool has_other_launcher(void)
{
    return launcher_kind == LAUNCHER_OTHER || launcher_kind == LAUNCHER_PMIX;
}

static void finalize(Wire *wire)
{
    wire_send(wire, "cmd=finalize");
    wire_receive(wire, true);
}

static void note_exit(int status, void *)
{
    exit_status = status;
}

/* Other launchers hang up at `finalize`, yet a new session may follow the last one's end. They also
 * do not name a rank that leaves without it, and may let the others wait for ever. */
__attribute__((destructor)) static void finalize_at_exit(void)
{
    if (getpid() != joined_process || !has_other_launcher())
        return;
    if (!has_left && job.size > 1)
        fatal_with_status(exit_status ?: EXIT_FAILURE,
                          "exited with status %d without calling MPI_Finalize", exit_status);
    if (has_left && launcher_kind == LAUNCHER_OTHER)
        finalize(&launcher_wire);
    else if (has_left)
        pmix_finalize();
}

static void learn_from_other_launcher(void)
{
    launcher_kind = LAUNCHER_OTHER;
    wire_send(&launcher_wire, "cmd=get_my_kvsname");
    read_table_name(await("my_kvsname"));
    wire_send(&launcher_wire, "cmd=get_appnum");
    job.program = wire_number(await("appnum"), "appnum", 0);
    if (job.program < 0)
        job.program = 0;
    read_mapping(get("PMI_process_mapping"));
}

static void learn_from_pmix(void)
{
    char *hosts = pmix_join(&job);
    launcher_kind = LAUNCHER_PMIX;
    read_mapping(hosts);
    free(hosts);
}

static bool has_type(int descriptor, mode_t type)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

/* Running on would give many copies of rank 0, each believing that it is alone. */
static void refuse_unreachable_job(void)
{
    static const char *const sizes[] = {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (environment_number(sizes[i], 1) > 1)
            fatal("%s=%s shows a job of several tasks, but its launcher offers no PMI; use "
                  "Dunlin's mpiexec, srun --mpi=pmix or --mpi=pmi2, or unset %s to run alone",
                  sizes[i], getenv(sizes[i]), sizes[i]);
}

/* Returns the launcher's first answer, or NULL if there is none that speaks PMI-1. */
static const char *greet_launcher(void)
{
    const char *door = getenv("DUNLIN_LAUNCHER");
    int inherited = environment_number("PMI_FD", -1);
    pid_t maker = has_type(inherited, S_IFSOCK) ? local_socket_peer(inherited) : -1;
    /* The door's name starts with mpiexec's process number. */
    if (maker >= 0 && (!door || maker == strtol(door, NULL, 10) || maker == getppid())) {
        launcher_wire.socket = inherited;
        fcntl(inherited, F_SETFD, FD_CLOEXEC);
    } else if (door && (launcher_wire.socket = local_socket_connect(door)) >= 0) {
        /* A script closed the socket, or else this program was started by a rank. */
        wire_send(&launcher_wire, "cmd=claim rank=%d", environment_number("PMI_RANK", -1));
        if (!wire_number(await("claim_result"), "granted", 0)) {
            wire_close(&launcher_wire);
            return NULL;
        }
    } else {
        if (pmix_is_offered())
            learn_from_pmix();
        else
            refuse_unreachable_job();
        return NULL;
    }
    char process[32] = "";
    if (door)
        snprintf(process, sizeof process, " process=%d", getpid());
    wire_send(&launcher_wire, "cmd=init pmi_version=1 pmi_subversion=1%s", process);
    return await("response_to_init");
}

static void join_launcher(const char *answer)
{
    job.rank = environment_number("PMI_RANK", -1);
    job.size = environment_number("PMI_SIZE", 0);
    if (job.rank < 0 || job.rank >= job.size)
        fatal("PMI_RANK and PMI_SIZE give rank %d of %d, which is no rank", job.rank, job.size);
    job.launcher = local_socket_peer(launcher_wire.socket);
    if (wire_field(answer, "dunlin"))
        learn_from_mpiexec(answer);
    else
        learn_from_other_launcher();
}

/* Hydra drops whatever it has not read by the time it hears of an abort. */
static void let_output_be_read(void)
{
    int64_t limit = clock_now() + 3LL * SECOND;
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        int unread;
        while (has_type(stream, S_IFIFO) && !ioctl(stream, FIONREAD, &unread) && unread &&
               clock_now() < limit)
            usleep(1000);
    }
}

static void abort_job(int status, const char *line)
{
    Wire *mpiexec = launcher_kind == LAUNCHER_MPIEXEC ? &launcher_wire : &deputy_wire;
    char message[2 * LONGEST_MESSAGE + 1];
    /* A deputy outlives this process, and would print the line too late. */
    size_t length = mpiexec == &launcher_wire ? strnlen(line, LONGEST_MESSAGE) : 0;
    wire_encode_into(message, line, length);
    if (!wire_send(mpiexec, "cmd=abort exitcode=%d line=%s", status, message) || !length)
        dprintf(STDERR_FILENO, "%s\n", line);
    if (has_other_launcher())
        let_output_be_read();
    if (launcher_kind == LAUNCHER_OTHER)
        wire_send(&launcher_wire, "cmd=abort exitcode=%d", status);
    else if (launcher_kind == LAUNCHER_PMIX)
        pmix_abort(status);
}

static Job job_of_one(void)
{
    return (Job){
        .size = 1, .local_size = 1, .hosts = 1, .id = random_bits(), .universe = cores_usable(0)};
}

/* A child of fork gets an identity of its own. */
void job_stand_alone(void)
{
    descriptors_shield_streams();
    if (joined_process != getpid())
        job = job_of_one();
    joined_process = getpid();
}

const Job *job_join(void)
{
    if (joined_process)
        return &job;
    joined_process = getpid();
    descriptors_shield_streams();
    const char *answer = greet_launcher();
    if (answer)
        join_launcher(answer);
    else if (launcher_kind == LAUNCHER_NONE)
        job = job_of_one();
    if (has_other_launcher())
        job.crowding = cores_crowding(job.local_size, cores_usable(job.launcher));
    on_exit(note_exit, NULL);
    /* Lines then show as they are printed, and are not lost when another rank ends the job. */
    if (launcher_kind != LAUNCHER_NONE && has_type(STDOUT_FILENO, S_IFIFO))
        setvbuf(stdout, NULL, _IOLBF, 0);
    fatal_configure(job.rank, abort_job);
    settings_check(job.rank == 0);
    return &job;
}

int job_host_of(int rank)
{
    return mapping.period ? mapping_host_of(&mapping, rank) : 0;
}

static void make_key(char *full_key, int rank, const char *key, size_t length)
{
    if (snprintf(full_key, WIRE_KEY_MAX, "%d-%s", rank, key) >= WIRE_KEY_MAX ||
        2 * length >= WIRE_VALUE_MAX)
        fatal("the key %s or its value of %zu bytes is too long for PMI", key, length);
}

void job_publish(const char *key, const void *value, size_t length)
{
    char full_key[WIRE_KEY_MAX], *text = wire_encode(value, length);
    make_key(full_key, job.rank, key, length);
    has_left = false;
    if (launcher_kind == LAUNCHER_NONE) {
        table_put(&own_table, full_key, text);
    } else if (launcher_kind == LAUNCHER_PMIX) {
        pmix_put(full_key, text);
    } else {
        wire_send(&launcher_wire, "cmd=put kvsname=%s key=%s value=%s", table_name, full_key, text);
        await("put_result");
    }
    free(text);
}

void job_fence(void)
{
    if (launcher_kind == LAUNCHER_PMIX) {
        pmix_fence();
    } else if (launcher_kind != LAUNCHER_NONE) {
        wire_send(&launcher_wire, "cmd=barrier_in");
        await("barrier_out");
    }
}

void job_lookup(int rank, const char *key, void *value, size_t length)
{
    char full_key[WIRE_KEY_MAX], *fetched = NULL;
    make_key(full_key, rank, key, length);
    const char *text;
    if (launcher_kind == LAUNCHER_PMIX)
        text = fetched = pmix_get(rank, full_key);
    else
        text = launcher_kind == LAUNCHER_NONE ? table_get(&own_table, full_key) : get(full_key);
    if (!text || !wire_decode(text, value, length))
        fatal("rank %d has not published %zu bytes as %s; do all ranks use the same Dunlin?", rank,
              length, key);
    free(fetched);
}

bool job_takes_accounts(void)
{
    return launcher_kind == LAUNCHER_MPIEXEC;
}

void job_give_account(const char *fields)
{
    if (poll(&(struct pollfd){launcher_wire.socket, POLLOUT, 0}, 1, 0) == 1)
        wire_send(&launcher_wire, "cmd=account %s", fields);
}

void job_leave(void)
{
    if (launcher_kind == LAUNCHER_MPIEXEC)
        finalize(&launcher_wire);
    if (deputy_wire.socket >= 0)
        finalize(&deputy_wire);
    has_left = true;
}
