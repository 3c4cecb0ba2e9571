/* The provider through libfabric's own calls, between three endpoints of one process. */
/* threaded */
#include <pthread.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <string.h>

#include "check.h"
#include "link/ofi/library.h"

enum { PORTS = 3, LONG = 300000, KEY = 77, ANY_TAG_BITS = 0xff };

static const Libfabric *libfabric;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *vector;
static struct fid_ep *ports[PORTS];
static struct fid_cq *queues[PORTS];
static struct fid_cntr *counter; /* of the first port's accesses */
static unsigned char out[LONG], in[LONG], exposed[LONG];
static struct fi_context first, second, third;

static struct fi_info *make_hints(void)
{
    struct fi_info *hints = libfabric->dupinfo(NULL);
    hints->fabric_attr->prov_name = strdup("dunlin");
    hints->ep_attr->type = FI_EP_RDM;
    return hints;
}

/* Frees the hints. */
static struct fi_info *offer_for(struct fi_info *hints)
{
    struct fi_info *info = NULL;
    int error = libfabric->getinfo(libfabric->version(), NULL, NULL, 0, hints, &info);
    libfabric->freeinfo(hints);
    return error ? NULL : info;
}

static void hints_narrow_the_offer(void)
{
    struct fi_info *hints = make_hints();
    hints->caps = FI_TAGGED | FI_SEND;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    struct fi_info *info = offer_for(hints);
    CHECK_EQUAL(info->caps, FI_TAGGED | FI_SEND | FI_LOCAL_COMM | FI_REMOTE_COMM);
    CHECK_EQUAL(info->domain_attr->threading, FI_THREAD_DOMAIN);
    CHECK(!info->mode && !info->domain_attr->mr_mode && !info->next);
    libfabric->freeinfo(info);
    for (int excess = 0; excess < 5; excess++) {
        hints = make_hints();
        hints->caps = excess == 0 ? FI_TAGGED | FI_HMEM : 0;
        hints->ep_attr->type = excess == 1 ? FI_EP_MSG : FI_EP_RDM;
        hints->domain_attr->cq_data_size = excess == 2 ? 8 : 0;
        hints->tx_attr->msg_order = excess == 3 ? FI_ORDER_SAW : 0;
        hints->tx_attr->inject_size = excess == 4 ? 1 << 20 : 0;
        CHECK(!offer_for(hints));
    }
}

static void open_ports(void)
{
    struct fi_info *hints = make_hints();
    hints->caps =
        FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_MULTI_RECV | FI_DIRECTED_RECV | FI_SOURCE;
    struct fi_info *info = offer_for(hints);
    CHECK(info && !libfabric->fabric(info->fabric_attr, &fabric, NULL));
    CHECK(!fi_domain(fabric, info, &domain, NULL));
    CHECK(!fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &vector, NULL));
    CHECK(
        !fi_cntr_open(domain, &(struct fi_cntr_attr){.wait_obj = FI_WAIT_UNSPEC}, &counter, NULL));
    for (int port = 0; port < PORTS; port++) {
        struct fi_cq_attr shape = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_UNSPEC};
        char name[FI_NAME_MAX];
        size_t length = 1;
        fi_addr_t address;
        CHECK(!fi_cq_open(domain, &shape, &queues[port], NULL));
        CHECK(!fi_endpoint(domain, info, &ports[port], NULL));
        CHECK_EQUAL(fi_enable(ports[port]), -FI_ENOAV);
        CHECK_EQUAL(fi_tinject(ports[port], out, 1, 0, 0), -FI_EOPBADSTATE);
        CHECK(!fi_ep_bind(ports[port], &vector->fid, 0));
        CHECK(!fi_ep_bind(ports[port], &queues[port]->fid, FI_TRANSMIT | FI_RECV));
        CHECK(port || !fi_ep_bind(ports[port], &counter->fid, FI_READ | FI_WRITE));
        CHECK(!fi_enable(ports[port]));
        CHECK_EQUAL(fi_getname(&ports[port]->fid, name, &length), -FI_ETOOSMALL);
        CHECK(length <= sizeof name && !fi_getname(&ports[port]->fid, name, &length));
        CHECK_EQUAL(fi_av_insert(vector, name, 1, &address, 0, NULL), 1);
        CHECK_EQUAL(address, port);
    }
    libfabric->freeinfo(info);
}

