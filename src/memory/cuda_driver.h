/* The part of the CUDA driver's binary interface that Dunlin uses, so that building needs no
 * toolkit. tests/gpu/toolkit.sh checks it against the toolkit's header.
 *
 * It is the program that loads the driver: one that has not done so has no GPU memory to pass.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef unsigned long long CudaAddress;
typedef struct CUctx_st *CudaContext;
typedef struct CUstream_st *CudaStream;
typedef struct CUevent_st *CudaEvent;
typedef struct CUmod_st *CudaModule;
typedef struct CUfunc_st *CudaFunction;

#ifndef CUDA_VERSION
typedef unsigned CUresult, CUpointer_attribute, CUmemRangeHandleType, CUstreamCaptureMode;
typedef struct {
    char reserved[64];
} CUipcMemHandle;
#endif

/* Our name for each, the driver's, and its value. */
#define CUDA_CONSTANTS(X)                                                                          \
    X(CUDA_NOT_READY, CUDA_ERROR_NOT_READY, 600)                                                   \
    X(CUDA_CONTEXT, CU_POINTER_ATTRIBUTE_CONTEXT, 1)                                               \
    X(CUDA_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                       \
    X(CUDA_SYNCHRONOUS_COPIES, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, 6)                                \
    X(CUDA_BUFFER_ID, CU_POINTER_ATTRIBUTE_BUFFER_ID, 7)                                           \
    X(CUDA_IS_MANAGED, CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                         \
    X(CUDA_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                 \
    X(CUDA_HAS_IPC_HANDLE, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, 10)                    \
    X(CUDA_RANGE_START, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)                                 \
    X(CUDA_RANGE_SIZE, CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                                        \
    X(CUDA_HOST_MEMORY, CU_MEMORYTYPE_HOST, 1)                                                     \
    X(CUDA_DEVICE_MEMORY, CU_MEMORYTYPE_DEVICE, 2)                                                 \
    X(CUDA_MAPS_HOST, CU_CTX_MAP_HOST, 8)                                                          \
    X(CUDA_ALL_COPIES_SYNCHRONOUS, CU_CTX_SYNC_MEMOPS, 0x80)                                       \
    X(CUDA_NON_BLOCKING, CU_STREAM_NON_BLOCKING, 1)                                                \
    X(CUDA_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                             \
    X(CUDA_UNTIMED, CU_EVENT_DISABLE_TIMING, 2)                                                    \
    X(CUDA_PORTABLE, CU_MEMHOSTREGISTER_PORTABLE, 1)                                               \
    X(CUDA_ENABLE_PEER_ACCESS, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1)                              \
    X(CUDA_DMA_BUF, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 1)

#define CUDA_DEFINE_CONSTANT(ours, theirs, value) ours = (value),
enum { CUDA_CONSTANTS(CUDA_DEFINE_CONSTANT) };

/* Our name for each, its symbol, and its parameters. All return 0 or an error. */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(get_attributes, cuPointerGetAttributes, unsigned, CUpointer_attribute *, void **,            \
      CudaAddress)                                                                                 \
    X(set_attribute, cuPointerSetAttribute, const void *, CUpointer_attribute, CudaAddress)        \
    X(error_name, cuGetErrorName, CUresult, const char **)                                         \
    X(device_at, cuDeviceGet, int *, int)                                                          \
    X(device_bus, cuDeviceGetPCIBusId, char *, int, int)                                           \
    X(retain_primary, cuDevicePrimaryCtxRetain, CudaContext *, int)                                \
    X(context_id, cuCtxGetId, CudaContext, unsigned long long *)                                   \
    X(context_device, cuCtxGetDevice, int *)                                                       \
    X(get_flags, cuCtxGetFlags, unsigned *)                                                        \
    X(set_flags, cuCtxSetFlags, unsigned)                                                          \
    X(push, cuCtxPushCurrent_v2, CudaContext)                                                      \
    X(pop, cuCtxPopCurrent_v2, CudaContext *)                                                      \
    X(swap_capture_mode, cuThreadExchangeStreamCaptureMode, CUstreamCaptureMode *)                 \
    X(create_stream, cuStreamCreateWithPriority, CudaStream *, unsigned, int)                      \
    X(synchronize, cuStreamSynchronize, CudaStream)                                                \
    X(create_event, cuEventCreate, CudaEvent *, unsigned)                                          \
    X(record, cuEventRecord, CudaEvent, CudaStream)                                                \
    X(query, cuEventQuery, CudaEvent)                                                              \
    X(allocate, cuMemAlloc_v2, CudaAddress *, size_t)                                              \
    X(free, cuMemFree_v2, CudaAddress)                                                             \
    X(pin, cuMemHostRegister_v2, void *, size_t, unsigned)                                         \
    X(unpin, cuMemHostUnregister, void *)                                                          \
    X(copy, cuMemcpyAsync, CudaAddress, CudaAddress, size_t, CudaStream)                           \
    X(get_handle, cuIpcGetMemHandle, CUipcMemHandle *, CudaAddress)                                \
    X(open_handle, cuIpcOpenMemHandle_v2, CudaAddress *, CUipcMemHandle, unsigned)                 \
    X(close_handle, cuIpcCloseMemHandle, CudaAddress)                                              \
    X(get_descriptor, cuMemGetHandleForAddressRange, void *, CudaAddress, size_t,                  \
      CUmemRangeHandleType, unsigned long long)                                                    \
    X(load_module, cuModuleLoadData, CudaModule *, const void *)                                   \
    X(get_function, cuModuleGetFunction, CudaFunction *, CudaModule, const char *)                 \
    X(launch, cuLaunchKernel, CudaFunction, unsigned, unsigned, unsigned, unsigned, unsigned,      \
      unsigned, unsigned, CudaStream, void **, void **)

#define CUDA_DECLARE_FUNCTION(ours, theirs, ...) CUresult (*ours)(__VA_ARGS__);

typedef struct {
    CUDA_FUNCTIONS(CUDA_DECLARE_FUNCTION)
    const char *missing; /* a symbol that this driver is too old to have, or NULL */
} CudaDriver;

extern CudaDriver cuda;

/* Points to NULL while the driver is known not to be loaded. */
extern void *const volatile *cuda_watch;

/* Both need the library's lock. The first is two loads; while it says no, so would the second. */
static inline bool cuda_may_be_loaded(void)
{
    return *cuda_watch;
}

bool cuda_is_loaded(void);

/* Whether GPU buffers would work. The first loads the driver to find out, so it is for programs
 * that ask about CUDA; the second goes by a device's presence until they have loaded it. */
bool cuda_is_available(void);
bool cuda_seems_available(void);

/* Ends the job if `result` is an error. `doing` completes "CUDA failed to ...". */
void cuda_check(CUresult result, const char *doing);

static inline CudaAddress cuda_address(const void *address)
{
    return (uintptr_t)address;
}
