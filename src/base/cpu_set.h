/* Sets of processors, with room for more than cpu_set_t has, and their lists as in "0-3,8". */
#pragma once

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum { CPU_LIMIT = 8192 };

/* Pass `sets` and `sizeof` to the system's calls. */
typedef struct {
    cpu_set_t sets[CPU_LIMIT / CPU_SETSIZE];
} CpuSet;

/* The processors that `process` may run on, where 0 is the caller. */
static inline CpuSet cpu_set_allowed(pid_t process)
{
    CpuSet allowed = {};
    if (sched_getaffinity(process, sizeof allowed, allowed.sets))
        sched_getaffinity(0, sizeof allowed, allowed.sets);
    return allowed;
}

static inline bool cpu_set_has(const CpuSet *set, long processor)
{
    return CPU_ISSET_S(processor, sizeof *set, set->sets);
}

static inline int cpu_set_count(const CpuSet *set)
{
    return CPU_COUNT_S(sizeof *set, set->sets);
}

/* How many of the listed processors are in the set. */
static inline int cpu_set_count_listed(const CpuSet *set, const char *list)
{
    int count = 0;
    for (char *end;; list = end + 1) {
        long first = strtol(list, &end, 10), last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        for (long processor = first; end != list && processor <= last; processor++)
            count += cpu_set_has(set, processor);
        if (*end != ',')
            return count;
    }
}

/* Writes as much of the list as fits. */
static inline void cpu_set_write(const CpuSet *set, char *list, size_t capacity)
{
    *list = '\0';
    for (size_t length = 0, first = 0, end; first < CPU_LIMIT && length < capacity;
         first = end + 1) {
        for (end = first; cpu_set_has(set, (long)end);)
            end++;
        if (end > first)
            length +=
                snprintf(list + length, capacity - length, end == first + 1 ? "%s%zu" : "%s%zu-%zu",
                         length ? "," : "", first, end - 1);
    }
}
