/* Error handlers, and the raising of a failed call's error on one. */
#include "mpi/errhandler.h"

#include <stdlib.h>

#include "abi.h"
#include "base/fatal.h"
#include "base/lock.h"
#include "base/settings.h"
#include "mpi/bodies.h"

typedef union {
    MPI_Comm_errhandler_function *comm;
    MPI_File_errhandler_function *file;
    MPI_Session_errhandler_function *session;
    MPI_Win_errhandler_function *win;
} Callback;

struct Errhandler {
    Object object;
    Kind suits; /* ANY_KIND if predefined */
    Callback callback;
};

#define ANY_KIND KIND_COUNT

static Errhandler are_fatal = {.suits = ANY_KIND}, aborts = {.suits = ANY_KIND},
                  returns = {.suits = ANY_KIND};

/* Stands for MPI_FILE_NULL, whose handler new files inherit. */
static Object no_file = {.kind = KIND_FILE, .errhandler = &returns};

static thread_local Object *blamed;

__attribute__((constructor)) static void predefine_handlers(void)
{
    object_predefine(&are_fatal.object, KIND_ERRHANDLER, HANDLE_VALUE(MPI_ERRORS_ARE_FATAL));
    object_predefine(&aborts.object, KIND_ERRHANDLER, HANDLE_VALUE(MPI_ERRORS_ABORT));
    object_predefine(&returns.object, KIND_ERRHANDLER, HANDLE_VALUE(MPI_ERRORS_RETURN));
#ifdef ABI_MPICH
    /* MPI::ERRORS_THROW_EXCEPTIONS. MPICH's C++ bindings throw when a call under it returns. */
    static Errhandler throws = {.suits = ANY_KIND};
    object_predefine(&throws.object, KIND_ERRHANDLER, 0x54000002);
#endif
    no_file.handle = HANDLE_VALUE(MPI_FILE_NULL);
}

static Errhandler *handler_of(const Object *object)
{
    if (object && object->errhandler)
        return object->errhandler;
    bool is_window = object && object->kind == KIND_WIN;
    return !is_window && setting_value(SETTING_ERRORS_RETURN) ? &returns : &are_fatal;
}

int errhandler_check(const Errhandler *handler, Kind kind)
{
    if (handler && handler->suits != ANY_KIND && handler->suits != kind)
        return fail(MPI_ERR_ERRHANDLER, "the error handler was made for another kind of object");
    return MPI_SUCCESS;
}

static void replace_handler(Object *object, Errhandler *handler)
{
    if (handler)
        object_retain(&handler->object);
    if (object->errhandler)
        object_release(&object->errhandler->object);
    object->errhandler = handler;
}

int errhandler_set(Object *object, Errhandler *handler)
{
    TRY(errhandler_check(handler, object->kind));
    replace_handler(object, handler);
    return MPI_SUCCESS;
}

void errhandler_inherit(Object *object, const Object *parent)
{
    replace_handler(object, (parent ? parent : &no_file)->errhandler);
}

void errhandler_release(Object *object)
{
    replace_handler(object, NULL);
}

/* Raising */

void error_blame(Object *object)
{
    if (!object || blamed)
        return;
    object_retain(object);
    blamed = object;
}

/* All that a handler's call needs, so that it can be made without the lock. */
typedef struct {
    Kind kind;
    uint32_t handle;
    Callback callback;
    bool is_fatal;
} Raising;

static Raising raising_with(const Errhandler *handler, uint32_t handle)
{
    bool is_fatal = handler == &are_fatal || handler == &aborts;
    return (Raising){handler->suits, handle, handler->callback, is_fatal};
}

/* An error of no object belongs to MPI_COMM_SELF. Until MPI 4.0 it belonged to MPI_COMM_WORLD, and
 * programs that have set no handler on the first still count on that. */
static const Object *default_owner(void)
{
    const Object *self = object_find(KIND_COMM, HANDLE_VALUE(MPI_COMM_SELF));
    return self && self->errhandler ? self : object_find(KIND_COMM, HANDLE_VALUE(MPI_COMM_WORLD));
}

