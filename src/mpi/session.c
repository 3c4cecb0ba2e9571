/* Sessions and their process sets. All sessions share the process's one endpoint. */
#include "mpi/session.h"

#include <stdlib.h>
#include <strings.h>

#include "job/job.h"
#include "memory/cuda_driver.h"
#include "mpi/bodies.h"
#include "mpi/errhandler.h"
#include "mpi/group.h"
#include "mpi/info.h"
#include "mpi/runtime.h"

#define BASIC_MEMORY_KINDS "mpi,system"

static const char *const memory_kinds[] = {
    "mpi",  "system",    "mpi:alloc_mem", "mpi:win_allocate", "mpi:win_allocate_shared",
    "cuda", "cuda:host", "cuda:device",   "cuda:managed"};
enum { BASIC_KINDS = 2, FIRST_CUDA_KIND = 5 };

/* The last is the default. */
static const char *const thread_levels[] = {"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED",
                                            "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"};

enum { SET_WORLD, SET_SELF, SETS };
static const char *const set_names[SETS] = {"mpi://WORLD", "mpi://SELF"};

/* A bit for each of `memory_kinds` in a list with commas, and the next bit for any other entry. */
static unsigned read_memory_kinds(const char *list)
{
    unsigned found = 0;
    while (list && *list) {
        size_t length = strcspn(list, ","), kind = 0;
        while (kind < COUNT_OF(memory_kinds) &&
               (strncmp(list, memory_kinds[kind], length) != 0 || memory_kinds[kind][length]))
            kind++;
        if (kind >= FIRST_CUDA_KIND && kind < COUNT_OF(memory_kinds) && !cuda_is_available())
            kind = COUNT_OF(memory_kinds);
        found |= 1U << kind;
        list += length + (list[length] == ',');
    }
    return found;
}

bool memory_kinds_are_supported(const char *list)
{
    return read_memory_kinds(list) < 1U << COUNT_OF(memory_kinds);
}

static char *grant_memory_kinds(const char *requested)
{
    char granted[160], *end = stpcpy(granted, BASIC_MEMORY_KINDS);
    unsigned wanted = read_memory_kinds(requested) | cuda_seems_available() << FIRST_CUDA_KIND;
    for (size_t kind = BASIC_KINDS; kind < COUNT_OF(memory_kinds); kind++)
        if (wanted >> kind & 1)
            end = stpcpy(stpcpy(end, ","), memory_kinds[kind]);
    return copy_text(granted);
}

const char *session_memory_kinds(const Session *session)
{
    if (session)
        return session->memory_kinds;
    return cuda_seems_available() ? BASIC_MEMORY_KINDS ",cuda" : BASIC_MEMORY_KINDS;
}

static int read_thread_level(const Info *info, const char **level)
{
    const char *wanted = info_get(info, "thread_level");
    for (size_t i = 0; i < COUNT_OF(thread_levels); i++) {
        *level = thread_levels[i];
        if (wanted && !strcmp(wanted, *level))
            return MPI_SUCCESS;
    }
    return wanted ? fail(MPI_ERR_ARG, "\"%s\" is not a thread level", wanted) : MPI_SUCCESS;
}

static void destroy_session(Object *object)
{
    Session *session = (Session *)object;
    errhandler_release(object);
    free(session->memory_kinds);
    free(session);
}

int mpi_session_init(Info *info, Errhandler *errhandler, Session **session)
{
    const char *thread_level;
    TRY(errhandler_check(errhandler, KIND_SESSION));
    TRY(read_thread_level(info, &thread_level));
    runtime_enter();
    Session *created = *session = allocate_zeroed(1, sizeof *created);
    object_create(&created->object, KIND_SESSION, destroy_session);
    created->thread_level = thread_level;
    created->memory_kinds = grant_memory_kinds(info_get(info, MEMORY_KINDS_KEY));
    return errhandler_set(&created->object, errhandler);
}

int mpi_session_finalize(Session **session)
{
    Session *ending = *session;
    if (ending->finalized)
        return fail(MPI_ERR_SESSION, "the session %#x has been finalised already",
                    ending->object.handle);
    ending->finalized = true;
    *session = NULL;
    if (runtime_is_inherited())
        return MPI_SUCCESS;
    send_buffer_close(&ending->send_buffer);
    runtime_leave(ending);
    object_release(&ending->object);
    return MPI_SUCCESS;
}

int mpi_session_get_info(Session *session, Info **info_used)
{
    *info_used = info_create();
    info_set(*info_used, "thread_level", session->thread_level);
    info_set(*info_used, MEMORY_KINDS_KEY, session->memory_kinds);
    return MPI_SUCCESS;
}

/* Process sets. */

Group *session_process_set(Session *session, const char *name)
{
    const Job *job = job_join();
    if (!strcasecmp(name, set_names[SET_WORLD]))
        return group_from_range(job->size, 0, 1, session);
    if (!strcasecmp(name, set_names[SET_SELF]))
        return group_from_range(1, job->rank, 1, session);
    return NULL;
}

int mpi_session_get_num_psets(Session *session, Info *info, int *npset_names)
{
    (void)session;
    (void)info;
    *npset_names = SETS;
    return MPI_SUCCESS;
}

int mpi_session_get_nth_pset(Session *session, Info *info, int n, int *pset_len, char *pset_name)
{
    (void)session;
    (void)info;
    if (n < 0 || n >= SETS)
        return fail(MPI_ERR_ARG, "there is no process set %d among the %d", n, SETS);
    TRY(check_list(pset_name, *pset_len, "pset_name"));
    text_give_sized(set_names[n], pset_name, pset_len);
    return MPI_SUCCESS;
}

int mpi_group_from_session_pset(Session *session, const char *pset_name, Group **newgroup)
{
    *newgroup = session_process_set(session, pset_name);
    if (!*newgroup)
        return fail(MPI_ERR_ARG, "there is no process set named \"%s\"", pset_name);
    group_export(*newgroup);
    return MPI_SUCCESS;
}

int mpi_session_get_pset_info(Session *session, const char *pset_name, Info **info)
{
    Group *group;
    TRY(mpi_group_from_session_pset(session, pset_name, &group));
    *info = info_create();
    info_set_number(*info, "mpi_size", group->peers.size);
    return mpi_group_free(&group);
}
