/* The table of settings, and how their values are spelt. */
#include "base/settings.h"

#include <ctype.h>
#include <errno.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"

const Setting settings[SETTING_COUNT] = {
    [SETTING_UNRECEIVED_LIMIT] = {"DUNLIN_UNRECEIVED_LIMIT", SETTING_BYTES, "256M",
                                  "Unreceived data that a rank holds before its senders keep "
                                  "their payloads"},
    [SETTING_CROSS_MEMORY] = {"DUNLIN_CROSS_MEMORY", SETTING_SWITCH, "on",
                              "Copy directly between processes, and their GPUs, where allowed"},
    [SETTING_ERRORS_RETURN] = {"DUNLIN_ERRORS_RETURN", SETTING_SWITCH, "off",
                               "Make MPI_ERRORS_RETURN the initial error handler"},
    [SETTING_TRANSPORTS] = {"DUNLIN_TRANSPORTS", SETTING_LINKS, "",
                            "The links that may be used, of shm, tcp, verbs and ofi"},
    [SETTING_RAILS] = {"DUNLIN_RAILS", SETTING_NAMES, "",
                       "The network interfaces or RDMA ports to use"},
    [SETTING_PORTS] = {"DUNLIN_PORTS", SETTING_RANGE, "", "The range of TCP ports to listen on"},
    [SETTING_REPORT] = {"DUNLIN_REPORT", SETTING_SWITCH, "off",
                        "End the job with a summary of its messages and its waiting"},
    [SETTING_RDMA] = {"DUNLIN_RDMA", SETTING_SWITCH, "on",
                      "Move long messages, puts and gets by RDMA on the verbs link"},
    [SETTING_TRAFFIC_CLASS] = {"DUNLIN_TRAFFIC_CLASS", SETTING_OCTET, "0",
                               "InfiniBand's service level, or RoCE's traffic class"},
};

const char *const link_names[LINK_KINDS] = LINK_NAMES("");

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
    return is_number && unit >= 0 && !ckd_mul(value, number, UINT64_C(1) << unit / 3 * 10);
}

bool setting_next_item(const char **list, SettingItem *item)
{
    static const char separators[] = ", \t\r\n";
    *list += strspn(*list, separators);
    size_t length = strcspn(*list, separators);
    snprintf(item->text, sizeof item->text, "%.*s", (int)length, *list);
    *list += length;
    return length;
}

static bool parse_links(const char *text, uint64_t *value)
{
    for (SettingItem item; setting_next_item(&text, &item);) {
        int found = find_word(item.text, link_names, LINK_KINDS);
        if (found < 0)
            return false;
        *value |= 1U << found;
    }
    return true;
}

static bool parse_range(const char *text, uint64_t *value)
{
    int first = 0, last = 0, length = 0;
    sscanf(text, "%6d %*1[-:] %6d %n", &first, &last, &length);
    *value = (uint64_t)first << 16 | (uint64_t)last;
    return !*text || (length && !text[length] && first > 0 && first <= last && last <= UINT16_MAX);
}

static bool parse_octet(const char *text, uint64_t *value)
{
    unsigned number = 0;
    int length = 0;
    sscanf(text, "%3u %n", &number, &length);
    *value = number;
    return length && !text[length] && number <= UINT8_MAX;
}

const char *setting_text(SettingId id)
{
    const char *text = getenv(settings[id].name);
    if (text)
        text += strspn(text, " \t\r\n");
    return text && *text ? text : settings[id].fallback;
}

uint64_t setting_value(SettingId id)
{
    static uint64_t values[SETTING_COUNT];
    static bool known[SETTING_COUNT];
    if (known[id])
        return values[id];

    const Setting *setting = &settings[id];
    const char *text = setting_text(id);
    if (setting->kind == SETTING_SWITCH && !parse_switch(text, &values[id]))
        fatal("%s=%s: give on or off", setting->name, text);
    if (setting->kind == SETTING_BYTES && !parse_bytes(text, &values[id]))
        fatal("%s=%s: give a number of bytes, such as 65536, 512K or 1G", setting->name, text);
    if (setting->kind == SETTING_LINKS && !parse_links(text, &values[id]))
        fatal("%s=%s: give a list of links, such as shm,tcp", setting->name, text);
    if (setting->kind == SETTING_RANGE && !parse_range(text, &values[id]))
        fatal("%s=%s: give a range of ports, such as 50000-50999", setting->name, text);
    if (setting->kind == SETTING_OCTET && !parse_octet(text, &values[id]))
        fatal("%s=%s: give a number from 0 to 255", setting->name, text);
    known[id] = true;
    return values[id];
}
