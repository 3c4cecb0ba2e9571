/* dlsym finds the newest version of each call, whose structures may be longer than those of our
 * headers. So an fi_info must always be allocated by `dupinfo`.
 */
#include "link/ofi/library.h"

#include <dlfcn.h>

#define FIND(call) (found.call = dlsym(library, "fi_" #call))

const Libfabric *libfabric_load(const char **why)
{
    static Libfabric found;
    if (found.strerror)
        return &found;
    void *library = dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library && FIND(version) && FIND(getinfo) && FIND(dupinfo) && FIND(freeinfo) &&
        FIND(fabric) && FIND(strerror))
        return &found;
    if (why)
        *why = dlerror();
    return NULL;
}
