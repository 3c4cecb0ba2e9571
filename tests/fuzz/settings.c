/* The environment that a rank reads its settings from. Each line of an input is a variable. */
#include "base/settings.h"
#include "fuzz/support/fuzz.h"

void __wrap_complain(const char *format, ...)
{
    REQUIRE(*format);
}

static void run(Input *input)
{
    clearenv();
    while (input->left) {
        char *entry = take_text(input, '\n');
        if (*entry != '=' && strchr(entry, '='))
            putenv(entry);
    }
    settings_check(true);
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        const char *list = setting_text(id);
        for (SettingItem item; setting_next_item(&list, &item);)
            REQUIRE(*item.text);
        uint64_t value = setting_value(id);
        REQUIRE(settings[id].kind != SETTING_SWITCH || value <= 1);
        REQUIRE(settings[id].kind != SETTING_RANGE || value >> 16 <= (value & UINT16_MAX));
    }
}

static const char *const samples[] = {
    "DUNLIN_UNRECEIVED_LIMIT=512 KiB\nDUNLIN_CROSS_MEMORY=off\nDUNLIN_ERRORS_RETURN=True\r",
    "DUNLIN_TRANSPORTS=shm, "
    "tcp,verbs\nDUNLIN_RAILS=eth0,eth1\nDUNLIN_PORTS=50000-50199\ndunlin_rail=1",
    NULL};

const Fuzzer fuzzer = {run, .samples = samples, .needs_own_process = true, .quick_runs = 100};
