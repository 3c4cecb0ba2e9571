/* Info objects: short lists of keys and values, in the order in which the keys were first set. */
#include "mpi/info.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/settings.h"
#include "mpi/bodies.h"

/* The ABIs differ in whether MPI_MAX_INFO_KEY counts the terminator, and agree on this. */
enum { LONGEST_KEY = 255 };

typedef struct {
    char *key, *value;
} Pair;

struct Info {
    Object object;
    Pair *pairs; /* in the order in which they were first set */
    int count;
};

static Info environment;

__attribute__((constructor)) static void predefine_environment(void)
{
    object_predefine(&environment.object, KIND_INFO, HANDLE_VALUE(MPI_INFO_ENV));
}

/* The kernel knows the arguments whether or not the program passed them to MPI_Init. */
static void describe_command(Info *info)
{
    char line[PATH_MAX + MPI_MAX_INFO_VAL] = "";
    FILE *file = fopen("/proc/self/cmdline", "re");
    if (!file)
        return;
    size_t length = fread(line, 1, sizeof line - 1, file);
    fclose(file);
    info_set(info, "command", line);
    size_t first = strlen(line) + 1;
    for (size_t i = first; i + 1 < length; i++)
        if (!line[i])
            line[i] = ' ';
    if (first < length)
        info_set(info, "argv", line + first);
}

/* Asks the launcher nothing, since a process that only looks has not joined the job. */
static void describe_environment(Info *info)
{
    struct utsname host;
    char directory[PATH_MAX];
    const char *size = getenv("PMI_SIZE");
    info_set(info, "mpi_initial_errhandler",
             setting_value(SETTING_ERRORS_RETURN) ? "mpi_errors_return" : "mpi_errors_are_fatal");
    describe_command(info);
    if (size)
        info_set(info, "maxprocs", size);
    if (!uname(&host)) {
        info_set(info, "host", host.nodename);
        info_set(info, "arch", host.machine);
    }
    if (getcwd(directory, sizeof directory))
        info_set(info, "wdir", directory);
}

/* Every access starts here, so MPI_INFO_ENV is filled when it is first used. */
static int info_count(const Info *info)
{
    static bool described;
    if (info == &environment && !described) {
        described = true;
        describe_environment(&environment);
    }
    return info ? info->count : 0;
}

static Pair *find_pair(const Info *info, const char *key)
{
    for (int i = 0, count = info_count(info); i < count; i++)
        if (!strcmp(info->pairs[i].key, key))
            return &info->pairs[i];
    return NULL;
}

static void free_pair(Pair *pair)
{
    free(pair->key);
    free(pair->value);
}

static void destroy_info(Object *object)
{
    Info *info = (Info *)object;
    for (int i = 0; i < info->count; i++)
        free_pair(&info->pairs[i]);
    free(info->pairs);
    free(info);
}

Info *info_create(void)
{
    Info *info = allocate_zeroed(1, sizeof *info);
    object_create(&info->object, KIND_INFO, destroy_info);
    return info;
}

void info_release(Info *info)
{
    if (info)
        object_release(&info->object);
}

void info_set(Info *info, const char *key, const char *value)
{
    size_t capacity = strnlen(value, MPI_MAX_INFO_VAL) + 1;
    char *copy = allocate(capacity);
    text_give(value, copy, capacity);

    Pair *pair = find_pair(info, key);
    if (pair) {
        free(pair->value);
        pair->value = copy;
        return;
    }
    info->pairs = grow(info->pairs, (size_t)info->count, sizeof *info->pairs);
    info->pairs[info->count++] = (Pair){copy_text(key), copy};
}

void info_set_bool(Info *info, const char *key, bool value)
{
    info_set(info, key, value ? "true" : "false");
}

void info_set_number(Info *info, const char *key, int64_t value)
{
    char text[sizeof "-9223372036854775808"];
    snprintf(text, sizeof text, "%" PRId64, value);
    info_set(info, key, text);
}

void info_merge(Info *info, const Info *from)
{
    for (int i = 0, count = info_count(from); i < count; i++)
        info_set(info, from->pairs[i].key, from->pairs[i].value);
}

Info *info_dup(const Info *info)
{
    Info *copy = info_create();
    info_merge(copy, info);
    return copy;
}

const char *info_get(const Info *info, const char *key)
{
    const Pair *pair = find_pair(info, key);
    return pair ? pair->value : NULL;
}

