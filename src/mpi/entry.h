/* All that the generated entries of the MPI functions do, apart from calling their bodies.
 * signatures/README.md says which kind of argument gets which helper.
 */
#pragma once

#include "mpi/call.h"
#include "mpi/errhandler.h"
#include "mpi/request.h"
#include "mpi/runtime.h"

#define WEAK_ALIAS(name) EXPORT extern typeof(P##name) name __attribute__((weak, alias("P" #name)))

#define TARGET(kind, handle) ((Target){kind, HANDLE_VALUE(handle)})
#define TARGET_AT(kind, pointer) ((Target){kind, (pointer) ? HANDLE_VALUE(*(pointer)) : 0})

/* These take and leave the lock. They are not inline, so only a hot entry holds a copy of them. */
void entry_begin(void);
int entry_end(int error, const char *call, Target target);
int entry_end_tool(int error);

COLD int refuse_inactive(void);
int check_tool_active(void);

static inline int check_active(void)
{
    return LIKELY(runtime_is_active()) ? MPI_SUCCESS : error_is_certain(refuse_inactive());
}

static inline int check_count(MPI_Count count, const char *name)
{
    if (LIKELY(count >= 0))
        return MPI_SUCCESS;
    return fail(MPI_ERR_COUNT, "the argument %s is negative: %lld", name, (long long)count);
}

static inline int check_array(const void *array, MPI_Count length, const char *name)
{
    return UNLIKELY(!array) && length > 0 ? check_pointer(array, name) : MPI_SUCCESS;
}

static inline int check_status(const MPI_Status *status, const char *name)
{
    if (UNLIKELY(status == MPI_STATUS_IGNORE))
        return fail(MPI_ERR_ARG, "the argument %s is MPI_STATUS_IGNORE", name);
    return check_pointer(status, name);
}

static inline int check_statuses(const MPI_Status *statuses, MPI_Count length, const char *name)
{
    return statuses == MPI_STATUSES_IGNORE ? MPI_SUCCESS : check_array(statuses, length, name);
}

static inline int check_status_or_ignore(const MPI_Status *status, const char *name)
{
    return check_statuses(status, 1, name);
}

#define TRY_OR_STAND_IN(stand_in, object, check)                                                   \
    do {                                                                                           \
        int refusal_ = (check);                                                                    \
        if (UNLIKELY(refusal_)) {                                                                  \
            stand_in(object, refusal_);                                                            \
            return refusal_;                                                                       \
        }                                                                                          \
    } while (0)

#define RESOLVE(kind, handle, object) kind##_from_handle(handle, object)
#define RESOLVE_OR_NULL(kind, handle, object)                                                      \
    (UNLIKELY((handle) == kind##_to_handle(NULL)) ? MPI_SUCCESS : RESOLVE(kind, handle, object))

#define STORE(kind, handle, object, error) (*(handle) = kind##_to_handle(object))
#define STORE_NEW(kind, handle, object, error) STORE(kind, handle, (error) ? NULL : (object), error)

static inline void store_size(Counts place, MPI_Count size, int error)
{
    if (!error)
        counts_set(place, 0, place.wide || size == (int)size ? size : MPI_UNDEFINED);
}
