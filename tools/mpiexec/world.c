/* Starts ranks. Those of a world form a process group apart from mpiexec's, so a signal from the
 * terminal reaches each once, through mpiexec, and one kill reaches all that they started.
 */
#include "world.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/random.h"
#include "input.h"
#include "job/lifeline.h"
#include "job/local_socket.h"
#include "output.h"
#include "program.h"
#include "server.h"

List worlds = {&worlds, &worlds};

static struct {
    Environment environment;
    sigset_t blocked;
    struct rlimit descriptors;
} inherited;

/* All that a new process needs between vfork and exec. */
typedef struct {
    const World *world;
    const Program *program;
    const Executable *executable;
    int standard[3], socket;
    bool is_bound;
    CpuSet binding;
    volatile int error;
} Start;

void world_prepare(void)
{
    environment_set_all(&inherited.environment, environ);
    sigprocmask(SIG_BLOCK, NULL, &inherited.blocked);
    getrlimit(RLIMIT_NOFILE, &inherited.descriptors);
    rlim_t most = inherited.descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
}

const char *rank_name(const Rank *rank)
{
    static char name[32];
    if (rank->world->number)
        snprintf(name, sizeof name, "%d.%d", rank->world->number, rank->number);
    else
        snprintf(name, sizeof name, "%d", rank->number);
    return name;
}

static bool enter_world(const World *world)
{
    return setpgid(0, world->group) == 0 && fcntl(world->lifeline[0], F_SETFD, 0) == 0 &&
           (world->group || lifeline_attach(world->lifeline[0], -getpid()));
}

/* Runs in mpiexec's memory, so it makes system calls only. */
static _Noreturn void become_rank(Start *start)
{
    bool is_ready = enter_world(start->world) && fcntl(start->socket, F_SETFD, 0) == 0 &&
                    (!start->program->folder || chdir(start->program->folder) == 0);
    for (int descriptor = 0; descriptor < 3; descriptor++)
        is_ready = is_ready && dup2(start->standard[descriptor], descriptor) >= 0;
    if (is_ready) {
        setrlimit(RLIMIT_NOFILE, &inherited.descriptors);
        if (start->is_bound)
            sched_setaffinity(0, sizeof start->binding, start->binding.sets);
        /* Not being in the foreground, all ranks would stop for good if one used /dev/tty. */
        signal(SIGTTIN, SIG_IGN);
        signal(SIGTTOU, SIG_IGN);
        sigprocmask(SIG_SETMASK, &inherited.blocked, NULL);
        /* Unlike execve, this has a shell run a script that lacks its first line. */
        execvpe(start->executable->file, start->program->arguments,
                start->executable->environment.entries);
    }
    start->error = errno;
    _exit(STATUS_CANNOT_RUN);
}

/* posix_spawn cannot bind the new process, and fork would copy mpiexec for nothing. */
static NOINLINE pid_t create_process(Start *start)
{
    pid_t process = vfork();
    if (process == 0)
        become_rank(start); // NOLINT(clang-analyzer-unix.Vfork)
    if (process < 0)
        start->error = errno;
    return process < 0 ? 0 : process;
}

static void describe_rank(Environment *environment, const Rank *rank, int socket)
{
    static const char *const rank_names[] = {"PMI_RANK", "MPI_LOCALRANKID", "DUNLIN_RANK",
                                             "DUNLIN_LOCAL_RANK"};
    static const char *const size_names[] = {"PMI_SIZE", "MPI_LOCALNRANKS", "DUNLIN_SIZE",
                                             "DUNLIN_LOCAL_SIZE"};
    for (size_t i = 0; i < COUNT_OF(rank_names); i++) {
        environment_set(environment, "%s=%d", rank_names[i], rank->number);
        environment_set(environment, "%s=%d", size_names[i], rank->world->size);
    }
    environment_set(environment, "PMI_FD=%d", socket);
    environment_set(environment, "DUNLIN_LAUNCHER=%s", rank->world->name);
}

