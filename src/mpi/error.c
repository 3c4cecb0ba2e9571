/* Error classes, codes and their strings.
 *
 * The sentences of the latest failures are kept in a ring. A code is a class plus the failure's
 * place there, which keeps it under every ABI's MPI_ERR_LASTCODE; the program's own lie above that.
 */
#include "mpi/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "mpi/bodies.h"

/* Classes are less than CLASS_LIMIT but for the standard ABI's of MPI_T, which are under 1024. */
enum { CLASS_LIMIT = 128, FIRST_CODE = 1024, KEPT_FAILURES = 120 };
static_assert(FIRST_CODE + KEPT_FAILURES * CLASS_LIMIT - 1 <= MPI_ERR_LASTCODE, "codes fit");

typedef struct {
    int class;
    bool raised;
    const char *call; /* or NULL */
    char *sentence;
} Failure;

static Failure failures[KEPT_FAILURES];
static int newest;

/* A class or a code that the program added. `class` is 0 once it has been removed. */
typedef struct {
    int class;
    int codes; /* how many a class has */
    char *text;
} Added;

static Added *added;
int error_last_used = MPI_ERR_LASTCODE;

static const struct {
    int class;
    const char *meaning;
} classes[] = {
    {MPI_SUCCESS, "no error"},
    {MPI_ERR_ABI, "the ABI's settings cannot be changed"},
    {MPI_ERR_ACCESS, "access to the file is denied"},
    {MPI_ERR_AMODE, "invalid file access mode"},
    {MPI_ERR_ARG, "invalid argument"},
    {MPI_ERR_ASSERT, "invalid assertion"},
    {MPI_ERR_BAD_FILE, "invalid file name"},
    {MPI_ERR_BASE, "invalid base address"},
    {MPI_ERR_BUFFER, "invalid buffer"},
    {MPI_ERR_COMM, "invalid communicator"},
    {MPI_ERR_CONVERSION, "data conversion failed"},
    {MPI_ERR_COUNT, "invalid count"},
    {MPI_ERR_DIMS, "invalid dimensions"},
    {MPI_ERR_DISP, "invalid displacement"},
    {MPI_ERR_DUP_DATAREP, "the data representation exists already"},
    {MPI_ERR_ERRHANDLER, "invalid error handler"},
    {MPI_ERR_FILE, "invalid file handle"},
    {MPI_ERR_FILE_EXISTS, "the file exists already"},
    {MPI_ERR_FILE_IN_USE, "the file is in use"},
    {MPI_ERR_GROUP, "invalid group"},
    {MPI_ERR_INFO, "invalid info object"},
    {MPI_ERR_INFO_KEY, "invalid info key"},
    {MPI_ERR_INFO_NOKEY, "no such info key"},
    {MPI_ERR_INFO_VALUE, "invalid info value"},
    {MPI_ERR_INTERN, "internal error"},
    {MPI_ERR_IN_STATUS, "the error is in a status"},
    {MPI_ERR_IO, "input or output failed"},
    {MPI_ERR_KEYVAL, "invalid attribute key"},
    {MPI_ERR_LASTCODE, "the last predefined error code"},
    {MPI_ERR_LOCKTYPE, "invalid lock type"},
    {MPI_ERR_NAME, "no such service name"},
    {MPI_ERR_NOT_SAME, "ranks disagree on an argument"},
    {MPI_ERR_NO_MEM, "out of memory"},
    {MPI_ERR_NO_SPACE, "no space is left on the device"},
    {MPI_ERR_NO_SUCH_FILE, "no such file"},
    {MPI_ERR_OP, "invalid operation"},
    {MPI_ERR_OTHER, "the call failed"},
    {MPI_ERR_PENDING, "the request is still pending"},
    {MPI_ERR_PORT, "invalid port"},
    {MPI_ERR_PROC_ABORTED, "a peer has aborted"},
    {MPI_ERR_QUOTA, "the quota is exceeded"},
    {MPI_ERR_RANK, "invalid rank"},
    {MPI_ERR_READ_ONLY, "the file is read-only"},
    {MPI_ERR_REQUEST, "invalid request"},
    {MPI_ERR_RMA_ATTACH, "the memory cannot be attached"},
    {MPI_ERR_RMA_CONFLICT, "accesses to a window conflict"},
    {MPI_ERR_RMA_FLAVOR, "wrong kind of window"},
    {MPI_ERR_RMA_RANGE, "the access is outside the window"},
    {MPI_ERR_RMA_SHARED, "the memory cannot be shared"},
    {MPI_ERR_RMA_SYNC, "wrong synchronisation of a window"},
    {MPI_ERR_ROOT, "invalid root"},
    {MPI_ERR_SERVICE, "the service is not published"},
    {MPI_ERR_SESSION, "invalid session"},
    {MPI_ERR_SIZE, "invalid size"},
    {MPI_ERR_SPAWN, "processes could not be started"},
    {MPI_ERR_TAG, "invalid tag"},
    {MPI_ERR_TOPOLOGY, "invalid topology"},
    {MPI_ERR_TRUNCATE, "message truncated"},
    {MPI_ERR_TYPE, "invalid datatype"},
    {MPI_ERR_UNKNOWN, "unknown error"},
    {MPI_ERR_UNSUPPORTED_DATAREP, "unsupported data representation"},
    {MPI_ERR_UNSUPPORTED_OPERATION, "unsupported operation"},
    {MPI_ERR_VALUE_TOO_LARGE, "the value is too large to store"},
    {MPI_ERR_WIN, "invalid window"},
    {MPI_T_ERR_CANNOT_INIT, "the tool interface cannot start"},
    {MPI_T_ERR_CVAR_SET_NEVER, "the variable can never be set"},
    {MPI_T_ERR_CVAR_SET_NOT_NOW, "the variable cannot be set now"},
    {MPI_T_ERR_INVALID, "invalid use of the tool interface"},
    {MPI_T_ERR_INVALID_HANDLE, "invalid tool handle"},
    {MPI_T_ERR_INVALID_INDEX, "invalid index"},
    {MPI_T_ERR_INVALID_ITEM, "invalid item of an enumeration"},
    {MPI_T_ERR_INVALID_NAME, "no variable or category has the name"},
    {MPI_T_ERR_INVALID_SESSION, "invalid tool session"},
    {MPI_T_ERR_MEMORY, "the tool interface is out of memory"},
    {MPI_T_ERR_NOT_ACCESSIBLE, "the tool function is not accessible now"},
    {MPI_T_ERR_NOT_INITIALIZED, "the tool interface is not initialised"},
    {MPI_T_ERR_NOT_SUPPORTED, "the tool function is not supported"},
    {MPI_T_ERR_OUT_OF_HANDLES, "no tool handles are left"},
    {MPI_T_ERR_OUT_OF_SESSIONS, "no tool sessions are left"},
    {MPI_T_ERR_PVAR_NO_ATOMIC, "the variable cannot be read and reset at once"},
    {MPI_T_ERR_PVAR_NO_STARTSTOP, "the variable cannot be started or stopped"},
    {MPI_T_ERR_PVAR_NO_WRITE, "the variable cannot be written or reset"},
};

