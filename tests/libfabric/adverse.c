/* The ofi link on a provider that takes every liberty that the manual pages allow, and that the
 * tcp provider never does: it refuses operations at random, completes them in any order, has a
 * small limit on messages, and demands regions that are bound to the endpoint and at times denied.
 */
#include <string.h>

#include "base/lock.h"
#include "check.h"
#include "core/network.h"
#include "link/ofi/parcel.h"

enum { ROUNDS = 12, MESSAGES = 24, LONGEST = 1400000, HELD_MAX = 32, MESSAGE_MAX = 600000 };

typedef struct {
    struct fid_mr fid;
    const char *start, *end;
    bool is_bound, is_enabled;
} Region;

static OfiLink *adverse;
static struct fi_ops_cq real_queue;
static struct fi_ops_msg real_messages;
static struct fi_ops_tagged real_tagged;
static uint64_t luck = 1, overtaken, lent, denied;
static int regions;

static bool refuses(void)
{
    return !random_below(&luck, 4);
}

static ssize_t read_in_any_order(struct fid_cq *queue, void *entries, size_t count)
{
    static struct fi_cq_tagged_entry held[HELD_MAX];
    static size_t held_count;
    ssize_t got = real_queue.read(queue, held + held_count, HELD_MAX - held_count);
    held_count += got > 0 ? (size_t)got : 0;
    if (!held_count || !count)
        return got;
    size_t index = random_below(&luck, held_count);
    *(struct fi_cq_tagged_entry *)entries = held[index];
    memmove(held + index, held + index + 1, (--held_count - index) * sizeof *held);
    overtaken += index > 0;
    return 1;
}

static void check_region(const void *bytes, size_t length, const Region *region)
{
    CHECK(region && region->is_enabled && region->start <= (const char *)bytes &&
          (const char *)bytes + length <= region->end && length <= MESSAGE_MAX);
}

static ssize_t send_parcel(struct fid_ep *endpoint, const void *bytes, size_t length, void *region,
                           fi_addr_t address, void *context)
{
    check_region(bytes, length, region);
    return refuses() ? -FI_EAGAIN
                     : real_messages.send(endpoint, bytes, length, NULL, address, context);
}

static ssize_t send_receipt(struct fid_ep *endpoint, const struct fi_msg *message, uint64_t flags)
{
    struct fi_msg plain = *message;
    check_region(message->msg_iov->iov_base, message->msg_iov->iov_len, *message->desc);
    plain.desc = NULL;
    return refuses() ? -FI_EAGAIN : real_messages.sendmsg(endpoint, &plain, flags);
}

static ssize_t receive_parcel(struct fid_ep *endpoint, void *bytes, size_t length, void *region,
                              fi_addr_t address, void *context)
{
    return refuses() ? -FI_EAGAIN
                     : real_messages.recv(endpoint, bytes, length, region, address, context);
}

static ssize_t lend(struct fid_ep *endpoint, const void *bytes, size_t length, void *region,
                    fi_addr_t address, uint64_t tag, void *context)
{
    check_region(bytes, length, region);
    lent++;
    return refuses() ? -FI_EAGAIN
                     : real_tagged.send(endpoint, bytes, length, NULL, address, tag, context);
}

static ssize_t borrow(struct fid_ep *endpoint, void *bytes, size_t length, void *region,
                      fi_addr_t address, uint64_t tag, uint64_t ignored, void *context)
{
    check_region(bytes, length, region);
    return refuses()
               ? -FI_EAGAIN
               : real_tagged.recv(endpoint, bytes, length, NULL, address, tag, ignored, context);
}

static int close_region(struct fid *fid)
{
    regions--;
    free(fid);
    return 0;
}

static int bind_region(struct fid *fid, struct fid *endpoint, uint64_t flags)
{
    ((Region *)fid)->is_bound = endpoint == &adverse->endpoint->fid && !flags;
    return 0;
}

static int enable_region(struct fid *fid, int command, void *argument)
{
    ((Region *)fid)->is_enabled = ((Region *)fid)->is_bound && command == FI_ENABLE && !argument;
    return 0;
}

static unsigned char sent[MESSAGES][LONGEST], received[MESSAGES][LONGEST];

static int open_region(struct fid *domain, const void *bytes, size_t length, uint64_t access,
                       uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **fid,
                       void *context)
{
    static struct fi_ops operations = {.size = sizeof operations,
                                       .close = close_region,
                                       .bind = bind_region,
                                       .control = enable_region};
    static uint64_t last_key;
    CHECK(domain && access && !offset && !flags && !context && key > last_key);
    last_key = key;
    bool is_programs = (uintptr_t)bytes - (uintptr_t)sent < sizeof sent ||
                       (uintptr_t)bytes - (uintptr_t)received < sizeof received;
    if (is_programs && refuses()) {
        denied++;
        return -FI_ENOMEM;
    }
    Region *region = allocate(sizeof *region);
    *region = (Region){.fid = {.fid.ops = &operations, .mem_desc = region},
                       .start = bytes,
                       .end = (const char *)bytes + length};
    *fid = &region->fid;
    regions++;
    return 0;
}