static Raising raising_for(Target target)
{
    const Object *object = blamed ? blamed : object_find(target.kind, target.handle);
    if (object && object->kind == KIND_ERRHANDLER) {
        const Errhandler *handler = (const Errhandler *)object;
        bool is_session = handler->suits == KIND_SESSION;
        return raising_with(handler, is_session ? HANDLE_VALUE(MPI_SESSION_NULL)
                                                : HANDLE_VALUE(MPI_COMM_NULL));
    }
    if (!object)
        object = target.kind == KIND_FILE ? &no_file : default_owner();
    return raising_with(handler_of(object), object ? object->handle : 0);
}

[[noreturn]] static void end_job(int code, const char *call, const char *sentence)
{
    char text[MPI_MAX_ERROR_STRING];
    error_text(code, text);
    if (!sentence && !*text)
        fatal("%s: error code %d", call, code);
    fatal("%s: %s", call, sentence ? sentence : text);
}

/* The handler may change the code, which is what the failed call then returns. */
static int run_callback(Raising raising, int code)
{
    if (raising.kind == KIND_COMM)
        raising.callback.comm(&(MPI_Comm){HANDLE_OF(MPI_Comm, raising.handle)}, &code);
    else if (raising.kind == KIND_FILE)
        raising.callback.file(&(MPI_File){HANDLE_OF(MPI_File, raising.handle)}, &code);
    else if (raising.kind == KIND_SESSION)
        raising.callback.session(&(MPI_Session){HANDLE_OF(MPI_Session, raising.handle)}, &code);
    else if (raising.kind == KIND_WIN)
        raising.callback.win(&(MPI_Win){HANDLE_OF(MPI_Win, raising.handle)}, &code);
    return code;
}

int errhandler_raise_and_unlock(int error, const char *call, Kind kind, uint32_t handle)
{
    const char *sentence;
    int code = error_conclude(error, call, &sentence);
    Raising raising = raising_for((Target){kind, handle});
    if (raising.is_fatal)
        end_job(code, call, sentence);

    Object *retained = blamed;
    blamed = NULL;
    if (retained)
        object_release(retained);
    lock_leave();
    return run_callback(raising, code);
}

/* Bodies. Only the calls on files accept a null handle, which arrives as NULL. */

int mpi_call_errhandler(Object *object, int errorcode)
{
    object = object ? object : &no_file;
    Raising raising = raising_with(handler_of(object), object->handle);
    if (raising.is_fatal)
        end_job(errorcode, "the program called the error handler", NULL);
    run_callback(raising, errorcode);
    return MPI_SUCCESS;
}

int mpi_set_errhandler(Object *object, Errhandler *errhandler)
{
    return errhandler_set(object ? object : &no_file, errhandler);
}

int mpi_get_errhandler(Object *object, Errhandler **errhandler)
{
    *errhandler = handler_of(object ? object : &no_file);
    object_retain(&(*errhandler)->object);
    return MPI_SUCCESS;
}

int mpi_errhandler_free(Errhandler **errhandler)
{
    object_release(&(*errhandler)->object);
    *errhandler = NULL;
    return MPI_SUCCESS;
}

static void destroy_handler(Object *object)
{
    free(object);
}

static int create_handler(Kind suits, Callback callback, Errhandler **handler)
{
    if (!callback.comm)
        return fail(MPI_ERR_ARG, "the handler's function is NULL");
    *handler = allocate(sizeof **handler);
    **handler = (Errhandler){.suits = suits, .callback = callback};
    object_create(&(*handler)->object, KIND_ERRHANDLER, destroy_handler);
    return MPI_SUCCESS;
}

int mpi_comm_create_errhandler(MPI_Comm_errhandler_function *function, Errhandler **errhandler)
{
    return create_handler(KIND_COMM, (Callback){.comm = function}, errhandler);
}

int mpi_file_create_errhandler(MPI_File_errhandler_function *function, Errhandler **errhandler)
{
    return create_handler(KIND_FILE, (Callback){.file = function}, errhandler);
}

int mpi_session_create_errhandler(MPI_Session_errhandler_function *function,
                                  Errhandler **errhandler)
{
    return create_handler(KIND_SESSION, (Callback){.session = function}, errhandler);
}

int mpi_win_create_errhandler(MPI_Win_errhandler_function *function, Errhandler **errhandler)
{
    return create_handler(KIND_WIN, (Callback){.win = function}, errhandler);
}
