/* Error codes and their strings, and which handler hears of a failure. */
/* ranks: 1 */
#include <setjmp.h>
#include <string.h>

#include "support/check.h"
#include "support/errors.h"

static int calls, last_class;
static MPI_Comm last_comm;
static jmp_buf escape;

static void record(MPI_Comm *comm, int *code, ...)
{
    calls++;
    last_comm = *comm;
    last_class = class_of(*code);
}

static void jump(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    longjmp(escape, *code);
}

static void record_session(MPI_Session *session, int *code, ...)
{
    (void)session;
    calls++;
    last_class = class_of(*code);
}

static void record_file(MPI_File *file, int *code, ...)
{
    CHECK(*file == MPI_FILE_NULL);
    calls++;
    last_class = class_of(*code);
    *code = MPI_ERR_IO;
}

static void expect_call(int class)
{
    CHECK_EQUAL(calls, 1);
    CHECK_EQUAL(last_class, class);
    calls = 0;
}

static const char *text_of(int code)
{
    static char text[MPI_MAX_ERROR_STRING];
    int length;
    CHECK_EQUAL(MPI_Error_string(code, text, &length), MPI_SUCCESS);
    CHECK_EQUAL(length, strlen(text));
    return text;
}

static void set_handler(MPI_Comm comm, MPI_Comm_errhandler_function *function)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(function, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    CHECK(handler == MPI_ERRHANDLER_NULL);
}

static void test_errors_of_no_object(void)
{
    int size;
    set_handler(MPI_COMM_WORLD, record);
    MPI_Type_size(MPI_DATATYPE_NULL, &size);
    expect_call(MPI_ERR_TYPE);
    CHECK(last_comm == MPI_COMM_WORLD);

    set_handler(MPI_COMM_SELF, record);
    MPI_Comm_size(MPI_COMM_NULL, &size);
    expect_call(MPI_ERR_COMM);
    CHECK(last_comm == MPI_COMM_SELF);
}

static void test_inheritance_and_stale_handles(void)
{
    MPI_Comm child;
    MPI_Comm_dup(MPI_COMM_WORLD, &child);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(child, NULL);
    expect_call(MPI_ERR_ARG);
    CHECK(last_comm == child);
    CHECK_EQUAL(MPI_Comm_call_errhandler(child, MPI_ERR_IO), MPI_SUCCESS);
    expect_call(MPI_ERR_IO);

    MPI_Comm stale = child;
    MPI_Comm_free(&child);
    MPI_Comm_free(&stale);
    expect_call(MPI_ERR_COMM);
    CHECK(last_comm == MPI_COMM_SELF);
}

static void test_handlers_of_other_kinds(void)
{
    MPI_Errhandler handler, before;
    MPI_Session_create_errhandler(record_session, &handler);
    CHECK_EQUAL(class_of(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler)), MPI_ERR_ERRHANDLER);
    MPI_Session_init(MPI_INFO_NULL, handler, NULL);
    expect_call(MPI_ERR_ARG);
    MPI_Errhandler_free(&handler);

    MPI_File_get_errhandler(MPI_FILE_NULL, &before);
    CHECK(before == MPI_ERRORS_RETURN);
    MPI_File_create_errhandler(record_file, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    MPI_File_call_errhandler(MPI_FILE_NULL, MPI_ERR_QUOTA);
    expect_call(MPI_ERR_QUOTA);
    CHECK_EQUAL(MPI_File_close(&(MPI_File){MPI_FILE_NULL}), MPI_ERR_IO);
    expect_call(MPI_ERR_FILE);
    MPI_File_set_errhandler(MPI_FILE_NULL, before);
}

static void test_handler_that_jumps(void)
{
    set_handler(MPI_COMM_WORLD, jump);
    if (!setjmp(escape)) {
        MPI_Comm_rank(MPI_COMM_WORLD, NULL);
        CHECK(!"the handler returned");
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

static void test_strings_keep_their_detail(void)
{
    int first = MPI_Send(NULL, -7, MPI_INT, 0, 0, MPI_COMM_WORLD);
    int second = MPI_Ssend(NULL, -8, MPI_INT, 0, 0, MPI_COMM_WORLD);
    CHECK(strstr(text_of(first), "MPI_Send") && strstr(text_of(first), "-7"));
    CHECK(strstr(text_of(second), "MPI_Ssend") && strstr(text_of(second), "-8"));
    CHECK(!strcmp(text_of(MPI_ERR_COUNT), "invalid count"));

    for (int i = 0; i < 1000; i++) {
        int code = MPI_Comm_rank(MPI_COMM_WORLD, NULL);
        CHECK(code <= MPI_ERR_LASTCODE && class_of(code) == MPI_ERR_ARG);
    }
    CHECK_EQUAL(class_of(first), MPI_ERR_COUNT);
    CHECK(!strcmp(text_of(first), "invalid count"));
    CHECK_EQUAL(class_of(-5), MPI_ERR_UNKNOWN);
}

static void test_added_codes(void)
{
    int class, code, *last, found;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &found);
    CHECK(found && class > MPI_ERR_LASTCODE && *last >= code);
    CHECK(class_of(class) == class && class_of(code) == class);
    CHECK(!*text_of(code));
    MPI_Add_error_string(code, "the solver diverged");
    CHECK(!strcmp(text_of(code), "the solver diverged"));

    CHECK_EQUAL(class_of(MPI_Add_error_string(MPI_ERR_ARG, "mine")), MPI_ERR_ARG);
    CHECK_EQUAL(class_of(MPI_Add_error_code(code, &found)), MPI_ERR_ARG);
    CHECK_EQUAL(class_of(MPI_Remove_error_class(class)), MPI_ERR_ARG);
    CHECK_EQUAL(class_of(MPI_Remove_error_code(code)), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Remove_error_string(code), MPI_SUCCESS);
    CHECK_EQUAL(class_of(MPI_Remove_error_class(code)), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Remove_error_code(code), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Remove_error_class(class), MPI_SUCCESS);
    CHECK_EQUAL(*last, MPI_ERR_LASTCODE);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    test_errors_of_no_object();
    test_inheritance_and_stale_handles();
    test_handlers_of_other_kinds();
    test_handler_that_jumps();
    test_strings_keep_their_detail();
    test_added_codes();
    return MPI_Finalize();
}
