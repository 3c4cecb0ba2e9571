/* Attributes: when and in which order callbacks run, and what a failing one leaves. Also names. */
/* ranks: 1 2 */
#include <string.h>

#include "support/check.h"
#include "support/errors.h"

/* A value is a string. The log gets its letter when it is copied, and its capital when deleted. */
static char events[32];
static const char *refused = "";

static int note(char event)
{
    events[strlen(events)] = event;
    return strchr(refused, event) ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static void expect_events(const char *expected)
{
    if (strcmp(events, expected) != 0)
        fprintf(stderr, "the callbacks were '%s', not '%s'\n", events, expected);
    CHECK(!strcmp(events, expected));
    memset(events, 0, sizeof events);
}

static int on_copy(MPI_Comm comm, int key, void *state, void *value, void *copy, int *keep)
{
    (void)comm, (void)key;
    CHECK(state == events);
    *(void **)copy = value;
    *keep = true;
    return note(*(char *)value);
}

static int on_delete(MPI_Comm comm, int key, void *value, void *state)
{
    (void)state;
    void *present;
    int found;
    MPI_Comm_get_attr(comm, key, &present, &found);
    CHECK(found && present == value);
    MPI_Comm_delete_attr(comm, key);
    return note((char)(*(char *)value - 'a' + 'A'));
}

static void test_callbacks(void)
{
    static char *values[] = {"a", "b", "c"};
    int keys[3];
    MPI_Comm comm, copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int i = 0; i < 3; i++) {
        MPI_Comm_create_keyval(on_copy, on_delete, &keys[i], events);
        MPI_Comm_set_attr(comm, keys[i], values[i]);
    }
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_free(&copy);
    expect_events("abcCBA");

    refused = "c";
    CHECK_EQUAL(class_of(MPI_Comm_dup(comm, &copy)), MPI_ERR_OTHER);
    CHECK(copy == MPI_COMM_NULL);
    expect_events("abcBA");

    MPI_Comm_set_attr(comm, keys[0], "d");
    expect_events("A");
    for (int i = 0; i < 3; i++)
        MPI_Comm_free_keyval(&keys[i]);
    CHECK_EQUAL(keys[0], MPI_KEYVAL_INVALID);

    refused = "C";
    CHECK_EQUAL(class_of(MPI_Comm_free(&comm)), MPI_ERR_OTHER);
    expect_events("DC");
    refused = "";
    CHECK_EQUAL(MPI_Comm_free(&comm), MPI_SUCCESS);
    expect_events("CB");
}

static void test_datatypes(void)
{
    int copied, dropped, found;
    void *value;
    MPI_Datatype copy;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &copied, NULL);
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &dropped, NULL);
    MPI_Type_set_attr(MPI_INT, copied, events);
    MPI_Type_set_attr(MPI_INT, dropped, NULL);
    MPI_Type_get_attr(MPI_INT, dropped, &value, &found);
    CHECK(found && !value);
    MPI_Type_dup(MPI_INT, &copy);
    MPI_Type_get_attr(copy, copied, &value, &found);
    CHECK(found && value == events);
    MPI_Type_get_attr(copy, dropped, &value, &found);
    CHECK(!found);
    CHECK_EQUAL(class_of(MPI_Comm_set_attr(MPI_COMM_WORLD, copied, NULL)), MPI_ERR_KEYVAL);

    int stale = dropped;
    MPI_Type_delete_attr(MPI_INT, dropped);
    MPI_Type_free_keyval(&dropped);
    CHECK_EQUAL(class_of(MPI_Type_get_attr(copy, stale, &value, &found)), MPI_ERR_KEYVAL);
    MPI_Type_free(&copy);
}

static void test_predefined(void)
{
    int *value, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &value, &found);
    CHECK(found && *value >= 32767);
    CHECK_EQUAL(MPI_Sendrecv_replace(&found, 1, MPI_INT, 0, *value, 0, *value, MPI_COMM_SELF,
                                     MPI_STATUS_IGNORE),
                MPI_SUCCESS);
    MPI_Attr_get(MPI_COMM_SELF, MPI_APPNUM, &value, &found);
    CHECK(found && *value == 0);
    CHECK_EQUAL(class_of(MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_TAG_UB, NULL)), MPI_ERR_KEYVAL);
    CHECK_EQUAL(class_of(MPI_Comm_delete_attr(MPI_COMM_WORLD, MPI_IO)), MPI_ERR_KEYVAL);
}

static void expect_name(MPI_Comm comm, const char *expected)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Comm_get_name(comm, name, &length);
    CHECK(!strcmp(name, expected));
    CHECK_EQUAL(length, strlen(expected));
}

static void test_names(void)
{
    char long_name[2 * MPI_MAX_OBJECT_NAME] = "";
    memset(long_name, 'x', sizeof long_name - 1);
    expect_name(MPI_COMM_NULL, "MPI_COMM_NULL");
    expect_name(MPI_COMM_WORLD, "MPI_COMM_WORLD");
    MPI_Comm comms[2] = {MPI_COMM_WORLD};
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[1]);
    expect_name(comms[1], "");
    for (int i = 0; i < 2; i++) {
        MPI_Comm_set_name(comms[i], " ocean  ");
        expect_name(comms[i], " ocean");
        MPI_Comm_set_name(comms[i], long_name);
        expect_name(comms[i], long_name + MPI_MAX_OBJECT_NAME);
    }
    MPI_Comm_free(&comms[1]);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    test_callbacks();
    test_datatypes();
    test_predefined();
    test_names();
    return MPI_Finalize();
}