/* NULL unless the class is predefined. */
static const char *meaning_of(int class)
{
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (classes[i].class == class)
            return classes[i].meaning;
    return NULL;
}

int error_describe(int class, const char *format, ...)
{
    char sentence[MPI_MAX_ERROR_STRING];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);

    newest = (newest + 1) % KEPT_FAILURES;
    free(failures[newest].sentence);
    failures[newest] = (Failure){.class = class, .sentence = strdup(sentence)};
    return class;
}

/* The place of the latest failure of the class since an error was last raised, or -1. */
static int find_unraised(int class)
{
    for (int age = 0; age < KEPT_FAILURES; age++) {
        int place = (newest - age + KEPT_FAILURES) % KEPT_FAILURES;
        if (failures[place].raised || !failures[place].sentence)
            break;
        if (failures[place].class == class)
            return place;
    }
    return -1;
}

int error_code(int error)
{
    /* Programs compare a result with MPI_ERR_IN_STATUS itself, as the standard suggests. */
    int place = error < CLASS_LIMIT && error != MPI_ERR_IN_STATUS ? find_unraised(error) : -1;
    return place < 0 ? error : FIRST_CODE + place * CLASS_LIMIT + error;
}

static Failure *failure_of(int code)
{
    if (code < FIRST_CODE || code >= FIRST_CODE + KEPT_FAILURES * CLASS_LIMIT)
        return NULL;
    Failure *failure = &failures[(code - FIRST_CODE) / CLASS_LIMIT];
    return failure->sentence && failure->class == code % CLASS_LIMIT ? failure : NULL;
}

int error_conclude(int error, const char *call, const char **sentence)
{
    int code = error_code(error);
    Failure *failure = failure_of(code), *latest = &failures[newest];
    if (failure)
        failure->call = call;
    else if (error == MPI_ERR_IN_STATUS && !latest->raised)
        failure = latest;
    *sentence = failure ? failure->sentence : NULL;
    latest->raised = true;
    return code;
}

