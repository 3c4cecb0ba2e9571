/* The tool information interface, which works before MPI_Init and after MPI_Finalize. */
/* ranks: 2 */
#include <mpi.h>
#include <string.h>

#include "support/check.h"

enum { TEXT = 128 };

static void test_control_variables(void)
{
    int index, count, scope, length = 7;
    char name[TEXT];
    unsigned long long bytes;
    MPI_Datatype type;
    MPI_T_enum states;
    MPI_T_cvar_handle handle;
    CHECK_EQUAL(MPI_T_cvar_get_index("DUNLIN_NOTHING", &index), MPI_T_ERR_INVALID_NAME);
    CHECK_EQUAL(MPI_T_cvar_get_index("DUNLIN_UNRECEIVED_LIMIT", &index), MPI_SUCCESS);
    MPI_T_cvar_get_info(index, name, &length, NULL, &type, &states, NULL, NULL, NULL, &scope);
    CHECK(!strcmp(name, "DUNLIN") && length == sizeof "DUNLIN_UNRECEIVED_LIMIT");
    CHECK(type == MPI_UNSIGNED_LONG_LONG && scope == MPI_T_SCOPE_READONLY);

    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    MPI_T_cvar_read(handle, &bytes);
    CHECK(count == 1 && bytes == 3 << 20);
    CHECK_EQUAL(MPI_T_cvar_write(handle, &bytes), MPI_T_ERR_CVAR_SET_NEVER);
    MPI_T_cvar_handle_free(&handle);
    CHECK_EQUAL(MPI_T_cvar_read(handle, &bytes), MPI_T_ERR_INVALID_HANDLE);

    MPI_T_cvar_get_index("DUNLIN_CROSS_MEMORY", &index);
    MPI_T_cvar_get_info(index, NULL, NULL, NULL, NULL, &states, NULL, NULL, NULL, NULL);
    MPI_T_enum_get_info(states, &count, NULL, NULL);
    MPI_T_enum_get_item(states, 1, &index, name, &(int){TEXT});
    CHECK(count == 2 && index == 1 && !strcmp(name, "on"));
}

static void test_every_variable_has_a_category(void)
{
    int categories, cvars, pvars, events;
    MPI_T_category_get_num(&categories);
    MPI_T_cvar_get_num(&cvars);
    MPI_T_pvar_get_num(&pvars);
    for (int i = 0; i < categories; i++) {
        char name[TEXT];
        int own_cvars, own_pvars, index;
        MPI_T_category_get_info(i, name, &(int){TEXT}, NULL, NULL, &own_cvars, &own_pvars, NULL);
        MPI_T_category_get_index(name, &index);
        CHECK_EQUAL(index, i);
        cvars -= own_cvars;
        pvars -= own_pvars;
    }
    MPI_T_event_get_num(&events);
    CHECK(!cvars && !pvars && !events);
    CHECK_EQUAL(MPI_T_category_get_cvars(categories, 1, &cvars), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_source_get_timestamp(0, &(MPI_Count){}), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_cvar_get_num(NULL), MPI_T_ERR_INVALID);
}

static void exchange(int messages)
{
    int rank, value = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < messages; i++)
        MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
}

static void test_counting(MPI_T_pvar_session session, MPI_T_pvar_handle sent)
{
    unsigned long long value;
    exchange(1);
    MPI_T_pvar_start(session, sent);
    exchange(2);
    MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES);
    exchange(4);
    MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
    exchange(8);
    MPI_T_pvar_readreset(session, sent, &value);
    CHECK_EQUAL(value, 10);
    exchange(1);
    MPI_T_pvar_read(session, sent, &value);
    CHECK_EQUAL(value, 1);
    MPI_T_pvar_write(session, sent, &(unsigned long long){100});
    exchange(1);
    MPI_T_pvar_stop(session, sent);
}

int main(void)
{
    int provided, index, count;
    unsigned long long value;
    MPI_T_pvar_session session, other;
    MPI_T_pvar_handle sent, level;
    setenv("DUNLIN_UNRECEIVED_LIMIT", "3M", 1);
    CHECK_EQUAL(MPI_T_cvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
    MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQUAL(provided, MPI_THREAD_MULTIPLE);
    test_control_variables();
    test_every_variable_has_a_category();

    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_session_create(&other);
    CHECK(!MPI_T_pvar_get_index("messages_sent", MPI_T_PVAR_CLASS_COUNTER, &index));
    MPI_T_pvar_handle_alloc(session, index, NULL, &sent, &count);
    CHECK(!MPI_T_pvar_get_index("bytes_unreceived", MPI_T_PVAR_CLASS_LEVEL, &index));
    MPI_T_pvar_handle_alloc(session, index, NULL, &level, &count);
    CHECK_EQUAL(MPI_T_pvar_stop(session, level), MPI_T_ERR_PVAR_NO_STARTSTOP);
    CHECK_EQUAL(MPI_T_pvar_reset(session, level), MPI_T_ERR_PVAR_NO_WRITE);
    CHECK_EQUAL(MPI_T_pvar_read(other, sent, &value), MPI_T_ERR_INVALID_HANDLE);
    MPI_T_pvar_session_free(&other);
    CHECK_EQUAL(MPI_T_pvar_read(other, sent, &value), MPI_T_ERR_INVALID_SESSION);

    MPI_Init(NULL, NULL);
    test_counting(session, sent);
    MPI_Finalize();
    MPI_T_pvar_read(session, sent, &value);
    CHECK_EQUAL(value, 101);
    MPI_T_finalize();
    CHECK_EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    return 0;
}
