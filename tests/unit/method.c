/* The chooser of copying methods finds the cheaper one, on a clock that the test winds itself. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/method.h"

enum { SHORT = 1 << 16, LONG = 1 << 24, SETTLE = 1100, COUNTED = 1000, MOSTLY = 950 };

/* Runs transfers that cost twice as much by any method but `cheap`, and counts those by it. */
static int transfer(MethodChooser *chooser, int count, uint64_t length, Method cheap)
{
    int chosen = 0;
    for (int i = 0; i < count; i++) {
        Method method = method_choose(chooser, length, length);
        int64_t start = chooser->last_end, cost = (int64_t)length * (method == cheap ? 1 : 2);
        method_record(chooser, method, length, start, start + cost);
        chosen += method == cheap;
    }
    return chosen;
}

static void follows_a_change(void **state)
{
    MethodChooser chooser = {};
    for (int phase = 0; phase < 4; phase++) {
        Method cheap = phase % 2 ? METHOD_STREAM : METHOD_DIRECT;
        transfer(&chooser, SETTLE, SHORT, cheap);
        assert_in_range(transfer(&chooser, COUNTED, SHORT, cheap), MOSTLY, COUNTED - 1);
    }
    (void)state;
}

static void sizes_choose_apart(void **state)
{
    MethodChooser chooser = {};
    transfer(&chooser, SETTLE, SHORT, METHOD_STREAM);
    transfer(&chooser, SETTLE, LONG, METHOD_DIRECT);
    int chosen = 0;
    for (int i = 0; i < COUNTED; i++)
        chosen += transfer(&chooser, 1, SHORT, METHOD_STREAM) &
                  transfer(&chooser, 1, LONG, METHOD_DIRECT);
    assert_true(chosen >= MOSTLY);
    (void)state;
}

static void only_long_ones_pass_the_cache(void **state)
{
    MethodChooser chooser = {};
    assert_int_equal(transfer(&chooser, SETTLE, LONG / 4, METHOD_STREAM_UNCACHED), 0);
    for (Method cheap = 0; cheap < METHOD_COUNT; cheap++) {
        transfer(&chooser, SETTLE, LONG, cheap);
        assert_in_range(transfer(&chooser, COUNTED, LONG, cheap), MOSTLY, COUNTED - 1);
    }
    (void)state;
}

static void one_stall_changes_nothing(void **state)
{
    MethodChooser chooser = {};
    transfer(&chooser, SETTLE, SHORT, METHOD_DIRECT);
    int chosen = 0;
    for (int i = 0; i < COUNTED; i += 10) {
        method_record(&chooser, METHOD_DIRECT, SHORT, 0, chooser.last_end + INT32_MAX);
        chosen += transfer(&chooser, 10, SHORT, METHOD_DIRECT);
    }
    assert_true(chosen >= MOSTLY);
    (void)state;
}

static void recovers_from_a_slow_spell(void **state)
{
    MethodChooser chooser = {};
    transfer(&chooser, SETTLE, SHORT, METHOD_STREAM);
    for (int i = 0; i < METHOD_SAMPLES; i++)
        method_record(&chooser, METHOD_STREAM, SHORT, 0, chooser.last_end + 10L * SHORT);
    assert_true(transfer(&chooser, COUNTED, SHORT, METHOD_STREAM) >= MOSTLY);
    (void)state;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_a_change),
        cmocka_unit_test(sizes_choose_apart),
        cmocka_unit_test(only_long_ones_pass_the_cache),
        cmocka_unit_test(recovers_from_a_slow_spell),
        cmocka_unit_test(one_stall_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
