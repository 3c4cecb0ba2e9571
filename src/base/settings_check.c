/* Finding the mistakes in an environment before any setting is needed. */
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/settings.h"

enum { COMPARED_MAX = 64 };

static const char prefix[] = "DUNLIN_";

/* The compiler wrappers read the first three, and mpiexec sets the others. */
static const char *const other_names[] = {
    "DUNLIN_CC",   "DUNLIN_CXX",        "DUNLIN_FC",         "DUNLIN_RANK",
    "DUNLIN_SIZE", "DUNLIN_LOCAL_RANK", "DUNLIN_LOCAL_SIZE", "DUNLIN_LAUNCHER",
};

static const char *known_name(size_t index)
{
    return index < SETTING_COUNT ? settings[index].name : other_names[index - SETTING_COUNT];
}

/* The fewest edits that turn `given` into `known`, whatever its case. Adding a letter costs half as
 * much as changing or dropping one, so that an abbreviation finds its name. */
static size_t edit_distance(const char *given, size_t length, const char *known)
{
    size_t row[COMPARED_MAX + 1];
    for (size_t i = 0; i <= length; i++)
        row[i] = 2 * i;
    for (; *known; known++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t changed = diagonal + (toupper((unsigned char)given[i - 1]) == *known ? 0 : 2);
            diagonal = row[i];
            row[i] = smaller(changed, smaller(row[i] + 1, row[i - 1] + 2));
        }
    }
    return row[length];
}

static void check_name(const char *name, size_t length)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < SETTING_COUNT + COUNT_OF(other_names); i++) {
        if (!strncmp(name, known_name(i), length) && !known_name(i)[length])
            return;
        size_t distance = edit_distance(name, length, known_name(i));
        if (distance < least)
            least = distance, nearest = known_name(i);
    }
    complain("ignoring %.*s, which is no setting; the nearest name is %s", (int)length, name,
             nearest);
}

void settings_check(bool warns)
{
    for (char **entry = environ; warns && entry && *entry; entry++)
        if (!strncasecmp(*entry, prefix, strlen(prefix)))
            check_name(*entry, smaller(strcspn(*entry, "="), COMPARED_MAX));
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        setting_value(id);
}
