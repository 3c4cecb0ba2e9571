/* Notices when the program loads the CUDA driver, which may be at any time.
 *
 * The loader appends each new library to a list. Dunlin keeps an empty library of its own, the
 * marker, at the end of that list: while the marker has no successor, nothing has been loaded since
 * the last look. Where the marker cannot be placed, every call looks, which is slower but as right.
 */
#include "memory/cuda_driver.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/lock.h"

#define DRIVER "libcuda.so.1"

CudaDriver cuda;

static void *const always = &cuda;
void *const volatile *cuda_watch = &always;

static int read_load_count(struct dl_phdr_info *library, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = library->dlpi_adds;
    return 1;
}

static unsigned long long load_count(void)
{
    unsigned long long count = 0;
    dl_iterate_phdr(read_load_count, &count);
    return count;
}

/* Asking the loader for a library that it lacks makes it search the disk. */
static int may_be_driver(struct dl_phdr_info *library, size_t, void *)
{
    return strstr(library->dlpi_name, "libcuda") != NULL;
}

static void *open_marker(void)
{
    Dl_info self;
    char path[PATH_MAX];
    const char *name = dladdr(&cuda, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (!name)
        return NULL;
    snprintf(path, sizeof path, "%.*s/libdunlin_marker.so", (int)(name - self.dli_fname),
             self.dli_fname);
    return dlopen(path, RTLD_LAZY);
}

static void move_marker_to_end(void)
{
    static void *marker;
    struct link_map *entry;
    cuda_watch = &always;
    if (marker)
        dlclose(marker);
    marker = open_marker();
    if (marker && !dlinfo(marker, RTLD_DI_LINKMAP, &entry))
        cuda_watch = (void *const volatile *)&entry->l_next;
}

static void bind_driver(void *driver)
{
#define BIND(ours, theirs, ...)                                                                    \
    if (!(cuda.ours = dlsym(driver, #theirs)))                                                     \
        cuda.missing = #theirs;
    CUDA_FUNCTIONS(BIND)
    cuda_watch = &always;
}

bool cuda_is_loaded(void)
{
    static unsigned long long loads_seen;
    if (cuda.get_attributes || !cuda_may_be_loaded() || load_count() == loads_seen)
        return cuda.get_attributes;
    move_marker_to_end();
    loads_seen = load_count();
    void *driver =
        dl_iterate_phdr(may_be_driver, NULL) ? dlopen(DRIVER, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (driver)
        bind_driver(driver);
    return cuda.get_attributes;
}

bool cuda_is_available(void)
{
    lock_enter();
    bool is_loaded = cuda_is_loaded() || (dlopen(DRIVER, RTLD_LAZY) && cuda_is_loaded());
    lock_leave();
    return is_loaded && !cuda.missing;
}

bool cuda_seems_available(void)
{
    return cuda_is_loaded() ? !cuda.missing : !access("/dev/nvidiactl", F_OK);
}

void cuda_check(CUresult result, const char *doing)
{
    const char *name = "an unknown error";
    if (LIKELY(!result))
        return;
    cuda.error_name(result, &name);
    fatal(
        "CUDA failed to %s: %s (%u); a faulty kernel of the program, or GPU memory that was freed "
        "or overrun, has this effect too",
        doing, name, result);
}
