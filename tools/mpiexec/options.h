/* A command line of mpiexec, in the spellings of both MPICH and Open MPI. */
#pragma once

#include "environment.h"
#include "placement.h"
#include "problem.h"

/* One part of `a : b`. */
typedef struct {
    int ranks;
    char **arguments; /* the program first, and NULL last */
    const char *folder, *search_path;
    Environment environment;
} Program;

typedef struct {
    Program *programs;
    int program_count, ranks;
    Environment environment;
    Policy policy;
    int timeout; /* in seconds, or 0 */
    int client;  /* the socket of a process that starts mpiexec only to spawn, or 0 */
    bool label_output, report_bindings, keep_library;
    bool wants_help, wants_version;
} Options;

extern const char options_help[];

/* `words` ends with NULL. The options point into it, and each ":" in it becomes NULL. The caller
 * clears the options, whatever the result. */
bool options_parse(Options *options, char **words, Problem *problem);
void options_clear(Options *options);
