/* What tests use of the CUDA driver, beyond what the library does. */
#pragma once

#include "memory/cuda_driver.h"

#define CUDA_EXTRA_CONSTANTS(X)                                                                    \
    X(CUDA_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE, 1)                                             \
    X(CUDA_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                                             \
    X(CUDA_NOT_INITIALISED, CUDA_ERROR_NOT_INITIALIZED, 3)                                         \
    X(CUDA_INVALID_DEVICE, CUDA_ERROR_INVALID_DEVICE, 101)                                         \
    X(CUDA_INVALID_CONTEXT, CUDA_ERROR_INVALID_CONTEXT, 201)                                       \
    X(CUDA_ALREADY_MAPPED, CUDA_ERROR_ALREADY_MAPPED, 208)                                         \
    X(CUDA_NO_PEER_ACCESS, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, 217)                                \
    X(CUDA_INVALID_HANDLE, CUDA_ERROR_INVALID_HANDLE, 400)                                         \
    X(CUDA_ALREADY_PINNED, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, 712)                         \
    X(CUDA_NOT_SUPPORTED, CUDA_ERROR_NOT_SUPPORTED, 801)                                           \
    X(CUDA_ATTACH_GLOBAL, CU_MEM_ATTACH_GLOBAL, 1)

enum { CUDA_EXTRA_CONSTANTS(CUDA_DEFINE_CONSTANT) };

#define CUDA_EXTRA_FUNCTIONS(X)                                                                    \
    X(init, cuInit, unsigned)                                                                      \
    X(error_text, cuGetErrorString, CUresult, const char **)                                       \
    X(count_devices, cuDeviceGetCount, int *)                                                      \
    X(device_name, cuDeviceGetName, char *, int, int)                                              \
    X(reset_primary, cuDevicePrimaryCtxReset_v2, int)                                              \
    X(set_context, cuCtxSetCurrent, CudaContext)                                                   \
    X(get_context, cuCtxGetCurrent, CudaContext *)                                                 \
    X(finish_context, cuCtxSynchronize, void)                                                      \
    X(allocate_managed, cuMemAllocManaged, CudaAddress *, size_t, unsigned)                        \
    X(allocate_from_pool, cuMemAllocAsync, CudaAddress *, size_t, CudaStream)                      \
    X(allocate_pinned, cuMemHostAlloc, void **, size_t, unsigned)                                  \
    X(free_pinned, cuMemFreeHost, void *)                                                          \
    X(copy_now, cuMemcpy, CudaAddress, CudaAddress, size_t)                                        \
    X(upload, cuMemcpyHtoD_v2, CudaAddress, const void *, size_t)                                  \
    X(download, cuMemcpyDtoH_v2, void *, CudaAddress, size_t)
