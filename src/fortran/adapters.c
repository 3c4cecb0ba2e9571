/* Procedures whose strings are counted, or come in lists. */
#include "fortran/adapters.h"

#include "fortran/sentinels.h"

/* C counts a terminator, except that 0 asks only for the length. */
static int capacity_in(int length)
{
    return length > 0 ? (int)smaller((uint64_t)length + 1, sizeof(TextRoom)) : length;
}

int adapt_info_get(LIKE(MPI_Info_get), const int *info, const char *key, const int *valuelen,
                   char *value, int *flag, Length key_length, Length value_length)
{
    Frame frame = FRAME("MPI_Info_get", KIND_COMM, MPI_COMM_NULL);
    TextRoom text;
    int limit = *valuelen < (int)sizeof text ? *valuelen : (int)sizeof text - 1, found = false;
    key = text_in(&frame, key, key_length);
    int failure = FRAME_CALL(frame, call(*info, key, limit, text, &found));
    frame_end(&frame, failure, NULL);
    *flag = !failure && found;
    text_out(value, value_length, text, *flag);
    return failure;
}

int adapt_info_get_string(LIKE(MPI_Info_get_string), const int *info, const char *key, int *buflen,
                          char *value, int *flag, Length key_length, Length value_length)
{
    Frame frame = FRAME("MPI_Info_get_string", KIND_COMM, MPI_COMM_NULL);
    TextRoom text;
    int capacity = capacity_in(*buflen), found = false;
    key = text_in(&frame, key, key_length);
    int failure = FRAME_CALL(frame, call(*info, key, &capacity, text, &found));
    frame_end(&frame, failure, NULL);
    *flag = !failure && found;
    text_out(value, value_length, text, *flag && *buflen);
    if (*flag)
        *buflen = capacity - 1;
    return failure;
}

int adapt_session_get_nth_pset(LIKE(MPI_Session_get_nth_pset), const int *session, const int *info,
                               const int *n, int *pset_len, char *name, Length length)
{
    TextRoom text;
    int capacity = capacity_in(*pset_len);
    int failure = call(*session, *info, *n, &capacity, text);
    text_out(name, length, text, !failure && *pset_len);
    if (!failure)
        *pset_len = capacity - 1;
    return failure;
}

/* Only the root's lists are read: another rank's need have no end. */

int adapt_comm_spawn(LIKE(MPI_Comm_spawn), const char *command, const char *argv,
                     const int *maxprocs, const int *info, const int *root, const int *comm,
                     int *intercomm, int *errcodes, Length command_length, Length argv_length,
                     TextReader *read_argument)
{
    Frame frame = FRAME("MPI_Comm_spawn", KIND_COMM, *comm);
    char **arguments = MPI_ARGV_NULL;
    if (MPIR_Fortran_is_root(*comm, *root) && argv != &text_block.argv_null &&
        argv != &f08_argv_null)
        arguments = arguments_in(&frame, argv, argv_length, 1, read_argument);
    command = text_in(&frame, command, command_length);
    int failure = FRAME_CALL(frame, call(command, arguments, *maxprocs, *info, *root, *comm,
                                         intercomm, errcodes_in(errcodes)));
    frame_end(&frame, failure, NULL);
    return failure;
}

/* ARGVS(i, j) is argument j of command i. */
static char ***argument_lists_in(Frame *frame, const char *argvs, Length length, int count,
                                 TextReader *read)
{
    if (argvs == &text_block.argvs_null || argvs == &f08_argvs_null)
        return MPI_ARGVS_NULL;
    char ***lists = frame_allocate(frame, count, sizeof *lists);
    for (int i = 0; lists && i < count; i++)
        lists[i] = arguments_in(frame, argvs + (size_t)i * length, length, count, read);
    return lists;
}

int adapt_comm_spawn_multiple(LIKE(MPI_Comm_spawn_multiple), const int *count, const char *commands,
                              const char *argvs, const int *maxprocs, const int *infos,
                              const int *root, const int *comm, int *intercomm, int *errcodes,
                              Length command_length, Length argv_length, TextReader *read_argument)
{
    Frame frame = FRAME("MPI_Comm_spawn_multiple", KIND_COMM, *comm);
    char **programs = NULL, ***lists = MPI_ARGVS_NULL;
    if (MPIR_Fortran_is_root(*comm, *root) && *count > 0) {
        programs = texts_in(&frame, commands, command_length, *count, 1, text_in);
        lists = argument_lists_in(&frame, argvs, argv_length, *count, read_argument);
    }
    int failure = FRAME_CALL(frame, call(*count, programs, lists, maxprocs, infos, *root, *comm,
                                         intercomm, errcodes_in(errcodes)));
    frame_end(&frame, failure, NULL);
    return failure;
}

MPI_Aint *displacements_in(Frame *frame, const int *displacements, int count)
{
    MPI_Aint *wide = frame_allocate(frame, count > 0 ? count : 0, sizeof *wide);
    for (int i = 0; wide && i < count; i++)
        wide[i] = displacements[i];
    return wide;
}
