/* Running out of descriptors. */
#pragma once

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* The highest limit under which nothing can be opened. Under 0, poll would fail too. */
static inline rlim_t exhausted_limit(void)
{
    rlim_t lowest_free = 0;
    while (fcntl((int)lowest_free, F_GETFD) >= 0)
        lowest_free++;
    return lowest_free;
}
