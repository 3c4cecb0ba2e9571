/* Connecting and disconnecting groups, and the name service.
 *
 * Only a root meets the other side. Its group waits in a broadcast for the outcome, so every member
 * gets the communicator or the same error.
 */
#include "mpi/dynamic.h"

#include <errno.h>
#include <limits.h>

#include "base/clock.h"
#include "base/lock.h"
#include "job/job.h"
#include "job/names.h"
#include "mpi/bodies.h"
#include "mpi/info.h"
#include "mpi/name.h"
#include "mpi/request.h"
#include "mpi/runtime.h"

enum { DEFAULT_TIMEOUT_SECONDS = 120 };

/* Retained until it is seen to have been freed. */
static Comm *comm_parent;

int dynamic_conclude(Comm *comm, int root, int error, Acquaintance acquaintance, Comm **inter)
{
    coll_bcast(comm->team, buffer_of_bytes(&error, sizeof error), root);
    if (!error)
        error = intercomm_create_by_leader(comm, root, acquaintance.context, acquaintance.remote,
                                           inter);
    else if (comm->rank != root)
        error = fail(error, "the call failed at the root, rank %d", root);
    if (acquaintance.remote)
        group_release(acquaintance.remote);
    return error;
}

int mpi_comm_accept(const char *port_name, MPI_Info info, int root, Comm *comm, Comm **newcomm)
{
    (void)info;
    TRY(dynamic_check_root(comm, root));
    Acquaintance client = {};
    int error = comm->rank == root ? port_accept(port_name, comm->group, &client) : MPI_SUCCESS;
    return dynamic_conclude(comm, root, error, client, newcomm);
}

static int connect_as_root(const char *port_name, MPI_Info handle, Comm *comm, Acquaintance *server)
{
    Info *info;
    TRY(dynamic_resolve_info(handle, &info));
    int64_t seconds = info_get_number(info, "timeout", DEFAULT_TIMEOUT_SECONDS);
    int64_t timeout = seconds > 0 && seconds < INT_MAX ? seconds * SECOND : 0;
    return port_connect(port_name, comm->group, timeout, server);
}

int mpi_comm_connect(const char *port_name, MPI_Info info, int root, Comm *comm, Comm **newcomm)
{
    TRY(dynamic_check_root(comm, root));
    Acquaintance server = {};
    int error = comm->rank == root ? connect_as_root(port_name, info, comm, &server) : MPI_SUCCESS;
    return dynamic_conclude(comm, root, error, server, newcomm);
}

static void forget_parent(void)
{
    if (comm_parent)
        comm_release(comm_parent);
    comm_parent = NULL;
}

int dynamic_meet_parent(void)
{
    const char *port_name = job_join()->parent_port;
    if (!port_name)
        return MPI_SUCCESS;
    TRY(mpi_comm_connect(port_name, MPI_INFO_NULL, 0, &comm_world, &comm_parent));
    object_retain(&comm_parent->object);
    runtime_on_stop(forget_parent);
    return mpi_set_name(&comm_parent->object, "MPI_COMM_PARENT");
}

int mpi_comm_get_parent(Comm **parent)
{
    if (comm_parent && comm_parent->freed)
        forget_parent();
    *parent = comm_parent;
    return MPI_SUCCESS;
}

/* Afterwards either side may exit, so nothing may be left that needs the other. */
int mpi_comm_disconnect(Comm **comm)
{
    Comm *doomed = *comm;
    if (doomed->object.destroy && !doomed->freed) {
        send_buffer_close(&doomed->send_buffer);
        request_finish_freed(&doomed->object);
        coll_barrier(doomed->team);
        core_flush(endpoint);
    }
    if (doomed == comm_parent)
        forget_parent();
    return mpi_comm_free(comm);
}

/* The name service. */

int mpi_publish_name(const char *service_name, Info *info, const char *port_name)
{
    (void)info;
    if (strlen(port_name) >= MPI_MAX_PORT_NAME)
        return fail(MPI_ERR_PORT, "the port's name has %zu characters, and the limit is %d",
                    strlen(port_name), MPI_MAX_PORT_NAME - 1);
    if (!names_publish(service_name, port_name))
        return fail(MPI_ERR_SERVICE, "cannot publish \"%.80s\": %s", service_name,
                    errno == EADDRINUSE ? "this job has published it already" : strerror(errno));
    runtime_on_stop(names_withdraw_all);
    return MPI_SUCCESS;
}

int mpi_unpublish_name(const char *service_name, Info *info, const char *port_name)
{
    (void)info;
    if (!names_withdraw(service_name, port_name))
        return fail(MPI_ERR_SERVICE, "this process has not published \"%.80s\" with that port",
                    service_name);
    return MPI_SUCCESS;
}

int mpi_lookup_name(const char *service_name, Info *info, char *port_name)
{
    (void)info;
    if (!names_look_up(service_name, port_name, MPI_MAX_PORT_NAME))
        return fail(MPI_ERR_NAME, "no process of this job or on this host has published \"%.80s\"",
                    service_name);
    return MPI_SUCCESS;
}
