/* Devices, each with its primary context, and each thread's stack of contexts. */
#include <stdio.h>

#include "stand_in.h"
#include "support/check.h"

enum { STACK_MAX = 8 };

pthread_mutex_t stand_in_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
bool is_initialised;

static struct CUctx_st primaries[DEVICES_MAX];
static unsigned long long contexts_made;
static thread_local CudaContext stack[STACK_MAX]; /* the first is what was set, or NULL */
static thread_local int top;

CudaContext current_context(void)
{
    return stack[top] && stack[top]->id ? stack[top] : NULL;
}

CUresult cuInit(unsigned flags)
{
    LOCKED();
    if (!is_initialised)
        streams_start_running();
    is_initialised = true;
    return flags ? CUDA_INVALID_VALUE : 0;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
    *name = error ? "an error of the stand-in" : "CUDA_SUCCESS";
    return 0;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    return cuGetErrorName(error, text);
}

CUresult cuDeviceGetCount(int *count)
{
    *count = (int)strtol(getenv("STAND_IN_DEVICES") ?: "1", NULL, 10);
    CHECK(*count <= DEVICES_MAX);
    return is_initialised ? 0 : CUDA_NOT_INITIALISED;
}

CUresult cuDeviceGet(int *device, int ordinal)
{
    int count;
    *device = ordinal;
    return cuDeviceGetCount(&count) ?: ordinal < 0 || ordinal >= count ? CUDA_INVALID_DEVICE : 0;
}

CUresult cuDeviceGetName(char *name, int length, int device)
{
    snprintf(name, (size_t)length, "stand-in %d", device);
    return 0;
}

CUresult cuDeviceGetPCIBusId(char *bus, int length, int device)
{
    snprintf(bus, (size_t)length, "0000:%02x:00.0", device);
    return 0;
}

CUresult cuDevicePrimaryCtxRetain(CudaContext *context, int device)
{
    LOCKED();
    *context = &primaries[device];
    if (!(*context)->id)
        **context =
            (struct CUctx_st){++contexts_made, device, stream_create(*context), CUDA_MAPS_HOST};
    return 0;
}

CUresult cuDevicePrimaryCtxReset_v2(int device)
{
    LOCKED();
    streams_destroy(&primaries[device]);
    blocks_free_all(&primaries[device]);
    primaries[device].id = 0;
    return 0;
}

CUresult cuCtxGetId(CudaContext context, unsigned long long *id)
{
    LOCKED();
    *id = context->id;
    return *id ? 0 : CUDA_INVALID_CONTEXT;
}

CUresult cuCtxGetDevice(int *device)
{
    LOCKED();
    NEED_CONTEXT();
    *device = current_context()->device;
    return 0;
}

CUresult cuCtxGetFlags(unsigned *flags)
{
    LOCKED();
    NEED_CONTEXT();
    *flags = current_context()->flags;
    return 0;
}

CUresult cuCtxSetFlags(unsigned flags)
{
    LOCKED();
    NEED_CONTEXT();
    if (flags & CUDA_MAPS_HOST)
        return CUDA_INVALID_VALUE;
    current_context()->flags = flags;
    return 0;
}

CUresult cuCtxSetCurrent(CudaContext context)
{
    stack[top] = context;
    return 0;
}

CUresult cuCtxGetCurrent(CudaContext *context)
{
    *context = stack[top];
    return 0;
}

CUresult cuCtxPushCurrent_v2(CudaContext context)
{
    CHECK(top + 1 < STACK_MAX);
    stack[++top] = context;
    return 0;
}

CUresult cuCtxPopCurrent_v2(CudaContext *context)
{
    CHECK(top);
    *context = stack[top--];
    return 0;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    static thread_local CUstreamCaptureMode current;
    CUstreamCaptureMode before = current;
    current = *mode;
    *mode = before;
    return 0;
}
