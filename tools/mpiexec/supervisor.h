/* Watches the ranks until all have ended, and ends them all when one fails. */
#pragma once

#include "world.h"

/* Takes over mpiexec's signals. Call it before any rank or thread starts. */
void supervisor_prepare(void);

/* Returns mpiexec's exit status. `timeout` is in seconds, or 0 for none. */
int supervisor_run(int timeout);

/* `status` is as from waitpid. This may free the rank's world. */
void supervisor_bury(Rank *rank, int status);

/* Ends the job. The first failure gives the status and the one message, "rank 3 on h2 ...". */
PRINTF_LIKE(3, 4) void supervisor_fail(const Rank *rank, int status, const char *format, ...);

/* The same with a whole line, which may be empty. */
void supervisor_fail_with_line(int status, const char *line);

/* Fails the job for a program that died under a rank's script. If the script then ends at once, its
 * status gives the cause. */
void supervisor_suspect(const Rank *rank);

/* `how` says what became of it. */
void supervisor_lose_host(const char *host, const char *how);

bool supervisor_has_failed(void);

/* See messages.c. */
void supervisor_on_signal(const Message *message);
void supervisor_on_halt(const Message *message);
void supervisor_on_dismiss(const Message *message);
void supervisor_on_failure(const Message *message);
void supervisor_on_status(const Message *message);
