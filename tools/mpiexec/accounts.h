/* What the ranks on this host wait for. A thread that has waited long sends `cmd=account` twice a
 * second, and gets no answer. Texts travel as in job/wire.h, and numbers of 64 bits in hexadecimal,
 * sets of them as "FIRST-LAST,". Processes are named as in job/identity.h.
 *
 *   thread, at    who speaks, and when
 *   call, site    the MPI function, and where the program called it
 *   polls         1 if it is a test or a probe, which the program keeps calling
 *   what          what it waits for, in words
 *   peers, any    from whom; `any` is 1 if anyone will do
 *   throttled     1 if flow control holds back one of those sends
 *   meeting       the same for all that are in collectives of one communicator; otherwise 0
 *   wants, holds  the lock that it waits for, or 0, and those that the process has
 *   rest          given only if nothing can happen in the process until a peer acts, and nothing
 *                 that it has sent is in flight; it changes whenever anything has happened
 *   guests        with `rest`: the processes of other worlds that could send to this one
 */
#pragma once

#include "channel.h"
#include "world.h"

/* `rest` tells of nothing that is older than this. */
#define ACCOUNTS_LAG (3L * SECOND)

void accounts_take(Rank *rank, const char *line);
void accounts_clear(Rank *rank);

/* Answers with a line for each thread that waits, and for each other rank. To an account's fields
 * it adds `world`, `rank` and `host`; the others have those and `state`, a text. */
void accounts_on_survey(const Message *message);

/* A field of 64 bits, or 0 if it is missing. */
uint64_t accounts_number(const char *line, const char *key);
