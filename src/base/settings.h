/* Every setting of the library. Each is an environment variable, read once. */
#pragma once

#include <stdint.h>

typedef enum {
    SETTING_UNRECEIVED_LIMIT,
    SETTING_CROSS_MEMORY,
    SETTING_ERRORS_RETURN,
    SETTING_COUNT
} SettingId;

typedef enum { SETTING_BYTES, SETTING_SWITCH } SettingKind;

typedef struct {
    const char *name;
    SettingKind kind;
    const char *fallback;
    const char *meaning;
} Setting;

extern const Setting settings[SETTING_COUNT];

/* A number of bytes, or 0 or 1 for a switch. A value that cannot be read ends the job. */
uint64_t setting_value(SettingId id);
