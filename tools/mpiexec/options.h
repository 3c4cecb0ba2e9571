/* A command line of mpiexec, in the spellings of both MPICH and Open MPI. */
#pragma once

#include "environment.h"
#include "hosts.h"
#include "placement.h"
#include "problem.h"

/* One part of `a : b`. */
typedef struct {
    int ranks;        /* 0 if the hosts decide; see spread.h */
    char **arguments; /* the program first, and NULL last */
    const char *folder, *search_path;
    Environment environment;
    HostList hosts;
    const char *host_file; /* read only by the head, and only if `hosts` is empty */
} Program;

typedef enum { METHOD_UNSET, METHOD_SSH, METHOD_RSH, METHOD_SLURM, METHOD_FORK } Method;

/* How agents are started. It is plain data, for other hosts. */
typedef struct {
    Method method;
    int fanout;        /* the most that one launcher starts at once */
    char program[512]; /* in place of the method's own, unless empty */
} Launching;

typedef struct {
    Program *programs;
    int program_count;
    Environment environment;
    Environment ignored; /* FLAG=REASON, for each flag of another launcher that was passed over */
    Policy policy;
    Launching launching;
    int ranks_per_host;  /* or 0 for as many as its slots */
    bool deals_to_hosts; /* one rank to each in turn */
    const char *agent;   /* this host's name, if another mpiexec has started this one */
    int timeout;         /* in seconds, or 0 */
    int client;          /* the socket of a process that starts mpiexec only to spawn, or 0 */
    bool label_output, report, report_bindings, keep_library;
    bool wants_help, wants_version;
} Options;

extern const char options_help[];

/* `words` ends with NULL. The options point into it, and each ":" in it becomes NULL. The caller
 * clears the options, whatever the result. */
bool options_parse(Options *options, char **words, Problem *problem);
void options_clear(Options *options);
