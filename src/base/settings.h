/* Every setting of the library. Each is an environment variable, read once. */
#pragma once

#include <stdint.h>

typedef enum {
    SETTING_UNRECEIVED_LIMIT,
    SETTING_CROSS_MEMORY,
    SETTING_ERRORS_RETURN,
    SETTING_TRANSPORTS,
    SETTING_RAILS,
    SETTING_PORTS,
    SETTING_REPORT,
    SETTING_RDMA,
    SETTING_TRAFFIC_CLASS,
    SETTING_COUNT
} SettingId;

typedef enum {
    SETTING_BYTES,
    SETTING_SWITCH, /* its value is 0 or 1 */
    SETTING_LINKS,  /* Link bits, or 0 for any */
    SETTING_RANGE,  /* the first port times 2^16 plus the last, or 0 for any */
    SETTING_OCTET,  /* from 0 to 255 */
    SETTING_NAMES,  /* it has only its text */
} SettingKind;

typedef enum { LINK_SHM = 1, LINK_TCP = 2, LINK_VERBS = 4, LINK_OFI = 8 } Link;

/* In the order of their bits. */
enum { LINK_KINDS = 4 };
#define LINK_NAMES(prefix) {prefix "shm", prefix "tcp", prefix "verbs", prefix "ofi"}
extern const char *const link_names[LINK_KINDS];

typedef struct {
    const char *name;
    SettingKind kind;
    const char *fallback;
    const char *meaning;
} Setting;

extern const Setting settings[SETTING_COUNT];

/* A value that cannot be read ends the job. */
uint64_t setting_value(SettingId id);
const char *setting_text(SettingId id);

/* Reads every setting, so that a bad value ends even a job that would not have used it. If `warns`,
 * also complains of each DUNLIN_ variable that means nothing, and names the nearest that does. */
void settings_check(bool warns);

typedef struct {
    char text[64];
} SettingItem;

/* Takes the next item from a list with commas or spaces. Returns false at its end. */
bool setting_next_item(const char **list, SettingItem *item);
