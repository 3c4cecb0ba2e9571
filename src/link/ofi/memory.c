/* The memory of parcels and loans, which is registered if the provider's mode asks for that. */
#include <unistd.h>

#include "link/ofi/parcel.h"

static int region_open(OfiLink *link, void *bytes, size_t length, uint64_t access,
                       struct fid_mr **region)
{
    int mode = link->info->domain_attr->mr_mode;
    *region = NULL;
    if (!(mode & FI_MR_LOCAL))
        return 0;
    struct fid_mr *opened;
    int error = fi_mr_reg(link->domain, bytes, length, access, 0, ++link->last_region_key, 0,
                          &opened, NULL);
    if (error)
        return error;
    if (mode & FI_MR_ENDPOINT)
        error = fi_mr_bind(opened, &link->endpoint->fid, 0) ?: fi_mr_enable(opened);
    if (error)
        fi_close(&opened->fid);
    else
        *region = opened;
    return error;
}

void ofi_lack_memory(const OfiLink *link, int error)
{
    fatal("cannot register memory with libfabric's provider %s: %s; raise ulimit -l",
          link->info->fabric_attr->prov_name, link->libfabric->strerror(-error));
}

int ofi_add_parcels(OfiLink *link, OfiTaskKind kind, int count, List *line)
{
    /* Whole pages, since a child of fork may lack those that are registered. */
    size_t page = (size_t)getpagesize(), length = ROUND_UP((size_t)count * PARCEL_MAX, page);
    Slab *slab = allocate_zeroed(1, sizeof *slab + (size_t)count * sizeof(OfiTask));
    slab->next = link->slabs;
    link->slabs = slab;
    if (!(slab->memory = aligned_alloc(page, length)))
        return -FI_ENOMEM;
    int error = region_open(link, slab->memory, length,
                            kind == TASK_SEND_PARCEL ? FI_SEND : FI_RECV, &slab->region);
    for (int index = 0; !error && index < count; index++) {
        slab->tasks[index] =
            (OfiTask){.kind = kind,
                      .bytes = slab->memory + (size_t)index * PARCEL_MAX,
                      .descriptor = slab->region ? fi_mr_desc(slab->region) : NULL};
        list_append(line, &slab->tasks[index].line);
    }
    return error;
}

void ofi_free_parcels(OfiLink *link)
{
    for (Slab *slab = link->slabs, *next; slab; slab = next) {
        next = slab->next;
        if (slab->region)
            fi_close(&slab->region->fid);
        free(slab->memory);
        free(slab);
    }
}

OfiTask *ofi_make_loan(OfiPeer *peer, OfiTaskKind kind, LongPacket packet)
{
    OfiTask *loan = allocate(sizeof *loan);
    *loan = (OfiTask){.kind = kind, .peer = peer, .length = packet.length, .packet = packet};
    list_init(&loan->line);
    return loan;
}

int ofi_attach(OfiTask *loan, void *bytes)
{
    int error = region_open(ofi_link(loan->peer->net.link), bytes, loan->length,
                            loan->kind == TASK_LEND ? FI_SEND : FI_RECV, &loan->region);
    loan->bytes = bytes;
    loan->descriptor = loan->region ? fi_mr_desc(loan->region) : NULL;
    return error;
}

void ofi_free_loan(OfiTask *loan)
{
    list_remove(&loan->line);
    if (loan->region)
        fi_close(&loan->region->fid);
    if (loan->owns_bytes)
        free(loan->bytes);
    free(loan);
}

void ofi_free_tasks(List *line)
{
    LIST_FOR_EACH (node, line)
        if (ofi_task_at(node)->kind >= TASK_LEND)
            ofi_free_loan(ofi_task_at(node));
}
