/* What this process can tell of its library and its host, in the form of a run's JSON. */
#pragma once

#include <jansson.h>

#include "base/cpu_set.h"

/* Both texts are padded with zeros. `boot` tells kernels apart. */
typedef struct {
    char name[256], boot[40];
} HostName;

HostName platform_host_name(void);

/* The system's texts have no known encoding, so they are made plain. */
json_t *platform_text(const char *text);

json_t *platform_describe_cores(const CpuSet *cores); /* as in "0-3,8" */
json_t *platform_describe_host(int ranks, const CpuSet *cores);
json_t *platform_library(void);

/* The variables that tune MPI libraries, as they were before this one added its own. */
json_t *platform_settings(void);
void platform_note_settings(void); /* before MPI_Init */
