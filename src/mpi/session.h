/* A session is a user of the runtime, with an error handler and a buffer for buffered sends. */
#pragma once

#include "mpi/buffered.h"

struct Session {
    Object object;
    SendBuffer *send_buffer; /* or NULL */
    const char *thread_level;
    char *memory_kinds;
    bool finalized; /* groups may keep it alive */
};

#define MEMORY_KINDS_KEY "mpi_memory_alloc_kinds"

/* The value of that key. `session` is NULL for the world model. */
const char *session_memory_kinds(const Session *session);

bool memory_kinds_are_supported(const char *list);

/* Gives a reference to the group of a process set, or NULL if there is none of that name. */
Group *session_process_set(Session *session, const char *name);
