/* How settings are spelt. Each is read once in a process, so every case runs in a child. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/compiler.h"
#include "base/settings.h"

enum { ACCEPTED, REFUSED, MISREAD, COMPLAINT_MAX = 512 };

/* A NULL `text` leaves the variable unset. `complaint` starts out zeroed. */
static int read_in_child(SettingId id, const char *text, uint64_t expected, char *complaint)
{
    int errors[2], status;
    assert_int_equal(pipe(errors), 0);
    pid_t child = fork();
    if (!child) {
        dup2(errors[1], STDERR_FILENO);
        if (text)
            setenv(settings[id].name, text, 1);
        else
            unsetenv(settings[id].name);
        _exit(setting_value(id) == expected ? ACCEPTED : MISREAD);
    }
    close(errors[1]);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(read(errors[0], complaint, COMPLAINT_MAX - 1) >= 0);
    close(errors[0]);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void assert_reads(SettingId id, const char *text, uint64_t expected)
{
    char complaint[COMPLAINT_MAX] = "";
    assert_int_equal(read_in_child(id, text, expected, complaint), ACCEPTED);
    assert_string_equal(complaint, "");
}

static void assert_refuses(SettingId id, const char *text)
{
    char complaint[COMPLAINT_MAX] = "";
    assert_int_equal(read_in_child(id, text, 0, complaint), REFUSED);
    assert_non_null(strstr(complaint, settings[id].name));
    assert_non_null(strstr(complaint, text));
}

static void sizes_take_units(void **state)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {
        {NULL, 256 << 20},
        {" ", 256 << 20},
        {"0", 0},
        {"010", 10},
        {"7b", 7},
        {"512K", 512 << 10},
        {"3mb", 3 << 20},
        {" 2 MiB ", 2 << 20},
        {"5G", UINT64_C(5) << 30},
    };
    static const char *const bad[] = {
        "-1", "K", "1.5G", "0x10", "1 K B", "1Kilobytes", "18446744073709551616", "17179869184G",
    };
    for (size_t i = 0; i < COUNT_OF(good); i++)
        assert_reads(SETTING_UNRECEIVED_LIMIT, good[i].text, good[i].bytes);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_refuses(SETTING_UNRECEIVED_LIMIT, bad[i]);
    (void)state;
}

static void switches_take_the_usual_words(void **state)
{
    static const char *const off_and_on[] = {"off", "ON", "0", "1", "No", " yes ", "false", "True"};
    static const char *const bad[] = {"2", "o", "on off", "falsehood"};
    for (size_t i = 0; i < COUNT_OF(off_and_on); i++)
        assert_reads(SETTING_CROSS_MEMORY, off_and_on[i], i % 2);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_refuses(SETTING_CROSS_MEMORY, bad[i]);
    assert_reads(SETTING_CROSS_MEMORY, NULL, 1);
    assert_reads(SETTING_ERRORS_RETURN, "", 0);
    (void)state;
}

static void links_and_ports_are_lists_and_ranges(void **state)
{
    static const char *const bad[] = {"0-5", "7", "9-8", "1-65536", "1-2-3", "a-b", "-1-2"};
    assert_reads(SETTING_TRANSPORTS, NULL, 0);
    assert_reads(SETTING_TRANSPORTS, " TCP, shm,\r", LINK_SHM | LINK_TCP);
    assert_refuses(SETTING_TRANSPORTS, "tcp,udp");
    assert_reads(SETTING_PORTS, NULL, 0);
    assert_reads(SETTING_PORTS, "1-65535", 1 << 16 | 65535);
    assert_reads(SETTING_PORTS, " 7 : 7 ", 7 << 16 | 7);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_refuses(SETTING_PORTS, bad[i]);
    (void)state;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_take_units),
        cmocka_unit_test(switches_take_the_usual_words),
        cmocka_unit_test(links_and_ports_are_lists_and_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
