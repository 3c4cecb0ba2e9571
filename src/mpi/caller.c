/* Only entries are exported, and none ends in a jump to its body. So the innermost frame that has a
 * name is the call, and the first beyond it outside MPI's libraries is the program's. */
#include "mpi/caller.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

enum { FRAMES = 48 };

static const char *entry_name(const char *symbol)
{
    symbol = symbol ? symbol + (*symbol == 'P') : "";
    return strncmp(symbol, "MPI", 3) ? "" : symbol;
}

Caller caller_find(void)
{
    Caller caller = {};
    void *frames[FRAMES];
    const struct link_map *own = NULL;
    for (int index = 0, count = backtrace(frames, FRAMES); index < count; index++) {
        const char *address = (char *)frames[index] - 1; /* within the instruction that called */
        struct link_map *object;
        Dl_info found;
        if (!dladdr1(address, &found, (void **)&object, RTLD_DL_LINKMAP))
            continue;
        const char *file =
            *object->l_name ? basename(object->l_name) : program_invocation_short_name;
        if (!*caller.call) {
            snprintf(caller.call, sizeof caller.call, "%s", entry_name(found.dli_sname));
            own = object;
        } else if (object != own && strncmp(file, "libmpi", 6) != 0) {
            snprintf(caller.site, sizeof caller.site, "%.64s+%#" PRIxPTR, file,
                     (uintptr_t)address - object->l_addr);
            break;
        }
    }
    return caller;
}
