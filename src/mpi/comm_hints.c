/* The hints of a communicator. They are kept and reported, and none changes how messages move. */
#include "mpi/bodies.h"
#include "mpi/comm.h"
#include "mpi/info.h"
#include "mpi/session.h"

static const char *const assertions[] = {
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
};

static const char asserted_kinds_key[] = "mpi_assert_memory_alloc_kinds";

Info *comm_hints(Comm *comm)
{
    if (!comm->hints)
        comm->hints = info_create();
    return comm->hints;
}

void comm_take_hints(Comm *comm, const Info *info)
{
    if (!comm || !info)
        return;
    for (size_t i = 0; i < COUNT_OF(assertions); i++) {
        bool before = info_get_bool(comm->hints, assertions[i], false);
        if (info_get_bool(info, assertions[i], before) != before)
            info_set_bool(comm_hints(comm), assertions[i], !before);
    }
    const char *kinds = info_get(info, asserted_kinds_key);
    if (kinds && memory_kinds_are_supported(kinds))
        info_set(comm_hints(comm), asserted_kinds_key, kinds);
}

int mpi_comm_set_info(Comm *comm, Info *info)
{
    comm_take_hints(comm, info);
    return MPI_SUCCESS;
}

int mpi_comm_get_info(Comm *comm, Info **info_used)
{
    Info *info = *info_used = info_create();
    for (size_t i = 0; i < COUNT_OF(assertions); i++)
        info_set_bool(info, assertions[i], false);
    info_set(info, MEMORY_KINDS_KEY, session_memory_kinds(comm->session));
    info_merge(info, comm->hints);
    return MPI_SUCCESS;
}
