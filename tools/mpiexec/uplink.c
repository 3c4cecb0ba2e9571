/* The agent calls every address that could be its parent's, and keeps all that answer as paths.
 * One that fails is called again, ever more rarely. Nothing is believed until the other end has
 * proved that it knows the secret, since orders make this host run programs.
 */
#include "uplink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/door.h"
#include "base/fatal.h"
#include "base/hash.h"
#include "branches.h"
#include "flow.h"
#include "messages.h"
#include "output.h"
#include "supervisor.h"
#include "tree.h"

enum { LONGEST_PAUSE_SECONDS = 64 };

typedef struct {
    Visit visit; /* its claim is as branches.c reads it */
    int socket;  /* -1 unless the call is under way */
    bool has_greeted, is_open;
    int error;            /* of the last attempt */
    int pause, countdown; /* in seconds, between attempts */
    Watch watch;
} Call;

static Call calls[ADDRESSES_MAX];
static int call_count, seconds_unanswered;
static Channel channel;
static Flow flows[3];
static int sinks[2];

[[noreturn]] static void give_up(void)
{
    char tried[ADDRESSES_MAX * 96] = " nothing, as this host has all its addresses too";
    for (int i = 0, length = 0; i < call_count; i++)
        length += snprintf(tried + length, 96, "%s %s (%.40s)", i ? "," : "",
                           ip_text(calls[i].visit.address).text, strerror(calls[i].error));
    fprintf(stderr,
            "mpiexec: %s cannot reach port %d of the host that started it: tried%s; unless the "
            "mpiexec there has gone, choose ports that firewalls allow with DUNLIN_PORTS\n",
            tree.name, tree.terms.parent.port, tried);
    exit(EXIT_FAILURE);
}

/* The parent listens before it starts this agent, so it has gone if nothing does now. */
static bool is_refused_everywhere(void)
{
    bool all = !channel.was_connected;
    for (const Call *call = calls; call < calls + call_count; call++)
        all &= call->error == ECONNREFUSED;
    return all;
}

static void fail_call(Call *call, int error)
{
    events_close(&call->socket);
    call->error = error;
    if (is_refused_everywhere())
        give_up();
    call->countdown = call->pause;
    call->pause = (int)smaller(2 * call->pause + 1, LONGEST_PAUSE_SECONDS);
}

static void advance_call(Watch *watch)
{
    Call *call = CONTAINER_OF(watch, Call, watch);
    int error = call->has_greeted ? door_hear_welcome(call->socket, &call->visit)
                                  : door_greet(call->socket, &call->visit);
    if (error || channel.is_closed) {
        fail_call(call, error);
    } else if (!call->has_greeted) {
        call->has_greeted = true;
        events_watch(call->socket, &call->watch);
    } else {
        channel_add_path(&channel, call->socket, &call->is_open);
        call->socket = -1;
        call->pause = 0;
    }
}

static void dial(Call *call)
{
    call->has_greeted = false;
    call->visit.claim.detail++;
    call->error = ETIMEDOUT;
    call->socket = interfaces_dial(call->visit.address, tree.terms.parent.port);
    if (call->socket >= 0)
        events_choose(call->socket, &call->watch, false, true);
    else
        fail_call(call, errno);
}

void uplink_tick(void)
{
    if (!channel.was_connected && ++seconds_unanswered >= CHANNEL_LOST_SECONDS)
        give_up();
    channel_tick(&channel);
    for (Call *call = calls; call < calls + call_count && !channel.is_closed; call++)
        if (!call->is_open && call->socket < 0 && call->countdown-- <= 0)
            dial(call);
}

static void take_welcome(const Message *message)
{
    HostList below = {};
    Problem problem;
    tree.self = wire_number(message->line, "number", 0);
    if (message->length && !hosts_parse(&below, message->body, "the parent's list", &problem))
        fatal("%s", problem.text);
    branches_grow(tree.self + 1, below.entries, below.count);
    hosts_clear(&below);
}

static void receive(Channel *unused, const Message *message)
{
    (void)unused;
    if (flow_receive_any(flows, message))
        return;
    if (wire_field_is(message->line, "cmd", "welcome")) {
        take_welcome(message);
        return;
    }
    branches_relay(message);
    messages_handle(message);
}

static void lose(Channel *unused, bool is_by_silence)
{
    (void)unused;
    (void)is_by_silence;
    for (size_t i = 0; i < COUNT_OF(flows); i++)
        flow_abandon(&flows[i]);
    supervisor_fail_with_line(EXIT_FAILURE, "");
}

static bool read_invitation(void)
{
    char text[2 * sizeof(Invitation) + 2];
    return fgets(text, sizeof text, stdin) && wire_decode(text, &tree.terms, sizeof tree.terms) &&
           strncmp(tree.terms.version, DUNLIN_VERSION, sizeof tree.terms.version) == 0;
}

static void follow_head(void)
{
    struct rlimit stack = {};
    getrlimit(RLIMIT_STACK, &stack);
    stack.rlim_cur = smaller(tree.terms.stack.rlim_cur, stack.rlim_max);
    setrlimit(RLIMIT_STACK, &stack);
    umask(tree.terms.file_mask);
}

static bool divert_streams(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) || dup2(ends[0], STDIN_FILENO) < 0)
        return false;
    close(ends[0]);
    flow_open_destination(&flows[0], &channel, 0, ends[1]);
    for (int i = 0; i < 2; i++) {
        if (pipe2(ends, O_CLOEXEC))
            return false;
        flow_open_source(&flows[1 + i], &channel, 1 + i, ends[0]);
        sinks[i] = ends[1];
    }
    output_prepare(sinks, tree.terms.labels_lines, tree.terms.merges_streams);
    return true;
}

bool uplink_open(const char *name, Problem *problem)
{
    tree.name = *name ? name : getenv("SLURMD_NODENAME");
    if (!tree.name || !read_invitation())
        return refuse(problem, EXIT_FAILURE,
                      "%s got no valid invitation on standard input; all hosts need Dunlin %s, and "
                      "a login that reads no input",
                      hosts_own_name(), DUNLIN_VERSION);
    follow_head();
    channel_open(&channel);
    channel.on_message = receive;
    channel.on_loss = lose;
    tree.uplink = &channel;
    if (!divert_streams())
        return refuse(problem, EXIT_FAILURE, "cannot make a pipe: %s", strerror(errno));
    const Whereabouts *parent = &tree.terms.parent;
    for (int index = 0; index < parent->count; index++) {
        if (!interfaces_may_reach(parent, index))
            continue;
        Claim claim = {hash_text(0, tree.name), (uint32_t)index, 0};
        Call *call = &calls[call_count++];
        *call =
            (Call){{tree.terms.secret, parent->addresses[index], claim}, .watch = {advance_call}};
    }
    for (Call *call = calls; call < calls + call_count; call++)
        dial(call);
    if (!call_count)
        give_up();
    tree_keep_time();
    return true;
}

void uplink_end_output(void)
{
    close(sinks[0]);
    close(sinks[1]);
}

bool uplink_part(void)
{
    static bool has_said_bye;
    if (!has_said_bye && flows[1].has_ended && flows[2].has_ended) {
        channel_send(&channel, NULL, 0, "cmd=bye");
        has_said_bye = true;
    }
    return channel.is_closed || !channel.was_connected;
}
