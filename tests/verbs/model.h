/* A model of an InfiniBand fabric, which stands in for libibverbs; model.c says what it checks.
 *
 * The processes that map the file $VERBS_MODEL are on it, each as a host of its own. The file
 * starts with this, through which a test watches the fabric.
 */
#pragma once

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/check.h"

enum { MODEL_PLANES = 2 }; /* separate subnets, with a port of each host on each */

typedef struct {
    unsigned long datagrams, inlined, signalled, doorbells;
    unsigned long datagram_bytes[MODEL_PLANES], rdma_bytes[MODEL_PLANES];
    unsigned long accesses, refills;
    atomic_int turn; /* for a test's ranks to wait on outside the library */
} Model;

static inline void *model_map(size_t size, int *file)
{
    *file = open(getenv("VERBS_MODEL") ?: "", O_RDWR | O_CLOEXEC);
    CHECK(*file >= 0 && !posix_fallocate(*file, (off_t)size - 1, 1));
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *file, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}
