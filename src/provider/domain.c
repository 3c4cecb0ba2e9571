/* Fabrics, domains and regions of memory. The first two hold no resources, and a region is only a
 * permission: nothing is pinned.
 */
#include <poll.h>
#include <search.h>

#include "provider/provider.h"

#define REMOTE_ACCESS (FI_REMOTE_READ | FI_REMOTE_WRITE)

typedef struct {
    struct fid_mr fid;
    Domain *domain;
    uintptr_t memory;
    uint64_t first_address, length, access;
} Region;

typedef struct {
    struct fid_eq fid;
    Fabric *fabric;
} EventQueue;

static int compare_keys(const void *first, const void *second)
{
    uint64_t a = ((const Region *)first)->fid.key, b = ((const Region *)second)->fid.key;
    return (a > b) - (a < b);
}

bool domain_locate(const Domain *domain, uint64_t key, uint64_t address, uint64_t length,
                   uint64_t access, void **memory)
{
    const Region *const *found = tfind(&(Region){.fid.key = key}, &domain->regions, compare_keys);
    if (!found)
        return false;
    const Region *region = *found;
    uint64_t offset = address - region->first_address;
    *memory = (void *)(region->memory + offset);
    return !(access & ~region->access) && offset <= region->length &&
           length <= region->length - offset;
}

static int region_close(struct fid *fid)
{
    HOLD_LOCK();
    Region *region = CONTAINER_OF(fid, Region, fid.fid);
    if (region->access & REMOTE_ACCESS)
        tdelete(region, &region->domain->regions, compare_keys);
    region->domain->users--;
    free(region);
    return 0;
}

static int region_open(struct fid *owner, const void *memory, size_t length, uint64_t access,
                       uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **fid,
                       void *context)
{
    static struct fi_ops operations = OBJECT_OPERATIONS(region_close, REFUSED, REFUSED);
    HOLD_LOCK();
    Domain *domain = CONTAINER_OF(owner, Domain, fid.fid);
    if (flags || offset)
        return flags ? -FI_EBADFLAGS : -FI_EINVAL;
    Region *region = allocate(sizeof *region);
    *region = (Region){.fid = {{FI_CLASS_MR, context, &operations},
                               .key = domain->is_basic ? ++domain->last_key : key},
                       .domain = domain,
                       .memory = (uintptr_t)memory,
                       .first_address = domain->is_basic ? (uintptr_t)memory : 0,
                       .length = length,
                       .access = access};
    /* Nobody needs the key of a region that is only for local use, so it need not be unique. */
    if (access & REMOTE_ACCESS) {
        Region **entry = tsearch(region, &domain->regions, compare_keys);
        if (!entry || *entry != region) {
            free(region);
            return entry ? -FI_ENOKEY : -FI_ENOMEM;
        }
    }
    domain->users++;
    *fid = &region->fid;
    return 0;
}

static int region_open_pieces(struct fid *owner, const struct iovec *pieces, size_t count,
                              uint64_t access, uint64_t offset, uint64_t key, uint64_t flags,
                              struct fid_mr **fid, void *context)
{
    return count != 1 ? -FI_EINVAL
                      : region_open(owner, pieces->iov_base, pieces->iov_len, access, offset, key,
                                    flags, fid, context);
}

static int region_open_described(struct fid *owner, const struct fi_mr_attr *attributes,
                                 uint64_t flags, struct fid_mr **fid)
{
    return region_open_pieces(owner, attributes->mr_iov, attributes->iov_count, attributes->access,
                              attributes->offset, attributes->requested_key, flags, fid,
                              attributes->context);
}

static int query_atomic(struct fid_domain *domain, enum fi_datatype type, enum fi_op operation,
                        struct fi_atomic_attr *attributes, uint64_t flags)
{
    (void)domain;
    size_t size = atomic_element_size(type, operation);
    if (!size || flags & FI_TAGGED || atomic_compares(operation) != !!(flags & FI_COMPARE_ATOMIC) ||
        (operation == FI_ATOMIC_READ && !(flags & FI_FETCH_ATOMIC)))
        return -FI_EOPNOTSUPP;
    *attributes = (struct fi_atomic_attr){INJECT_MAX / size, size};
    return 0;
}

static int domain_close(struct fid *fid)
{
    HOLD_LOCK();
    Domain *domain = CONTAINER_OF(fid, Domain, fid.fid);
    if (domain->users)
        return -FI_EBUSY;
    domain->fabric->users--;
    free(domain);
    return 0;
}