static void turn_adverse(OfiLink *link)
{
    static struct fi_ops_cq queue;
    static struct fi_ops_msg messages;
    static struct fi_ops_tagged tagged;
    static struct fi_ops_mr memory = {.size = sizeof memory, .reg = open_region};
    adverse = link;
    queue = real_queue = *link->queue->ops;
    messages = real_messages = *link->endpoint->msg;
    tagged = real_tagged = *link->endpoint->tagged;
    queue.read = read_in_any_order;
    messages.send = send_parcel;
    messages.sendmsg = send_receipt;
    messages.recv = receive_parcel;
    tagged.send = lend;
    tagged.recv = borrow;
    link->queue->ops = &queue;
    link->endpoint->msg = &messages;
    link->endpoint->tagged = &tagged;
    link->domain->mr = &memory;
    link->info->domain_attr->mr_mode |= FI_MR_LOCAL | FI_MR_ENDPOINT;
    link->info->ep_attr->max_msg_size = MESSAGE_MAX;
}

static uint64_t length_of(int round, int message)
{
    static const uint64_t limits[] = {64, 20000, 20000, 140000, 140000, LONGEST};
    uint64_t seed = (uint64_t)round * MESSAGES + (uint64_t)message;
    random_below(&seed, 1);
    return random_below(&seed, limits[random_below(&seed, COUNT_OF(limits))]);
}

/* Each round has another neighbour. One tag makes order matter. */
static void exchange(Endpoint *endpoint, int round)
{
    int self = dunlin_self(endpoint), size = dunlin_peer_count(endpoint);
    int to = (self + 1 + round % (size - 1)) % size,
        from = (self + size - 1 - round % (size - 1)) % size;
    dunlin_request *sends[MESSAGES], *receives[MESSAGES];
    for (int message = 0; message < MESSAGES; message++) {
        uint64_t length = length_of(round, message);
        for (uint64_t at = 0; at < length; at++)
            sent[message][at] = (unsigned char)(at + at / 251 + round + message + self);
        CHECK(!dunlin_send(endpoint, to, (Tag){}, sent[message], length, &sends[message]));
        CHECK(!dunlin_receive(endpoint, (dunlin_selector){.source = from}, received[message],
                              LONGEST, &receives[message]));
    }
    for (int message = 0; message < MESSAGES; message++) {
        dunlin_status status;
        CHECK(!dunlin_wait(endpoint, receives[message], &status));
        CHECK_EQUAL(status.length, length_of(round, message));
        for (uint64_t at = 0; at < status.length; at++)
            CHECK(received[message][at] == (unsigned char)(at + at / 251 + round + message + from));
        CHECK(!dunlin_wait(endpoint, sends[message], NULL));
    }
}

/* A completion does not show that a parcel has arrived, so a flush must outlast the completions. */
static void flush_awaits_receipts(Endpoint *endpoint)
{
    HOLD_LOCK();
    core_flush(endpoint);
    LIST_FOR_EACH (node, &adverse->everyone) {
        const OfiPeer *peer = CONTAINER_OF(node, OfiPeer, everyone);
        CHECK(peer->confirmed >= peer->last_packets);
    }
}

static uint64_t family_of(char *provider)
{
    return ofi_family(
        &(struct fi_info){.ep_attr = &(struct fi_ep_attr){},
                          .fabric_attr = &(struct fi_fabric_attr){.prov_name = provider}});
}

static void job_keys_part_families(void)
{
    unsetenv("FI_OPX_UUID");
    setenv("SLURM_JOB_ID", "1", true);
    uint64_t opx = family_of("opx"), efa = family_of("efa");
    setenv("SLURM_JOB_ID", "2", true);
    CHECK(opx != efa && family_of("opx") != opx && family_of("efa") == efa);
    setenv("FI_OPX_UUID", "1", true);
    CHECK(family_of("opx") == opx);
}

int main(void)
{
    Endpoint *endpoint = dunlin_open();
    lock_enter();
    OfiLink *link = ofi_link(endpoint->network->fabric);
    turn_adverse(link);
    /* A parcel without the key makes no peer, whatever it claims. */
    struct {
        Label label;
        Frame frame;
    } stray = {{link->name.key + 1, 12345, 0, 0}, {UINT32_MAX, 0, 0, {0, 0}}};
    ofi_unpack(link, &stray, sizeof stray);
    CHECK_EQUAL(endpoint->peer_count, endpoint->job_size);
    lock_leave();
    for (int round = 0; round < ROUNDS; round++) {
        exchange(endpoint, round);
        flush_awaits_receipts(endpoint);
    }
    dunlin_close(endpoint);
    CHECK(overtaken && lent && denied && !regions);
    job_keys_part_families();
    return 0;
}
