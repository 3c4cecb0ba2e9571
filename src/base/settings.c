/* The table of settings, and how their values are spelt. */
#include "base/settings.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"

const Setting settings[SETTING_COUNT] = {
    [SETTING_UNRECEIVED_LIMIT] = {"DUNLIN_UNRECEIVED_LIMIT", SETTING_BYTES, "256M",
                                  "Unreceived data that a rank holds before its senders keep "
                                  "their payloads"},
    [SETTING_CROSS_MEMORY] = {"DUNLIN_CROSS_MEMORY", SETTING_SWITCH, "on",
                              "Copy directly between processes where the kernel allows it"},
    [SETTING_ERRORS_RETURN] = {"DUNLIN_ERRORS_RETURN", SETTING_SWITCH, "off",
                               "Make MPI_ERRORS_RETURN the initial error handler"},
};

static int find_word(const char *text, const char *const *words, int count)
{
    char word[8] = "", extra;
    if (sscanf(text, "%7s %c", word, &extra) == 2)
        return -1;
    for (int i = 0; i < count; i++)
        if (!strcasecmp(word, words[i]))
            return i;
    return -1;
}

static bool parse_switch(const char *text, uint64_t *value)
{
    static const char *const words[] = {"off", "on", "0", "1", "no", "yes", "false", "true"};
    int found = find_word(text, words, COUNT_OF(words));
    *value = found % 2;
    return found >= 0;
}

static bool parse_bytes(const char *text, uint64_t *value)
{
    static const char *const units[] = {"",  "B",  "B",   "K", "KB", "KiB",
                                        "M", "MB", "MiB", "G", "GB", "GiB"};
    char *rest;
    errno = 0;
    uint64_t number = strtoull(text, &rest, 10);
    bool is_number = isdigit((unsigned char)*text) && !errno;
    int unit = find_word(rest, units, COUNT_OF(units));
    return is_number && unit >= 0 &&
           !__builtin_mul_overflow(number, UINT64_C(1) << unit / 3 * 10, value);
}

uint64_t setting_value(SettingId id)
{
    static uint64_t values[SETTING_COUNT];
    static bool known[SETTING_COUNT];
    if (known[id])
        return values[id];

    const Setting *setting = &settings[id];
    const char *text = getenv(setting->name);
    if (text)
        text += strspn(text, " \t\r\n");
    if (!text || !*text)
        text = setting->fallback;
    if (setting->kind == SETTING_SWITCH && !parse_switch(text, &values[id]))
        fatal("%s=%s: give on or off", setting->name, text);
    if (setting->kind == SETTING_BYTES && !parse_bytes(text, &values[id]))
        fatal("%s=%s: give a number of bytes, such as 65536, 512K or 1G", setting->name, text);
    known[id] = true;
    return values[id];
}
