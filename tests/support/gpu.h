/* For tests of GPU buffers: the driver, whether real or the stand-in, and memory of each kind. */
#pragma once

#include <dlfcn.h>
#include <string.h>

#include "support/check.h"
#include "support/cuda_extras.h"

static struct {
    CUDA_FUNCTIONS(CUDA_DECLARE_FUNCTION)
    CUDA_EXTRA_FUNCTIONS(CUDA_DECLARE_FUNCTION)
    CudaContext context;
    int device, devices;
} driver;

#define CUDA(call) CHECK_EQUAL(driver.call, 0)

static inline void driver_open_context(void)
{
    CUDA(retain_primary(&driver.context, driver.device));
    CUDA(set_context(driver.context));
}

static inline void driver_load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    CHECK(library);
#define LOAD_FUNCTION(ours, theirs, ...) CHECK((driver.ours = dlsym(library, #theirs)));
    CUDA_FUNCTIONS(LOAD_FUNCTION)
    CUDA_EXTRA_FUNCTIONS(LOAD_FUNCTION)
}

/* Ranks take the devices in turn. */
static inline void driver_start(int rank)
{
    driver_load();
    CUDA(init(0));
    CUDA(count_devices(&driver.devices));
    CUDA(device_at(&driver.device, rank % driver.devices));
    driver_open_context();
}

typedef enum { IN_DEVICE, IN_POOL, IN_MANAGED, IN_PINNED, IN_PAGEABLE, PLACES } Place;

/* Returns when the bytes are there. */
static inline void memory_copy(void *to, const void *from, size_t length)
{
    if (length)
        CUDA(copy_now(cuda_address(to), cuda_address(from), length));
    CUDA(finish_context());
}

static inline char *memory_allocate(Place place, size_t length)
{
    CudaAddress address = 0;
    void *host = NULL;
    length += !length;
    if (place == IN_DEVICE)
        CUDA(allocate(&address, length));
    else if (place == IN_POOL)
        CUDA(allocate_from_pool(&address, length, NULL));
    else if (place == IN_MANAGED)
        CUDA(allocate_managed(&address, length, CUDA_ATTACH_GLOBAL));
    else if (place == IN_PINNED)
        CUDA(allocate_pinned(&host, length, CUDA_PORTABLE));
    else
        CHECK((host = malloc(length)));
    return host ?: (char *)(uintptr_t)address;
}

static inline char *memory_with(Place place, const void *contents, size_t length)
{
    char *memory = memory_allocate(place, length);
    memory_copy(memory, contents, length);
    return memory;
}

static inline void memory_free(Place place, void *memory)
{
    if (place == IN_PAGEABLE)
        free(memory);
    else if (place == IN_PINNED)
        CUDA(free_pinned(memory));
    else
        CUDA(free(cuda_address(memory)));
}

/* It waits for nothing but its own copy, so work that a call left unfinished shows. */
#define CHECK_MEMORY(memory, expected, length)                                                     \
    CHECK_EQUAL(memory_first_difference(memory, expected, length), -1)

static inline long long memory_first_difference(const void *memory, const void *expected,
                                                size_t length)
{
    char *actual = malloc(length + 1);
    CHECK(actual);
    if (length)
        CUDA(copy_now(cuda_address(actual), cuda_address(memory), length));
    long long at = memcmp(actual, expected, length) != 0 ? 0 : -1;
    while (at >= 0 && actual[at] == ((const char *)expected)[at])
        at++;
    free(actual);
    return at;
}

/* The caller frees it. */
static inline char *random_bytes(uint64_t seed, size_t length)
{
    uint64_t *words = malloc(length + sizeof *words);
    CHECK(words);
    for (size_t i = 0; i <= length / sizeof *words; i++) {
        random_below(&seed, 2);
        words[i] = seed ^ seed >> 29;
    }
    return (char *)words;
}
