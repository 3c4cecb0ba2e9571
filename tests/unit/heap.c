/* The shareable heap: allocations are aligned, apart, named and checked when freed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "memory/heap.h"
#include "support/check.h"

static void allocations_stay_apart(void **state)
{
    enum { SLOTS = 200, STEPS = 4000 };
    struct {
        unsigned char *memory;
        uint64_t size;
    } slots[SLOTS] = {};
    uint64_t seed = 1;
    for (int step = 0; step < STEPS + SLOTS; step++) {
        int slot = step < STEPS ? (int)random_below(&seed, SLOTS) : step - STEPS;
        unsigned char *memory = slots[slot].memory;
        if (memory) {
            assert_true(memory[0] == slot && !memcmp(memory, memory + 1, slots[slot].size - 1));
            assert_true(heap_free(memory));
            assert_false(heap_free(memory));
            slots[slot].memory = NULL;
        } else if (step < STEPS) {
            uint64_t size = 1 + random_below(&seed, UINT64_C(1) << random_below(&seed, 20));
            uint64_t alignment = UINT64_C(1) << random_below(&seed, 15);
            memory = heap_allocate_zeroed(size, alignment);
            CHECK(memory && (uintptr_t)memory % alignment == 0);
            assert_true(!memory[0] && !memory[size - 1]);
            assert_false(heap_free(memory + 1));
            slots[slot].memory = memset(memory, slot, size);
            slots[slot].size = size;
        }
    }
    (void)state;
}

static void small_allocations_share_regions(void **state)
{
    enum { COUNT = 100000 };
    static void *blocks[COUNT];
    int regions = 0;
    HeapName last = {};
    for (int index = 0; index < COUNT; index++) {
        blocks[index] = heap_allocate(24, 8);
        HeapName name = heap_name(blocks[index], 24);
        regions += !heap_names_share_region(&name, &last);
        last = name;
    }
    assert_in_range(regions, 1, 5);
    for (int index = 0; index < COUNT; index++)
        assert_true(heap_free(blocks[index]));
    (void)state;
}

static void names_lead_back(void **state)
{
    char *memory = heap_allocate(1 << 20, 1);
    HeapName inside = heap_name(memory + 100, 5), beyond = heap_name(memory + 100, 1 << 20);
    HeapName elsewhere = heap_name(&memory, 1);
    assert_ptr_equal(heap_map(&inside), memory + 100);
    heap_unmap(&inside);
    assert_null(heap_map(&beyond));
    assert_null(heap_map(&elsewhere));
    assert_true(heap_free(memory));
    assert_null(heap_allocate(UINT64_C(1) << 60, 1));
    (void)state;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_stay_apart),
        cmocka_unit_test(small_allocations_share_regions),
        cmocka_unit_test(names_lead_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
