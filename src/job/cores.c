/* A control group's quota limits all below it, so every ancestor is read. That also covers
 * containers, which show the host's path of their group but mount that group as the root.
 */
#include "job/cores.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/system_text.h"

/* The unified hierarchy has both numbers in one file. No quota is "max" there, and else -1. */
static long quota_of_group(const char *folder, bool unified)
{
    SystemText limit = system_line("%s/%s", folder, unified ? "cpu.max" : "cpu.cfs_quota_us");
    char *rest;
    long quota = strtol(limit.text, &rest, 10), period = atol(rest);
    if (quota > 0 && !unified)
        period = atol(system_line("%s/cpu.cfs_period_us", folder).text);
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
    CpuSet allowed = cpu_set_allowed(process);
    int count = cpu_set_count(&allowed);
    int quota = cores_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return MIN(count, quota);
}
