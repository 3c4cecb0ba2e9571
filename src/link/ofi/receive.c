/* Reading completions, and unpacking parcels. One without the key is dropped unread. */
#include "link/ofi/parcel.h"

enum { COMPLETIONS_FOR_EACH_READ = 16, READS_FOR_EACH_POLL = 4 };

/* No more can be ahead than their sender may have under way, with the longest packet's pieces. */
enum { EARLY_MAX = 1 << 16, LOAN_MAX = 1 << 30 };

void ofi_post_receives(OfiLink *link)
{
    while (!list_is_empty(&link->unposted)) {
        OfiTask *task = ofi_task_at(link->unposted.next);
        ssize_t error = task->kind == TASK_BORROW
                            ? fi_trecv(link->endpoint, task->bytes, task->length, task->descriptor,
                                       FI_ADDR_UNSPEC, task->tag, 0, task)
                            : fi_recv(link->endpoint, task->bytes, PARCEL_MAX, task->descriptor,
                                      FI_ADDR_UNSPEC, task);
        if (error == -FI_EAGAIN)
            return;
        if (error)
            fatal("libfabric's provider %s refuses a receive: %s",
                  link->info->fabric_attr->prov_name, link->libfabric->strerror((int)-error));
        list_move(&link->posted, &task->line);
    }
}

/* The body goes straight to its place, if that is contiguous and can be registered. */
static void borrow(OfiPeer *peer, LongPacket packet, uint32_t low_bits)
{
    OfiLink *link = ofi_link(peer->net.link);
    frame_require_sense(&peer->net, packet.length <= LOAN_MAX && !(low_bits >> LOAN_TAG_BITS));
    struct iovec landing = link_landing(&peer->net, packet);
    OfiTask *loan = ofi_make_loan(peer, TASK_BORROW, packet);
    loan->tag = (uint64_t)peer->number << LOAN_TAG_BITS | low_bits;
    list_move(&link->unposted, &loan->line);
    if (landing.iov_len != packet.length || ofi_attach(loan, landing.iov_base)) {
        loan->owns_bytes = true;
        int error = ofi_attach(loan, allocate(packet.length));
        if (error)
            ofi_lack_memory(link, error);
    }
}

static void end_borrowing(OfiTask *loan, size_t length, int error)
{
    OfiPeer *peer = loan->peer;
    LongPacket packet = loan->packet;
    if (error)
        link_lost(&peer->net, ofi_link(peer->net.link)->libfabric->strerror(error));
    frame_require_sense(&peer->net, length == packet.length);
    peer->bytes_received += length;
    link_land(&peer->net, packet, loan->owns_bytes ? loan->bytes : NULL, packet.length);
    ofi_free_loan(loan);
}

static void take_long(OfiPeer *peer, const Frame *frame)
{
    frame_require_sense(&peer->net, frame->length >= sizeof(Span));
    const Span *span = (const Span *)(frame + 1);
    LongPacket packet = {frame->kind, frame->header, span->length, 0};
    uint32_t length = frame->length - (uint32_t)sizeof *span;
    frame_require_sense(&peer->net, packet.length);
    if (frame->flags == OFI_LENT) {
        borrow(peer, packet, span->at);
        return;
    }
    /* The pieces of a packet follow each other. */
    if (!span->at)
        peer->arriving = packet;
    packet = peer->arriving;
    frame_require_sense(&peer->net, span->at == packet.arrived && length &&
                                        length <= packet.length - packet.arrived);
    peer->arriving.arrived += length;
    link_land(&peer->net, packet, span + 1, length);
}

static void take_frame(OfiPeer *peer, const Frame *frame)
{
    /* A session may be started after MPI_Finalize. */
    if (UNLIKELY(peer->said_farewell) && frame_is_packet(frame)) {
        peer->said_farewell = false;
        if (peer->error == FI_ETIMEDOUT)
            link_lost(&peer->net, "it fell silent after finalising, and was taken to have exited");
    }
    if (LIKELY(frame_is_packet(frame) && !frame->flags)) {
        frame_require_sense(&peer->net, frame->length <= PACKET_PAYLOAD_MAX);
        link_deliver_remote(&peer->net,
                            (Packet){frame->kind, frame->header, frame + 1, frame->length});
    } else if (frame_is_packet(frame)) {
        take_long(peer, frame);
    } else if (frame->kind == OFI_INTRODUCTION) {
        frame_require_sense(&peer->net, frame->length == sizeof(OfiName));
        ofi_learn_address(peer, (const OfiName *)(frame + 1));
    } else {
        frame_require_sense(&peer->net, frame->kind <= OFI_INQUIRY);
        peer->said_farewell = frame->header.first;
        peer->confirmed = (uint32_t)frame->header.second;
        if (frame->kind != OFI_RECEIPT)
            ofi_answer(peer, frame->kind);
    }
}

