/* Choosing a provider and a domain, opening an endpoint on them, and the peers' addresses. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <rdma/fi_cm.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/lock.h"
#include "base/random.h"
#include "base/thread.h"
#include "link/ofi/parcel.h"

/* Asked for an earlier one, EFA leaves RDMA off on some adapters that have it. */
#define API_VERSION FI_VERSION(1, 18)

enum { RECEIVES = 64, COMPLETIONS = 4096, UNIVERSE_MIN = 64, TAG_BITS = LOAN_TAG_BITS + 24 };

/* No provider is asked for a descriptor to sleep on: some lack one, and others are slower with it.
 */
enum { SLEEP_MAX = MILLISECOND };

static const NetType ofi_type;
static pid_t opener;
bool ofi_is_unloaded;

/* MPI leaves its endpoint open. At exit, libfabric takes itself apart right after this library
 * does, and the helper thread must be out of it by then. */
__attribute__((destructor)) static void stop_polling(void)
{
    if (opener != getpid())
        return;
    HOLD_LOCK();
    ofi_is_unloaded = true;
}

/* libfabric's cache of registrations would patch the C library to learn of freed memory. Earlier
 * versions may lack Slingshot's monitor, and ask for a userfaultfd that takes privilege. */
static const char *memory_monitor(uint32_t version)
{
    bool is_recent = version >= FI_VERSION(2, 1);
    if (is_recent && !access("/dev/kdreg2", R_OK | W_OK))
        return "kdreg2";
    int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | (is_recent ? UFFD_USER_MODE_ONLY : 0));
    if (faults < 0)
        return "disabled";
    close(faults);
    return "userfaultfd";
}

/* Defaults for libfabric, which reads them once. ofi_rxm would size a queue for more than adapters
 * allow, and the PSM providers would abort if a peer took 5 s to answer a first call. */
static void set_defaults(uint32_t version, int peers)
{
    char number[16];
    setenv("FI_MR_CACHE_MONITOR", memory_monitor(version), false);
    snprintf(number, sizeof number, "%d", peers > UNIVERSE_MIN ? peers : UNIVERSE_MIN);
    setenv("FI_UNIVERSE_SIZE", number, false);
    setenv("FI_PSM2_CONN_TIMEOUT", "60", false);
    setenv("FI_PSM3_CONN_TIMEOUT", "60", false);
}

/* Not every provider names a domain after its adapter. */
static bool is_named(const struct fi_info *info)
{
    const char *rest = setting_text(SETTING_RAILS), *domain = info->domain_attr->name;
    const char *adapter = info->nic && info->nic->device_attr ? info->nic->device_attr->name : NULL;
    if (!*rest)
        return true;
    for (SettingItem item; setting_next_item(&rest, &item);) {
        item.text[strcspn(item.text, ":")] = '\0';
        size_t length = strlen(item.text);
        if (adapter && !strcmp(adapter, item.text))
            return true;
        /* EFA's domains are its devices with "-rdm" added. */
        if (!strncmp(domain, item.text, length) &&
            (!domain[length] || !strcmp(domain + length, "-rdm")))
            return true;
    }
    return false;
}

/* Dunlin's own provider would only lead back to the other links. */
static bool is_suitable(const struct fi_info *info)
{
    return strcmp(info->fabric_attr->prov_name, "dunlin") != 0 &&
           info->addr_format != FI_ADDR_STR && info->ep_attr->max_msg_size >= PARCEL_MAX &&
           info->ep_attr->mem_tag_format >> (TAG_BITS - 1) && is_named(info);
}

static bool is_sibling(const struct fi_info *first, const struct fi_info *other)
{
    return is_suitable(other) &&
           !strcmp(first->fabric_attr->prov_name, other->fabric_attr->prov_name) &&
           !strcmp(first->fabric_attr->name, other->fabric_attr->name);
}

