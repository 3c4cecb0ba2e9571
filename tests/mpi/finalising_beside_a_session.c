/* Once a session or the world model has ended, the program may reuse the memory of its sends, even
 * though another session keeps the library going. */
/* ranks: 2 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */
#include <unistd.h>

#include "communicators.h"

enum { LENGTH = 1 << 20 };

static char data[LENGTH], room[LENGTH + MPI_BSEND_OVERHEAD];

static MPI_Comm open_session(MPI_Session *session)
{
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session);
    MPI_Group_from_session_pset(*session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "beside", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    return comm;
}

static void transfer(MPI_Comm comm, bool buffered)
{
    MPI_Request request;
    if (world_rank) {
        usleep(50000); /* long enough for a sender that does not wait to wipe its memory */
        MPI_Recv(data, LENGTH, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
        CHECK(!memchr(data, 0, LENGTH));
        return;
    }
    memset(data, 1, LENGTH);
    if (buffered)
        MPI_Ibsend(data, LENGTH, MPI_BYTE, 1, 0, comm, &request);
    else
        MPI_Isend(data, LENGTH, MPI_BYTE, 1, 0, comm, &request);
    MPI_Request_free(&request);
}

static void wipe(void)
{
    memset(data, 0, sizeof data);
    memset(room, 0, sizeof room);
}

int main(void)
{
    MPI_Session lasting, passing;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &lasting);
    world_begin(MPI_THREAD_SINGLE);
    MPI_Buffer_attach(room, sizeof room);
    for (int buffered = 0; buffered < 2; buffered++) {
        MPI_Comm comm = open_session(&passing);
        transfer(comm, buffered);
        MPI_Comm_free(&comm);
        MPI_Session_finalize(&passing);
        wipe();
    }
    transfer(MPI_COMM_WORLD, true);
    MPI_Finalize();
    wipe();
    return MPI_Session_finalize(&lasting);
}