static void take_parcel(OfiPeer *peer, const Label *label, size_t length)
{
    peer->received++;
    peer->own_number = label->number;
    for (size_t at = sizeof *label; at < length;) {
        const Frame *frame = (const Frame *)((const char *)label + at);
        frame_require_sense(&peer->net,
                            length - at >= sizeof *frame &&
                                length - at - sizeof *frame >= frame_padded(frame->length));
        at += frame_size(frame->length);
        take_frame(peer, frame);
    }
}

static Early *early_at(const List *node)
{
    return CONTAINER_OF(node, Early, line);
}

/* It is copied, so that its buffer can take the one that is missing. The list is kept in order. */
NOINLINE static void keep_early(OfiPeer *peer, const Label *label, size_t length)
{
    uint32_t lead = label->sequence - peer->received;
    frame_require_sense(&peer->net, lead < EARLY_MAX);
    List *after = &peer->early;
    while (after->previous != &peer->early &&
           early_at(after->previous)->label->sequence - peer->received > lead)
        after = after->previous;
    Early *early = allocate(sizeof *early + length);
    early->length = length;
    memcpy(early->label, label, length);
    list_append(after, &early->line);
}

void ofi_unpack(OfiLink *link, const void *bytes, size_t length)
{
    const Label *label = bytes;
    NetPeer *net = length >= sizeof *label && label->key == link->name.key
                       ? link_find_caller(&link->net, label->sender)
                       : NULL;
    if (UNLIKELY(!net))
        return;
    OfiPeer *peer = ofi_peer(net);
    peer->bytes_received += length;
    peer->silence = 0;
    if (UNLIKELY(label->sequence != peer->received)) {
        keep_early(peer, label, length);
        return;
    }
    take_parcel(peer, label, length);
    LIST_FOR_EACH (node, &peer->early) {
        Early *early = early_at(node);
        if (early->label->sequence != peer->received)
            break;
        take_parcel(peer, early->label, early->length);
        list_remove(node);
        free(early);
    }
}

static void complete(OfiLink *link, OfiTask *task, size_t length, int error)
{
    if (task->kind == TASK_RECEIVE_PARCEL) {
        if (LIKELY(!error))
            ofi_unpack(link, task->bytes, length);
        list_move(&link->unposted, &task->line);
    } else if (task->kind == TASK_BORROW) {
        end_borrowing(task, length, error);
    } else {
        ofi_end_sending(task, error);
    }
}

/* A parcel that fails to arrive fails at its sender too, which knows whom it was for. */
NOINLINE static void read_error(OfiLink *link, ssize_t result)
{
    union {
        struct fi_cq_err_entry entry;
        char room_for_later_versions[2 * sizeof(struct fi_cq_err_entry)];
    } failure = {.room_for_later_versions = {}};
    if (result == -FI_EAVAIL)
        result = fi_cq_readerr(link->queue, &failure.entry, 0);
    int error = result < 0 ? (int)-result : abs(failure.entry.err) ?: FI_EOTHER;
    if (result > 0 && failure.entry.op_context)
        complete(link, failure.entry.op_context, 0, error);
    else if (error != FI_EAGAIN && error != FI_EINTR && error != FI_ECANCELED)
        fatal("libfabric's provider %s has failed on %s: %s", link->info->fabric_attr->prov_name,
              link->info->domain_attr->name, link->libfabric->strerror(error));
}

bool ofi_poll(NetLink *net, bool thorough)
{
    OfiLink *link = ofi_link(net);
    if (UNLIKELY(ofi_is_unloaded))
        return false;
    bool any = false;
    for (int reads = 0; reads < (thorough ? READS_FOR_EACH_POLL : 1); reads++) {
        struct fi_cq_tagged_entry entries[COMPLETIONS_FOR_EACH_READ];
        ssize_t count = fi_cq_read(link->queue, entries, COUNT_OF(entries));
        if (UNLIKELY(count < 0 && count != -FI_EAGAIN))
            read_error(link, count);
        for (ssize_t index = 0; index < count; index++)
            complete(link, entries[index].op_context, entries[index].len, 0);
        ofi_post_receives(link);
        any |= count > 0 || count == -FI_EAVAIL;
        if (count < COMPLETIONS_FOR_EACH_READ)
            break;
    }
    if (net->stalled || link->has_countdowns)
        ofi_attend_peers(link);
    return any;
}
