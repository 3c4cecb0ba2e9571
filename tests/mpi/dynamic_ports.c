/* Ports, the name service and MPI_Comm_join, between the even and the odd ranks. */
/* ranks: 2 5 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* threaded */
#include <netinet/in.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "support/check.h"
#include "support/errors.h"

static int rank, size;
static MPI_Comm half;
static char port[MPI_MAX_PORT_NAME], service[64];

static void open_and_publish(void)
{
    if (rank == 0) {
        CHECK(!MPI_Open_port(MPI_INFO_NULL, port));
        snprintf(service, sizeof service, "a service of process %d", getpid());
        CHECK(!MPI_Publish_name(service, MPI_INFO_NULL, port));
    }
    MPI_Bcast(service, sizeof service, MPI_CHAR, 0, MPI_COMM_WORLD);
    CHECK(!MPI_Lookup_name(service, MPI_INFO_NULL, port));
    CHECK_EQUAL(class_of(MPI_Publish_name(service, MPI_INFO_NULL, port)), MPI_ERR_SERVICE);
    CHECK_EQUAL(class_of(MPI_Unpublish_name(service, MPI_INFO_NULL, "other")), MPI_ERR_SERVICE);
}

static void expect_refusal(const char *name, MPI_Info info)
{
    MPI_Comm server = MPI_COMM_SELF;
    CHECK_EQUAL(class_of(MPI_Comm_connect(name, info, 0, half, &server)), MPI_ERR_PORT);
    CHECK(server == MPI_COMM_NULL);
}

static void give_up_on_idle_port(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "timeout", "1");
    if (rank % 2)
        expect_refusal(port, info);
    MPI_Info_free(&info);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Neither a caller that has given up nor one with a wrong secret uses up the accept. */
static void connect_halves(void)
{
    MPI_Comm other;
    if (rank % 2 == 0) {
        CHECK(!MPI_Comm_accept(port, MPI_INFO_NULL, 0, half, &other));
    } else {
        char name[MPI_MAX_PORT_NAME + 8];
        snprintf(name, sizeof name, "%s", port);
        char *secret = strchr(name, ':') + 1;
        *secret = *secret == '0' ? '1' : '0';
        expect_refusal(name, MPI_INFO_NULL);
        expect_refusal("host:27", MPI_INFO_NULL);
        snprintf(name, sizeof name, " %s\r\n", port);
        CHECK(!MPI_Comm_connect(name, MPI_INFO_NULL, 0, half, &other));
    }
    int ranks[8], count;
    MPI_Comm_remote_size(other, &count);
    CHECK_EQUAL(count, (size + rank % 2) / 2);
    CHECK(!MPI_Allgather(&rank, 1, MPI_INT, ranks, 1, MPI_INT, other));
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(ranks[i], 2 * i + !(rank % 2));
    CHECK(!MPI_Comm_disconnect(&other));
}

static void *accept_in_vain(void *unused)
{
    MPI_Comm client;
    CHECK_EQUAL(class_of(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &client)),
                MPI_ERR_PORT);
    return unused;
}

static void close_and_withdraw(void)
{
    if (rank == 0) {
        pthread_t acceptor;
        CHECK(!pthread_create(&acceptor, NULL, accept_in_vain, NULL));
        usleep(10000);
        CHECK(!MPI_Unpublish_name(service, MPI_INFO_NULL, port));
        CHECK(!MPI_Close_port(port));
        pthread_join(acceptor, NULL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    expect_refusal(port, MPI_INFO_NULL);
    CHECK_EQUAL(class_of(MPI_Close_port(port)), MPI_ERR_PORT);
    CHECK_EQUAL(class_of(MPI_Lookup_name(service, MPI_INFO_NULL, port)), MPI_ERR_NAME);
}

static int connect_sockets(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int own = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(own >= 0);
    if (rank == 1) {
        MPI_Recv(&address, sizeof address, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(!connect(own, &address, sizeof address));
        return own;
    }
    CHECK(!bind(own, &address, sizeof address) && !listen(own, 1));
    CHECK(!getsockname(own, &address, &(socklen_t){sizeof address}));
    MPI_Send(&address, sizeof address, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    int accepted = accept(own, NULL, NULL);
    close(own);
    return accepted;
}

/* The socket is the program's again afterwards, with nothing left in it. */
static void join_over_socket(void)
{
    int socket = connect_sockets(), partner;
    MPI_Comm joined;
    CHECK(!MPI_Comm_join(socket, &joined));
    CHECK(write(socket, &rank, sizeof rank) == sizeof rank);
    CHECK(read(socket, &partner, sizeof partner) == sizeof partner && partner == !rank);
    MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &partner, 1, MPI_INT, 0, 0, joined, MPI_STATUS_IGNORE);
    CHECK_EQUAL(partner, !rank);
    CHECK(!MPI_Comm_disconnect(&joined));
    close(socket);
    CHECK_EQUAL(class_of(MPI_Comm_join(-1, &joined)), MPI_ERR_OTHER);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_split(world, rank % 2, rank, &half);
    open_and_publish();
    if (size == 2)
        give_up_on_idle_port();
    connect_halves();
    close_and_withdraw();
    if (rank < 2)
        join_over_socket();
    CHECK_EQUAL(class_of(MPI_Comm_disconnect(&world)), MPI_ERR_COMM);
    CHECK(!MPI_Comm_disconnect(&half));
    return MPI_Finalize();
}
