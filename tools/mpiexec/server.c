/* Answers the requests of PMI-1 that starting a job needs, so programs left on MPICH run too.
 * Dunlin's ranks (src/job) use these additions:
 *
 *   init       The answer also describes the job, which saves three more requests.
 *   finalize   The connection stays open, and `put` or `barrier_in` joins the job again.
 *   abort      `line` is the message for the user.
 *   spawn      Starts another world; see spawn.h.
 *   claim      Opens a connection to a world's door. It replaces the socket of a rank that has not
 *              joined; any other caller is a program that a rank started, and runs alone.
 *
 * A rank also holds a silent connection to the door, as its own lifeline (job/lifeline.h).
 */
#include "server.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fatal.h"
#include "job/local_socket.h"
#include "spawn.h"
#include "supervisor.h"

static void format_mapping(const World *world, char *text, size_t capacity)
{
    snprintf(text, capacity, "(vector,(0,1,%d))", world->size);
}

static void serve_init(Rank *rank, const char *request)
{
    const World *world = rank->world;
    char mapping[WIRE_VALUE_MAX];
    char secret[2 * sizeof world->secret + 1];
    format_mapping(world, mapping, sizeof mapping);
    wire_encode_into(secret, world->secret, sizeof world->secret);
    rank->stage = RANK_JOINED;
    rank->member = wire_number(request, "process", 0);
    wire_send(&rank->wire,
              "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=%d dunlin=1 kvsname=%s "
              "appnum=%d mapping=%s crowded=%d universe=%d secret=%s%s%s",
              wire_number(request, "pmi_version", 1) == 1 ? 0 : -1, world->name, rank->program,
              mapping, world->is_crowded, world->universe, secret,
              world->parent_port ? " parent=" : "", world->parent_port ? world->parent_port : "");
}

static void serve_put(Rank *rank, const char *request)
{
    char key[WIRE_KEY_MAX], value[WIRE_VALUE_MAX];
    bool fits = wire_text(request, "key", key, sizeof key) &&
                wire_text(request, "value", value, sizeof value);
    if (fits)
        table_put(&rank->world->table, key, value);
    rank->stage = RANK_JOINED;
    wire_send(&rank->wire, "cmd=put_result %s", fits ? "rc=0" : "rc=-1 msg=bad_key_or_value");
}

static void serve_get(Rank *rank, const char *request)
{
    char key[WIRE_KEY_MAX] = "", mapping[WIRE_VALUE_MAX];
    wire_text(request, "key", key, sizeof key);
    const char *value = table_get(&rank->world->table, key);
    if (strcmp(key, "PMI_process_mapping") == 0) {
        format_mapping(rank->world, mapping, sizeof mapping);
        value = mapping;
    }
    if (value)
        wire_send(&rank->wire, "cmd=get_result rc=0 value=%s", value);
    else
        wire_send(&rank->wire, "cmd=get_result rc=-1 msg=key_%s_not_found", key);
}

void server_check_barrier(const World *world)
{
    if (!world->in_barrier || world->running == world->size)
        return;
    for (const Rank *rank = world->ranks; rank < world->ranks + world->size; rank++)
        if (!rank->process && !rank->is_in_barrier)
            supervisor_fail(rank, EXIT_FAILURE, "exited while others wait for it to start MPI");
}

static void serve_barrier(Rank *rank, const char *request)
{
    (void)request;
    World *world = rank->world;
    world->in_barrier += !rank->is_in_barrier;
    rank->is_in_barrier = true;
    rank->stage = RANK_JOINED;
    server_check_barrier(world);
    if (world->in_barrier < world->size)
        return;
    world->in_barrier = 0;
    for (Rank *waiter = world->ranks; waiter < world->ranks + world->size; waiter++) {
        waiter->is_in_barrier = false;
        wire_send(&waiter->wire, "cmd=barrier_out");
    }
}

static void serve_finalize(Rank *rank, const char *request)
{
    (void)request;
    rank->stage = RANK_FINALIZED;
    wire_send(&rank->wire, "cmd=finalize_ack");
}

static void serve_abort(Rank *rank, const char *request)
{
    int status = wire_number(request, "exitcode", EXIT_FAILURE);
    char *line = wire_decode_text(request, "line", NULL);
    if (wire_field(request, "line"))
        supervisor_fail_with_line(status, line ? line : "");
    else
        supervisor_fail(rank, status, "aborted the job with status %d", status);
    free(line);
}

/* Answers a request that only asks for a fact, if it is one. */
static bool serve_question(Rank *rank, const char *request)
{
    const Wire *wire = &rank->wire;
    if (wire_field_is(request, "cmd", "get_maxes"))
        wire_send(wire, "cmd=maxes rc=0 kvsname_max=%d keylen_max=%d vallen_max=%d", WIRE_NAME_MAX,
                  WIRE_KEY_MAX, WIRE_VALUE_MAX);
    else if (wire_field_is(request, "cmd", "get_my_kvsname"))
        wire_send(wire, "cmd=my_kvsname rc=0 kvsname=%s", rank->world->name);
    else if (wire_field_is(request, "cmd", "get_appnum"))
        wire_send(wire, "cmd=appnum rc=0 appnum=%d", rank->program);
    else if (wire_field_is(request, "cmd", "get_universe_size"))
        wire_send(wire, "cmd=universe_size rc=0 size=-1");
    else
        return false;
    return true;
}

