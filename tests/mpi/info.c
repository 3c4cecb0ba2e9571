/* Info objects against a model, before MPI_Init; then their limits, and MPI_INFO_ENV. */
/* ranks: 2 */
#include <string.h>

#include "support/check.h"
#include "support/errors.h"

enum { KEYS = 12, TEXT = 16 };

typedef struct {
    char key[TEXT], value[TEXT];
} Pair;

static void compare(MPI_Info info, const Pair *model, int count)
{
    int keys;
    MPI_Info_get_nkeys(info, &keys);
    CHECK_EQUAL(keys, count);
    for (int i = 0; i < count; i++) {
        char key[MPI_MAX_INFO_KEY], value[TEXT];
        int length = TEXT, found;
        MPI_Info_get_nthkey(info, i, key);
        MPI_Info_get_string(info, key, &length, value, &found);
        CHECK(found && !strcmp(key, model[i].key) && !strcmp(value, model[i].value));
        CHECK_EQUAL(length, strlen(value) + 1);
    }
}

static void test_against_model(void)
{
    Pair model[KEYS], pair;
    int count = 0;
    uint64_t seed = 1;
    MPI_Info info, copy;
    MPI_Info_create(&info);
    for (int step = 0; step < 2000; step++) {
        snprintf(pair.key, TEXT, "key %d", (int)random_below(&seed, KEYS));
        snprintf(pair.value, TEXT, "%d", step);
        int at = 0;
        while (at < count && strcmp(model[at].key, pair.key) != 0)
            at++;
        if (at < count && random_below(&seed, 2)) {
            MPI_Info_delete(info, pair.key);
            memmove(&model[at], &model[at + 1], (size_t)(--count - at) * sizeof pair);
        } else {
            MPI_Info_set(info, pair.key, pair.value);
            model[at] = pair;
            count += at == count;
        }
        MPI_Info_dup(info, &copy);
        MPI_Info_free(&info);
        info = copy;
        compare(info, model, count);
    }
    MPI_Info_free(&info);
    CHECK(info == MPI_INFO_NULL);
}

static void test_limits(void)
{
    char text[MPI_MAX_INFO_VAL + 2] = "", value[8] = "unset";
    int length = 0, found;
    MPI_Info info;
    MPI_Info_create(&info);
    memset(text, 'x', MPI_MAX_INFO_VAL + 1);
    CHECK_EQUAL(class_of(MPI_Info_set(info, text, "1")), MPI_ERR_INFO_KEY);
    CHECK_EQUAL(class_of(MPI_Info_set(info, "", "1")), MPI_ERR_INFO_KEY);
    CHECK_EQUAL(class_of(MPI_Info_set(info, "long", text)), MPI_ERR_INFO_VALUE);
    CHECK_EQUAL(class_of(MPI_Info_delete(info, "long")), MPI_ERR_INFO_NOKEY);
    CHECK_EQUAL(class_of(MPI_Info_get_nthkey(info, 0, text)), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Info_set(info, "long", text + 1), MPI_SUCCESS);

    MPI_Info_get_string(info, "long", &length, NULL, &found);
    CHECK(found && length == MPI_MAX_INFO_VAL + 1);
    MPI_Info_get_valuelen(info, "long", &length, &found);
    CHECK(found && length == MPI_MAX_INFO_VAL);
    MPI_Info_get(info, "short", 3, value, &found);
    CHECK(!found && !strcmp(value, "unset"));
    MPI_Info_get(info, "long", 3, value, &found);
    CHECK(found && !strcmp(value, "xxx"));
    MPI_Info_free(&info);
}

static void test_environment(MPI_Info info, const char *command)
{
    char value[MPI_MAX_INFO_VAL + 1];
    int found;
    MPI_Info_get(info, "command", MPI_MAX_INFO_VAL, value, &found);
    CHECK(found && !strcmp(value, command));
    MPI_Info_get(info, "maxprocs", MPI_MAX_INFO_VAL, value, &found);
    CHECK(found && !strcmp(value, "2"));
}

int main(int argc, char **argv)
{
    MPI_Info created, predefined = MPI_INFO_ENV;
    test_against_model();
    MPI_Info_create_env(argc, argv, &created);
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    test_limits();
    test_environment(predefined, argv[0]);
    CHECK_EQUAL(class_of(MPI_Info_free(&predefined)), MPI_ERR_INFO);
    MPI_Finalize();
    test_environment(created, argv[0]);
    return MPI_Info_free(&created);
}
