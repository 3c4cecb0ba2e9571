/* A thread is parked if it waits with no timeout on a futex that no other process can reach. That
 * is how idle pools of OpenMP and BLAS wait, and pthread_join. What cannot be read is not parked,
 * and neither is any while a timer runs, as the handler of its signal may post a semaphore.
 */
#include "base/bystanders.h"

#include <dirent.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "base/hash.h"

static FILE *open_about(pid_t thread, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", thread, name);
    return fopen(path, "re");
}

static bool is_private(pid_t thread, uintptr_t address)
{
    FILE *file = open_about(thread, "maps");
    uintptr_t start = 0, end = 0;
    char access[5] = "";
    while (file && end <= address &&
           fscanf(file, "%" SCNxPTR "-%" SCNxPTR " %4s%*[^\n]", &start, &end, access) == 3)
        continue;
    if (file)
        fclose(file);
    return start <= address && address < end && access[3] == 'p';
}

static bool is_parked(pid_t thread)
{
    FILE *file = open_about(thread, "syscall");
    if (!file)
        return false;
    long call;
    uintptr_t address, operation, timeout;
    bool waits = fscanf(file, "%ld %" SCNxPTR " %" SCNxPTR " %*s %" SCNxPTR, &call, &address,
                        &operation, &timeout) == 4;
    fclose(file);
    if (!waits || call != SYS_futex || timeout)
        return false;
    int command = (int)operation & FUTEX_CMD_MASK;
    return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
           (operation & FUTEX_PRIVATE_FLAG || is_private(thread, address));
}

typedef struct {
    char name[16];
    uint64_t switches;
    bool has_ended; /* a main thread that has called pthread_exit is still listed */
} Status;

static Status status_of(pid_t thread)
{
    Status status = {};
    FILE *file = open_about(thread, "status");
    for (char line[256]; file && fgets(line, sizeof line, file);) {
        sscanf(line, "Name: %15s", status.name);
        sscanf(line, "voluntary_ctxt_switches: %" SCNu64, &status.switches);
        status.has_ended |= !strncmp(line, "State:\tZ", 8);
    }
    if (file)
        fclose(file);
    return status;
}

static bool has_timer(void)
{
    struct itimerval alarm = {};
    getitimer(ITIMER_REAL, &alarm);
    FILE *others = fopen("/proc/self/timers", "re");
    bool has_others = others && fgetc(others) != EOF;
    if (others)
        fclose(others);
    return timerisset(&alarm.it_value) || has_others;
}

static bool acts_only_for_peers(const char *name)
{
    return !strcmp(name, "dunlin-helper") || !strcmp(name, "dunlin-sentry") ||
           !strcmp(name, "dunlin-names") || !strcmp(name, "dunlin-vigil") ||
           !strcmp(name, "dunlin-fabric");
}

static bool stands_by(pid_t thread, bool program_abstains, uint64_t *history)
{
    Status status = status_of(thread);
    if (!*status.name || !strcmp(status.name, "dunlin-file"))
        return false;
    if (program_abstains || status.has_ended || acts_only_for_peers(status.name))
        return true;
    *history += hash_combine((uint64_t)thread, status.switches);
    return is_parked(thread) && !has_timer();
}

bool bystanders_are_parked(bool (*is_excused)(pid_t thread), bool program_abstains,
                           uint64_t *history)
{
    DIR *folder = opendir("/proc/self/task");
    bool all = folder;
    for (const struct dirent *entry; all && (entry = readdir(folder));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        all = !thread || is_excused(thread) || stands_by(thread, program_abstains, history);
    }
    if (folder)
        closedir(folder);
    return all;
}
