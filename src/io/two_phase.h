/* Collective access through aggregators. */
#pragma once

#include "io/io.h"

/* Collective. The region ascends, and may be empty. */
Outcome two_phase_access(IoFile *file, const Access *access);

/* io_access between io_lock and io_unlock. */
Outcome io_access_locked(IoFile *file, const Access *access);