/* Copies a value that is one short word, without the blanks that the standard allows around it. */
static bool get_word(const Info *info, const char *key, char word[static 32])
{
    const char *value = info_get(info, key);
    char extra;
    return value && sscanf(value, "%31s %c", word, &extra) == 1;
}

bool info_get_bool(const Info *info, const char *key, bool fallback)
{
    char word[32];
    if (!get_word(info, key, word))
        return fallback;
    return !strcasecmp(word, "true") || (fallback && strcasecmp(word, "false") != 0);
}

int64_t info_get_number(const Info *info, const char *key, int64_t fallback)
{
    char word[32], *rest;
    if (!get_word(info, key, word))
        return fallback;
    errno = 0;
    int64_t number = strtoll(word, &rest, 10);
    return errno || *rest ? fallback : number;
}

/* Bodies */

static int check_key(const char *key)
{
    size_t length = strlen(key);
    if (!length || length > LONGEST_KEY)
        return fail(MPI_ERR_INFO_KEY, "a key has 1 to %d characters, not %zu", LONGEST_KEY, length);
    return MPI_SUCCESS;
}

static int look_up(const Info *info, const char *key, const char **value, int *flag)
{
    TRY(check_key(key));
    *value = info_get(info, key);
    *flag = *value != NULL;
    return MPI_SUCCESS;
}

int mpi_info_create(Info **info)
{
    *info = info_create();
    return MPI_SUCCESS;
}

int mpi_info_create_env(int argc, char **argv, Info **info)
{
    (void)argc, (void)argv;
    *info = info_create();
    describe_environment(*info);
    return MPI_SUCCESS;
}

int mpi_info_dup(Info *info, Info **newinfo)
{
    *newinfo = info_dup(info);
    return MPI_SUCCESS;
}

int mpi_info_free(Info **info)
{
    if (*info == &environment)
        return fail(MPI_ERR_INFO, "MPI_INFO_ENV cannot be freed");
    info_release(*info);
    *info = NULL;
    return MPI_SUCCESS;
}

int mpi_info_set(Info *info, const char *key, const char *value)
{
    TRY(check_key(key));
    if (strlen(value) > MPI_MAX_INFO_VAL)
        return fail(MPI_ERR_INFO_VALUE, "the value of '%s' has %zu characters; the limit is %d",
                    key, strlen(value), MPI_MAX_INFO_VAL);
    info_set(info, key, value);
    return MPI_SUCCESS;
}

int mpi_info_delete(Info *info, const char *key)
{
    TRY(check_key(key));
    Pair *pair = find_pair(info, key);
    if (!pair)
        return fail(MPI_ERR_INFO_NOKEY, "the key '%s' is not set", key);
    free_pair(pair);
    info->count--;
    memmove(pair, pair + 1, (size_t)(info->pairs + info->count - pair) * sizeof *pair);
    return MPI_SUCCESS;
}

int mpi_info_get(Info *info, const char *key, int valuelen, char *value, int *flag)
{
    const char *found;
    if (valuelen < 0)
        return fail(MPI_ERR_ARG, "the argument valuelen is negative: %d", valuelen);
    TRY(look_up(info, key, &found, flag));
    if (found)
        text_give(found, value, (size_t)valuelen + 1);
    return MPI_SUCCESS;
}

int mpi_info_get_string(Info *info, const char *key, int *buflen, char *value, int *flag)
{
    const char *found;
    if (*buflen < 0)
        return fail(MPI_ERR_ARG, "the argument buflen is negative: %d", *buflen);
    if (*buflen)
        TRY(check_pointer(value, "value"));
    TRY(look_up(info, key, &found, flag));
    if (found)
        text_give_sized(found, value, buflen);
    return MPI_SUCCESS;
}

int mpi_info_get_valuelen(Info *info, const char *key, int *valuelen, int *flag)
{
    const char *found;
    TRY(look_up(info, key, &found, flag));
    if (found)
        *valuelen = (int)strlen(found);
    return MPI_SUCCESS;
}

int mpi_info_get_nkeys(Info *info, int *nkeys)
{
    *nkeys = info_count(info);
    return MPI_SUCCESS;
}

int mpi_info_get_nthkey(Info *info, int n, char *key)
{
    if (n < 0 || n >= info_count(info))
        return fail(MPI_ERR_ARG, "there is no key %d among %d", n, info_count(info));
    text_give(info->pairs[n].key, key, LONGEST_KEY + 1);
    return MPI_SUCCESS;
}
