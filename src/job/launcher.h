/* The connection to the launcher, for the files of this folder. */
#pragma once

#include "job/wire.h"

typedef enum { LAUNCHER_NONE, LAUNCHER_MPIEXEC, LAUNCHER_OTHER } LauncherKind;

extern LauncherKind launcher_kind;
extern Wire launcher_wire;
