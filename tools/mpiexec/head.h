/* What only the head knows of the job's worlds: their hosts, barriers and tables, and the names
 * that their ranks have published. */
#pragma once

#include "channel.h"
#include "options.h"

/* Sets the job's first world going. `words` is the command line, as job/wire.h encodes it. */
void head_start(Options *options, const char *words);

/* Instead, takes the process at the other end of `socket` as the first world. */
void head_adopt(int socket);

/* Whether the first world still waits for hosts, so that no rank has started. */
bool head_is_preparing(void);

/* Calls `visit` with each host that has ranks, or is about to; once for each of its worlds. */
void head_visit_busy_hosts(void (*visit)(int host));

/* See messages.c. */
void head_on_report(const Message *message);
void head_on_unstarted(const Message *message);
