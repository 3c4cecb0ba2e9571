/* Starts ranks. Those of a world form a process group apart from mpiexec's, so a signal from the
 * terminal reaches each once, through mpiexec, and one kill reaches all that they started.
 */
#include "world.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/fatal.h"
#include "input.h"
#include "job/cores.h"
#include "job/lifeline.h"
#include "job/local_socket.h"
#include "output.h"
#include "program.h"
#include "server.h"
#include "text.h"
#include "tree.h"

List worlds = {&worlds, &worlds};

static struct {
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
[[noreturn]] static void become_rank(Start *start)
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
    pid_t process = vfork(); // NOLINT(bugprone-unsafe-functions)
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
    const World *world = rank->world;
    for (size_t i = 0; i < COUNT_OF(rank_names); i++) {
        bool is_local = i % 2;
        environment_set(environment, "%s=%d", rank_names[i],
                        is_local ? (int)(rank - world->ranks) : rank->number);
        environment_set(environment, "%s=%d", size_names[i],
                        is_local ? world->local_size : world->size);
    }
    environment_set(environment, "PMI_FD=%d", socket);
    environment_set(environment, "DUNLIN_LAUNCHER=%s", world->door_name);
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

/* `seat` is the rank's number in the placement. */
static bool start_rank(Rank *rank, const Plan *plan, const Placement *placement, int seat,
                       Problem *problem)
{
    World *world = rank->world;
    const Program *program = &plan->options.programs[rank->program];
    Executable *executable = &plan->executables[rank->program];
    Start start = {world, program, executable, .standard = {-1, -1, -1}, .socket = -1};
    start.is_bound = placement_binding(placement, seat, &start.binding);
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
    return !start.error || refuse(problem, STATUS_CANNOT_RUN, "cannot start %s as rank %d: %s%s",
                                  program->arguments[0], rank->number, strerror(start.error),
                                  descriptors_advice(start.error));
}

static World *create_world(int number, int local_size)
{
    World *world = allocate(sizeof *world);
    *world = (World){.number = number, .local_size = local_size, .lifeline = {-1, -1}, .door = -1};
    world->ranks = allocate_zeroed((size_t)local_size, sizeof(Rank));
    FOR_EACH_RANK (rank, world)
        *rank = (Rank){world, .wire.socket = -1};
    list_init(&world->callers);
    list_append(&worlds, &world->link);
    return world;
}

static World *create_from_plan(const Plan *plan)
{
    World *world = create_world(plan->number, plan->local_size);
    char port[WIRE_VALUE_MAX];
    if (wire_text(plan->request, "parent", port, sizeof port))
        world->parent_port = copy_text(port);
    wire_text(plan->order, "id", world->name, sizeof world->name);
    snprintf(world->door_name, sizeof world->door_name, "%d-%s", getpid(), world->name);
    world->mapping = copy_text(wire_field(plan->order, "mapping"));
    world->may_spread = wire_number(plan->order, "slots", 0) || tree.uplink;
    world->size = plan->size;
    for (int i = 0; i < plan->local_size; i++) {
        world->ranks[i].number = plan->ranks[i];
        world->ranks[i].program = plan_program_of(plan, plan->ranks[i]);
    }
    return world;
}

void world_abandon(World *world)
{
    world_signal(world, SIGKILL);
    FOR_EACH_RANK (rank, world)
        if (rank->process)
            waitpid(rank->process, NULL, 0);
    world_end(world, true);
}

static void report_binding(const Rank *rank, const Placement *placement, int seat)
{
    bool is_spread = rank->world->local_size < rank->world->size || tree.uplink;
    char *name = text_format(is_spread ? "%d on %s" : "%d", rank->number, tree.name);
    placement_report(placement, seat, name);
    free(name);
}

/* Hosts that run on the same cores share them out together, unless the user says how. */
static bool start_ranks(World *world, const Plan *plan, bool shares_cores, Problem *problem)
{
    const Policy *policy = &plan->options.policy;
    bool is_joint = shares_cores && policy->map_by == LEVEL_UNSET && policy->bind_to == LEVEL_UNSET;
    Placement placement;
    bool is_going_well =
        placement_make(&placement, policy, is_joint ? world->size : world->local_size, problem);
    for (int i = 0; i < world->local_size && is_going_well; i++) {
        Rank *rank = &world->ranks[i];
        int seat = is_joint ? rank->number : i;
        if (plan->options.report_bindings)
            report_binding(rank, &placement, seat);
        is_going_well = start_rank(rank, plan, &placement, seat, problem);
    }
    placement_clear(&placement);
    return is_going_well;
}

bool world_start(const Plan *plan, int sharers, Problem *problem)
{
    World *world = create_from_plan(plan);
    bool is_open = (pipe2(world->lifeline, O_CLOEXEC) == 0 && server_open_door(world)) ||
                   refuse(problem, EXIT_FAILURE, "cannot start a job: %s", strerror(errno));
    if (!is_open || !start_ranks(world, plan, sharers > 0, problem)) {
        world_abandon(world);
        return false;
    }
    /* Nobody is told before this returns, so it is found out while the ranks load. */
    int running = 0, cores = cores_usable(0);
    LIST_FOR_EACH (node, &worlds)
        running += WORLD_OF(node)->running;
    world->universe = wire_number(plan->order, "slots", 0) ?: cores;
    world->crowding = cores_crowding(running > sharers ? running : sharers, cores);
    return true;
}

World *world_named_in(const char *line)
{
    int number = wire_number(line, "world", -1);
    LIST_FOR_EACH (node, &worlds)
        if (WORLD_OF(node)->number == number)
            return WORLD_OF(node);
    return NULL;
}

Rank *world_rank(const World *world, int number)
{
    FOR_EACH_RANK (rank, world)
        if (rank->number == number)
            return rank;
    return NULL;
}

void world_adopt(int socket)
{
    World *world = create_world(0, 1);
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
    FOR_EACH_RANK (rank, world) {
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
    free(world->mapping);
    free(world->ranks);
    free(world);
}