static void progress(void)
{
    for (int port = 0; port < PORTS; port++)
        fi_cq_read(queues[port], NULL, 0);
}

static fi_addr_t last_source;

/* The next completion of a port, which may be a failure. */
static struct fi_cq_err_entry next(int port)
{
    struct fi_cq_err_entry entry = {};
    ssize_t got;
    while ((got = fi_cq_readfrom(queues[port], &entry, 1, &last_source)) == -FI_EAGAIN)
        progress();
    CHECK_EQUAL(got == -FI_EAVAIL ? fi_cq_readerr(queues[port], &entry, 0) : got, 1);
    return entry;
}

static struct fi_cq_err_entry expect(int port, void *context, uint64_t flags, int error)
{
    struct fi_cq_err_entry entry = next(port);
    CHECK_EQUAL(entry.err, error);
    CHECK(entry.op_context == context);
    CHECK_EQUAL(entry.flags, flags);
    return entry;
}

static void expect_nothing(int port)
{
    for (int look = 0; look < 200; look++)
        progress();
    CHECK_EQUAL(fi_cq_read(queues[port], &(struct fi_cq_tagged_entry){}, 1), -FI_EAGAIN);
}

static void refill(void)
{
    static uint64_t seed = 1;
    for (size_t at = 0; at < LONG; at++)
        out[at] = (unsigned char)random_below(&seed, 255) + 1;
    memset(in, 0, LONG);
}

static const size_t lengths[] = {0, 1, 4096, 8192, 8193, 16385, 131073, LONG};
#define FOR_EACH_LENGTH(length)                                                                    \
    for (size_t index_ = 0, length; index_ < 8 && (length = lengths[index_], refill(), true);      \
         index_++)

static void messages_arrive_whole(void)
{
    FOR_EACH_LENGTH (length) {
        CHECK(!fi_tsenddata(ports[0], out, length, NULL, 0xfeedbeef, 1, UINT64_MAX - 1, &first));
        CHECK(!fi_trecv(ports[1], in, LONG, NULL, FI_ADDR_UNSPEC, UINT64_MAX, 1, &second));
        struct fi_cq_err_entry entry =
            expect(1, &second, FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA, 0);
        CHECK(entry.len == length && entry.data == 0xfeedbeef && entry.tag == UINT64_MAX - 1);
        CHECK(last_source == 0 && !memcmp(in, out, length));
        expect(0, &first, FI_TAGGED | FI_SEND, 0);

        /* The halves change places, and the last byte does not fit. */
        size_t half = length / 2;
        struct iovec pieces[] = {{out + half, length - half}, {out, 0}, {out, half}};
        struct iovec places[] = {{in + half, length - half}, {in, half - !!half}};
        memset(in, 0, LONG);
        CHECK(!fi_recvv(ports[1], places, NULL, 2, 0, &second));
        CHECK(!fi_sendv(ports[0], pieces, NULL, 3, 1, &first));
        entry = expect(1, &second, FI_MSG | FI_RECV, half ? FI_ETRUNC : 0);
        CHECK(entry.len == length - !!half && entry.olen == !!half);
        CHECK(!memcmp(in, out, half - !!half) && !memcmp(in + half, out + half, length - half));
        CHECK(!half || !in[half - 1]);
        expect(0, &first, FI_MSG | FI_SEND, 0);
    }
}

