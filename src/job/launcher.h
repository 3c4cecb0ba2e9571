/* The connections to launchers, for the files of this folder. */
#pragma once

#include "job/wire.h"

typedef enum { LAUNCHER_NONE, LAUNCHER_MPIEXEC, LAUNCHER_OTHER, LAUNCHER_PMIX } LauncherKind;

extern LauncherKind launcher_kind;
extern Wire launcher_wire;

/* To the mpiexec that a process with another launcher, or none, starts when it first spawns. */
extern Wire deputy_wire;

/* What the program has given to exit, for destructors. */
extern int exit_status;
