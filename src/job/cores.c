/* A control group's quota limits all below it, so every ancestor is read. That also covers
 * containers, which show the host's path of their group but mount that group as the root.
 */
#include "job/cores.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

CpuSet cores_allowed(pid_t process)
{
    CpuSet allowed = {};
    if (sched_getaffinity(process, sizeof allowed, allowed.sets))
        sched_getaffinity(0, sizeof allowed, allowed.sets);
    return allowed;
}

/* Reads up to two numbers, and leaves as it is any that the file lacks. */
static void read_numbers(const char *folder, const char *name, long *first, long *second)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fscanf(file, "%ld %ld", first, second) == EOF)
        *first = 0;
    fclose(file);
}

static long quota_of_group(const char *folder, bool unified)
{
    long quota = 0, period = 0;
    read_numbers(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", &quota, &period);
    if (quota > 0 && !unified)
        read_numbers(folder, "cpu.cfs_period_us", &period, &period);
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : INT_MAX;
}

static bool lists_cpu(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* A line is "NUMBER:CONTROLLERS:PATH", with no controllers for the unified hierarchy. */
static long quota_of_line(char *line, const char *root)
{
    strsep(&line, ":");
    char *controllers = strsep(&line, ":"), *path = strsep(&line, "\n");
    if (!path)
        return INT_MAX;
    bool unified = !*controllers;
    if (!unified && !lists_cpu(controllers))
        return INT_MAX;
    if (strcmp(path, "/") == 0)
        *path = '\0';
    for (long tightest = INT_MAX;;) {
        char folder[PATH_MAX], *slash = strrchr(path, '/');
        snprintf(folder, sizeof folder, "%s%s%s", root, unified ? "" : "/cpu", path);
        long quota = quota_of_group(folder, unified);
        tightest = MIN(tightest, quota);
        if (!slash)
            return tightest;
        *slash = '\0';
    }
}

int cores_quota(const char *membership, const char *root)
{
    long tightest = INT_MAX;
    FILE *file = fopen(membership, "re");
    if (!file)
        return INT_MAX;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        long quota = quota_of_line(line, root);
        tightest = MIN(tightest, quota);
    }
    fclose(file);
    return (int)tightest;
}

int cores_usable(pid_t process)
{
    CpuSet allowed = cores_allowed(process);
    int count = CPU_COUNT_S(sizeof allowed, allowed.sets);
    int quota = cores_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return MIN(count, quota);
}
