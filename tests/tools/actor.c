/* An MPI program for the scripts in this folder. Its arguments are steps, which every rank takes in
 * order, but for those written RANK:STEP.
 */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/check.h"
#include "support/errors.h"

static int rank, size;

static void introduce(void)
{
    int *program, found, sum;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &found);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(found && sum == size * (size - 1) / 2);
    printf("%d/%d in %d\n", rank, size, *program);
}

/* The ranks keep exchanging messages until rank 0 finds the file. */
static void chat_until(const char *file)
{
    for (int is_over = 0; !is_over; usleep(100000)) {
        is_over = access(file, F_OK) == 0;
        MPI_Bcast(&is_over, 1, MPI_INT, 0, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* Each rank sends the next one a message. */
static void pass_on(int length)
{
    char *bytes = calloc(2, (size_t)length + 1);
    MPI_Sendrecv(bytes, length, MPI_BYTE, (rank + 1) % size, 0, bytes + length, length, MPI_BYTE,
                 MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    free(bytes);
}

static void greet(const char *verb, MPI_Comm inter)
{
    int one = 1, others;
    MPI_Allreduce(&one, &others, 1, MPI_INT, MPI_SUM, inter);
    if (rank == 0)
        printf("%s %d\n", verb, others);
    MPI_Comm_disconnect(&inter);
}

/* Without a service, it prints the port's name. */
static void serve(const char *service)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm client;
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        if (*service)
            MPI_Publish_name(service, MPI_INFO_NULL, port);
        else
            CHECK(puts(port) >= 0 && !fflush(stdout));
    }
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client);
    greet("served", client);
}

static void call(const char *service)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm server;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    snprintf(port, sizeof port, "%s", service);
    while (rank == 0 && !strchr(service, ':') &&
           class_of(MPI_Lookup_name(service, MPI_INFO_NULL, port)) == MPI_ERR_NAME)
        usleep(10000);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server);
    greet("called", server);
}

static void publish(const char *service)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name(service, MPI_INFO_NULL, port);
}

static void look_up(const char *service)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    puts(MPI_Lookup_name(service, MPI_INFO_NULL, port) == MPI_SUCCESS ? "found" : "unknown");
}

static void count_neighbours(void)
{
    MPI_Comm host;
    int count;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &count);
    MPI_Comm_free(&host);
    printf("%d among %d\n", rank, count);
}

/* `command` has its words separated by commas. SPAWN_HOST, if set, says where it runs. */
static void spawn(char *command)
{
    char *words[16] = {};
    for (int i = 0; command && i < 15; i++)
        words[i] = strsep(&command, ",");
    MPI_Comm children;
    MPI_Info info;
    MPI_Info_create(&info);
    if (getenv("SPAWN_HOST"))
        MPI_Info_set(info, "host", getenv("SPAWN_HOST"));
    MPI_Comm_spawn(words[0], &words[1], 2, info, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    greet("spawned", children);
}

static void answer_parent(void)
{
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    greet("born of", parent);
}

/* Resets this rank's TCP connections, once a disconnect has left nothing under way on them. */
static void sever(void)
{
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_disconnect(&copy);
    for (int socket = STDERR_FILENO + 1; socket < 64; socket++) {
        struct sockaddr address = {};
        if (!getpeername(socket, &address, &(socklen_t){sizeof address}) &&
            address.sa_family == AF_INET)
            CHECK(!connect(socket, &(struct sockaddr){AF_UNSPEC, ""}, sizeof address));
    }
}

static void hoard_descriptors(void)
{
    /* The library may raise the limit meanwhile. */
    for (long last = sysconf(_SC_OPEN_MAX) - 1, got = 0; got >= 0 && got < last;)
        got = open("/dev/null", O_RDONLY);
}

static bool take_dynamic_step(const char *step, char *value)
{
    if (strcmp(step, "serve") == 0)
        serve(value);
    else if (strcmp(step, "call") == 0)
        call(value);
    else if (strcmp(step, "publish") == 0)
        publish(value);
    else if (strcmp(step, "look_up") == 0)
        look_up(value);
    else if (strcmp(step, "spawn") == 0)
        spawn(value);
    else if (strcmp(step, "answer") == 0)
        answer_parent();
    else if (strcmp(step, "sever") == 0)
        sever();
    else if (strcmp(step, "hoard") == 0)
        hoard_descriptors();
    else
        return false;
    return true;
}

static void take_step(const char *step, char *value)
{
    int number = value ? (int)strtol(value, NULL, 10) : 0;
    if (strcmp(step, "introduce") == 0)
        introduce();
    else if (strcmp(step, "neighbours") == 0)
        count_neighbours();
    else if (strcmp(step, "print") == 0 && value)
        puts(value);
    else if (strcmp(step, "process") == 0)
        dprintf(STDOUT_FILENO, "%d\n", getpid());
    else if (strcmp(step, "barrier") == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    else if (strcmp(step, "chat_until") == 0 && value)
        chat_until(value);
    else if (strcmp(step, "pass") == 0)
        pass_on(number);
    else if (strcmp(step, "wait") == 0)
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else if (strcmp(step, "misaddress") == 0)
        printf("%d\n", class_of(MPI_Send(NULL, 0, MPI_INT, 99, 0, MPI_COMM_WORLD)) == MPI_ERR_RANK);
    else if (strcmp(step, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, number);
    else if (strcmp(step, "raise") == 0)
        raise(number);
    else if (strcmp(step, "exit") == 0)
        _exit(number);
    else if (strcmp(step, "return") == 0)
        exit(EXIT_SUCCESS);
    else if (strcmp(step, "sleep") == 0)
        usleep(1000 * number);
    else if (strcmp(step, "finalize") == 0)
        MPI_Finalize();
    else if (strcmp(step, "run") == 0)
        CHECK_EQUAL(system(value), 0); // NOLINT(bugprone-command-processor)
    else
        CHECK(take_dynamic_step(step, value));
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 1; i < argc; i++) {
        char *rest;
        long taker = strtol(argv[i], &rest, 10);
        if (*rest == ':' && taker != rank)
            continue;
        rest += *rest == ':';
        const char *step = strsep(&rest, "=");
        take_step(step, rest);
    }
    int finalized;
    MPI_Finalized(&finalized);
    return finalized ? EXIT_SUCCESS : MPI_Finalize();
}