/* The first that suits. EFA's or Slingshot's adapters all reach each other, so ranks take turns. */
static const struct fi_info *pick(const struct fi_info *offer, int turn)
{
    while (offer && !is_suitable(offer))
        offer = offer->next;
    if (!offer || (strcmp(offer->fabric_attr->prov_name, "efa") != 0 &&
                   strcmp(offer->fabric_attr->prov_name, "cxi") != 0))
        return offer;
    const struct fi_info *first = offer;
    while (turn > 0) {
        offer = offer->next ?: first;
        turn -= is_sibling(first, offer);
    }
    return offer;
}

/* FI_REMOTE_COMM alone spares a provider its own shared memory, and with that may cut it off from
 * its host. psm reaches everyone, and refuses either bit. */
static uint64_t reach_for(OfiWish wish)
{
    uint64_t links = setting_value(SETTING_TRANSPORTS);
    if (!strcmp(wish.provider ?: getenv("FI_PROVIDER") ?: "", "psm"))
        return 0;
    return FI_REMOTE_COMM | (links && !(links & LINK_SHM) ? FI_LOCAL_COMM : 0);
}

static struct fi_info *ask(const Libfabric *libfabric, OfiWish wish)
{
    struct fi_info *hints = libfabric->dupinfo(NULL), *offers = NULL;
    if (!hints)
        return NULL;
    set_defaults(libfabric->version(), wish.peers);
    hints->caps = FI_MSG | FI_TAGGED | reach_for(wish);
    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->tx_attr->op_flags = hints->rx_attr->op_flags = FI_COMPLETION;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->fabric_attr->prov_name = wish.provider ? copy_text(wish.provider) : NULL;
    uint32_t version = (uint32_t)smaller(libfabric->version(), API_VERSION);
    if (libfabric->getinfo(version, NULL, NULL, 0, hints, &offers))
        offers = NULL;
    const struct fi_info *picked = pick(offers, wish.local_rank);
    struct fi_info *info = picked ? libfabric->dupinfo(picked) : NULL;
    libfabric->freeinfo(offers);
    libfabric->freeinfo(hints);
    return info;
}

/* The libraries of PSM take over signals when they are loaded, which are the program's. */
static struct fi_info *choose(OfiWish wish, Excuse *excuse)
{
    static const int taken[] = {SIGINT, SIGTERM, SIGSEGV, SIGBUS, SIGILL, SIGABRT};
    struct sigaction actions[COUNT_OF(taken)];
    for (size_t index = 0; index < COUNT_OF(taken); index++)
        sigaction(taken[index], NULL, &actions[index]);
    const char *why, *rails = setting_text(SETTING_RAILS), *filter = getenv("FI_PROVIDER");
    const Libfabric *libfabric = libfabric_load(&why);
    struct fi_info *info = libfabric ? ask(libfabric, wish) : NULL;
    for (size_t index = 0; index < COUNT_OF(taken); index++)
        sigaction(taken[index], &actions[index], NULL);
    if (!libfabric)
        snprintf(excuse->text, sizeof excuse->text, "cannot load libfabric: %s", why);
    else if (!info)
        snprintf(excuse->text, sizeof excuse->text,
                 "libfabric has no provider %s%swith reliable datagrams here%s%s%s%s",
                 wish.provider ?: "", wish.provider ? " " : "", filter ? " under FI_PROVIDER=" : "",
                 filter ?: "", *rails ? " on DUNLIN_RAILS=" : "", rails);
    return info;
}

bool ofi_probe(OfiWish wish, Excuse *answer)
{
    struct fi_info *info = choose(wish, answer);
    if (!info)
        return false;
    uint32_t version = libfabric_load(NULL)->version();
    snprintf(answer->text, sizeof answer->text, "provider %s on %s, with libfabric %u.%u",
             info->fabric_attr->prov_name, info->domain_attr->name, FI_MAJOR(version),
             FI_MINOR(version));
    libfabric_load(NULL)->freeinfo(info);
    return true;
}

