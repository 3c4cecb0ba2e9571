/* Reading and writing a peer's private memory through the kernel. Containers often forbid it, so
 * it is tried once for each peer before it is relied on.
 */
#include <string.h>
#include <sys/prctl.h>

#include "base/settings.h"
#include "link/shm/shm.h"

void shm_allow_access(pid_t launcher)
{
    /* Under Yama, siblings may attach only if each has named a common ancestor. */
    if (launcher && setting_value(SETTING_CROSS_MEMORY))
        prctl(PR_SET_PTRACER, launcher, 0, 0, 0);
}

bool shm_can_access(ShmPeer *peer)
{
    if (peer->access == ACCESS_UNTRIED) {
        uint64_t id = 0;
        struct iovec local = {&id, sizeof id}, remote = {peer->segment->address, sizeof id};
        bool works = setting_value(SETTING_CROSS_MEMORY) && !peer->is_checked &&
                     shm_access(peer, false, &local, 1, &remote, 1) && id == peer->id;
        peer->access = works ? ACCESS_ALLOWED : ACCESS_DENIED;
    }
    return peer->access == ACCESS_ALLOWED;
}

/* A list of pieces, of which the first `done` bytes have been copied. */
typedef struct {
    const struct iovec *pieces;
    int count;
    size_t done;
} Pieces;

static void skip(Pieces *list, size_t bytes)
{
    list->done += bytes;
    for (; list->count && list->done >= list->pieces->iov_len; list->pieces++, list->count--)
        list->done -= list->pieces->iov_len;
}

/* What to copy next: the rest of a piece that has been begun, or else all that are left. */
static Pieces remaining(const Pieces *list, struct iovec *rest)
{
    if (!list->done)
        return *list;
    *rest = (struct iovec){(char *)list->pieces->iov_base + list->done,
                           list->pieces->iov_len - list->done};
    return (Pieces){rest, 1, 0};
}

bool shm_access(const ShmPeer *peer, bool write, const struct iovec *local, int local_count,
                const struct iovec *remote, int remote_count)
{
    Pieces here = {local, local_count, 0}, there = {remote, remote_count, 0};
    /* One call copies 2 GiB at most. */
    for (ssize_t copied = 0;;) {
        skip(&here, (size_t)copied);
        skip(&there, (size_t)copied);
        if (!here.count)
            return true;
        struct iovec rests[2];
        Pieces ours = remaining(&here, &rests[0]), theirs = remaining(&there, &rests[1]);
        copied = (write ? process_vm_writev : process_vm_readv)(
            peer->name.process, ours.pieces, ours.count, theirs.pieces, theirs.count, 0);
        if (copied <= 0)
            return false;
    }
}
