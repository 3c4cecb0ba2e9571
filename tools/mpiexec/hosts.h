/* Lists of hosts as users and batch systems write them. */
#pragma once

#include "problem.h"

enum { HOST_NAME_CAPACITY = 256, MOST_HOSTS = 1 << 20 };

/* A name is safe as a word of a command: it has no special character, and no dash in front. */
typedef struct {
    char *name;
    int slots;
} HostEntry;

/* A name may occur again; ranks go to the entries in order. */
typedef struct {
    HostEntry *entries;
    int count;
} HostList;

/* All of these add to the list, which the caller clears whatever the result. `source` says in
 * messages where the text came from. */
bool hosts_parse(HostList *list, const char *text, const char *source, Problem *problem);
bool hosts_read_file(HostList *list, const char *path, Problem *problem);

/* Those that Slurm, PBS or LSF has granted this job, if any. */
bool hosts_of_allocation(HostList *list, Problem *problem);

void hosts_add(HostList *list, const char *name, int slots);
void hosts_clear(HostList *list);

bool hosts_in_slurm(void);
bool hosts_is_loopback(const char *name);
bool hosts_is_this_one(const char *name);

/* What the kernel calls this host. */
const char *hosts_own_name(void);
