/* Error handlers of communicators, windows, files and sessions.
 *
 * An object whose `errhandler` is NULL has the initial handler, so a new window or a predefined
 * communicator needs no call from here.
 */
#pragma once

#include "mpi/handle.h"

/* Retains `handler`. It fails only if that was made for another kind of object. */
int errhandler_set(Object *object, Errhandler *handler);

/* A file has no parent: given NULL, it takes the handler of MPI_FILE_NULL. */
void errhandler_inherit(Object *object, const Object *parent);

/* For the object's `destroy`. */
void errhandler_release(Object *object);

/* Whether the handler may be set on objects of this kind. */
int errhandler_check(const Errhandler *handler, Kind kind);

/* Whose handler hears of an error. It is a handle, since the failing call may free the object. */
typedef struct {
    Kind kind;
    uint32_t handle;
} Target;

/* Ends a failed call, and returns its code. The lock is left before a program's handler runs, as
 * that may throw or jump. The target comes in parts, which a call that succeeds need not join. */
COLD int errhandler_raise_and_unlock(int error, const char *call, Kind kind, uint32_t handle);
