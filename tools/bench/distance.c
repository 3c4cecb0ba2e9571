/* The two take turns at a counter: rank 0 makes it odd, and its partner even again. */
#include "distance.h"

#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "team.h"
#include "workload.h"

enum { BATCHES = 4, TURNS = 200, PATIENCE = 20 * 1000 };

/* Past this, the scheduler was measured. */
static const double LONGEST = 5e-6;

typedef struct {
    _Atomic long turn;
    _Atomic bool is_over;
} Line;

static Line *line;

void distance_open(void)
{
    if (team.placement != PLACEMENT_ONE_HOST)
        return;
    struct {
        char path[64];
        ino_t inode; /* in another PID namespace, the path could lead anywhere */
    } name = {"", 0};
    struct stat status;
    int file = team.rank ? -1 : memfd_create("distance", MFD_CLOEXEC);
    if (file >= 0 && !ftruncate(file, PAGE_BYTES) && !fstat(file, &status)) {
        snprintf(name.path, sizeof name.path, "/proc/%d/fd/%d", getpid(), file);
        name.inode = status.st_ino;
    }
    MPI_Bcast(&name, sizeof name, MPI_BYTE, 0, team.pair);
    if (team.rank && !stat(name.path, &status) && status.st_ino == name.inode)
        file = open(name.path, O_RDWR | O_CLOEXEC);
    void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    int is_mapped = page != MAP_FAILED && *name.path, both_are;
    MPI_Allreduce(&is_mapped, &both_are, 1, MPI_INT, MPI_MIN, team.pair);
    line = both_are ? page : NULL;
    if (file >= 0)
        close(file);
}

static bool await_turn(long parity)
{
    for (int spins = 0; atomic_load_explicit(&line->turn, memory_order_relaxed) % 2 != parity;) {
        if (atomic_load_explicit(&line->is_over, memory_order_relaxed))
            return false;
        if (++spins > PATIENCE)
            sched_yield();
    }
    return true;
}

static void pass_turn(long *turn)
{
    atomic_store_explicit(&line->turn, *turn += 2, memory_order_relaxed);
}

/* Where the two share a core, each turn takes a time slice, so a slow batch is given up. */
static double time_batch(long *turn)
{
    double started = now();
    for (int i = 1; i <= TURNS; i++) {
        pass_turn(turn);
        await_turn(0);
        if (!(i & (i - 1)) && now() - started > 2 * TURNS * LONGEST)
            return LONGEST;
    }
    return (now() - started) / (2 * TURNS);
}

double distance_measure(void)
{
    if (!line)
        return 0;
    if (!team.rank)
        *line = (Line){};
    MPI_Barrier(team.pair);
    long turn = team.rank ? 0 : -1;
    double best = LONGEST;
    while (team.rank && await_turn(1))
        pass_turn(&turn);
    for (int batch = 0; !team.rank && batch < BATCHES; batch++)
        best = fmin(best, time_batch(&turn));
    atomic_store_explicit(&line->is_over, true, memory_order_release);
    MPI_Barrier(team.pair);
    return best < LONGEST ? round(best * 1e9) : 0;
}