static void serve(Rank *rank, const char *request)
{
    static const struct {
        const char *name;
        void (*serve)(Rank *rank, const char *request);
    } commands[] = {
        {"init", serve_init},          {"put", serve_put},           {"get", serve_get},
        {"barrier_in", serve_barrier}, {"finalize", serve_finalize}, {"abort", serve_abort},
        {"spawn", spawn_serve},
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (wire_field_is(request, "cmd", commands[i].name)) {
            commands[i].serve(rank, request);
            return;
        }
    }
    if (!serve_question(rank, request))
        supervisor_fail(rank, EXIT_FAILURE, "sent a request that mpiexec does not know: \"%.80s\"",
                        request);
}

static void hang_up(Wire *wire)
{
    if (wire->socket >= 0)
        events_forget(wire->socket);
    wire_close(wire);
}

static void serve_requests(Watch *watch)
{
    Rank *rank = CONTAINER_OF(watch, Rank, watch);
    for (const char *request; (request = wire_receive(&rank->wire, false));)
        serve(rank, request);
    if (errno == EAGAIN)
        return;
    hang_up(&rank->wire);
    if (rank->world->is_client)
        supervisor_bury(rank, 0);
}

void server_connect(Rank *rank, int socket)
{
    hang_up(&rank->wire);
    rank->wire.socket = socket;
    rank->watch.on_readable = serve_requests;
    events_watch(socket, &rank->watch);
}

void server_disconnect(Rank *rank)
{
    if (rank->wire.socket >= 0)
        serve_requests(&rank->watch);
    hang_up(&rank->wire);
}

/* A connection through a door that has said nothing so far. */
typedef struct {
    List link;
    World *world;
    Wire wire;
    Watch watch;
} Caller;

/* A script may run one program after another, each of which is the rank in its turn. */
static bool is_vacant(Rank *rank)
{
    if (rank->stage == RANK_FINALIZED && rank->wire.socket >= 0)
        serve_requests(&rank->watch);
    return rank->stage == RANK_STARTED || (rank->stage == RANK_FINALIZED && rank->wire.socket < 0);
}

static Rank *find_claimable(const World *world, int number)
{
    bool exists = number >= 0 && number < world->size;
    return exists && is_vacant(&world->ranks[number]) ? &world->ranks[number] : NULL;
}

/* A script may go on long after its program has crashed, while the other ranks wait for that. */
static void note_departure(const World *world, pid_t process)
{
    for (Rank *rank = world->ranks; rank < world->ranks + world->size; rank++) {
        if (rank->member != process || !rank->process || rank->process == process)
            continue;
        if (rank->wire.socket >= 0)
            serve_requests(&rank->watch);
        /* Those requests may have come from the script's next program. */
        if (rank->stage == RANK_JOINED && rank->member == process)
            supervisor_suspect(rank);
    }
}

static void dismiss(Caller *caller)
{
    hang_up(&caller->wire);
    list_remove(&caller->link);
    free(caller);
}

static void serve_claim(Watch *watch)
{
    Caller *caller = CONTAINER_OF(watch, Caller, watch);
    const char *request = wire_receive(&caller->wire, false);
    if (!request && errno == EAGAIN)
        return;
    if (!request) {
        note_departure(caller->world, local_socket_peer(caller->wire.socket));
        dismiss(caller);
        return;
    }
    Rank *rank = find_claimable(caller->world, wire_number(request, "rank", -1));
    wire_send(&caller->wire, "cmd=claim_result granted=%d", rank != NULL);
    if (rank) {
        events_forget(caller->wire.socket);
        server_connect(rank, caller->wire.socket);
        rank->stage = RANK_JOINED;
        rank->member = 0;
        caller->wire.socket = -1;
    }
    dismiss(caller);
}

static void answer_door(Watch *watch)
{
    World *world = CONTAINER_OF(watch, World, door_watch);
    int socket = local_socket_accept(world->door);
    if (socket < 0 && errno == EMFILE) {
        events_forget(world->door);
        supervisor_fail_with_line(EXIT_FAILURE, "mpiexec: too many open files; raise ulimit -n");
    }
    if (socket < 0)
        return;
    Caller *caller = allocate(sizeof *caller);
    *caller = (Caller){.world = world, .wire.socket = socket, .watch = {serve_claim}};
    list_append(&world->callers, &caller->link);
    events_watch(socket, &caller->watch);
}

bool server_open_door(World *world)
{
    world->door = local_socket_listen(world->name);
    if (world->door < 0)
        return false;
    world->door_watch.on_readable = answer_door;
    events_watch(world->door, &world->door_watch);
    return true;
}

void server_close(World *world)
{
    for (int number = 0; number < world->size; number++)
        hang_up(&world->ranks[number].wire);
    LIST_FOR_EACH (node, &world->callers)
        dismiss(CONTAINER_OF(node, Caller, link));
    events_forget(world->door);
    close(world->door);
    table_clear(&world->table);
}
