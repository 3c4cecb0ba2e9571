/* Spawning: what the children get, traffic with them, grandchildren, and spawns that fail. The
 * program spawns itself, with a role as its first argument.
 */
/* ranks: 1 3 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "support/check.h"
#include "support/errors.h"

enum { LONG_MESSAGE = 300000 };

static char program[PATH_MAX];
static int rank, size;

static void pass_round_all(MPI_Comm inter, int is_child)
{
    static int sent[LONG_MESSAGE], received[LONG_MESSAGE];
    MPI_Comm all;
    int place, count, parents;
    MPI_Intercomm_merge(inter, is_child, &all);
    MPI_Comm_rank(all, &place);
    MPI_Comm_size(all, &count);
    MPI_Comm_remote_size(inter, &parents);
    CHECK_EQUAL(place, is_child ? parents + rank : rank);
    int before = (place + count - 1) % count;
    for (int i = 0; i < LONG_MESSAGE; i++)
        sent[i] = place + i;
    MPI_Sendrecv(sent, LONG_MESSAGE, MPI_INT, (place + 1) % count, 0, received, LONG_MESSAGE,
                 MPI_INT, before, 0, all, MPI_STATUS_IGNORE);
    for (int i = 0; i < LONG_MESSAGE; i++)
        CHECK_EQUAL(received[i], before + i);
    MPI_Allreduce(MPI_IN_PLACE, &place, 1, MPI_INT, MPI_SUM, all);
    CHECK_EQUAL(place, count * (count - 1) / 2);
    MPI_Comm_free(&all);
}

static char *awkward[] = {"first", "", ":", "-n", "two words\nand a line", NULL};

static void spawn_two_programs(void)
{
    char *commands[] = {program, program}, *second[] = {"second", NULL};
    char **arguments[] = {awkward, second};
    int counts[] = {2, 1}, codes[] = {-1, -1, -1, -1}, root = size - 1;
    MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
    MPI_Info_create(&infos[1]);
    MPI_Info_set(infos[1], "wdir", "/");
    MPI_Info_set(infos[1], "env", "ONE=1\nTWO=2 2");
    MPI_Comm children;
    if (rank == root)
        MPI_Comm_spawn_multiple(2, commands, arguments, counts, infos, root, MPI_COMM_WORLD,
                                &children, codes);
    else
        MPI_Comm_spawn_multiple(-1, NULL, NULL, NULL, NULL, root, MPI_COMM_WORLD, &children, codes);
    MPI_Info_free(&infos[1]);
    CHECK(!codes[0] && !codes[1] && !codes[2] && codes[3] == -1);
    pass_round_all(children, 0);
    MPI_Comm_disconnect(&children);
    CHECK(children == MPI_COMM_NULL);
}

/* Both sides let go of their requests, so only the disconnection can wait for the message. */
static void disconnect_in_mid_transfer(MPI_Comm *inter, int is_sender)
{
    static char bytes[4 << 20];
    MPI_Request request;
    memset(bytes, is_sender, sizeof bytes);
    if (is_sender)
        MPI_Isend(bytes, sizeof bytes, MPI_BYTE, 0, 0, *inter, &request);
    else
        MPI_Irecv(bytes, sizeof bytes, MPI_BYTE, 0, 0, *inter, &request);
    MPI_Request_free(&request);
    MPI_Comm_disconnect(inter);
    CHECK(!memchr(bytes, 0, sizeof bytes));
    memset(bytes, 0, sizeof bytes);
}

static void be_second_program(void)
{
    char folder[8];
    const char *two = getenv("TWO");
    CHECK(getcwd(folder, sizeof folder) && strcmp(folder, "/") == 0);
    CHECK(getenv("ONE") && two && strcmp(two, "2 2") == 0);
    MPI_Comm child;
    MPI_Comm_spawn(program, (char *[]){"grandchild", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF,
                   &child, MPI_ERRCODES_IGNORE);
    disconnect_in_mid_transfer(&child, 0);
}

static void be_child(int argc, char **argv, MPI_Comm parent)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length, *number, found;
    MPI_Comm_get_name(parent, name, &length);
    CHECK(strcmp(name, "MPI_COMM_PARENT") == 0);
    CHECK(getenv("SET_BY_PARENT"));
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &number, &found);
    CHECK(size == 3 && found && *number == (rank == 2));
    if (rank == 2)
        be_second_program();
    else
        CHECK_EQUAL(argc, 6);
    for (int i = 1; rank < 2 && i < argc; i++)
        CHECK(strcmp(argv[i], awkward[i - 1]) == 0);
    pass_round_all(parent, 1);
    MPI_Comm_disconnect(&parent);
}

static void expect_failure(int class, char *command, int count, int root)
{
    int codes[2] = {};
    MPI_Comm children = MPI_COMM_SELF;
    CHECK_EQUAL(class_of(MPI_Comm_spawn(command, MPI_ARGV_NULL, count, MPI_INFO_NULL, root,
                                        MPI_COMM_WORLD, &children, codes)),
                class);
    CHECK(children == MPI_COMM_NULL);
    CHECK_EQUAL(class_of(codes[1]), class == MPI_ERR_SPAWN ? class : MPI_SUCCESS);
}

int main(int argc, char **argv)
{
    CHECK(realpath("/proc/self/exe", program));
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    CHECK_EQUAL(parent != MPI_COMM_NULL, argc > 1);
    if (argc == 1) {
        setenv("SET_BY_PARENT", "", 1);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        expect_failure(MPI_ERR_SPAWN, "./no such program", 2, 0);
        expect_failure(MPI_ERR_ARG, program, -1, 0);
        expect_failure(MPI_ERR_ARG, NULL, 1, 0);
        expect_failure(MPI_ERR_ROOT, program, 2, size);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
        spawn_two_programs();
    } else if (strcmp(argv[1], "grandchild") == 0) {
        disconnect_in_mid_transfer(&parent, 1);
    } else {
        be_child(argc, argv, parent);
    }
    MPI_Comm_get_parent(&parent);
    CHECK(parent == MPI_COMM_NULL);
    return MPI_Finalize();
}