static Added *find_added(int code)
{
    if (code <= MPI_ERR_LASTCODE || code > error_last_used)
        return NULL;
    Added *entry = &added[code - MPI_ERR_LASTCODE - 1];
    return entry->class ? entry : NULL;
}

/* The class of any code, or -1 if it is none. */
static int error_class(int code)
{
    if (meaning_of(code))
        return code;
    if (find_added(code))
        return find_added(code)->class;
    bool is_detailed = code >= FIRST_CODE && code < FIRST_CODE + KEPT_FAILURES * CLASS_LIMIT;
    int class = code % CLASS_LIMIT;
    return is_detailed && class && meaning_of(class) ? class : -1;
}

void error_text(int code, char *text)
{
    const Added *entry = find_added(code);
    const Failure *failure = failure_of(code);
    const char *meaning = meaning_of(error_class(code));
    if (entry)
        text_give(entry->text ? entry->text : "", text, MPI_MAX_ERROR_STRING);
    else if (failure && failure->call)
        snprintf(text, MPI_MAX_ERROR_STRING, "%s: %s: %s", meaning, failure->call,
                 failure->sentence);
    else if (failure)
        snprintf(text, MPI_MAX_ERROR_STRING, "%s: %s", meaning, failure->sentence);
    else if (meaning)
        text_give(meaning, text, MPI_MAX_ERROR_STRING);
    else
        snprintf(text, MPI_MAX_ERROR_STRING, "unknown error code %d", code);
}

/* Callbacks may return any value, and a handler that looks it up must not fail in turn. */
int mpi_error_class(int errorcode, int *errorclass)
{
    int class = error_class(errorcode);
    *errorclass = class < 0 ? MPI_ERR_UNKNOWN : class;
    return MPI_SUCCESS;
}

int mpi_error_string(int errorcode, char *string, int *resultlen)
{
    error_text(errorcode, string);
    *resultlen = (int)strlen(string);
    return MPI_SUCCESS;
}

static int add_code(int class)
{
    int index = error_last_used - MPI_ERR_LASTCODE;
    added = grow(added, (size_t)index, sizeof *added);
    added[index] = (Added){.class = class};
    return ++error_last_used;
}

int mpi_add_error_class(int *errorclass)
{
    *errorclass = add_code(error_last_used + 1);
    return MPI_SUCCESS;
}

int mpi_add_error_code(int errorclass, int *errorcode)
{
    if (errorclass <= MPI_SUCCESS || error_class(errorclass) != errorclass)
        return fail(MPI_ERR_ARG, "%d is not an error class", errorclass);
    if (find_added(errorclass))
        find_added(errorclass)->codes++;
    *errorcode = add_code(errorclass);
    return MPI_SUCCESS;
}

static int require_added(int code, Added **entry)
{
    *entry = find_added(code);
    if (!*entry)
        return fail(MPI_ERR_ARG, "%d is not an error class or code that the program added", code);
    return MPI_SUCCESS;
}

int mpi_add_error_string(int errorcode, const char *string)
{
    Added *entry;
    TRY(require_added(errorcode, &entry));
    if (strlen(string) >= MPI_MAX_ERROR_STRING)
        return fail(MPI_ERR_ARG, "a string of %zu characters is longer than the limit of %d",
                    strlen(string), MPI_MAX_ERROR_STRING - 1);
    free(entry->text);
    entry->text = copy_text(string);
    return MPI_SUCCESS;
}

int mpi_remove_error_string(int errorcode)
{
    Added *entry;
    TRY(require_added(errorcode, &entry));
    if (!entry->text)
        return fail(MPI_ERR_ARG, "the error code %d has no string", errorcode);
    free(entry->text);
    entry->text = NULL;
    return MPI_SUCCESS;
}

static int remove_added(int code, bool is_class)
{
    Added *entry;
    TRY(require_added(code, &entry));
    if ((entry->class == code) != is_class)
        return fail(MPI_ERR_ARG, "%d is an error %s", code, is_class ? "code" : "class");
    if (entry->text || entry->codes)
        return fail(MPI_ERR_ARG, "%d still has %s", code, entry->text ? "a string" : "codes");
    if (!is_class && find_added(entry->class))
        find_added(entry->class)->codes--;
    entry->class = 0;
    while (error_last_used > MPI_ERR_LASTCODE && !find_added(error_last_used))
        error_last_used--;
    return MPI_SUCCESS;
}

int mpi_remove_error_class(int errorclass)
{
    return remove_added(errorclass, true);
}

int mpi_remove_error_code(int errorcode)
{
    return remove_added(errorcode, false);
}
