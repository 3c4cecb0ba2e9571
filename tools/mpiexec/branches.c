/* An agent calls its parent back, and from then on its starter does not matter: ssh may hang on a
 * dead rail, or die of the terminal's signals. A launcher listens only once it has children.
 *
 * A branch's first message is `welcome`, with the agent's number and the hosts below it. The
 * agent's last is `bye`; a channel that ends without it is a lost host.
 */
#include "branches.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/door.h"
#include "base/fatal.h"
#include "base/hash.h"
#include "flow.h"
#include "messages.h"
#include "output.h"
#include "server.h"
#include "starter.h"
#include "supervisor.h"
#include "text.h"

/* Long enough to type a password. */
enum { STARTING_SECONDS = 120 };

typedef struct {
    List link;
    int first, end; /* the agent's number, and the one after the last below it */
    char *name;
    int seconds_awaited;
    pid_t starter;                    /* 0 once it has ended */
    uint32_t attempts[ADDRESSES_MAX]; /* the last that was admitted at each address */
    Channel channel;
    Flow flows[3];
} Branch;

#define BRANCH_OF(node) CONTAINER_OF(node, Branch, link)

static List branches = {&branches, &branches};
static Door door;
static Whereabouts whereabouts;

static void cut(Branch *branch)
{
    channel_close(&branch->channel);
    for (size_t i = 0; i < COUNT_OF(branch->flows); i++)
        flow_abandon(&branch->flows[i]);
}

static bool is_awaited(const Branch *branch)
{
    return !branch->channel.was_connected && !branch->channel.is_closed;
}

static void give_up(Branch *branch, const char *why)
{
    char *text = text_format("cannot start on %s: %s %s", branch->name, starter_name(), why);
    tree_report(text, "cmd=unstarted first=%d end=%d", branch->first, branch->end);
    free(text);
    cut(branch);
}

static void stop_starter(const Branch *branch)
{
    if (branch->starter && !starter_is_shared())
        kill(branch->starter, SIGTERM);
}

static void lose(Channel *channel, bool is_by_silence)
{
    Branch *branch = CONTAINER_OF(channel, Branch, channel);
    char silence[64];
    snprintf(silence, sizeof silence, "it has been silent for %d s", CHANNEL_LOST_SECONDS);
    cut(branch);
    stop_starter(branch);
    supervisor_lose_host(branch->name, is_by_silence ? silence : "the mpiexec there has gone");
}

static void receive(Channel *channel, const Message *message)
{
    Branch *branch = CONTAINER_OF(channel, Branch, channel);
    if (flow_receive_any(branch->flows, message))
        return;
    if (wire_field_is(message->line, "cmd", "bye"))
        cut(branch);
    else if (!tree.uplink)
        messages_handle(message);
    else if (!server_intercept(message))
        channel_send(tree.uplink, message->body, message->length, "%s", message->line);
}

static Branch *find_caller(Claim claim)
{
    LIST_FOR_EACH (node, &branches) {
        Branch *branch = BRANCH_OF(node);
        if (!branch->channel.is_closed && hash_text(0, branch->name) == claim.caller)
            return branch;
    }
    return NULL;
}

/* An agent claims its name, the address that it called and the attempt, so no greeting is good
 * twice. */
static bool admit(int socket, const Visit *visit)
{
    Claim claim = visit->claim;
    Branch *branch = find_caller(claim);
    if (!branch || claim.path >= ADDRESSES_MAX || claim.detail <= branch->attempts[claim.path] ||
        !door_welcome(socket, visit))
        return false;
    branch->attempts[claim.path] = claim.detail;
    channel_add_path(&branch->channel, socket, NULL);
    return true;
}

static void answer_door(Watch *watch)
{
    (void)watch;
    Visit visit;
    int socket = door_admit(&door, &visit);
    if (socket >= 0 && !admit(socket, &visit))
        close(socket);
}

static void open_door(void)
{
    static Watch watch = {answer_door};
    /* Launchers use every interface: the head may well lack those that are meant for the ranks. */
    unsetenv("DUNLIN_RAILS");
    setenv("DUNLIN_PORTS", tree.terms.ports, true);
    int listener = interfaces_listen(tree.terms.launching.method == METHOD_FORK, &whereabouts);
    if (listener < 0)
        fatal("mpiexec on %s cannot listen for other hosts: %m", tree.name);
    door_open(&door, listener, tree.terms.secret);
    events_watch(door.events, &watch);
    tree_keep_time();
}

static void add_name(Queue *names, const char *name)
{
    queue_add(names, ",", names->length > 0);
    queue_add(names, name, strlen(name));
}

