/* Windows go on by messages when a rank can no longer map or copy its neighbour's memory. */
/* ranks: 2 */
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/descriptors.h"
#include "support/window.h"

enum { FLAG, DATA, DATA_COUNT = 500, COUNT = 1 << 20 };

/* Root would get into any process. */
static void drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
    CHECK(!syscall(SYS_capset, &header, none));
}

static void forbid_tracing(bool forbid)
{
    CHECK(!prctl(PR_SET_DUMPABLE, !forbid, 0, 0, 0));
}

static void forbid_descriptors(bool forbid)
{
    struct rlimit limit;
    CHECK(!getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = forbid ? exhausted_limit() : limit.rlim_max;
    CHECK(!setrlimit(RLIMIT_NOFILE, &limit));
}

static void forbid_large_files(bool forbid)
{
    struct rlimit limit;
    CHECK(!getrlimit(RLIMIT_FSIZE, &limit));
    limit.rlim_cur = forbid ? COUNT * sizeof(int) / 2 : limit.rlim_max;
    CHECK(!setrlimit(RLIMIT_FSIZE, &limit));
}

/* Rank 0 computes meanwhile. */
static void use(TestWindow *window)
{
    int sent[DATA_COUNT], fetched[DATA_COUNT], one = 1;
    MPI_Win win = window->win;
    MPI_Request request;
    if (window->rank == 0) {
        while (!*(volatile int *)&window->memory[FLAG])
            sched_yield();
        return;
    }
    for (int index = 0; index < DATA_COUNT; index++)
        sent[index] = index;
    MPI_Aint data = at(window, 0, DATA);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Accumulate(sent, DATA_COUNT, MPI_INT, 0, data, DATA_COUNT, MPI_INT, MPI_SUM, win);
    MPI_Win_flush(0, win);
    MPI_Rget(fetched, DATA_COUNT, MPI_INT, 0, data, DATA_COUNT, MPI_INT, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(!memcmp(sent, fetched, sizeof sent));
    MPI_Put(&one, 1, MPI_INT, 0, at(window, 0, FLAG), 1, MPI_INT, win);
    MPI_Win_unlock(0, win);
}

static void test_closing(void (*forbid)(bool), WindowKind kind, bool before_making)
{
    MPI_Barrier(MPI_COMM_WORLD);
    forbid(before_making);
    TestWindow window = window_open(kind, 0, COUNT);
    forbid(true);
    MPI_Barrier(MPI_COMM_WORLD);
    use(&window);
    window_close(&window);
    forbid(false);
}

int main(int argc, char **argv)
{
    drop_capabilities();
    MPI_Init(&argc, &argv);
    /* The ranks connect, and find that the kernel will copy for them. */
    TestWindow window = window_open(CREATED, 0, COUNT);
    use(&window);
    window_close(&window);
    for (WindowKind kind = 0; kind < SHARED; kind++)
        for (int before_making = 0; before_making < 2; before_making++) {
            test_closing(forbid_tracing, kind, before_making);
            test_closing(forbid_descriptors, kind, before_making);
            test_closing(forbid_large_files, kind, before_making);
        }
    return MPI_Finalize();
}
