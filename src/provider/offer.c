/* What libfabric sees first: the provider's entry, and its answer to fi_getinfo.
 *
 * There is one offer. A hint either asks for more than it, and gets nothing, or narrows it.
 */
#include <limits.h>
#include <rdma/providers/fi_prov.h>
#include <stdio.h>

#include "link/ofi/library.h"
#include "provider/provider.h"

#define TRANSFERS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)
#define MESSAGE_MODIFIERS (FI_SEND | FI_RECV)
#define ACCESS_MODIFIERS (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define REACH (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define SENDING (TRANSFERS | FI_SEND | FI_READ | FI_WRITE)
#define RECEIVING                                                                                  \
    (TRANSFERS | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_DIRECTED_RECV | FI_MULTI_RECV |   \
     FI_SOURCE)
#define CAPABILITIES (SENDING | RECEIVING | REACH)

#define SEND_FLAGS (FI_COMPLETION | FI_INJECT | COMPLETION_LEVELS)
#define RECEIVE_FLAGS (FI_COMPLETION | FI_MULTI_RECV)

/* A long write may land after a later send, so no order between the two is promised. */
#define ORDERS                                                                                     \
    (FI_ORDER_SAS | FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW | FI_ORDER_RMA_RAR | \
     FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR | FI_ORDER_RMA_WAW | FI_ORDER_ATOMIC_RAR |                \
     FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW)

/* The top bit marks a provider's own protocol. Newer headers have no name for it. */
#define OWN_PROTOCOL (1U << 31)

/* Only memory limits queues and objects; this is what is reported unless more is asked for. */
enum { PLENTY = 1 << 16 };

static const char name[] = "dunlin";
static const Libfabric *libfabric;

ssize_t refuse(void)
{
    return -FI_ENOSYS;
}

static bool is_our_name(const char *asked)
{
    return !asked || !strcmp(asked, name);
}

static bool allows_sending(const struct fi_tx_attr *asked)
{
    return !(asked->caps & ~CAPABILITIES) && !(asked->op_flags & ~SEND_FLAGS) &&
           !(asked->msg_order & ~ORDERS) && !asked->comp_order &&
           asked->inject_size <= INJECT_MAX && asked->iov_limit <= PIECES_MAX &&
           asked->rma_iov_limit <= 1;
}

static bool allows_receiving(const struct fi_rx_attr *asked)
{
    return !(asked->caps & ~CAPABILITIES) && !(asked->op_flags & ~RECEIVE_FLAGS) &&
           !(asked->msg_order & ~ORDERS) && !asked->comp_order && asked->iov_limit <= PIECES_MAX;
}

static bool allows_endpoint(const struct fi_ep_attr *asked)
{
    return (asked->type == FI_EP_UNSPEC || asked->type == FI_EP_RDM) &&
           (!asked->protocol || asked->protocol == OWN_PROTOCOL) && asked->tx_ctx_cnt <= 1 &&
           asked->rx_ctx_cnt <= 1 && !asked->auth_key_size &&
           larger(asked->max_order_raw_size,
                  larger(asked->max_order_war_size, asked->max_order_waw_size)) <= SHORT_ACCESS_MAX;
}

static bool allows_domain(const struct fi_domain_attr *asked)
{
    return is_our_name(asked->name) && !(asked->caps & ~REACH) &&
           asked->cq_data_size <= sizeof(uint32_t) && asked->mr_key_size <= sizeof(uint64_t) &&
           asked->mr_iov_limit <= 1 && asked->max_ep_tx_ctx <= 1 && asked->max_ep_rx_ctx <= 1 &&
           !asked->max_ep_stx_ctx && !asked->max_ep_srx_ctx && !asked->auth_key_size;
}

static bool allows(const struct fi_info *hints)
{
    return !(hints->caps & ~CAPABILITIES) && hints->addr_format == FI_FORMAT_UNSPEC &&
           !hints->src_addr && (!hints->dest_addr || hints->dest_addrlen == sizeof(BriefAddress)) &&
           allows_sending(hints->tx_attr) && allows_receiving(hints->rx_attr) &&
           allows_endpoint(hints->ep_attr) && allows_domain(hints->domain_attr) &&
           is_our_name(hints->fabric_attr->name);
}

/* FI_SOURCE has a cost, and MPICH asks for whatever is offered to a call without hints. */
static uint64_t capabilities_for(uint64_t asked)
{
    uint64_t given = asked | REACH;
    if (!(asked & TRANSFERS))
        given |= TRANSFERS | FI_MULTI_RECV | (asked ? 0 : FI_DIRECTED_RECV);
    if (given & (FI_MSG | FI_TAGGED) && !(asked & MESSAGE_MODIFIERS))
        given |= MESSAGE_MODIFIERS;
    if (given & (FI_RMA | FI_ATOMIC) && !(asked & ACCESS_MODIFIERS))
        given |= ACCESS_MODIFIERS;
    return given;
}

