/* Spawning. The root opens a port, turns the arguments into a command line for mpiexec, and accepts
 * the new job, which connects during MPI_Init.
 */
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "job/job.h"
#include "mpi/bodies.h"
#include "mpi/dynamic.h"
#include "mpi/info.h"

/* The arguments that only the root supplies. */
typedef struct {
    int count;
    const char *const *commands;
    char ***arguments; /* NULL for none, as each of them may be */
    const int *sizes;
    const MPI_Info *infos;
} Order;

static void add_word(FILE *line, const char *word)
{
    fwrite(word, 1, strlen(word) + 1, line);
}

static void add_hints(FILE *line, const Info *info)
{
    static const char *const flags[][2] = {{"wdir", "-wdir"},
                                           {"path", "-path"},
                                           {"host", "-host"},
                                           {"hostfile", "-hostfile"},
                                           {"mpi_initial_errhandler", "-initial-errhandler"}};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        const char *value = info_get(info, flags[i][0]);
        if (value)
            fprintf(line, "%s=%s%c", flags[i][1], value, '\0');
    }
    /* A NAME=VALUE on each line. */
    for (const char *next = info_get(info, "env"); next && *(next += strspn(next, "\r\n"));) {
        int length = (int)strcspn(next, "\r\n");
        if (memchr(next, '=', length))
            fprintf(line, "-env=%.*s%c", length, next, '\0');
        next += length;
    }
}

static int add_program(FILE *line, const Order *order, int index)
{
    Info *info;
    TRY(check_pointer(order->commands[index], "command"));
    TRY(dynamic_resolve_info(order->infos[index], &info));
    char **arguments = order->arguments ? order->arguments[index] : NULL;
    int count = 0;
    while (arguments && arguments[count])
        count++;
    add_hints(line, info);
    fprintf(line, "-n=%d%c--spawn-words=%d%c", order->sizes[index], '\0', 1 + count, '\0');
    add_word(line, "--");
    add_word(line, order->commands[index]);
    for (int i = 0; i < count; i++)
        add_word(line, arguments[i]);
    return MPI_SUCCESS;
}

/* The new ranks are not bound, since the cores have been shared out already. */
static int start_job(const Order *order, const char *port_name)
{
    char *words;
    size_t length;
    FILE *line = open_memstream(&words, &length);
    if (!line)
        return fail(MPI_ERR_NO_MEM, "there is no memory for the command line");
    int error = MPI_SUCCESS;
    add_word(line, "--bind-to=none");
    for (int index = 0; index < order->count && !error; index++) {
        if (index)
            add_word(line, ":");
        error = add_program(line, order, index);
    }
    fclose(line);
    char *problem = error ? NULL : job_spawn(words, length, port_name);
    if (problem)
        error = fail(MPI_ERR_SPAWN, "%s", problem);
    free(problem);
    free(words);
    return error;
}

static int count_processes(const Order *order, int *total)
{
    if (order->count < 1)
        return fail(MPI_ERR_ARG, "the count of commands, %d, is not positive", order->count);
    TRY(check_pointer(order->commands, "array_of_commands"));
    TRY(check_pointer(order->sizes, "array_of_maxprocs"));
    TRY(check_pointer(order->infos, "array_of_info"));
    int sum = 0;
    for (int index = 0; index < order->count; index++)
        if (order->sizes[index] < 1 || ckd_add(&sum, sum, order->sizes[index]))
            return fail(MPI_ERR_ARG, "%d processes cannot be spawned", order->sizes[index]);
    *total = sum;
    return MPI_SUCCESS;
}

static bool stays_on_this_host(const Order *order)
{
    bool stays = !job_join()->may_spread;
    for (int index = 0; stays && index < order->count; index++) {
        Info *info;
        stays = dynamic_resolve_info(order->infos[index], &info) ||
                !(info_get(info, "host") || info_get(info, "hostfile"));
    }
    return stays;
}

static int spawn_as_root(const Order *order, Group *parents, int *total, Acquaintance *children)
{
    char port_name[MPI_MAX_PORT_NAME];
    TRY(count_processes(order, total));
    TRY(port_open(stays_on_this_host(order), port_name));
    int error = start_job(order, port_name);
    if (!error)
        error = port_accept(port_name, parents, children);
    mpi_close_port(port_name);
    return error;
}

static int spawn(const Order *order, int root, Comm *comm, Comm **intercomm, int *errcodes)
{
    TRY(dynamic_check_root(comm, root));
    Acquaintance children = {};
    int total = 0, error = MPI_SUCCESS;
    if (comm->rank == root)
        error = spawn_as_root(order, comm->group, &total, &children);
    coll_bcast(comm->team, buffer_of_bytes(&total, sizeof total), root);
    error = dynamic_conclude(comm, root, error, children, intercomm);
    for (int i = 0; errcodes != MPI_ERRCODES_IGNORE && i < total; i++)
        errcodes[i] = error;
    return error;
}

int mpi_comm_spawn(const char *command, char **argv, int maxprocs, MPI_Info info, int root,
                   Comm *comm, Comm **intercomm, int *array_of_errcodes)
{
    Order order = {1, &command, &argv, &maxprocs, &info};
    return spawn(&order, root, comm, intercomm, array_of_errcodes);
}

int mpi_comm_spawn_multiple(int count, char **array_of_commands, char ***array_of_argv,
                            const int *array_of_maxprocs, const MPI_Info *array_of_info, int root,
                            Comm *comm, Comm **intercomm, int *array_of_errcodes)
{
    Order order = {count, (const char *const *)array_of_commands, array_of_argv, array_of_maxprocs,
                   array_of_info};
    return spawn(&order, root, comm, intercomm, array_of_errcodes);
}