/* Returns NULL, or the call that failed. */
static const char *build(OfiLink *link, int peers, int *error)
{
    struct fi_info *info = link->info;
    struct fi_cq_attr queue = {.size = COMPLETIONS, .format = FI_CQ_FORMAT_TAGGED};
    struct fi_av_attr vector = {.type = info->domain_attr->av_type, .count = (size_t)peers};
    size_t length = sizeof link->name.address;
    if ((*error = link->libfabric->fabric(info->fabric_attr, &link->fabric, NULL)))
        return link->fabric = NULL, "fi_fabric";
    if ((*error = fi_domain(link->fabric, info, &link->domain, NULL)))
        return link->domain = NULL, "fi_domain";
    if ((*error = fi_cq_open(link->domain, &queue, &link->queue, NULL)))
        return link->queue = NULL, "fi_cq_open";
    if ((*error = fi_av_open(link->domain, &vector, &link->vector, NULL)))
        return link->vector = NULL, "fi_av_open";
    if ((*error = fi_endpoint(link->domain, info, &link->endpoint, NULL)))
        return link->endpoint = NULL, "fi_endpoint";
    if ((*error = fi_ep_bind(link->endpoint, &link->queue->fid, FI_TRANSMIT | FI_RECV)
                      ?: fi_ep_bind(link->endpoint, &link->vector->fid, 0)))
        return "fi_ep_bind";
    if ((*error = fi_enable(link->endpoint)))
        return "fi_enable";
    if ((*error = fi_getname(&link->endpoint->fid, link->name.address, &length)))
        return "fi_getname";
    /* Some of the provider's receives are left for loans. */
    int receives = (int)smaller(larger(info->rx_attr->size / 2, 1), RECEIVES);
    if ((*error = ofi_add_parcels(link, TASK_RECEIVE_PARCEL, receives, &link->unposted)))
        return "fi_mr_reg (see ulimit -l)";
    ofi_post_receives(link);
    return NULL;
}

/* Closing the endpoint comes first, as that ends the provider's use of all buffers. */
static void ofi_close(NetLink *net)
{
    OfiLink *link = ofi_link(net);
    if (link->endpoint)
        fi_close(&link->endpoint->fid);
    LIST_FOR_EACH (node, &link->everyone) {
        OfiPeer *peer = CONTAINER_OF(node, OfiPeer, everyone);
        ofi_free_tasks(&peer->line);
        ofi_free_tasks(&peer->under_way);
        ofi_free_tasks(&peer->returnable);
        LIST_FOR_EACH (early, &peer->early)
            free(CONTAINER_OF(early, Early, line));
    }
    ofi_free_tasks(&link->unposted);
    ofi_free_tasks(&link->posted);
    ofi_free_parcels(link);
    /* Each of these starts with its fid. */
    void *objects[] = {link->vector, link->queue, link->domain, link->fabric};
    for (size_t index = 0; index < COUNT_OF(objects); index++)
        if (objects[index])
            fi_close(objects[index]);
    link->libfabric->freeinfo(link->info);
    free(link);
}

/* These fabrics keep jobs apart by a key, which a provider takes from the first of some variables.
 * Endpoints with different keys would never hear each other. */
uint64_t ofi_family(const struct fi_info *info)
{
    static const struct {
        const char *provider, *variable;
    } keys[] = {{"cxi", "SLINGSHOT_VNIS"}, {"opx", "FI_OPX_UUID"},   {"opx", "SLURM_JOB_ID"},
                {"psm", "FI_PSM_UUID"},    {"psm2", "FI_PSM2_UUID"}, {"psm3", "FI_PSM3_UUID"}};
    const char *provider = info->fabric_attr->prov_name, *key = NULL;
    for (size_t index = 0; !key && index < COUNT_OF(keys); index++)
        if (!strcmp(provider, keys[index].provider))
            key = getenv(keys[index].variable);
    uint64_t format = hash_combine(info->ep_attr->protocol, info->addr_format);
    return hash_text(hash_text(format, provider), key ?: "");
}

