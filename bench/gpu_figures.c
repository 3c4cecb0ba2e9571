/* Times messages between GPU buffers of two ranks, beside the bare copies that bound them.
 *
 * A time is half a round trip: the median of several batches, after one to warm up.
 */
#include "support/gpu_mpi.h"

enum { LONGEST = 64 << 20, BATCHES = 5 };

static const char *const names[PLACES] = {"device", "pool", "managed", "pinned", "pageable"};
static char *memory[PLACES][2];
static CudaStream stream;

typedef struct {
    char *out, *in;
    int count;
    MPI_Datatype type;
} Work;

static void copy_barely(Work work)
{
    CUDA(copy(cuda_address(work.in), cuda_address(work.out), (size_t)work.count, stream));
    CUDA(synchronize(stream));
}

static void go_there_and_back(Work work)
{
    if (!rank)
        MPI_Send(work.out, work.count, work.type, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(work.in, work.count, work.type, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank)
        MPI_Send(work.out, work.count, work.type, 0, 0, MPI_COMM_WORLD);
}

static void reduce(Work work)
{
    MPI_Allreduce(work.out, work.in, work.count, work.type, MPI_SUM, MPI_COMM_WORLD);
}

static int compare_times(const void *first, const void *second)
{
    return (*(const double *)first > *(const double *)second) -
           (*(const double *)first < *(const double *)second);
}

static double microseconds(void (*step)(Work), Work work, int length)
{
    int steps = length < 1 << 20 ? 100 : length < LONGEST ? 20 : 4;
    double times[1 + BATCHES];
    for (int batch = 0; batch <= BATCHES; batch++) {
        double start = MPI_Wtime();
        for (int i = 0; i < steps; i++)
            step(work);
        times[batch] = (MPI_Wtime() - start) * 1e6 / steps / (step == go_there_and_back ? 2 : 1);
    }
    qsort(times + 1, BATCHES, sizeof *times, compare_times);
    return times[1 + BATCHES / 2];
}

/* Returns the time for the longest. */
static double print_row(const char *what, void (*step)(Work), Place from, Place to,
                        MPI_Datatype type)
{
    static const int lengths[] = {8, 16 << 10, 64 << 10, 1 << 20, LONGEST};
    int unit;
    double time = 0;
    MPI_Type_size(type, &unit);
    if (!rank)
        printf("%-10s %-8s to %-8s", what, names[from], names[to]);
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        Work work = {memory[from][0], memory[to][1], lengths[i] / unit, type};
        MPI_Barrier(MPI_COMM_WORLD);
        if (!rank || step != copy_barely)
            time = microseconds(step, work, lengths[i]);
        if (!rank)
            printf(" %9.1f", time);
    }
    if (!rank)
        printf(" %9.1f\n", LONGEST / time / 1e3);
    return time;
}

int main(void)
{
    char name[64];
    MPI_Datatype every_other;
    start_with_driver();
    CHECK_EQUAL(size, 2);
    CUDA(create_stream(&stream, CUDA_NON_BLOCKING, 0));
    CUDA(device_name(name, sizeof name, driver.device));
    char *zeros = calloc(2, LONGEST);
    for (int i = 0; i < 2 * PLACES; i++)
        memory[i / 2][i % 2] = memory_with(i / 2, zeros, 2 * (size_t)LONGEST);
    free(zeros);
    MPI_Type_create_resized(MPI_DOUBLE, 0, 2 * sizeof(double), &every_other);
    MPI_Type_commit(&every_other);
    if (!rank)
        printf(
            "%s; microseconds for each length, and GB/s for the last\n%31s %9s %9s %9s %9s %9s\n",
            name, "", "8 B", "16 KiB", "64 KiB", "1 MiB", "64 MiB");

    double in_device = print_row("bare copy", copy_barely, IN_DEVICE, IN_DEVICE, MPI_BYTE);
    double down = print_row("bare copy", copy_barely, IN_DEVICE, IN_PINNED, MPI_BYTE);
    double up = print_row("bare copy", copy_barely, IN_PINNED, IN_DEVICE, MPI_BYTE);
    double on_host = print_row("message", go_there_and_back, IN_PINNED, IN_PINNED, MPI_BYTE);
    double message = print_row("message", go_there_and_back, IN_DEVICE, IN_DEVICE, MPI_BYTE);
    print_row("message", go_there_and_back, IN_POOL, IN_POOL, MPI_BYTE);
    print_row("message", go_there_and_back, IN_MANAGED, IN_MANAGED, MPI_BYTE);
    for (Place host = IN_PINNED; host <= IN_PAGEABLE; host++) {
        print_row("message", go_there_and_back, IN_DEVICE, host, MPI_BYTE);
        print_row("message", go_there_and_back, host, IN_DEVICE, MPI_BYTE);
    }
    print_row("strided", go_there_and_back, IN_DEVICE, IN_DEVICE, every_other);
    print_row("allreduce", reduce, IN_DEVICE, IN_DEVICE, MPI_FLOAT);
    if (!rank)
        printf(
            "64 MiB from device to device goes at %.0f%% of a bare device copy, %.0f%% of a bare "
            "pinned copy, and %.0f%% of a message between hosts' buffers\n",
            100 * in_device / message, 100 * (down > up ? down : up) / message,
            100 * on_host / message);
    return MPI_Finalize();
}
