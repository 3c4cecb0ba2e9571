/* A list of NAME=VALUE texts that it owns, ready for execve. */
#pragma once

#include <stddef.h>

#include "base/compiler.h"

typedef struct {
    char **entries; /* ends with NULL, unless it is NULL itself */
    size_t count;
} Environment;

/* Takes NAME=VALUE, and replaces an earlier value of the name. */
PRINTF_LIKE(2, 3) void environment_set(Environment *environment, const char *format, ...);
void environment_set_all(Environment *environment, char *const *entries);
const char *environment_get(const Environment *environment, const char *name);
void environment_clear(Environment *environment);