static void describe_domain(struct fi_domain_attr *domain, const struct fi_domain_attr *asked,
                            uint32_t version)
{
    bool is_old_mode = asked->mr_mode == MR_MODE_BASIC || asked->mr_mode == MR_MODE_SCALABLE;
    domain->name = copy_text(name);
    domain->threading = asked->threading ?: FI_THREAD_SAFE;
    domain->control_progress = asked->control_progress ?: FI_PROGRESS_AUTO;
    domain->data_progress = asked->data_progress ?: FI_PROGRESS_MANUAL;
    domain->resource_mgmt = FI_RM_ENABLED;
    domain->av_type = asked->av_type ?: FI_AV_TABLE;
    domain->mr_mode = is_old_mode                  ? asked->mr_mode
                      : version < FI_VERSION(1, 5) ? MR_MODE_SCALABLE
                                                   : 0;
    domain->mr_key_size = sizeof(uint64_t);
    domain->cq_data_size = sizeof(uint32_t);
    domain->cq_cnt = domain->ep_cnt = domain->cntr_cnt = domain->mr_cnt = PLENTY;
    domain->tx_ctx_cnt = domain->rx_ctx_cnt = PLENTY;
    domain->max_ep_tx_ctx = domain->max_ep_rx_ctx = domain->mr_iov_limit = 1;
    domain->caps = REACH;
}

static void describe(struct fi_info *info, const struct fi_info *hints, uint32_t version)
{
    info->caps = capabilities_for(hints->caps);
    if (hints->dest_addr) {
        info->dest_addrlen = sizeof(BriefAddress);
        info->dest_addr =
            memcpy(allocate(info->dest_addrlen), hints->dest_addr, info->dest_addrlen);
    }
    *info->tx_attr = (struct fi_tx_attr){.caps = info->caps & SENDING,
                                         .op_flags = hints->tx_attr->op_flags,
                                         .msg_order = ORDERS,
                                         .inject_size = INJECT_MAX,
                                         .size = larger(hints->tx_attr->size, PLENTY),
                                         .iov_limit = PIECES_MAX,
                                         .rma_iov_limit = 1};
    *info->rx_attr = (struct fi_rx_attr){.caps = info->caps & RECEIVING,
                                         .op_flags = hints->rx_attr->op_flags,
                                         .msg_order = ORDERS,
                                         .size = larger(hints->rx_attr->size, PLENTY),
                                         .iov_limit = PIECES_MAX};
    /* Alternating bits say that any mask may be used on a tag of 64. */
    *info->ep_attr =
        (struct fi_ep_attr){.type = FI_EP_RDM,
                            .protocol = OWN_PROTOCOL,
                            .protocol_version = 1,
                            .max_msg_size = larger(hints->ep_attr->max_msg_size, SSIZE_MAX),
                            .max_order_raw_size = SHORT_ACCESS_MAX,
                            .max_order_war_size = SHORT_ACCESS_MAX,
                            .max_order_waw_size = SHORT_ACCESS_MAX,
                            .mem_tag_format = hints->ep_attr->mem_tag_format ?: 0xaaaaaaaaaaaaaaaa,
                            .tx_ctx_cnt = 1,
                            .rx_ctx_cnt = 1};
    describe_domain(info->domain_attr, hints->domain_attr, version);
    info->fabric_attr->name = copy_text(name);
}

/* A host and a port do not lead to an endpoint: callers must also know its secret. */
static int get_info(uint32_t version, const char *node, const char *service, uint64_t flags,
                    const struct fi_info *given, struct fi_info **info)
{
    (void)flags;
    struct fi_info hints = given ? *given : (struct fi_info){};
    hints.tx_attr = hints.tx_attr ?: &(struct fi_tx_attr){};
    hints.rx_attr = hints.rx_attr ?: &(struct fi_rx_attr){};
    hints.ep_attr = hints.ep_attr ?: &(struct fi_ep_attr){};
    hints.domain_attr = hints.domain_attr ?: &(struct fi_domain_attr){};
    hints.fabric_attr = hints.fabric_attr ?: &(struct fi_fabric_attr){};
    if (node || service || !allows(&hints))
        return -FI_ENODATA;
    if (!(*info = libfabric->dupinfo(NULL)))
        return -FI_ENOMEM;
    describe(*info, &hints, version);
    return 0;
}

FI_EXT_INI;

/* Programs ask for the version of their libfabric, which passes over any provider of an older one.
 * Later versions only add to the interface, and what they add is asked for by bits refused here. */
FI_EXT_INI
{
    static struct fi_provider provider = {
        .name = name, .getinfo = get_info, .fabric = provider_open};
    unsigned major = 0, minor = 0;
    if (!(libfabric = libfabric_load(NULL)))
        return NULL;
    sscanf(DUNLIN_VERSION, "%4u.%4u", &major, &minor);
    provider.version = FI_VERSION(major, minor);
    provider.fi_version = libfabric->version();
    return &provider;
}
