/* Answers the requests of PMI-1 that starting a job needs, so programs left on MPICH run too.
 * Dunlin's ranks (src/job) use these additions:
 *
 *   init       With `process`, the answer also describes the job, which saves three requests.
 *   finalize   The connection stays open, and `put` or `barrier_in` joins the job again.
 *   abort      `line` is the message for the user.
 *   spawn      Starts another world; see head.c.
 *   account    What a thread waits for; see accounts.h. It has no answer.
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

#include "accounts.h"
#include "base/fatal.h"
#include "job/local_socket.h"
#include "supervisor.h"
#include "text.h"
#include "tree.h"

static void serve_init(Rank *rank, const char *request)
{
    const World *world = rank->world;
    rank->stage = RANK_JOINED;
    rank->member = wire_number(request, "process", 0);
    int result = wire_number(request, "pmi_version", 1) == 1 ? 0 : -1;
    /* Other libraries have no room for a long answer. */
    if (!rank->member) {
        wire_send(&rank->wire, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=%d", result);
        return;
    }
    wire_send(&rank->wire,
              "cmd=response_to_init rc=%d dunlin=1 kvsname=%s door=%s appnum=%d mapping=%s "
              "crowding=%d universe=%d spreads=%d parent=%s",
              result, world->name, world->door_name, rank->program, world->mapping, world->crowding,
              world->universe, world->may_spread, world->parent_port ? world->parent_port : "");
}

static void add_word(Queue *queue, const char *word)
{
    queue_add(queue, word, strlen(word));
    queue_add(queue, " ", 1);
}

static void serve_put(Rank *rank, const char *request)
{
    World *world = rank->world;
    char key[WIRE_KEY_MAX], value[WIRE_VALUE_MAX];
    bool fits = wire_text(request, "key", key, sizeof key) &&
                wire_text(request, "value", value, sizeof value);
    if (fits)
        table_put(&world->table, key, value);
    if (fits && world->local_size < world->size) {
        add_word(&world->fresh, key);
        add_word(&world->fresh, value);
    }
    rank->stage = RANK_JOINED;
    wire_send(&rank->wire, "cmd=put_result %s", fits ? "rc=0" : "rc=-1 msg=bad_key_or_value");
}

static void ask_head(Rank *rank, const char *request)
{
    tree_report(request, "cmd=request world=%d rank=%d", rank->world->number, rank->number);
}

/* Returns the answer to a `get`, to free, or NULL if the value is not known here. */
static char *answer_get(const World *world, const char *request)
{
    char key[WIRE_KEY_MAX] = "";
    wire_text(request, "key", key, sizeof key);
    const char *value = strcmp(key, "PMI_process_mapping") == 0
                            ? world->mapping
                            : table_get(&world->table, key) ?: table_get(&world->cache, key);
    return value ? text_format("cmd=get_result rc=0 value=%s", value) : NULL;
}

static void serve_get(Rank *rank, const char *request)
{
    char *answer = answer_get(rank->world, request);
    if (answer)
        wire_send(&rank->wire, "%s", answer);
    else
        ask_head(rank, request);
    free(answer);
}

bool server_intercept(const Message *message)
{
    const char *line = message->line;
    const World *world = world_named_in(line);
    char key[WIRE_KEY_MAX];
    if (!world || !wire_field_is(line, "cmd", "request") ||
        !wire_field_is(message->body, "cmd", "get") ||
        !wire_text(message->body, "key", key, sizeof key))
        return false;
    char *answer = answer_get(world, message->body);
    if (!answer)
        return false;
    tree_order(wire_number(line, "from", HEAD), answer, "cmd=reply world=%d rank=%d key=%s",
               world->number, wire_number(line, "rank", 0), key);
    free(answer);
    return true;
}

void server_on_reply(const Message *message)
{
    World *world = world_named_in(message->line);
    if (!world)
        return;
    char key[WIRE_KEY_MAX];
    const char *value = wire_field(message->body, "value");
    if (value && wire_text(message->line, "key", key, sizeof key) && *key)
        table_put(&world->cache, key, value);
    const Rank *rank = world_rank(world, wire_number(message->line, "rank", -1));
    if (rank)
        wire_send(&rank->wire, "%s", message->body);
}

static void serve_barrier(Rank *rank, const char *request)
{
    (void)request;
    World *world = rank->world;
    rank->stage = RANK_JOINED;
    if (rank->is_in_barrier)
        return;
    rank->is_in_barrier = true;
    if (!world->in_barrier++)
        tree_report(NULL, "cmd=waiting world=%d", world->number);
    if (world->in_barrier < world->local_size)
        return;
    queue_add(&world->fresh, "", 1);
    tree_report(queue_front(&world->fresh), "cmd=arrived world=%d", world->number);
    queue_clear(&world->fresh);
}

/* A key may have been put anew, as when a script runs a second program. */
void server_on_release(const Message *message)
{
    World *world = world_named_in(message->line);
    if (!world)
        return;
    table_clear(&world->cache);
    world->in_barrier = 0;
    FOR_EACH_RANK (rank, world) {
        rank->is_in_barrier = false;
        wire_send(&rank->wire, "cmd=barrier_out");
    }
}

static void serve_finalize(Rank *rank, const char *request)
{
    (void)request;
    rank->stage = RANK_FINALIZED;
    accounts_clear(rank);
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
        {"spawn", ask_head},           {"publish_name", ask_head},   {"unpublish_name", ask_head},
        {"lookup_name", ask_head},     {"account", accounts_take},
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
    rank->watch.on_ready = serve_requests;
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
    Rank *rank = world_rank(world, number);
    return rank && is_vacant(rank) ? rank : NULL;
}

/* A script may go on long after its program has crashed, while the other ranks wait for that. */
static void note_departure(const World *world, pid_t process)
{
    FOR_EACH_RANK (rank, world) {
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
    world->door = local_socket_listen(world->door_name);
    if (world->door < 0)
        return false;
    world->door_watch.on_ready = answer_door;
    events_watch(world->door, &world->door_watch);
    return true;
}

void server_close(World *world)
{
    FOR_EACH_RANK (rank, world) {
        hang_up(&rank->wire);
        accounts_clear(rank);
    }
    LIST_FOR_EACH (node, &world->callers)
        dismiss(CONTAINER_OF(node, Caller, link));
    events_close(&world->door);
    table_clear(&world->table);
    table_clear(&world->cache);
    queue_clear(&world->fresh);
}
