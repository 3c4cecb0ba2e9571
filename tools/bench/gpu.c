/* The driver's calls are declared here, so no toolkit is needed. On a 64-bit host, its device
 * addresses are passed like pointers.
 */
#include "gpu.h"

#include <dlfcn.h>

#include "team.h"

static void *driver;

static void *find(const char *name)
{
    void *function = dlsym(driver, name);
    if (!function)
        team_fail("the CUDA driver has no %s", name);
    return function;
}

static void check(const char *name, int status)
{
    const char *cause = "unknown";
    int (*explain)(int, const char **) = status ? dlsym(driver, "cuGetErrorString") : NULL;
    if (explain && explain(status, &cause))
        cause = "unknown";
    if (status)
        team_fail("%s failed with CUDA error %d (%s)", name, status, cause);
}

#define CALL(name, types, ...) check(#name, ((int(*) types)find(#name))(__VA_ARGS__))

const char *gpu_open(void)
{
    static char name[128];
    if (!(driver = dlopen("libcuda.so.1", RTLD_NOW)))
        team_fail("GPU buffers need NVIDIA's driver: %s", dlerror());
    int count = 0, device;
    void *context;
    CALL(cuInit, (unsigned), 0);
    CALL(cuDeviceGetCount, (int *), &count);
    if (!count)
        team_fail("this host has no GPU");
    CALL(cuDeviceGet, (int *, int), &device, team.local_rank % count);
    CALL(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
    CALL(cuCtxSetCurrent, (void *), context);
    CALL(cuDeviceGetName, (char *, int, int), name, sizeof name - 1, device);

    /* A library that cannot take device memory would crash on it. Not all can be asked. */
    int (*takes_device_memory)(void) = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    if (takes_device_memory && !takes_device_memory())
        team_fail("this MPI library takes no GPU buffers, says MPIX_Query_cuda_support");
    return name;
}

void *gpu_allocate(size_t bytes)
{
    void *address;
    CALL(cuMemAlloc_v2, (void **, size_t), &address, bytes);
    return address;
}

void gpu_free(void *address)
{
    CALL(cuMemFree_v2, (void *), address);
}

void gpu_copy(void *to, const void *from, size_t bytes)
{
    CALL(cuMemcpy, (void *, const void *, size_t), to, from, bytes);
    CALL(cuCtxSynchronize, (void), );
}
