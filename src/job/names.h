/* A directory of short texts by name, among the ranks of a job and the processes of one
 * user on one host. A name lasts until it is withdrawn or its publisher ends. Jobs may each publish
 * the same name: they then find their own, and others find the first.
 */
#pragma once

#include <stddef.h>

/* Returns false with errno set, to EADDRINUSE if this job has the name already. */
bool names_publish(const char *name, const char *text);

/* Returns false unless this process has published just that. */
bool names_withdraw(const char *name, const char *text);
void names_withdraw_all(void);

/* Gives up the lock while it waits for a publisher. */
bool names_look_up(const char *name, char *text, size_t capacity);
