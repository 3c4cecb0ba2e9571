/* Preloaded, it makes MPI lose data: the call that FAULTY_CALL names moves four elements too few,
 * from its use number FAULTY_FROM on. Only calls with 1,000 elements are touched. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static int spoil(const char *call, int count)
{
    static int uses;
    const char *faulty = getenv("FAULTY_CALL"), *from = getenv("FAULTY_FROM");
    if (count != 1000 || !faulty || !from || strcmp(call, faulty) != 0)
        return count;
    return ++uses >= atoi(from) ? count - 4 : count;
}

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm)
{
    return PMPI_Send(data, spoil("send", count), type, to, tag, comm);
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return PMPI_Isend(data, spoil("isend", count), type, to, tag, comm, request);
}

int MPI_Sendrecv(const void *out, int count, MPI_Datatype type, int to, int tag, void *in, int room,
                 MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm, MPI_Status *status)
{
    return PMPI_Sendrecv(out, spoil("sendrecv", count), type, to, tag, in, room, in_type, from,
                         in_tag, comm, status);
}

int MPI_Put(const void *data, int count, MPI_Datatype type, int to, MPI_Aint at, int room,
            MPI_Datatype target_type, MPI_Win win)
{
    room = spoil("put", room);
    count = count < room ? count : room;
    return PMPI_Put(data, count, type, to, at, room, target_type, win);
}

int MPI_Get(void *data, int count, MPI_Datatype type, int from, MPI_Aint at, int room,
            MPI_Datatype target_type, MPI_Win win)
{
    room = spoil("get", room);
    count = count < room ? count : room;
    return PMPI_Get(data, count, type, from, at, room, target_type, win);
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return PMPI_Bcast(data, spoil("bcast", count), type, root, comm);
}

int MPI_Allreduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return PMPI_Allreduce(out, in, spoil("allreduce", count), type, op, comm);
}

int MPI_Alltoall(const void *out, int count, MPI_Datatype type, void *in, int room,
                 MPI_Datatype in_type, MPI_Comm comm)
{
    room = spoil("alltoall", room);
    count = count < room ? count : room;
    return PMPI_Alltoall(out, count, type, in, room, in_type, comm);
}