static void receives_choose_their_messages(void)
{
    char from[3] = "";
    CHECK(!fi_trecv(ports[1], &from[0], 1, NULL, 2, 0, 0, &first));
    CHECK(!fi_trecv(ports[1], &from[1], 1, NULL, FI_ADDR_UNSPEC, 0x100, ANY_TAG_BITS, &second));
    CHECK(!fi_recv(ports[1], &from[2], 1, NULL, FI_ADDR_UNSPEC, &third));
    CHECK(!fi_tinject(ports[0], "a", 1, 1, 0));
    CHECK(!fi_tinject(ports[0], "b", 1, 1, 0x142));
    CHECK_EQUAL(expect(1, &second, FI_TAGGED | FI_RECV, 0).tag, 0x142);
    CHECK(!fi_tinject(ports[2], "c", 1, 1, 0));
    expect(1, &first, FI_TAGGED | FI_RECV, 0);
    CHECK(last_source == 2 && !memcmp(from, "cb", 3));
    CHECK(!fi_cancel(&ports[1]->fid, &third));
    expect(1, &third, FI_MSG | FI_RECV, FI_ECANCELED);
    CHECK(!fi_trecv(ports[1], from, 1, NULL, 0, 0, 0, &first));
    expect(1, &first, FI_TAGGED | FI_RECV, 0);
    CHECK_EQUAL(from[0], 'a');
    expect_nothing(0);
    CHECK_EQUAL(fi_tinject(ports[0], out, LONG, 1, 0), -FI_EMSGSIZE);
    CHECK_EQUAL(fi_tinject(ports[0], out, 1, PORTS, 0), -FI_EINVAL);
}

static struct fi_cq_err_entry look(uint64_t flags, struct fi_context *context)
{
    struct fi_msg_tagged message = {&(struct iovec){in, LONG}, NULL, 1, 0, 5, 0, context, 0};
    CHECK(!fi_trecvmsg(ports[1], &message, flags));
    return next(1);
}

static void messages_are_peeked_at_claimed_and_discarded(void)
{
    CHECK_EQUAL(look(FI_PEEK, &first).err, FI_ENOMSG);
    refill();
    for (size_t less = 0; less < 3; less++)
        CHECK(!fi_tsend(ports[0], out, LONG - less, NULL, 1, 5, &third));
    CHECK(!fi_tinject(ports[0], out, 0, 1, 6) && !fi_trecv(ports[1], in, 0, NULL, 0, 6, 0, &first));
    expect(1, &first, FI_TAGGED | FI_RECV, 0);
    CHECK_EQUAL(look(FI_PEEK, &first).len, LONG);
    CHECK_EQUAL(look(FI_PEEK | FI_CLAIM, &first).len, LONG);
    CHECK_EQUAL(look(FI_PEEK | FI_DISCARD, &second).len, LONG - 1);
    CHECK_EQUAL(look(FI_PEEK | FI_CLAIM, &second).len, LONG - 2);
    CHECK_EQUAL(look(FI_PEEK, &third).err, FI_ENOMSG);
    CHECK(look(FI_CLAIM | FI_DISCARD, &second).op_context == &second && !in[0]);
    CHECK(look(FI_CLAIM, &first).len == LONG && !memcmp(in, out, LONG));
    for (int send = 0; send < 3; send++)
        expect(0, &third, FI_TAGGED | FI_SEND, 0);
}

static void sends_complete_at_their_level(void)
{
    struct fi_msg_tagged message = {&(struct iovec){out, 8}, NULL, 1, 1, 7, 0, &first, 0};
    CHECK(!fi_tsendmsg(ports[0], &message, FI_MATCH_COMPLETE));
    expect_nothing(0);
    CHECK(!fi_trecv(ports[1], in, 8, NULL, 0, 7, 0, &second));
    expect(0, &first, FI_TAGGED | FI_SEND, 0);
    expect(1, &second, FI_TAGGED | FI_RECV, 0);

    refill();
    CHECK(!fi_trecv(ports[1], in, 8, NULL, 0, 7, 0, &second));
    CHECK(!fi_tsendmsg(ports[0], &message, FI_DELIVERY_COMPLETE));
    expect(0, &first, FI_TAGGED | FI_SEND, 0);
    CHECK(!memcmp(in, out, 8));
    expect(1, &second, FI_TAGGED | FI_RECV, 0);
    CHECK_EQUAL(fi_tsendmsg(ports[0], &message, FI_FENCE), -FI_EBADFLAGS);
}

