/* Numbers that nobody can guess, for identifiers and secrets. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "base/fatal.h"

static inline uint64_t random_bits(void)
{
    uint64_t bits;
    if (getentropy(&bits, sizeof bits))
        fatal("cannot get random bytes from the kernel: %s", strerror(errno));
    return bits;
}
