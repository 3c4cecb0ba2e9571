/* Loading libibverbs, and the limit on locked memory that it works under. */
#include "link/verbs/library.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fatal.h"

Verbs verbs;

static void raise_limit(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_MEMLOCK, &limit))
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

bool verbs_load(Excuse *excuse)
{
    /* Its drivers register themselves with it, so it is never unloaded. */
    void *library = dlopen("libibverbs.so.1", RTLD_NOW);
    bool is_whole = library;
#define FIND(name) is_whole = is_whole && (verbs.name = dlsym(library, #name));
    VERBS_CALLS(FIND)
#undef FIND
    if (is_whole)
        raise_limit();
    else
        snprintf(excuse->text, sizeof excuse->text, "%s; it needs rdma-core 35 or later",
                 dlerror());
    return is_whole;
}

/* A host's ranks have one parent. Only one process can hold a socket's name. Nothing listens there,
 * and it goes with the process. */
static bool is_first_on_host(void)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "dunlin-limit-%u-%d", getuid(),
             getppid());
    int claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (claim < 0 || !bind(claim, (struct sockaddr *)&name, sizeof name))
        return true;
    close(claim);
    return false;
}

void verbs_complain_of_limit(const char *consequence)
{
    static bool has_tried;
    struct rlimit limit;
    if (has_tried || getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
        return;
    has_tried = true;
    if (is_first_on_host())
        complain("only %" PRIu64 " KiB of memory may be locked, so %s; for full speed, raise "
                 "ulimit -l (memlock) to unlimited",
                 (uint64_t)limit.rlim_cur / 1024, consequence);
}
