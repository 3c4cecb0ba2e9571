/* A job that checks messages of every protocol, collectives, windows, a file and a second thread.
 * Its arguments name what else it does meanwhile.
 */
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"

enum { LONGEST = 1 << 21, STRIDE = 7 };

static int rank, size, next, previous;
static char **arguments;

static bool is_asked(const char *word)
{
    char **each = arguments;
    while (*each && strcmp(*each, word) != 0)
        each++;
    return *each;
}

static volatile sig_atomic_t interruptions;

static void count_interruption(int)
{
    interruptions = 1;
}

static void finalize(void)
{
    int is_finalized;
    MPI_Finalized(&is_finalized);
    CHECK(is_finalized || MPI_Finalize() == MPI_SUCCESS);
}

/* The first frees and finalises, as exit handlers and destructors do. */
static void have_children(void)
{
    char *shareable;
    MPI_Alloc_mem(LONGEST, MPI_INFO_NULL, &shareable);
    *shareable = 'x';
    pid_t child = fork();
    if (!child) {
        MPI_Free_mem(shareable);
        finalize();
        if (is_asked("sanitized")) /* the other threads' memory would count as leaked */
            _exit(7);
        exit(7);
    }
    int status = 0;
    CHECK(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WEXITSTATUS(status) == 7);
    CHECK_EQUAL(*shareable, 'x');
    MPI_Free_mem(shareable);
    // NOLINTBEGIN(bugprone-command-processor)
    CHECK_EQUAL(WEXITSTATUS(system("exit 3")), 3);
    FILE *pipe = popen("echo x", "r");
    // NOLINTEND(bugprone-command-processor)
    CHECK(pipe && fgetc(pipe) == 'x' && fgetc(pipe) == '\n' && !pclose(pipe));
}

/* Called while operations are under way. */
static void meddle(void)
{
    if (is_asked("forking"))
        have_children();
    if (is_asked("closed_before") || is_asked("closed_after")) {
        static char noise[1 << 16];
        memset(noise, '!', sizeof noise);
        for (int stream = STDIN_FILENO; stream <= STDOUT_FILENO; stream++)
            CHECK(write(stream, noise, sizeof noise) < 0 && errno == EBADF);
    }
}

static unsigned char byte_of(int sender, int index)
{
    return (unsigned char)(sender + index + index / 251);
}

static void pass_messages(MPI_Comm comm, bool may_meddle)
{
    unsigned char *out = calloc(1, LONGEST), *in = malloc(LONGEST);
    if (!out || !in) {
        fputs("worker: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    for (int index = 0; index < LONGEST; index += STRIDE)
        out[index] = byte_of(rank, index);
    for (int length = 8; length <= LONGEST; length *= 8) {
        MPI_Request both[2];
        memset(in, 0, (size_t)length);
        MPI_Irecv(in, length, MPI_BYTE, previous, 0, comm, &both[0]);
        MPI_Isend(out, length, MPI_BYTE, next, 0, comm, &both[1]);
        if (may_meddle && length > 10000)
            meddle();
        MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
        for (int index = 0; index < length; index += STRIDE)
            CHECK(in[index] == byte_of(previous, index));
    }
    free(out);
    free(in);
}

static void *pass_aside(void *comm)
{
    pass_messages(*(MPI_Comm *)comm, false);
    return NULL;
}

static void reduce(void)
{
    for (int round = 0, sum; round < 20; round++) {
        MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CHECK_EQUAL(sum, round * size);
    }
}

static void access_window(MPI_Win window, const int *own, int count)
{
    int *values = calloc((size_t)count, sizeof *values);
    CHECK(values);
    values[count - 1] = rank + 1;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
    MPI_Put(values, count, MPI_INT, next, 0, count, MPI_INT, window);
    MPI_Win_unlock(next, window);
    meddle();
    MPI_Win_fence(0, window);
    CHECK_EQUAL(own[count - 1], previous + 1);
    MPI_Win_free(&window);
    free(values);
}

static void use_windows(void)
{
    enum { COUNT = 1 << 16 };
    static int created[COUNT];
    int *allocated;
    MPI_Win window;
    MPI_Win_create(created, sizeof created, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    access_window(window, created, COUNT);
    MPI_Win_allocate(sizeof created, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &allocated, &window);
    access_window(window, allocated, COUNT);
}

static void use_file(void)
{
    int process = getpid(), found;
    char name[32];
    MPI_Bcast(&process, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(name, sizeof name, "data.%d", process);
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    MPI_File_set_atomicity(file, true);
    MPI_File_write_at_all(file, 4L * rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    meddle();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_read_at(file, 4L * next, &found, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(found, next);
    MPI_File_close(&file);
}

static void work(void)
{
    MPI_Comm copy;
    pthread_t thread;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    if (pthread_create(&thread, NULL, pass_aside, &copy)) {
        fputs("worker: cannot start a thread\n", stderr);
        exit(EXIT_FAILURE);
    }
    pass_messages(MPI_COMM_WORLD, true);
    pthread_join(thread, NULL);
    MPI_Comm_free(&copy);
    reduce();
    use_windows();
    use_file();
}

static void close_streams_if(const char *word)
{
    for (int stream = STDIN_FILENO; stream <= STDOUT_FILENO && is_asked(word); stream++)
        close(stream);
}

int main(int argc, char **argv)
{
    arguments = argv;
    if (is_asked("interrupted")) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_interruption}, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    }
    close_streams_if("closed_before");
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){});
    close_streams_if("closed_after");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    work();
    while (is_asked("greedy") && rank == 1)
        CHECK(mmap(NULL, LONGEST, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) !=
              MAP_FAILED);
    finalize();
    CHECK(interruptions == is_asked("interrupted"));
}