NetLink *ofi_open(OfiWish wish, uint64_t id, NetName *own, Excuse *excuse)
{
    struct fi_info *info = choose(wish, excuse);
    if (!info)
        return NULL;
    OfiLink *link = allocate(sizeof *link);
    *link = (OfiLink){.id = id, .libfabric = libfabric_load(NULL), .info = info};
    net_link_init(&link->net, &ofi_type, -1);
    List *lists[] = {&link->spare, &link->unposted, &link->posted, &link->busy, &link->everyone};
    for (size_t index = 0; index < COUNT_OF(lists); index++)
        list_init(lists[index]);
    /* Threads that a provider starts must not take the program's signals. PSM would also pin this
     * thread to a core of its own choosing. */
    cpu_set_t cores;
    bool knows_cores = !sched_getaffinity(0, sizeof cores, &cores);
    sigset_t before = thread_block_signals();
    /* They inherit a name too, by which base/bystanders.c tells them from the program's. */
    char own_name[16] = "";
    prctl(PR_GET_NAME, own_name, 0, 0, 0);
    prctl(PR_SET_NAME, "dunlin-fabric", 0, 0, 0);
    int error;
    const char *failed = build(link, wish.peers, &error);
    prctl(PR_SET_NAME, own_name, 0, 0, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (knows_cores)
        sched_setaffinity(0, sizeof cores, &cores);
    if (failed) {
        snprintf(excuse->text, sizeof excuse->text, "%s failed for the provider %s on %s: %s",
                 failed, info->fabric_attr->prov_name, info->domain_attr->name,
                 link->libfabric->strerror(-error));
        ofi_close(&link->net);
        return NULL;
    }
    /* Callers are answered, and their receipts completed, only while the provider is polled. */
    atomic_init(&link->net.wants_ticks, true);
    opener = getpid();
    link->name.key = random_bits();
    link->name.family = ofi_family(info);
    own->fabric.kind = LINK_OFI;
    memcpy(own->fabric.words, &link->name, sizeof link->name);
    return &link->net;
}

static bool ofi_joins(const FabricName *first, const FabricName *second)
{
    return ((const OfiName *)first->words)->family == ((const OfiName *)second->words)->family;
}

static void ofi_add_peer(NetPeer *net)
{
    OfiPeer *peer = ofi_peer(net);
    List *lists[] = {&peer->line, &peer->under_way, &peer->returnable, &peer->busy, &peer->early};
    for (size_t index = 0; index < COUNT_OF(lists); index++)
        list_init(lists[index]);
    peer->number = ofi_link(net->link)->peer_count++;
    list_append(&ofi_link(net->link)->everyone, &peer->everyone);
}

void ofi_learn_address(OfiPeer *peer, const OfiName *name)
{
    if (peer->has_address)
        return;
    if (fi_av_insert(ofi_link(peer->net.link)->vector, name->address, 1, &peer->address, 0, NULL) !=
        1)
        link_lost(&peer->net, "libfabric does not accept its address");
    peer->key = name->key;
    peer->has_address = true;
}

static void ofi_dial(NetPeer *net, const NetName *name)
{
    ofi_learn_address(ofi_peer(net), (const OfiName *)name->fabric.words);
}

static int64_t ofi_arm(NetLink *net)
{
    (void)net;
    return SLEEP_MAX;
}

static void ofi_report(const NetPeer *net, RailReport rails[RAILS_MAX])
{
    const OfiPeer *peer = ofi_peer(net);
    rails[0] = (RailReport){.sent = peer->bytes_sent,
                            .received = peer->bytes_received,
                            .has_bytes_in_flight = !list_is_empty(&peer->busy)};
    snprintf(rails[0].name, sizeof rails[0].name, "%s",
             ofi_link(net->link)->info->domain_attr->name);
}

static const NetType ofi_type = {
    .name = "ofi",
    .peer_size = sizeof(OfiPeer),
    .batch_max = PARCEL_FULL / 2,
    .close = ofi_close,
    .joins = ofi_joins,
    .add_peer = ofi_add_peer,
    .dial = ofi_dial,
    .reserve = ofi_reserve,
    .commit = ofi_commit,
    .write = ofi_write,
    .flush = ofi_flush,
    .send_long = ofi_send_long,
    .load = ofi_load,
    .stripe = ofi_stripe,
    .poll = ofi_poll,
    .arm = ofi_arm,
    .settle = ofi_settle,
    .report = ofi_report,
};