static bool open_descriptors(Rank *rank, Start *start)
{
    bool reads_input = rank->number == 0 && rank->world->number == 0;
    int sockets[2];
    start->standard[0] = reads_input ? input_connect() : open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (start->standard[0] < 0 || !output_connect(rank_name(rank), &start->standard[1]) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        return false;
    server_connect(rank, sockets[0]);
    start->socket = sockets[1];
    return true;
}

static bool start_rank(Rank *rank, const Program *program, Executable *executable,
                       const Placement *placement, Problem *problem)
{
    World *world = rank->world;
    Start start = {world, program, executable, .standard = {-1, -1, -1}, .socket = -1};
    start.is_bound = placement_binding(placement, rank->number, &start.binding);
    if (open_descriptors(rank, &start)) {
        describe_rank(&executable->environment, rank, start.socket);
        rank->process = create_process(&start);
    } else {
        start.error = errno;
    }
    for (int i = 0; i < 3; i++)
        close(start.standard[i]);
    close(start.socket);
    world->running += rank->process != 0;
    /* Under Valgrind or ThreadSanitizer vfork does not wait, and the next rank needs the group. */
    if (!world->group && (world->group = rank->process))
        setpgid(world->group, world->group);
    return !start.error || refuse(problem, STATUS_CANNOT_RUN, "cannot start %s as rank %d: %s",
                                  program->arguments[0], rank->number, strerror(start.error));
}

static World *create_world(int size)
{
    static int made;
    World *world = allocate(sizeof *world);
    *world = (World){.number = made++, .size = size, .lifeline = {-1, -1}, .door = -1};
    snprintf(world->name, sizeof world->name, "%d-%016" PRIx64, getpid(), random_bits());
    world->secret[0] = random_bits();
    world->secret[1] = random_bits();
    world->ranks = allocate_zeroed((size_t)size, sizeof(Rank));
    for (int number = 0; number < size; number++)
        world->ranks[number] = (Rank){world, number, .wire.socket = -1};
    list_init(&world->callers);
    list_append(&worlds, &world->link);
    return world;
}

static void abandon(World *world)
{
    world_signal(world, SIGKILL);
    for (int number = 0; number < world->size; number++)
        if (world->ranks[number].process)
            waitpid(world->ranks[number].process, NULL, 0);
    world_end(world, true);
}

static World *start_ranks(const Options *options, Executable *executables,
                          const Placement *placement, Problem *problem)
{
    World *world = create_world(options->ranks);
    bool is_going_well = (pipe2(world->lifeline, O_CLOEXEC) == 0 && server_open_door(world)) ||
                         refuse(problem, EXIT_FAILURE, "cannot start a job: %s", strerror(errno));
    Rank *rank = world->ranks;
    for (int index = 0; index < options->program_count; index++) {
        const Program *program = &options->programs[index];
        for (int copy = 0; copy < program->ranks && is_going_well; copy++, rank++) {
            rank->program = index;
            is_going_well = start_rank(rank, program, &executables[index], placement, problem);
        }
    }
    if (!is_going_well) {
        abandon(world);
        return NULL;
    }
    /* Nobody is told before this returns, so it is found out while the ranks load. */
    int running = 0;
    LIST_FOR_EACH (node, &worlds)
        running += WORLD_OF(node)->running;
    world->universe = cores_usable(0);
    world->is_crowded = running > world->universe;
    return world;
}

World *world_start(const Options *options, char *const *environment, Problem *problem)
{
    environment = environment ? environment : inherited.environment.entries;
    Executable *executables = allocate_zeroed((size_t)options->program_count, sizeof(Executable));
    Placement placement = {0};
    bool is_ready = true;
    for (int index = 0; index < options->program_count && is_ready; index++)
        is_ready = program_resolve(options, &options->programs[index], environment,
                                   &executables[index], problem);
    is_ready = is_ready && placement_make(&placement, &options->policy, options->ranks, problem);
    for (int rank = 0; is_ready && options->report_bindings && rank < options->ranks; rank++)
        placement_report(&placement, rank);
    World *world = is_ready ? start_ranks(options, executables, &placement, problem) : NULL;
    placement_clear(&placement);
    for (int index = 0; index < options->program_count; index++)
        environment_clear(&executables[index].environment);
    free(executables);
    return world;
}

void world_adopt(int socket)
{
    World *world = create_world(1);
    world->is_client = true;
    world->running = 1;
    world->ranks->process = local_socket_peer(socket);
    world->ranks->stage = RANK_JOINED;
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    server_connect(world->ranks, socket);
}

void world_signal(const World *world, int signal)
{
    /* A client gets the terminal's signals by itself, and needs only those that end a job. */
    if (world->is_client && signal != SIGTERM && signal != SIGKILL)
        return;
    bool group_exists = false; /* without a member, its number may be someone else's by now */
    for (const Rank *rank = world->ranks; rank < world->ranks + world->size; rank++) {
        if (rank->process && getpgid(rank->process) == world->group)
            group_exists = true;
        else if (rank->process)
            kill(rank->process, signal);
    }
    if (group_exists)
        kill(-world->group, signal);
}

void world_end(World *world, bool kill_rest)
{
    if (!kill_rest)
        lifeline_detach(world->lifeline[0]);
    close(world->lifeline[1]);
    close(world->lifeline[0]);
    server_close(world);
    list_remove(&world->link);
    free(world->parent_port);
    free(world->ranks);
    free(world);
}
