/* What Dunlin assumes of the driver. Run on a GPU, it shows that the stand-in is true to life. */
/* ranks: 2 */
#include <sys/syscall.h>
#include <unistd.h>

#include "support/gpu_mpi.h"

enum { LENGTH = 4 << 20, INSIDE = 4097 };

typedef struct {
    unsigned type, is_managed, has_handle;
    CudaContext context;
    char *start;
    uint64_t size, id;
} Facts;

static Facts facts_of(const void *address)
{
    Facts facts = {};
    CUpointer_attribute questions[] = {CUDA_MEMORY_TYPE, CUDA_IS_MANAGED,  CUDA_HAS_IPC_HANDLE,
                                       CUDA_CONTEXT,     CUDA_RANGE_START, CUDA_RANGE_SIZE,
                                       CUDA_BUFFER_ID};
    void *answers[] = {&facts.type,  &facts.is_managed, &facts.has_handle, &facts.context,
                       &facts.start, &facts.size,       &facts.id};
    CUDA(get_attributes(7, questions, answers, cuda_address(address)));
    return facts;
}

static void test_kinds_are_told_apart(void)
{
    for (Place place = 0; place < PLACES; place++) {
        char *memory = memory_allocate(place, LENGTH);
        CUDA(finish_context());
        Facts facts = facts_of(memory + INSIDE);
        CHECK_EQUAL(facts.is_managed, place == IN_MANAGED);
        if (place != IN_MANAGED)
            CHECK_EQUAL(facts.type, place == IN_PAGEABLE ? 0
                                    : place == IN_PINNED ? CUDA_HOST_MEMORY
                                                         : CUDA_DEVICE_MEMORY);
        if (place <= IN_POOL)
            CHECK_EQUAL(facts.has_handle, place == IN_DEVICE);
        if (place == IN_DEVICE)
            CHECK(facts.start == memory && facts.size == LENGTH && facts.context == driver.context);
        memory_free(place, memory);
    }
}

static void test_addresses_are_reused_and_ids_are_not(void)
{
    char *first = memory_allocate(IN_DEVICE, LENGTH);
    uint64_t id = facts_of(first).id;
    memory_free(IN_DEVICE, first);
    CHECK(id && !facts_of(first).id);
    char *second = memory_allocate(IN_DEVICE, LENGTH);
    CHECK(second == first && facts_of(second).id != id);
    memory_free(IN_DEVICE, second);
}

static void test_host_cannot_touch_device_memory(void)
{
    char *memory = memory_allocate(IN_DEVICE, LENGTH);
    int ends[2];
    CHECK(!pipe(ends));
    CHECK_EQUAL(syscall(SYS_write, ends[1], memory, 1), -1);
    close(ends[0]);
    close(ends[1]);
    memory_free(IN_DEVICE, memory);
}

static void test_handle_is_of_whole_allocation(void)
{
    Mirrored own = mirrored_create(IN_DEVICE, (uint64_t)rank, LENGTH);
    char *expected = random_bytes(!rank, LENGTH);
    CUipcMemHandle handle;
    CudaAddress theirs;
    CUDA(get_handle(&handle, cuda_address(own.memory + INSIDE)));
    MPI_Sendrecv_replace(&handle, sizeof handle, MPI_BYTE, !rank, 0, !rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    CUDA(open_handle(&theirs, handle, CUDA_ENABLE_PEER_ACCESS));
    CHECK_MEMORY((char *)(uintptr_t)theirs, expected, LENGTH);
    CHECK(facts_of((char *)(uintptr_t)theirs).context == driver.context);
    CUDA(close_handle(theirs));
    MPI_Barrier(MPI_COMM_WORLD);
    mirrored_check_and_free(own);
    free(expected);
}

static void test_reset_changes_the_context_id(void)
{
    unsigned long long before, after;
    CUDA(context_id(driver.context, &before));
    CUDA(reset_primary(driver.device));
    driver_open_context();
    CUDA(context_id(driver.context, &after));
    CHECK(before != after);
}

int main(void)
{
    start_with_driver();
    test_kinds_are_told_apart();
    test_addresses_are_reused_and_ids_are_not();
    test_host_cannot_touch_device_memory();
    test_handle_is_of_whole_allocation();
    test_reset_changes_the_context_id();
    return MPI_Finalize();
}