/* More than the link has room for, so that most are copied. */
static void injected_messages_keep_their_order(void)
{
    enum { COUNT = 3000 };
    for (uint64_t number = 0; number < COUNT; number++) {
        memcpy(out, &number, sizeof number);
        CHECK(!fi_tinject(ports[2], out, 2000, 1, 9));
    }
    static uint64_t numbers[COUNT][250];
    for (int index = 0; index < COUNT; index++)
        CHECK(!fi_trecv(ports[1], numbers[index], 2000, NULL, 2, 9, 0, numbers[index]));
    for (int index = 0; index < COUNT; index++) {
        expect(1, numbers[index], FI_TAGGED | FI_RECV, 0);
        CHECK_EQUAL(numbers[index][0], index);
    }
}

static void buffers_take_many_messages(void)
{
    enum { ROOM = 80, LENGTH = 21, FOR_EACH = 3 };
    refill();
    CHECK(!fi_setopt(&ports[1]->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &(size_t){LENGTH},
                     sizeof(size_t)));
    CHECK(!fi_inject(ports[0], out, LENGTH, 1));
    expect_nothing(1);
    for (size_t index = 0; index < 4; index++) {
        unsigned char *room = in + index * ROOM;
        struct fi_msg message = {&(struct iovec){room, ROOM}, NULL, 1, FI_ADDR_UNSPEC, room, 0};
        CHECK(!fi_recvmsg(ports[1], &message, FI_MULTI_RECV));
    }
    for (size_t index = 0; index < 2 * (size_t)FOR_EACH; index++) {
        CHECK(!index || !fi_inject(ports[0], out + index, LENGTH, 1));
        uint64_t released = index % FOR_EACH == FOR_EACH - 1 ? FI_MULTI_RECV : 0;
        struct fi_cq_err_entry entry =
            expect(1, in + index / FOR_EACH * ROOM, FI_MSG | FI_RECV | released, 0);
        CHECK(entry.len == LENGTH && !memcmp(entry.buf, out + index, LENGTH));
    }
    for (size_t index = 3; index > 1; index--) {
        CHECK(!fi_cancel(&ports[1]->fid, in + index * ROOM));
        expect(1, in + index * ROOM, FI_MSG | FI_RECV | FI_MULTI_RECV, FI_ECANCELED);
    }
}

static void memory_is_read_and_written(void)
{
    FOR_EACH_LENGTH (length) {
        CHECK(!fi_writedata(ports[0], out, length, NULL, 42, 1, LONG - length, KEY, &first));
        struct fi_cq_err_entry entry =
            expect(1, NULL, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, 0);
        CHECK(entry.data == 42 && entry.len == length);
        CHECK(!memcmp(exposed + LONG - length, out, length));
        expect(0, &first, FI_RMA | FI_WRITE, 0);
        struct iovec places[] = {{in, length / 2}, {in + length / 2, length - length / 2}};
        CHECK(!fi_readv(ports[0], places, NULL, 2, 1, LONG - length, KEY, &first));
        expect(0, &first, FI_RMA | FI_READ, 0);
        CHECK(!memcmp(in, out, length));
    }
    CHECK(!fi_inject_write(ports[0], "x", 1, 1, 0, KEY));
    while (fi_cntr_wait(counter, 17, 1) == -FI_ETIMEDOUT)
        progress();
    CHECK(fi_cntr_read(counter) == 17 && exposed[0] == 'x');
    expect_nothing(0);
}

static void access_stays_within_its_region(void)
{
    struct fid_mr *readable;
    CHECK_EQUAL(fi_mr_reg(domain, out, LONG, FI_REMOTE_READ, 0, KEY, 0, &readable, NULL),
                -FI_ENOKEY);
    CHECK(!fi_mr_reg(domain, exposed, LONG, FI_REMOTE_READ, 0, KEY + 1, 0, &readable, NULL));
    memset(exposed, 0, LONG);
    for (size_t length = 2; length < LONG; length *= 300) {
        const uint64_t wrong[][2] = {
            {LONG - length + 1, KEY}, {UINT64_MAX, KEY}, {0, KEY + 2}, {0, KEY + 1}};
        for (int index = 0; index < 4; index++) {
            CHECK(!fi_write(ports[0], out, length, NULL, 1, wrong[index][0], wrong[index][1],
                            &first));
            expect(0, &first, FI_RMA | FI_WRITE, FI_EACCES);
            CHECK(
                !fi_read(ports[0], in, length, NULL, 1, wrong[index][0], wrong[index][1], &first));
            expect(0, &first, FI_RMA | FI_READ, index < 3 ? FI_EACCES : 0);
        }
    }
    CHECK(!exposed[0] && !memcmp(exposed, exposed + 1, LONG - 1));
    CHECK_EQUAL(fi_cntr_readerr(counter), 21);
    CHECK(!fi_close(&readable->fid));
}

