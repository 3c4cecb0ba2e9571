/* What may be asked before and after, and the messages that MPI_Finalize still delivers. */
/* ranks: 1 2 6 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */
#include <unistd.h>

#include "communicators.h"

enum { LARGE = 1 << 20 };

static char sent[LARGE], received[LARGE];

static void check_stage(bool initialized, bool finalized)
{
    int flag, version, subversion, length;
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Initialized(&flag);
    CHECK_EQUAL(flag, initialized);
    MPI_Finalized(&flag);
    CHECK_EQUAL(flag, finalized);
    MPI_Get_version(&version, &subversion);
    CHECK(version == MPI_VERSION && subversion == MPI_SUBVERSION);
    MPI_Get_library_version(text, &length);
    CHECK(!strncmp(text, "Dunlin ", 7) && length == (int)strlen(text));
}

static void test_environment(void)
{
    char name[MPI_MAX_PROCESSOR_NAME];
    int level, is_main, length;
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    CHECK(level == MPI_THREAD_SERIALIZED && is_main);
    MPI_Get_processor_name(name, &length);
    CHECK(length > 0 && length == (int)strlen(name));
    double before = MPI_Wtime();
    usleep(2000);
    CHECK(MPI_Wtime() - before >= 0.002 - MPI_Wtick());
    return_errors(true);
    CHECK_FAILS(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
    return_errors(false);
}

/* The first rank is in MPI_Finalize before the last looks for these. */
static void test_sends_left_pending(void)
{
    memset(sent, 7, LARGE);
    if (world_rank == 0) {
        MPI_Request request;
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        MPI_Bsend(sent, LARGE, MPI_CHAR, world_size - 1, 0, MPI_COMM_WORLD);
        MPI_Isend(sent, LARGE, MPI_CHAR, world_size - 1, 1, MPI_COMM_WORLD, &request);
        MPI_Request_free(&request);
    }
    for (int tag = 0; world_rank == world_size - 1 && tag < 2; tag++) {
        usleep(20000);
        memset(received, 0, LARGE);
        MPI_Recv(received, LARGE, MPI_CHAR, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(!memcmp(received, sent, LARGE));
    }
}

/* A library may start a session after the program has finished with the world. */
static void test_session_afterwards(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "afterwards", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    for (int distance = 0, heard; distance < world_size; distance++) {
        int source = (world_rank + world_size - distance) % world_size;
        MPI_Sendrecv(&world_rank, 1, MPI_INT, (world_rank + distance) % world_size, 0, &heard, 1,
                     MPI_INT, source, 0, comm, MPI_STATUS_IGNORE);
        CHECK_EQUAL(heard, source);
    }
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}

int main(void)
{
    check_stage(false, false);
    world_begin(MPI_THREAD_SERIALIZED);
    check_stage(true, false);
    test_environment();
    test_sends_left_pending();
    MPI_Finalize();
    check_stage(true, true);
    test_session_afterwards();
    return 0;
}
