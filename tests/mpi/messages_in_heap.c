/* Long messages to and from memory of MPI_Alloc_mem, which neighbours map, arrive whole while that
 * memory is freed and its addresses are reused. The mappings stay few. */
/* ranks: 1 2 5 */
/* also with: DUNLIN_CROSS_MEMORY=off */
#include <mpi.h>
#include <string.h>

#include "support/check.h"
#include "support/errors.h"

enum { BUFFERS = 24, ROUNDS = 300, LONGEST = 100000, GUARD = -1 };
enum { MAPPINGS_FOR_EACH_RANK = 24 };

typedef struct {
    int *values;
    bool is_from_mpi;
} Memory;

static int rank, size;

static void release(Memory *memory)
{
    if (memory->is_from_mpi)
        MPI_Free_mem(memory->values);
    else
        free(memory->values);
    *memory = (Memory){};
}

/* Mostly one of a few, so that they are met again. It has room for a stride of two. */
static int *pick(Memory *memories, uint64_t *seed)
{
    Memory *memory = &memories[random_below(seed, random_below(seed, 2) ? 2 : BUFFERS)];
    if (!memory->values || !random_below(seed, 8)) {
        size_t bytes = (2 * LONGEST + 64) * sizeof(int);
        release(memory);
        memory->is_from_mpi = random_below(seed, 4);
        if (memory->is_from_mpi)
            MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &memory->values);
        else
            CHECK(memory->values = malloc(bytes));
    }
    return memory->values + random_below(seed, 32);
}

static int value_of(int sender, int round, int index)
{
    return (round * size + sender) * LONGEST + index;
}

static int count_mappings(void)
{
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "memfd:dunlin") != NULL;
    fclose(maps);
    return count;
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Datatype by_stride[3] = {[1] = MPI_INT};
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &by_stride[2]);
    MPI_Type_commit(&by_stride[2]);

    static Memory outgoing[BUFFERS], incoming[BUFFERS];
    uint64_t common_seed = 1, seed = 2 + (uint64_t)rank;
    int source = (rank + size - 1) % size;
    for (int round = 0; round < ROUNDS; round++) {
        int count = LONGEST - (int)random_below(&common_seed, LONGEST * 9 / 10);
        int room = random_below(&seed, 16) ? count : count / 2;
        int out_stride = 1 + !random_below(&seed, 8), in_stride = 1 + !random_below(&seed, 8);
        int *out = pick(outgoing, &seed), *in = pick(incoming, &seed);
        for (int i = 0; i < count; i++)
            out[i * out_stride] = value_of(rank, round, i);
        in[room * in_stride] = GUARD;

        MPI_Request send;
        MPI_Issend(out, count, by_stride[out_stride], (rank + 1) % size, 0, MPI_COMM_WORLD, &send);
        if (!random_below(&seed, 4))
            MPI_Probe(source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        int error =
            MPI_Recv(in, room, by_stride[in_stride], source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(class_of(error), room < count ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        for (int i = 0; i < room; i++)
            CHECK_EQUAL(in[i * in_stride], value_of(source, round, i));
        CHECK_EQUAL(in[room * in_stride], GUARD);
    }
    for (int index = 0; index < BUFFERS; index++) {
        release(&outgoing[index]);
        release(&incoming[index]);
    }
    CHECK(count_mappings() <= (size < 3 ? 1 : 2) * MAPPINGS_FOR_EACH_RANK);
    MPI_Type_free(&by_stride[2]);
    return MPI_Finalize();
}
