/* The other calls that take buffers, and those that tell whether they may be a GPU's. */
/* ranks: 2 */
#include <unistd.h>

#include "support/gpu_mpi.h"

enum { COUNT = 1000, PACKED = COUNT * SHAPE_ELEMENTS * sizeof(int) };

int MPIX_Query_cuda_support(void);

typedef void Use(char *first, char *second, MPI_Datatype type);

static void pack(char *first, char *second, MPI_Datatype type)
{
    MPI_Pack(first, COUNT, type, second, PACKED + 4, &(int){4}, MPI_COMM_WORLD);
    MPI_Unpack(second, PACKED, &(int){}, first, COUNT, type, MPI_COMM_WORLD);
}

static void pack_external(char *first, char *second, MPI_Datatype type)
{
    MPI_Pack_external("external32", first, COUNT, type, second, PACKED + 4, &(MPI_Aint){4});
    MPI_Unpack_external("external32", second, PACKED, &(MPI_Aint){}, first, COUNT, type);
}

static void reduce_locally(char *first, char *second, MPI_Datatype type)
{
    MPI_Reduce_local(first, second, COUNT, type, MPI_BXOR);
    MPI_Reduce_local(second, first, COUNT, MPI_2INT, MPI_MAXLOC);
    MPI_Reduce_local(second + 1, first + 2, COUNT, MPI_INT, MPI_SUM);
}

static void replace(char *first, char *second, MPI_Datatype type)
{
    MPI_Sendrecv_replace(first, COUNT, type, !rank, 0, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(second, 1, type, !rank, 0, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void send_buffered(char *first, char *second, MPI_Datatype type)
{
    enum { ROOM = PACKED + MPI_BSEND_OVERHEAD };
    char *room = memory_allocate(rank ? IN_DEVICE : IN_PAGEABLE, ROOM);
    MPI_Message message;
    MPI_Buffer_attach(room, ROOM);
    MPI_Bsend(first, COUNT, type, !rank, 0, MPI_COMM_WORLD);
    MPI_Mprobe(!rank, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(second, COUNT, type, &message, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&room, &(int){});
    memory_free(rank ? IN_DEVICE : IN_PAGEABLE, room);
}

/* The sender's partitions end inside the receiver's elements. */
static void send_partitioned(char *first, char *second, MPI_Datatype type)
{
    enum { PARTITIONS = 3, EACH = COUNT * SHAPE_ELEMENTS / PARTITIONS };
    MPI_Request requests[2];
    MPI_Psend_init(first, PARTITIONS, EACH, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                   &requests[0]);
    MPI_Precv_init(second, 1, COUNT, type, !rank, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, PARTITIONS - 1, requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void use_file(char *first, char *second, MPI_Datatype type)
{
    char name[] = "/tmp/dunlin-gpu-XXXXXX";
    MPI_File file;
    MPI_Request request;
    MPI_Datatype stripe;
    if (!rank)
        CHECK(!close(mkstemp(name)));
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, MPI_COMM_WORLD);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                  &file);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &stripe);
    MPI_Type_commit(&stripe);
    MPI_File_set_view(file, rank * (int)sizeof(int), MPI_INT, stripe, "native", MPI_INFO_NULL);
    MPI_File_write_at_all(file, 0, first, COUNT, type, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 1, first, COUNT - 1, type, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, (MPI_Offset)rank * PACKED, MPI_INT, MPI_INT, "external32",
                      MPI_INFO_NULL);
    MPI_File_iread_at(file, 0, second, COUNT, type, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Type_free(&stripe);
}

static void compare(Use *use, int shape, Place first_place, Place second_place)
{
    MPI_Datatype type = shape_create(shape, MPI_INT);
    size_t length = COUNT * extent_of(type) + 4;
    Mirrored first = mirrored_create(first_place, (uint64_t)rank, length);
    Mirrored second = mirrored_create(second_place, 2 + (uint64_t)rank, length);
    use(first.mirror, second.mirror, type);
    use(first.memory, second.memory, type);
    mirrored_check_and_free(first);
    mirrored_check_and_free(second);
    MPI_Type_free(&type);
}

static void test_partly_pinned_memory(void)
{
    enum { LENGTH = 1 << 20 };
    Mirrored bytes = mirrored_create(IN_DEVICE, 1, LENGTH);
    char *host = aligned_alloc(LENGTH, LENGTH);
    CUDA(pin(host, LENGTH / 2, CUDA_PORTABLE));
    MPI_Pack(bytes.memory, LENGTH, MPI_BYTE, host, LENGTH, &(int){}, MPI_COMM_WORLD);
    CUDA(unpin(host));
    CHECK(!memcmp(host, bytes.mirror, LENGTH));
    mirrored_check_and_free(bytes);
    free(host);
}

static void test_replacing_stays_on_device(void)
{
    enum { LENGTH = 3 << 20 };
    char *memory = memory_allocate(IN_DEVICE, 2 * (size_t)LENGTH);
    Meter meter = meter_start();
    MPI_Sendrecv_replace(memory, LENGTH, MPI_BYTE, !rank, 0, !rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_BYTE, memory, LENGTH, MPI_BYTE, MPI_COMM_WORLD);
    meter_stop(&meter);
    CHECK_EQUAL(meter.counts[COPIED], 0);
    memory_free(IN_DEVICE, memory);
}

static void check_kinds(MPI_Info info, const char *expected)
{
    char kinds[128];
    int found;
    MPI_Info_get_string(info, "mpi_memory_alloc_kinds", &(int){sizeof kinds}, kinds, &found);
    CHECK(found && !strcmp(kinds, expected));
    MPI_Info_free(&info);
}

static void test_support_is_declared(void)
{
    MPI_Info info;
    MPI_Session session;
    CHECK(MPIX_Query_cuda_support());
    MPI_Comm_get_info(MPI_COMM_WORLD, &info);
    check_kinds(info, "mpi,system,cuda");
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_memory_alloc_kinds", "rocm,cuda:managed");
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Info_free(&info);
    MPI_Session_get_info(session, &info);
    check_kinds(info, "mpi,system,cuda,cuda:managed");
    MPI_Session_finalize(&session);
}

int main(void)
{
    static Use *const uses[] = {pack,          pack_external,    reduce_locally, replace,
                                send_buffered, send_partitioned, use_file};
    start_with_driver();
    for (size_t i = 0; i < sizeof uses / sizeof *uses; i++)
        for (int shape = 0; shape < 3; shape += 2) {
            compare(uses[i], shape, IN_DEVICE, IN_DEVICE);
            compare(uses[i], shape, IN_MANAGED, IN_PAGEABLE);
            compare(uses[i], shape, IN_PINNED, IN_POOL);
        }
    test_partly_pinned_memory();
    test_replacing_stays_on_device();
    test_support_is_declared();
    return MPI_Finalize();
}
