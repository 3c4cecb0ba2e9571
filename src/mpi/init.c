/* The world model's start and end, and questions about the library and the host. */
#include <limits.h>
#include <pthread.h>
#include <unistd.h>

#include "base/clock.h"
#include "job/job.h"
#include "mpi/attribute.h"
#include "mpi/bodies.h"
#include "mpi/comm.h"
#include "mpi/dynamic.h"
#include "mpi/runtime.h"
#include "mpi/witness.h"

static struct {
    bool initialized, finalizing, finalized;
    int thread_level;
    pthread_t main_thread;
} world = {.thread_level = MPI_THREAD_MULTIPLE};

static int world_start(int thread_level)
{
    if (world.initialized)
        return fail(MPI_ERR_OTHER, "MPI has been initialised already, which can be done only once");
    runtime_enter();
    comm_open_predefined();
    world.initialized = true;
    world.thread_level = thread_level;
    world.main_thread = pthread_self();
    return dynamic_meet_parent();
}

static void world_stop(void)
{
    comm_close_predefined();
    runtime_leave(NULL);
    if (!runtime_is_active())
        runtime_depart();
    world.finalized = true;
}

int mpi_init(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    return world_start(MPI_THREAD_SINGLE);
}

/* The library is safe for any use of threads, so the level is only noted. */
int mpi_init_thread(int *argc, char ***argv, int required, int *provided)
{
    (void)argc;
    (void)argv;
    bool is_level = required == MPI_THREAD_SINGLE || required == MPI_THREAD_FUNNELED ||
                    required == MPI_THREAD_SERIALIZED;
    *provided = is_level ? required : MPI_THREAD_MULTIPLE;
    return world_start(*provided);
}

int mpi_finalize(void)
{
    if (!world.initialized || world.finalizing)
        return fail(MPI_ERR_OTHER, world.initialized ? "MPI_Finalize has been called already"
                                                     : "MPI_Init has not been called");
    world.finalizing = true;
    if (runtime_is_inherited()) {
        world.finalized = true;
        return MPI_SUCCESS;
    }
    int error = attributes_delete(&comm_self.object);
    if (!error)
        error = attributes_delete(&comm_world.object);
    if (error)
        world.finalizing = false;
    else
        world_stop();
    return error;
}

int mpi_initialized(int *flag)
{
    *flag = world.initialized;
    return MPI_SUCCESS;
}

int mpi_finalized(int *flag)
{
    *flag = world.finalized;
    return MPI_SUCCESS;
}

/* A session beside the world may be used by any thread. */
bool threads_take_turns(void)
{
    return world.thread_level != MPI_THREAD_MULTIPLE && !world.finalized && runtime_users <= 1;
}

int mpi_query_thread(int *provided)
{
    *provided = world.thread_level;
    return MPI_SUCCESS;
}

int mpi_is_thread_main(int *flag)
{
    *flag = world.initialized && pthread_equal(pthread_self(), world.main_thread);
    return MPI_SUCCESS;
}

/* Ends the whole job whatever the communicator, even a bad one. */
int mpi_abort(MPI_Comm comm, int errorcode)
{
    (void)comm;
    fatal_with_status(errorcode, "MPI_Abort was called with the code %d", errorcode);
}

int mpi_get_version(int *version, int *subversion)
{
    *version = MPI_VERSION;
    *subversion = MPI_SUBVERSION;
    return MPI_SUCCESS;
}

int mpi_get_library_version(char *version, int *resultlen)
{
    *resultlen =
        text_give("Dunlin " DUNLIN_VERSION " (MPI 5.0)", version, MPI_MAX_LIBRARY_VERSION_STRING);
    return MPI_SUCCESS;
}

int mpi_get_processor_name(char *name, int *resultlen)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    *resultlen = text_give(host, name, MPI_MAX_PROCESSOR_NAME);
    return MPI_SUCCESS;
}

double mpi_wtime(void)
{
    return (double)clock_now() * 1e-9;
}

double mpi_wtick(void)
{
    struct timespec resolution;
    clock_getres(CLOCK_MONOTONIC, &resolution);
    return (double)resolution.tv_sec + (double)resolution.tv_nsec * 1e-9;
}