static int16_t model(enum fi_op operation, int16_t present, int16_t operand, int16_t given)
{
    const int results[] = {
        [FI_MIN] = operand < present ? operand : present,
        [FI_MAX] = operand > present ? operand : present,
        [FI_SUM] = present + operand,
        [FI_PROD] = present * operand,
        [FI_LOR] = present || operand,
        [FI_LAND] = present && operand,
        [FI_BOR] = present | operand,
        [FI_BAND] = present & operand,
        [FI_LXOR] = !present != !operand,
        [FI_BXOR] = present ^ operand,
        [FI_ATOMIC_READ] = present,
        [FI_ATOMIC_WRITE] = operand,
        [FI_CSWAP] = given == present ? operand : present,
        [FI_CSWAP_NE] = given != present ? operand : present,
        [FI_CSWAP_LE] = given <= present ? operand : present,
        [FI_CSWAP_LT] = given < present ? operand : present,
        [FI_CSWAP_GE] = given >= present ? operand : present,
        [FI_CSWAP_GT] = given > present ? operand : present,
        [FI_MSWAP] = (operand & given) | (present & ~given),
    };
    return (int16_t)results[operation];
}

static void atomic_operations_follow_the_model(void)
{
    enum { COUNT = 100 };
    uint64_t seed = 5;
    for (enum fi_op operation = FI_MIN; operation <= FI_MSWAP; operation++) {
        int16_t before[COUNT], operands[COUNT], given[COUNT], fetched[COUNT], after[COUNT];
        for (int index = 0; index < COUNT; index++) {
            before[index] = (int16_t)(random_below(&seed, 5) - 2);
            operands[index] = (int16_t)(random_below(&seed, 5) - 2);
            given[index] = (int16_t)(random_below(&seed, 5) - 2);
        }
        CHECK(!fi_inject_atomic(ports[0], before, COUNT, 1, 2, KEY, FI_INT16, FI_ATOMIC_WRITE));
        CHECK(operation >= FI_CSWAP
                  ? !fi_compare_atomic(ports[0], operands, COUNT, NULL, given, NULL, fetched, NULL,
                                       1, 2, KEY, FI_INT16, operation, &first)
                  : !fi_fetch_atomic(ports[0], operands, COUNT, NULL, fetched, NULL, 1, 2, KEY,
                                     FI_INT16, operation, &first));
        expect(0, &first, FI_ATOMIC | FI_READ, 0);
        memcpy(after, exposed + 2, sizeof after);
        CHECK(!memcmp(fetched, before, sizeof before));
        for (int index = 0; index < COUNT; index++)
            CHECK_EQUAL(after[index],
                        model(operation, before[index], operands[index], given[index]));
    }
    size_t most;
    CHECK_EQUAL(fi_atomicvalid(ports[0], FI_DOUBLE, FI_BOR, &most), -FI_EOPNOTSUPP);
    CHECK(!fi_atomicvalid(ports[0], FI_DOUBLE, FI_SUM, &most));
    CHECK_EQUAL(fi_atomic(ports[0], out, most + 1, NULL, 1, 0, KEY, FI_DOUBLE, FI_SUM, &first),
                -FI_EMSGSIZE);
}

static void *await_twice(void *unused)
{
    struct fi_cq_tagged_entry entry;
    CHECK_EQUAL(fi_cq_sread(queues[1], &entry, 1, NULL, -1), 1);
    CHECK(entry.op_context == &first);
    CHECK(!fi_cntr_add(counter, 1000));
    CHECK_EQUAL(fi_cq_sread(queues[1], &entry, 1, NULL, -1), -FI_EAGAIN);
    return unused;
}

