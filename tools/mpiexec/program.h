/* Turns one program of a command line into what execve needs. */
#pragma once

#include <limits.h>

#include "options.h"

typedef struct {
    char file[PATH_MAX];
    Environment environment;
} Executable;

/* `inherited` is the environment to start from. The caller clears the executable's own. */
bool program_resolve(const Options *options, const Program *program, char *const *inherited,
                     Executable *executable, Problem *problem);
