/* The library is loaded only under a launcher that offers it. The few types used here are fixed by
 * the PMIx standard's ABI, so every build has this, whatever headers its machine has.
 */
#include "job/pmix.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/system_text.h"
#include "base/thread.h"
#include "job/identity.h"
#include "job/mapping.h"
#include "job/table.h"

enum { TYPE_BOOL = 1, TYPE_TEXT = 3, TYPE_INT = 6, TYPE_UINT32 = 14, SCOPE_GLOBAL = 3 };

static const uint32_t whole_job = UINT32_MAX - 1;

typedef struct {
    char job[256];
    uint32_t rank;
} Process;

typedef struct {
    uint16_t type;
    union {
        bool flag;
        char *text;
        uint32_t number;
        uint64_t room[3];
    };
} Value;

typedef struct {
    char key[512];
    uint32_t flags;
    Value value;
} Hint;

/* Each returns 0 if all is well. */
static struct {
    int (*Init)(Process *self, Hint *hints, size_t count);
    int (*Put)(uint8_t scope, const char *key, Value *value);
    int (*Commit)(void);
    int (*Fence)(const Process *members, size_t size, const Hint *hints, size_t count);
    int (*Get)(const Process *owner, const char *key, const Hint *hints, size_t count,
               Value **value);
    int (*Abort)(int status, const char *message, Process *victims, size_t size);
    int (*Finalize)(const Hint *hints, size_t count);
    const char *(*Error_string)(int result);
} calls;

static Process self;

#define LOAD(library, name) (calls.name = (typeof(calls.name))dlsym(library, "PMIx_" #name))

static void load_library(void)
{
    void *library = dlopen("libpmix.so.2", RTLD_LAZY);
    if (!library || !LOAD(library, Init) || !LOAD(library, Put) || !LOAD(library, Commit) ||
        !LOAD(library, Fence) || !LOAD(library, Get) || !LOAD(library, Abort) ||
        !LOAD(library, Finalize) || !LOAD(library, Error_string))
        fatal("the launcher offers PMIx, but its library does not load: %s; add its folder to "
              "LD_LIBRARY_PATH, or use srun --mpi=pmi2 or Dunlin's mpiexec",
              dlerror());
}

static void require(int result, const char *call)
{
    if (result)
        fatal("PMIx_%s failed with %s", call, calls.Error_string(result));
}

/* The result has no type if there is none. */
static Value get(uint32_t rank, const char *key)
{
    Process owner = self;
    owner.rank = rank;
    Value *found = NULL, value = {};
    if (calls.Get(&owner, key, NULL, 0, &found) == 0)
        value = *found;
    free(found);
    return value;
}

/* Slurm gives an int where the standard has an unsigned number. */
static int get_number(uint32_t rank, const char *key)
{
    Value value = get(rank, key);
    return value.type == TYPE_UINT32 || value.type == TYPE_INT ? (int)value.number : 0;
}

/* Only the names of other ranks' hosts are known everywhere; their numbers are not. */
static char *map_hosts(int size)
{
    int *hosts = allocate_zeroed((size_t)size, sizeof(int));
    Table numbers = {};
    for (int rank = 0, count = 0; rank < size; rank++) {
        char *name = pmix_get(rank, "pmix.hname");
        if (!name)
            fatal("the launcher's PMIx does not name the host of rank %d", rank);
        hosts[rank] = table_number(&numbers, name, &count);
        free(name);
    }
    table_clear(&numbers);
    char *mapping = mapping_format(hosts, size);
    free(hosts);
    return mapping;
}

/* This process may be the child of a script, which is then Slurm's task. */
static pid_t find_launcher(void)
{
    const char *task = getenv("SLURM_TASK_PID");
    SystemText parent = system_field("PPid", "/proc/%.20s/status", task ? task : "self");
    return parent.was_found ? atoi(parent.text) : getppid();
}

bool pmix_is_offered(void)
{
    return getenv("PMIX_NAMESPACE") && getenv("PMIX_RANK");
}

char *pmix_join(Job *job)
{
    load_library();
    /* The library's thread must not take the program's signals. */
    sigset_t before = thread_block_signals();
    int result = calls.Init(&self, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    require(result, "Init");
    /* Otherwise a program that this one starts would join as the same rank. */
    unsetenv("PMIX_RANK");
    job->rank = (int)self.rank;
    job->size = get_number(whole_job, "pmix.job.size");
    if (job->rank < 0 || job->rank >= job->size)
        fatal("PMIx gives rank %d of %d, which is no rank", job->rank, job->size);
    job->program = get_number(self.rank, "pmix.appnum");
    job->id = identity_of_job(self.job);
    job->launcher = find_launcher();
    return map_hosts(job->size);
}

void pmix_put(const char *key, const char *text)
{
    require(calls.Put(SCOPE_GLOBAL, key, &(Value){TYPE_TEXT, .text = (char *)text}), "Put");
}

/* With the values collected now, a lookup does not depend on another host's still being there. */
void pmix_fence(void)
{
    require(calls.Commit(), "Commit");
    require(calls.Fence(NULL, 0, &(Hint){"pmix.collect", 0, {TYPE_BOOL, .flag = true}}, 1),
            "Fence");
}

char *pmix_get(int rank, const char *key)
{
    Value value = get((uint32_t)rank, key);
    return value.type == TYPE_TEXT ? value.text : NULL;
}

void pmix_abort(int status)
{
    calls.Abort(status, "", NULL, 0);
}

void pmix_finalize(void)
{
    calls.Finalize(NULL, 0);
}
