/* The kernel gives out the lowest free number, so opening one shows which that is. */
#include "base/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/fatal.h"

/* Returns false if all descriptors are in use. */
static bool fill_standard_numbers(void)
{
    int lowest;
    while ((lowest = open("/", O_PATH | O_CLOEXEC)) >= 0 && lowest <= STDERR_FILENO)
        continue;
    if (lowest < 0)
        return errno != EMFILE;
    close(lowest);
    return true;
}

void descriptors_shield_streams(void)
{
    fill_standard_numbers();
}

void descriptors_make_room(void)
{
    if (fill_standard_numbers())
        return;
    struct rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur == limit.rlim_max ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}))
        fatal("all %ju file descriptors are in use, and another is needed%s",
              (uintmax_t)limit.rlim_cur, descriptors_advice(EMFILE));
}

const char *descriptors_advice(int error)
{
    return error == EMFILE ? "; raise ulimit -n" : "";
}
