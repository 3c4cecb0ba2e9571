/* The history of long copies. Time is counted in bytes copied. */
#include "base/uncached.h"

enum { REMEMBERED = 2 * CACHE_SHARE / COPY_BY_HISTORY_FROM };

static struct {
    const char *to;
    uint64_t time;
} history[REMEMBERED];

NOINLINE void copy_by_history(char *to, const char *from, uint64_t length)
{
    static uint64_t now;
    static unsigned oldest;
    unsigned index = 0;
    while (index < REMEMBERED && history[index].to != to)
        index++;
    if (index == REMEMBERED) {
        index = oldest++ % REMEMBERED;
        history[index].to = to;
        history[index].time = now;
    }
    now += length;
    if (now - history[index].time >= CACHE_SHARE)
        copy_uncached(to, from, length);
    else
        memcpy(to, from, length);
    history[index].time = now;
}
