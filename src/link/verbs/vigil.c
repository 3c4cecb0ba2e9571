/* A userfaultfd reports unmapping, moving and discarding. It watches in the mode for write
 * protection and protects nothing, so no access ever faults to it.
 *
 * The call that made a change waits until its event is read. So a thread reads them, which needs
 * nothing that such a caller could hold, and lives as long as the process.
 */
#include "link/verbs/vigil.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"
#include "memory/heap.h"

#ifndef UFFD_USER_MODE_ONLY /* since Linux 5.11; an older kernel refuses it */
#define UFFD_USER_MODE_ONLY 1
#endif

enum { CHANGES_KEPT = 256 };

static int events = -1;
static struct uffdio_range canary; /* a watched page that nothing uses */

/* Held from before an event is read until it is recorded. */
static pthread_mutex_t recording = PTHREAD_MUTEX_INITIALIZER;
static Extent changes[CHANGES_KEPT];
static uint64_t change_count;

static Extent extent_of(const struct uffd_msg *event)
{
    if (event->event == UFFD_EVENT_REMAP)
        return (Extent){event->arg.remap.from, event->arg.remap.from + event->arg.remap.len};
    return (Extent){event->arg.remove.start, event->arg.remove.end};
}

static void *run(void *unused)
{
    prctl(PR_SET_NAME, "dunlin-vigil", 0, 0, 0);
    for (struct pollfd source = {events, POLLIN, 0}; !(source.revents & POLLNVAL);) {
        poll(&source, 1, -1);
        pthread_mutex_lock(&recording);
        struct uffd_msg event;
        // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): it never blocks
        if (read(events, &event, sizeof event) == sizeof event)
            changes[change_count++ % CHANGES_KEPT] = extent_of(&event);
        pthread_mutex_unlock(&recording);
    }
    return unused;
}

static bool enrol(struct uffdio_range range)
{
    return !ioctl(events, UFFDIO_REGISTER,
                  &(struct uffdio_register){range, UFFDIO_REGISTER_MODE_WP, 0});
}

static bool start(void)
{
    static bool has_tried;
    if (has_tried)
        return events >= 0;
    has_tried = true;
    struct uffdio_api api = {
        UFFD_API, UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP,
        0};
    canary.len = (uint64_t)getpagesize();
    canary.start = (uintptr_t)mmap(NULL, canary.len, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    events = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    if (events >= 0 && (ioctl(events, UFFDIO_API, &api) || !enrol(canary))) {
        close(events);
        events = -1;
    }
    if (events >= 0)
        pthread_detach(thread_start(run, NULL));
    return events >= 0;
}

/* The whole mappings that the extent lies in: watching a part would split one, and mremap refuses
 * a mapping that is split. It is empty if a file is behind any, as others can cut pages from that
 * unannounced; the heap does so only once it has unmapped them. */
static Extent find_mappings(Extent extent)
{
    HeapName name = heap_name((void *)extent.start, extent.end - extent.start);
    FILE *maps = fopen("/proc/self/maps", "re");
    Extent found = {}, mapping;
    char *line = NULL, sharing;
    uintmax_t file;
    for (size_t room = 0; maps && found.end < extent.end && getline(&line, &room, maps) > 0;) {
        if (sscanf(line, "%" SCNxPTR "-%" SCNxPTR " %*3c%c %*x %*x:%*x %ju", &mapping.start,
                   &mapping.end, &sharing, &file) != 4)
            break;
        if (mapping.end <= extent.start)
            continue;
        if ((file || sharing != 'p') && !heap_name_is_set(&name))
            break;
        found = (Extent){found.end ? found.start : mapping.start, mapping.end};
    }
    free(line);
    if (maps)
        fclose(maps);
    return found.start <= extent.start && found.end >= extent.end ? found : (Extent){};
}

bool vigil_watch(Extent extent)
{
    Extent mappings = start() ? find_mappings(extent) : (Extent){};
    return mappings.end &&
           enrol((struct uffdio_range){mappings.start, mappings.end - mappings.start});
}

/* One thread can map and send from addresses that another's munmap has freed but not yet reported.
 * Until it has, the kernel refuses this call. */
bool vigil_is_behind(void)
{
    return events >= 0 &&
           ioctl(events, UFFDIO_WRITEPROTECT, &(struct uffdio_writeprotect){canary, 0});
}

bool vigil_next(uint64_t *cursor, Extent *changed)
{
    pthread_mutex_lock(&recording);
    uint64_t unread = change_count - *cursor;
    if (unread > CHANGES_KEPT) {
        *changed = (Extent){0, UINTPTR_MAX};
        *cursor = change_count;
    } else if (unread) {
        *changed = changes[(*cursor)++ % CHANGES_KEPT];
    }
    pthread_mutex_unlock(&recording);
    return unread;
}