/* An event queue may be bound, but not for reports of registration, which never takes time. */
static int domain_bind(struct fid *fid, struct fid *bound, uint64_t flags)
{
    (void)fid;
    return bound->fclass != FI_CLASS_EQ ? -FI_EINVAL : flags ? -FI_EBADFLAGS : 0;
}

static int domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
                       void *context)
{
    static struct fi_ops object = OBJECT_OPERATIONS(domain_close, domain_bind, REFUSED);
    static struct fi_ops_domain operations = {.size =
                                                  offsetof(struct fi_ops_domain, query_collective),
                                              .av_open = vector_open,
                                              .cq_open = queue_open,
                                              .endpoint = port_open,
                                              .scalable_ep = REFUSED,
                                              .cntr_open = counter_open,
                                              .poll_open = REFUSED,
                                              .stx_ctx = REFUSED,
                                              .srx_ctx = REFUSED,
                                              .query_atomic = query_atomic};
    static struct fi_ops_mr regions = {.size = sizeof regions,
                                       .reg = region_open,
                                       .regv = region_open_pieces,
                                       .regattr = region_open_described};
    HOLD_LOCK();
    Domain *domain = allocate_zeroed(1, sizeof *domain);
    domain->fid = (struct fid_domain){{FI_CLASS_DOMAIN, context, &object}, &operations, &regions};
    domain->is_basic = info->domain_attr->mr_mode == MR_MODE_BASIC;
    domain->fabric = CONTAINER_OF(fabric, Fabric, fid);
    domain->fabric->users++;
    *fid = &domain->fid;
    return 0;
}

/* Programs open an event queue as a matter of course. With no connections and no control operation
 * that takes time, it stays empty. */

static ssize_t no_event(void)
{
    return -FI_EAGAIN;
}

static ssize_t await_event(struct fid_eq *fid, uint32_t *event, void *entry, size_t length,
                           int milliseconds, uint64_t flags)
{
    (void)fid, (void)event, (void)entry, (void)length, (void)flags;
    poll(NULL, 0, milliseconds);
    return -FI_EAGAIN;
}

static const char *event_error_text(void)
{
    return "no error";
}

static int events_close(struct fid *fid)
{
    HOLD_LOCK();
    EventQueue *events = CONTAINER_OF(fid, EventQueue, fid.fid);
    events->fabric->users--;
    free(events);
    return 0;
}

static int events_open(struct fid_fabric *fabric, struct fi_eq_attr *attributes,
                       struct fid_eq **fid, void *context)
{
    static struct fi_ops object = OBJECT_OPERATIONS(events_close, REFUSED, REFUSED);
    static struct fi_ops_eq operations = {.size = sizeof operations,
                                          .read = (void *)no_event,
                                          .readerr = (void *)no_event,
                                          .write = REFUSED,
                                          .sread = await_event,
                                          .strerror = (void *)event_error_text};
    HOLD_LOCK();
    if (attributes->flags & FI_WRITE || !is_offered_wait(attributes->wait_obj))
        return -FI_ENOSYS;
    EventQueue *events = allocate(sizeof *events);
    *events = (EventQueue){{{FI_CLASS_EQ, context, &object}, &operations},
                           CONTAINER_OF(fabric, Fabric, fid)};
    events->fabric->users++;
    *fid = &events->fid;
    return 0;
}

static int fabric_close(struct fid *fid)
{
    HOLD_LOCK();
    Fabric *fabric = CONTAINER_OF(fid, Fabric, fid.fid);
    if (fabric->users)
        return -FI_EBUSY;
    free(fabric);
    return 0;
}

int provider_open(struct fi_fabric_attr *attributes, struct fid_fabric **fid, void *context)
{
    static struct fi_ops object = OBJECT_OPERATIONS(fabric_close, REFUSED, REFUSED);
    static struct fi_ops_fabric operations = {.size = sizeof operations,
                                              .domain = domain_open,
                                              .passive_ep = REFUSED,
                                              .eq_open = events_open,
                                              .wait_open = REFUSED,
                                              .trywait = REFUSED};
    Fabric *fabric = allocate_zeroed(1, sizeof *fabric);
    fabric->fid = (struct fid_fabric){
        {FI_CLASS_FABRIC, context, &object}, &operations, attributes->api_version};
    *fid = &fabric->fid;
    return 0;
}
