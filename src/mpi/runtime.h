/* Whether MPI is in use in this process: by MPI_Init, by a session, or by both. */
#pragma once

#include "core/account.h"
#include "mpi/handle.h"

/* Opened by the first user and kept from then on, as a session may start at any later time. */
extern Endpoint *endpoint;

/* One for each open session, and one from MPI_Init to MPI_Finalize. */
extern int runtime_users;

static inline bool runtime_is_active(void)
{
    return runtime_users > 0;
}

/* Runs `stop` once, when the last user next leaves, while communication still works. The newest
 * runs first, and asking twice is as asking once. A module asks when it first makes some state. */
void runtime_on_stop(void (*stop)(void));

void runtime_enter(void);

/* A child of fork runs the program's exit handlers, which may finalise. It is no member of the job,
 * and must leave alone all that it shares with the rank. */
bool runtime_is_inherited(void);

/* First finishes the sends of `session`, or of the world model if that is NULL, so that the program
 * may reuse their memory even though another user stays. */
void runtime_leave(const Session *session);

/* Waits until every process of the job is here, after which this one may exit. */
void runtime_depart(void);
extern bool runtime_departed;
