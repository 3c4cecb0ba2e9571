/* An MPI program that hangs, or only seems to, in the way that its argument names. One that is only
 * slow goes on once there is a file called `go`.
 */
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size, next, word;
static char *program, bytes[1 << 20];

static void receive(int source, int tag)
{
    MPI_Recv(&word, 1, MPI_INT, source, tag, WORLD, MPI_STATUS_IGNORE);
}

static void await_file(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(100000);
}

/* After so many collectives, ranks on one host meet in shared memory. */
static void warm_up(void)
{
    for (int i = 0; i < 40; i++)
        MPI_Barrier(WORLD);
}

static MPI_Win make_window(void)
{
    MPI_Win window;
    void *base;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &base, &window);
    return window;
}

static void ring(void)
{
    receive(next, 7);
}

static void long_sends(void)
{
    MPI_Send(bytes, sizeof bytes, MPI_BYTE, next, 1, WORLD);
}

static void flood(void)
{
    while (rank == 0)
        MPI_Send(bytes, 1000, MPI_BYTE, 1, 1, WORLD);
    receive(0, 2);
}

static void probe(void)
{
    if (rank == 0)
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
}

static void requests(void)
{
    MPI_Request all[2];
    if (rank == 0) {
        MPI_Irecv(bytes, 1, MPI_BYTE, 1, 3, WORLD, &all[0]);
        MPI_Issend(&word, 1, MPI_INT, 2, 4, WORLD, &all[1]);
        MPI_Waitall(2, all, MPI_STATUSES_IGNORE);
    } else {
        MPI_Ibarrier(WORLD, &all[0]);
        MPI_Waitany(1, all, &word, MPI_STATUS_IGNORE);
    }
}

static void barrier(void)
{
    warm_up();
    if (rank == 2)
        receive(0, 0);
    MPI_Barrier(WORLD);
}

static void roots(void)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_set_name(copy, "odd\nname");
    MPI_Bcast(&word, 1, MPI_INT, next, copy);
}

static void locks(void)
{
    MPI_Win window = make_window();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
}

static void epochs(void)
{
    MPI_Win window = make_window();
    MPI_Group all, one;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &next, &one);
    if (rank == 0) {
        MPI_Win_start(one, 0, window);
    } else if (rank == 1) {
        MPI_Win_post(one, 0, window);
        MPI_Win_wait(window);
    } else {
        MPI_Win_fence(0, window);
    }
}

static void files(void)
{
    MPI_File file;
    MPI_Request request;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    if (rank == 0) {
        MPI_File_set_size(file, 0);
    } else {
        MPI_Irecv(&word, 1, MPI_INT, 0, 0, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void spawned(void)
{
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL)
        MPI_Comm_spawn(program, (char *[]){"spawned", NULL}, 1, MPI_INFO_NULL, 0, WORLD, &other,
                       MPI_ERRCODES_IGNORE);
    MPI_Recv(&word, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
}

static void *receive_aside(void *unused)
{
    receive(next, 8);
    return unused;
}

static void *send_late(void *unused)
{
    await_file("go");
    MPI_Send(&word, 1, MPI_INT, next, 7, WORLD);
    return unused;
}

static void *send_never(void *unused)
{
    for (;;)
        usleep(100000);
    return unused;
}

static pthread_t start(void *(*run)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, NULL);
    return thread;
}

static void threads(void)
{
    /* A long message has a link start all its own threads. */
    MPI_Sendrecv_replace(bytes, sizeof bytes, MPI_BYTE, next, 0, next, 0, WORLD, MPI_STATUS_IGNORE);
    pthread_t thread = start(receive_aside);
    if (rank == 0)
        ring();
    pthread_join(thread, NULL);
}

static void funneled(void)
{
    start(send_never);
    ring();
}

/* The rest are only slow. */

static void threads_late(void)
{
    pthread_t thread = start(send_late);
    ring();
    pthread_join(thread, NULL);
}

static sem_t due;

static void look_for_go(int)
{
    if (access("go", F_OK) == 0)
        sem_post(&due);
}

static void *send_when_due(void *unused)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    while (sem_wait(&due))
        continue;
    return send_late(unused);
}

/* The sender sleeps without a timeout, but a timer's signal wakes it. */
static void threads_timed(void)
{
    sem_init(&due, 0, 0);
    signal(SIGALRM, look_for_go);
    setitimer(ITIMER_REAL, &(struct itimerval){{1, 0}, {1, 0}}, NULL);
    pthread_t thread = start(send_when_due);
    ring();
    pthread_join(thread, NULL);
}

/* The fabric takes long over a read, of which the target knows nothing. */
static void reading(void)
{
    MPI_Win window;
    MPI_Win_create(bytes, sizeof bytes / 2, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    if (rank == 0)
        MPI_Get(bytes + sizeof bytes / 2, 1 << 18, MPI_BYTE, 1, 0, 1 << 18, MPI_BYTE, window);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void computing(void)
{
    if (rank == 1)
        await_file("go");
}

static void polling(void)
{
    while (rank == 1 && access("go", F_OK) != 0 && !usleep(100))
        MPI_Iprobe(0, 0, WORLD, &word, MPI_STATUS_IGNORE);
}

/* Rank 1 is stopped in its receive, which it has accounted for, before the message is sent. */
static void stopped(void)
{
    int process = getpid();
    MPI_Bcast(&process, 1, MPI_INT, 1, WORLD);
    if (rank == 1) {
        receive(0, 0);
        await_file("go");
        return;
    }
    sleep(1);
    kill(process, SIGSTOP);
    printf("%d\n", process);
    MPI_Send(&word, 1, MPI_INT, 1, 0, WORLD);
}

/* The script cuts the network before the message is sent. */
static void in_flight(void)
{
    warm_up();
    if (rank == 0) {
        puts("connected");
        await_file("cut");
        MPI_Send(&word, 1, MPI_INT, 1, 0, WORLD);
    }
    receive(next, 0);
    if (rank == 1)
        MPI_Send(&word, 1, MPI_INT, 0, 0, WORLD);
}

static MPI_Comm accept_client(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm other;
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        puts(port);
    }
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &other);
    return other;
}

static void server(void)
{
    MPI_Comm other = accept_client();
    MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, other, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&other);
}

static void client(void)
{
    MPI_Comm other;
    MPI_Comm_connect(getenv("PORT"), MPI_INFO_NULL, 0, WORLD, &other);
    await_file("go");
    for (int peer = 0; peer < 2; peer++)
        MPI_Send(&word, 1, MPI_INT, peer, 0, other);
    MPI_Comm_disconnect(&other);
}

int main(int argc, char **argv)
{
#define WAY(name)                                                                                  \
    {                                                                                              \
        #name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {WAY(ring),          WAY(long_sends),   WAY(flood),     WAY(probe),
                WAY(requests),      WAY(barrier),      WAY(roots),     WAY(locks),
                WAY(epochs),        WAY(files),        WAY(spawned),   WAY(threads),
                WAY(funneled),      WAY(threads_late), WAY(computing), WAY(polling),
                WAY(stopped),       WAY(server),       WAY(in_flight), WAY(client),
                WAY(threads_timed), WAY(reading)};
    program = argv[0];
    bool is_multiple = !strncmp(argv[1], "threads", strlen("threads"));
    MPI_Init_thread(&argc, &argv, is_multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &word);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size;
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (!strcmp(argv[1], ways[i].name))
            ways[i].run();
    return MPI_Finalize();
}
