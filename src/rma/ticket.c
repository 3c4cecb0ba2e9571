/* A ticket is an index into one table, under a count of that entry's uses. */
#include "rma/ticket.h"

#include "base/fatal.h"

typedef struct {
    uint64_t ticket;
    void *subject; /* NULL while the entry is unused */
    TicketKind kind;
    union {
        int peer;
        uint32_t next_unused;
    };
} Entry;

static Entry *entries;
static uint32_t count, first_unused; /* which is `count` if there is none */

uint64_t ticket_issue(TicketKind kind, int peer, void *subject)
{
    if (first_unused == count) {
        entries = grow(entries, count, sizeof *entries);
        entries[count] = (Entry){.next_unused = count + 1};
        count++;
    }
    uint32_t index = first_unused;
    uint64_t uses = (entries[index].ticket >> 32) % UINT32_MAX + 1;
    first_unused = entries[index].next_unused;
    entries[index] = (Entry){uses << 32 | index, subject, kind, .peer = peer};
    return entries[index].ticket;
}

void ticket_retire(uint64_t ticket)
{
    Entry *entry = &entries[(uint32_t)ticket];
    entry->subject = NULL;
    entry->next_unused = first_unused;
    first_unused = (uint32_t)ticket;
}

void *ticket_subject(TicketKind kind, int peer, uint64_t ticket)
{
    if ((uint32_t)ticket >= count)
        return NULL;
    const Entry *entry = &entries[(uint32_t)ticket];
    return entry->ticket == ticket && entry->kind == kind && entry->peer == peer ? entry->subject
                                                                                 : NULL;
}
