/* Opening and closing the link, and polling its ports. */
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/checker.h"
#include "base/random.h"
#include "link/verbs/verbs.h"

enum { COMPLETIONS_FOR_EACH_POLL = 16, POLLS_FOR_CLOCK = 64, CONNECTIONS_MAX = 64 };

/* What takes the wire about as long as a doorbell takes the processor. */
enum { BATCH_MAX = 2048 };

static void open_ports(VerbsLink *link, Excuse *excuse)
{
    struct ibv_device **devices = verbs.ibv_get_device_list(NULL);
    if (!devices) {
        snprintf(excuse->text, sizeof excuse->text, "this host has no RDMA device (%m)");
        return;
    }
    Berth berths[PORTS_MAX];
    int count = survey_ports(devices, berths, excuse);
    for (int index = 0; index < count; index++) {
        Port *port = &link->ports[link->port_count];
        if (port_set_up(port, &berths[index], name_key(&link->name), excuse))
            link->name.ports[link->port_count++] = port->berth.name;
    }
    verbs.ibv_free_device_list(devices);
}

static NetLink *verbs_open(uint64_t id, NetName *own, Excuse *excuse)
{
    if (!verbs_load(excuse))
        return NULL;
    VerbsLink *link = allocate_zeroed(1, sizeof *link);
    link->id = id;
    link->name.secret = random_bits();
    link->uses_rdma =
        pins_open(&link->pins) && setting_value(SETTING_RDMA) && !checker_tracks_bytes();
    open_ports(link, excuse);
    if (!link->port_count) {
        free(link);
        return NULL;
    }
    net_link_init(&link->net, &verbs_type, epoll_create1(EPOLL_CLOEXEC));
    FOR_EACH_PORT (port, link)
        if (epoll_ctl(link->net.events, EPOLL_CTL_ADD, port->bell->fd,
                      &(struct epoll_event){.events = EPOLLIN}))
            fatal("cannot watch %s: %m", port->berth.label);
    /* No kernel confirms what arrives while the program computes. */
    atomic_init(&link->net.wants_ticks, true);
    link->patience = 30 * TICKS_FOR_SECOND;
    link->connections_max = CONNECTIONS_MAX;
    list_init(&link->watched);
    list_init(&link->stalled);
    list_init(&link->outgoing.all);
    list_init(&link->incoming.all);
    link_share_credit(link, 1);
    own->fabric.kind = LINK_VERBS;
    memcpy(own->fabric.words, &link->name, sizeof link->name);
    return &link->net;
}

static void verbs_close(NetLink *net)
{
    VerbsLink *link = verbs_link(net);
    connections_close(link);
    FOR_EACH_PORT (port, link)
        port_stop(port);
    for (uint32_t index = 0; index < link->peer_count; index++)
        peer_dismantle(link->peers[index]);
    pins_close(&link->pins);
    FOR_EACH_PORT (port, link)
        port_tear_down(port);
    close(net->events);
    free(link->peers);
    free(link);
}

bool verbs_probe(Excuse *answer)
{
    NetLink *net = verbs_open(0, &(NetName){}, answer);
    if (!net)
        return false;
    VerbsLink *link = verbs_link(net);
    int length = 0;
    FOR_EACH_PORT (port, link)
        length += snprintf(answer->text + length, sizeof answer->text - (size_t)length, "%s %s",
                           length ? "," : "on", port->berth.label);
    snprintf(answer->text + length, sizeof answer->text - (size_t)length, ", %s RDMA",
             link->uses_rdma ? "with" : "without");
    verbs_close(net);
    return true;
}

static bool verbs_joins(const FabricName *first, const FabricName *second)
{
    VerbsName one = name_of_fabric(first), other = name_of_fabric(second);
    PortPair pairs[PORTS_MAX];
    return name_pair_ports(&one, &other, pairs);
}

/* A name cut short is that of the best port alone. */
enum { BRIEF_LENGTH = offsetof(VerbsName, ports[1]) };

static_assert((int)BRIEF_LENGTH <= BRIEF_NAME_LENGTH, "a brief name must fit its room");

static void verbs_shorten(const FabricName *name, unsigned char *brief)
{
    memcpy(brief, name->words, BRIEF_LENGTH);
}

static void verbs_lengthen(const unsigned char *brief, FabricName *name)
{
    name->kind = LINK_VERBS;
    memcpy(name->words, brief, BRIEF_LENGTH);
}

static void complete(VerbsLink *link, Port *port, const struct ibv_wc *completion)
{
    Work work = completion->wr_id % WORK_KINDS;
    if (LIKELY(work == WORK_RECEIVE)) {
        Slice datagram;
        datagram.bytes = port_datagram(port, completion, &datagram.length);
        datagram_take(link, port, completion->src_qp, datagram);
        port_recycle(port, completion);
    } else if (work == WORK_SEND) {
        port_note_sent(port, completion);
        if (port->is_wanted)
            link_retry_stalled(link);
        port->is_wanted = false;
    } else if (work == WORK_RDMA) {
        rdma_complete(completion);
    }
}

static bool poll_port(VerbsLink *link, Port *port)
{
    struct ibv_wc completions[COMPLETIONS_FOR_EACH_POLL];
    int count = ibv_poll_cq(port->completions, COMPLETIONS_FOR_EACH_POLL, completions);
    if (UNLIKELY(count < 0))
        fatal("cannot poll the adapter %s", port->berth.label);
    for (int index = 0; index < count; index++)
        complete(link, port, &completions[index]);
    return count;
}

FLATTEN static bool verbs_poll(NetLink *net, bool thorough)
{
    VerbsLink *link = verbs_link(net);
    bool any = false;
    FOR_EACH_PORT (port, link)
        any |= poll_port(link, port);
    if (thorough || !(++link->polls % POLLS_FOR_CLOCK))
        link_sweep(link, clock_now());
    return any;
}

/* What came before the arming rings no bell, so the caller polls once more first. */
static int64_t verbs_arm(NetLink *net)
{
    VerbsLink *link = verbs_link(net);
    bool was_armed = true;
    FOR_EACH_PORT (port, link)
        was_armed &= port_arm(port);
    return was_armed ? link_time_to_sweep(link, clock_now()) : 0;
}

const NetType verbs_type = {
    .name = "verbs",
    .peer_size = sizeof(VerbsPeer),
    .batch_max = BATCH_MAX,
    .open = verbs_open,
    .close = verbs_close,
    .joins = verbs_joins,
    .shorten = verbs_shorten,
    .lengthen = verbs_lengthen,
    .add_peer = verbs_add_peer,
    .dial = verbs_dial,
    .reserve = verbs_reserve,
    .commit = verbs_commit,
    .write = verbs_write,
    .flush = verbs_flush,
    .send_long = verbs_send_long,
    .load = verbs_load_rails,
    .stripe = verbs_stripe,
    .reaches_gpu = verbs_reaches_gpu,
    .poll = verbs_poll,
    .arm = verbs_arm,
    .settle = verbs_settle,
    .report = verbs_report,
    .expose = verbs_expose,
    .conceal = verbs_conceal,
    .access = verbs_access,
};
