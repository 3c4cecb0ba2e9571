/* Who this process is in its job, and a small table through which ranks find each other. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    int rank, size;
    int local_rank, local_size; /* among the ranks on this host */
    int hosts;                  /* how many the ranks are on */
    int program;                /* which part of `mpiexec a : b` this is, from 0 */
    uint64_t id;                /* the same on all ranks, and different for every job */
    int crowding;               /* cores_crowding of this host's ranks */
    bool may_spread;            /* ranks that it spawns may go to other hosts unasked */
    int universe;               /* how many ranks could run at once, or 0 if that is unknown */
    const char *parent_port;    /* where the ranks that spawned this job wait for it, or NULL */
    pid_t launcher;             /* the process that started this host's ranks, or 0 */
} Job;

/* Contacts the launcher on the first call; without one, the job is this process alone. */
const Job *job_join(void);

/* Makes the job this process alone, whatever launcher it has: that belongs to another library. */
void job_stand_alone(void);

/* Hosts are numbered from 0. The launcher's placement decides what a host is. */
int job_host_of(int rank);

/* What a rank publishes before a fence, every rank can look up after it. */
void job_publish(const char *key, const void *value, size_t length);
void job_fence(void);
void job_lookup(int rank, const char *key, void *value, size_t length);

/* What this rank waits for, as tools/mpiexec/accounts.h has it. A launcher that has fallen behind
 * does not get it, and holds nobody up. */
bool job_takes_accounts(void);
void job_give_account(const char *fields);

/* Tells the launcher that this rank may now exit without harm to the others. To end the whole job
 * instead, see base/fatal.h. */
void job_leave(void);

/* Starts another job, in this process's folder and environment. `words` is a command
 * line for mpiexec, each word ended by a zero. Returns NULL, or why it failed in a text to free. */
char *job_spawn(const char *words, size_t length, const char *parent_port);