static Branch *add_branch(int first, const HostEntry *hosts, int count)
{
    Branch *branch = allocate(sizeof *branch);
    *branch = (Branch){.first = first, .end = first + count, .name = copy_text(hosts->name)};
    list_append(&branches, &branch->link);
    channel_open(&branch->channel);
    branch->channel.on_message = receive;
    branch->channel.on_loss = lose;
    int streams[2];
    if (!output_connect("", streams))
        fatal("mpiexec cannot take the output of %s: %m", branch->name);
    for (int i = 0; i < 2; i++)
        flow_open_destination(&branch->flows[1 + i], &branch->channel, 1 + i, streams[i]);
    Queue below = {};
    for (int i = 1; i < count; i++)
        add_name(&below, hosts[i].name);
    channel_send(&branch->channel, below.memory, below.length, "cmd=welcome number=%d", first);
    queue_clear(&below);
    return branch;
}

/* Starts the agents of the branches from `first` to the last. */
static void start_agents(Branch *first)
{
    Queue names = {};
    int count = 0;
    for (List *node = &first->link; node != &branches; node = node->next, count++)
        add_name(&names, BRANCH_OF(node)->name);
    queue_add(&names, "", 1);
    Invitation invitation = tree.terms;
    invitation.parent = whereabouts;
    pid_t starter = starter_run(queue_front(&names), count, &invitation);
    char *why = text_format("cannot be run: %s", strerror(errno));
    for (List *node = &first->link; node != &branches; node = node->next)
        if (!(BRANCH_OF(node)->starter = starter))
            give_up(BRANCH_OF(node), why);
    free(why);
    queue_clear(&names);
}

/* Beyond the fanout, two even levels need the fewest launchers that have children. */
static int count_children(int hosts)
{
    int fanout = tree.terms.launching.fanout, children = 1;
    if (hosts <= fanout)
        return hosts;
    while (children < fanout && children * children < hosts)
        children++;
    return children;
}

void branches_grow(int first, const HostEntry *hosts, int count)
{
    if (count && !branches_exist())
        open_door();
    Branch *unstarted = NULL;
    for (int children = count_children(count); children; children--) {
        int share = count / children;
        Branch *branch = add_branch(first, hosts, share);
        unstarted = unstarted ? unstarted : branch;
        if (children == 1 || !starter_is_shared()) {
            start_agents(unstarted);
            unstarted = NULL;
        }
        first += share;
        hosts += share;
        count -= share;
    }
}

bool branches_exist(void)
{
    return !list_is_empty(&branches);
}

void branches_relay(const Message *message)
{
    int to = wire_number(message->line, "to", EVERYONE);
    LIST_FOR_EACH (node, &branches) {
        Branch *branch = BRANCH_OF(node);
        if (to == EVERYONE || (to >= branch->first && to < branch->end))
            channel_send(&branch->channel, message->body, message->length, "%s", message->line);
    }
}

void branches_feed(int child, int descriptor)
{
    LIST_FOR_EACH (node, &branches) {
        Branch *branch = BRANCH_OF(node);
        if (branch->first == child)
            flow_open_source(&branch->flows[0], &branch->channel, 0, descriptor);
    }
}

void branches_bury(pid_t process, int status)
{
    char why[64];
    if (WIFSIGNALED(status))
        snprintf(why, sizeof why, "was killed by signal %d", WTERMSIG(status));
    else
        snprintf(why, sizeof why, "exited with status %d", WEXITSTATUS(status));
    LIST_FOR_EACH (node, &branches) {
        Branch *branch = BRANCH_OF(node);
        if (branch->starter != process)
            continue;
        branch->starter = 0;
        if (is_awaited(branch))
            give_up(branch, why);
    }
}

void branches_tick(void)
{
    LIST_FOR_EACH (node, &branches) {
        Branch *branch = BRANCH_OF(node);
        channel_tick(&branch->channel);
        if (is_awaited(branch) && ++branch->seconds_awaited == STARTING_SECONDS) {
            give_up(branch, "has started nothing there in two minutes");
            stop_starter(branch);
        }
    }
}

void branches_prune(void)
{
    pid_t last = 0;
    LIST_FOR_EACH (node, &branches) {
        Branch *branch = BRANCH_OF(node);
        if (!is_awaited(branch))
            continue;
        cut(branch);
        if (branch->starter != last)
            kill(last = branch->starter, SIGTERM);
    }
}

bool branches_have_ended(void)
{
    LIST_FOR_EACH (node, &branches) {
        const Branch *branch = BRANCH_OF(node);
        if (!branch->channel.is_closed || branch->flows[1].descriptor >= 0 ||
            branch->flows[2].descriptor >= 0)
            return false;
    }
    return true;
}

bool branches_have_no_starters(void)
{
    LIST_FOR_EACH (node, &branches)
        if (BRANCH_OF(node)->starter)
            return false;
    return true;
}

void branches_kill_starters(void)
{
    LIST_FOR_EACH (node, &branches)
        if (BRANCH_OF(node)->starter)
            kill(BRANCH_OF(node)->starter, SIGKILL);
}