static void waiters_are_woken(void)
{
    pthread_t thread;
    CHECK_EQUAL(fi_cq_sread(queues[1], &(struct fi_cq_tagged_entry){}, 1, NULL, 20), -FI_EAGAIN);
    CHECK(!fi_trecv(ports[1], in, 1, NULL, 0, 11, 0, &first));
    CHECK(!pthread_create(&thread, NULL, await_twice, NULL));
    CHECK(!fi_tinject(ports[0], out, 1, 1, 11));
    CHECK(!fi_cntr_wait(counter, 1000, -1));
    CHECK(!fi_cq_signal(queues[1]));
    CHECK(!pthread_join(thread, NULL));
}

static void addresses_are_removed_and_reused(void)
{
    char names[2][FI_NAME_MAX] = {""}, text[64];
    size_t length = FI_NAME_MAX, text_length = sizeof text;
    fi_addr_t addresses[2];
    int errors[2];
    CHECK(!fi_av_lookup(vector, 2, names[1], &length) && length == FI_NAME_MAX);
    CHECK(!strncmp(fi_av_straddr(vector, names[1], text, &text_length), "dunlin://", 9));
    CHECK(!fi_av_remove(vector, &(fi_addr_t){1}, 1, 0));
    CHECK_EQUAL(fi_tinject(ports[0], out, 1, 1, 0), -FI_EINVAL);
    CHECK_EQUAL(fi_av_insert(vector, names, 2, addresses, FI_SYNC_ERR, errors), 1);
    CHECK(addresses[0] == FI_ADDR_NOTAVAIL && errors[0] && addresses[1] == 1 && !errors[1]);
    CHECK(!fi_tinject(ports[0], out, 1, 1, 12) &&
          !fi_trecv(ports[2], in, 1, NULL, 0, 12, 0, &first));
    expect(2, &first, FI_TAGGED | FI_RECV, 0);
}

static void *close_port(void *port)
{
    CHECK(!fi_close(port));
    return NULL;
}

static void all_closes_with_work_left(struct fid_mr *region)
{
    struct fi_msg many = {&(struct iovec){in, LONG}, NULL, 1, FI_ADDR_UNSPEC, &second, 0};
    CHECK(!fi_trecv(ports[1], exposed, LONG, NULL, 0, 13, 0, &third));
    CHECK(!fi_recvmsg(ports[1], &many, FI_MULTI_RECV) && !fi_recvmsg(ports[1], &many, 0));
    CHECK(!fi_tinject(ports[1], out, 1, 0, 5));
    struct fi_msg_tagged claim = {.addr = FI_ADDR_UNSPEC, .tag = 5, .context = &first};
    do
        CHECK(!fi_trecvmsg(ports[0], &claim, FI_PEEK | FI_CLAIM));
    while (progress(), next(0).err);
    CHECK_EQUAL(fi_close(&queues[0]->fid), -FI_EBUSY);
    CHECK_EQUAL(fi_close(&domain->fid), -FI_EBUSY);
    pthread_t threads[PORTS];
    for (int port = 0; port < PORTS; port++)
        CHECK(!pthread_create(&threads[port], NULL, close_port, ports[port]));
    for (int port = 0; port < PORTS; port++)
        CHECK(!pthread_join(threads[port], NULL) && !fi_close(&queues[port]->fid));
    CHECK(!fi_close(&region->fid) && !fi_close(&counter->fid) && !fi_close(&vector->fid));
    CHECK(!fi_close(&domain->fid) && !fi_close(&fabric->fid));
}

int main(void)
{
    struct fid_mr *region;
    CHECK((libfabric = libfabric_load(NULL)));
    hints_narrow_the_offer();
    open_ports();
    CHECK(!fi_mr_reg(domain, exposed, LONG, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, KEY, 0, &region,
                     NULL));
    messages_arrive_whole();
    receives_choose_their_messages();
    messages_are_peeked_at_claimed_and_discarded();
    sends_complete_at_their_level();
    injected_messages_keep_their_order();
    buffers_take_many_messages();
    memory_is_read_and_written();
    access_stays_within_its_region();
    atomic_operations_follow_the_model();
    waiters_are_woken();
    addresses_are_removed_and_reused();
    all_closes_with_work_left(region);
    return 0;
}
