/* Sessions before, beside and after the world model. */
/* ranks: 1 4 */
/* also with: DUNLIN_TRANSPORTS=tcp */
#include "communicators.h"

static MPI_Session open_session(void)
{
    MPI_Session session;
    MPI_Info info = info_of("mpi_memory_alloc_kinds", "cuda,mpi:alloc_mem,system");
    MPI_Info_set(info, "thread_level", "MPI_THREAD_FUNNELED");
    CHECK_EQUAL(MPI_Session_init(info, MPI_ERRORS_RETURN, &session), MPI_SUCCESS);
    MPI_Info_free(&info);
    MPI_Session_get_info(session, &info);
    CHECK(info_had(info, "mpi_memory_alloc_kinds", "mpi,system,mpi:alloc_mem"));
    MPI_Session_get_info(session, &info);
    CHECK(info_had(info, "thread_level", "MPI_THREAD_FUNNELED"));
    return session;
}

static void use_process_set(MPI_Session session, int index)
{
    char name[MPI_MAX_PSET_NAME_LEN], size_text[16];
    int length = sizeof name, one = 1, sum;
    MPI_Group group;
    MPI_Comm comm, part;
    MPI_Info info;
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, index, &length, name);
    CHECK_EQUAL(length, strlen(name) + 1);
    MPI_Group_from_session_pset(session, name, &group);
    MPI_Comm_create_from_group(group, "sessions", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
    snprintf(size_text, sizeof size_text, "%d", sum);
    MPI_Session_get_pset_info(session, name, &info);
    CHECK(info_had(info, "mpi_size", size_text));

    info = info_of("mpi_pset_name", "mpi://SELF");
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &part);
    CHECK_EQUAL(size_of(part), 1);
    MPI_Info_free(&info);
    MPI_Comm_free(&part);
    MPI_Comm_free(&comm);
}

static void use_and_close(MPI_Session session)
{
    int count;
    MPI_Group group;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    CHECK_EQUAL(count, 2);
    for (int i = 0; i < count; i++)
        use_process_set(session, i);
    CHECK_FAILS(MPI_Group_from_session_pset(session, "unheard://of", &group), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Session_finalize(&session), MPI_SUCCESS);
    CHECK(session == MPI_SESSION_NULL);
}

int main(void)
{
    int flag;
    use_and_close(open_session());
    MPI_Session first = open_session(), second = open_session();
    MPI_Initialized(&flag);
    CHECK(!flag);

    world_begin(MPI_THREAD_SINGLE);
    use_and_close(first);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    MPI_Finalized(&flag);
    CHECK(flag);

    use_and_close(second);
    use_and_close(open_session());
    return 0;
}
