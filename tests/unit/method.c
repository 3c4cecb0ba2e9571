/* The chooser of copying methods finds the cheaper one, on a clock that the test winds itself. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/method.h"

enum { SHORT = 1 << 16, LONG = 1 << 24, SETTLE = 1100, COUNTED = 1000, MOSTLY = 950 };

static void pass_time(MethodChooser *chooser, Method method, uint64_t length, int64_t pause,
                      int64_t duration, uint64_t moved)
{
    Moment start = {chooser->last_end.time + pause, chooser->last_end.moved};
    method_record(chooser, method, length, start,
                  (Moment){start.time + duration, start.moved + moved});
}

/* Runs transfers that cost twice as much by any method but `cheap`, and counts those by it. */
static int transfer(MethodChooser *chooser, int count, uint64_t length, Method cheap)
{
    int chosen = 0;
    for (int i = 0; i < count; i++) {
        Method method = method_choose(chooser, length, length);
        pass_time(chooser, method, length, 0, (int64_t)length * (method == cheap ? 1 : 2), length);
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
        pass_time(&chooser, METHOD_DIRECT, SHORT, 0, INT32_MAX, SHORT);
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
        pass_time(&chooser, METHOD_STREAM, SHORT, 0, 10L * SHORT, SHORT);
    assert_true(transfer(&chooser, COUNTED, SHORT, METHOD_STREAM) >= MOSTLY);
    (void)state;
}

/* By method, in hundredths of a nanosecond for each byte. */
typedef struct {
    int pause[2], duration[2];
    int bytes_moved[2]; /* as a multiple of the length */
    int window;         /* so many are chosen before the first ends */
} Habit;

static int count_streamed(Habit habit)
{
    MethodChooser chooser = {};
    int streamed = 0;
    for (int round = 0; round < SETTLE + COUNTED; round++) {
        Method method = method_choose(&chooser, SHORT, SHORT);
        for (int i = 0; i < habit.window; i++)
            pass_time(&chooser, method, SHORT, i ? 0 : (int64_t)habit.pause[method] * SHORT / 100,
                      (int64_t)habit.duration[method] * SHORT / 100,
                      (uint64_t)habit.bytes_moved[method] * SHORT);
        streamed += round >= SETTLE && method == METHOD_STREAM;
    }
    return streamed;
}

static void what_the_program_pays_later_counts(void **)
{
    assert_true(count_streamed((Habit){{10, 20}, {12, 10}, {1, 1}, 1}) >= MOSTLY * 9 / 10);
    assert_true(count_streamed((Habit){{9000, 5000}, {12, 10}, {1, 1}, 1}) >= MOSTLY * 9 / 10);
    assert_true(count_streamed((Habit){{5000, 9000}, {30, 10}, {1, 1}, 1}) <= COUNTED / 10);
}

static void time_is_shared_with_the_other_direction(void **)
{
    assert_true(count_streamed((Habit){{}, {10, 15}, {1, 2}, 1}) <= COUNTED / 10);
}

static void trials_of_whole_windows_are_rare(void **)
{
    assert_in_range(count_streamed((Habit){{}, {10, 20}, {1, 1}, 64}), 980, COUNTED - 1);
}

static void advises_only_while_messages_go_both_ways(void **)
{
    MethodChooser chooser = {};
    Method advice;
    assert_false(method_advise(&chooser, SHORT, &advice));
    for (int i = 0; i < SETTLE; i++) {
        transfer(&chooser, 1, SHORT, METHOD_DIRECT);
        assert_false(method_advise(&chooser, LONG, &advice));
        assert_true(method_advise(&chooser, SHORT, &advice));
        assert_int_equal(advice, method_choose(&chooser, SHORT, SHORT));
    }
    assert_false(method_advise(&chooser, SHORT, &advice));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_a_change),
        cmocka_unit_test(sizes_choose_apart),
        cmocka_unit_test(only_long_ones_pass_the_cache),
        cmocka_unit_test(recovers_from_a_slow_spell),
        cmocka_unit_test(one_stall_changes_nothing),
        cmocka_unit_test(what_the_program_pays_later_counts),
        cmocka_unit_test(time_is_shared_with_the_other_direction),
        cmocka_unit_test(trials_of_whole_windows_are_rare),
        cmocka_unit_test(advises_only_while_messages_go_both_ways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
