/* Sleeping on a word of memory, which may be shared between processes. */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* Returns at once if the word is no longer `expected`, and may return early for no reason. */
static inline void futex_sleep(atomic_uint *word, unsigned expected, int64_t nanoseconds)
{
    struct timespec timeout = clock_timespec(nanoseconds);
    syscall(SYS_futex, word, FUTEX_WAIT, expected, &timeout, NULL, 0);
}

static inline void futex_wake_all(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
