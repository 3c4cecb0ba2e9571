/* Whichever way a long copy is made, it writes the same bytes and no others. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/uncached.h"
#include "layout/handover.h"
#include "layout/layout.h"
#include "support/messages.h"

static void both_ways_of_handing_over_agree(void **state)
{
    (void)state;
    enum { LONGEST = 40000, SKEW = 70 };
    uint64_t seed = 1;
    unsigned char *from = message_make(1, 4 * (uint64_t)LONGEST), expected[LONGEST];
    Layout *word = layout_of_bytes(8), *every_other = layout_strided(100, 1, 16, word, 1600);
    Handover handover = {};
    for (int round = 0; round < 600; round++) {
        uint64_t length = random_below(&seed, LONGEST), skew = random_below(&seed, SKEW);
        uint64_t offset = random_below(&seed, 5000);
        Buffer buffer = {from, round % 3 ? NULL : every_other, offset + length};
        unsigned char *room = message_room(skew + length);
        handover.votes = (int8_t)random_below(&seed, 2);
        hand_over(&handover, buffer, offset, room + skew, length);
        buffer_read(buffer, offset, expected, length);
        assert_memory_equal(room + skew, expected, length);
        assert_true((!skew || room[skew - 1] == UNTOUCHED) && room[skew + length] == UNTOUCHED);
        free(room);
    }
    layout_release(every_other);
    layout_release(word);
    free(from);
}

static void copies_by_history_agree(void **state)
{
    (void)state;
    enum { LENGTH = CACHE_SHARE / 2 + 3, PLACES = 3 };
    unsigned char *rooms[PLACES];
    for (uint64_t round = 0; round < 2 * (uint64_t)PLACES; round++) {
        unsigned char *from = message_make(round, LENGTH);
        if (round < PLACES)
            rooms[round] = message_room(LENGTH);
        copy_by_history((char *)rooms[round % PLACES], (char *)from, LENGTH);
        if (round >= PLACES)
            message_verify(rooms[round % PLACES], LENGTH, round, LENGTH);
        free(from);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_ways_of_handing_over_agree),
                                       cmocka_unit_test(copies_by_history_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
