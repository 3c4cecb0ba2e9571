/* Checks a result with no data, by following one byte back through every copy, message and
 * reduction to the send buffers. A byte's value is a hash of where it started, and a reduction
 * hashes its operands in their order, so only the promised tree gives the expected value.
 */
#include <stdlib.h>

#include "base/fatal.h"
#include "base/hash.h"
#include "coll/fold.h"
#include "layout/layout.h"
#include "simulator.h"

static uint64_t original(int rank, uintptr_t address)
{
    return hash_combine(hash_scramble((uint64_t)rank + 1), address);
}

static uint64_t reduced(uint64_t left, uint64_t right)
{
    return hash_combine(hash_scramble(left), right);
}

static uintptr_t address_in(Buffer buffer, uint64_t offset)
{
    return (uintptr_t)buffer.base +
           (buffer.layout ? (uint64_t)layout_displacement(buffer.layout, offset) : offset);
}

static uint64_t value_before(const Scenario *scenario, const Schedule *schedule, size_t end,
                             uintptr_t address);

/* Of the message that follows `earlier` others between the same ranks. */
static uint64_t value_sent(const Scenario *scenario, int source, int destination, int earlier,
                           uint64_t offset)
{
    Schedule schedule = {};
    scenario_build(scenario, source, &schedule);
    const Step *step = schedule.steps;
    while (step->kind != STEP_SEND || step->peer != destination || earlier--)
        step++;
    uint64_t value =
        value_before(scenario, &schedule, step - schedule.steps, address_in(step->from, offset));
    schedule_destroy(&schedule);
    return value;
}

static uint64_t value_written(const Scenario *scenario, const Schedule *schedule, size_t index,
                              uint64_t offset)
{
    const Step *step = &schedule->steps[index];
    if (step->kind == STEP_RECEIVE) {
        int earlier = 0;
        for (const Step *other = schedule->steps; other < step; other++)
            earlier += other->kind == STEP_RECEIVE && other->peer == step->peer;
        return value_sent(scenario, step->peer, schedule->shape.rank, earlier, offset);
    }
    uint64_t value = value_before(scenario, schedule, index, address_in(step->from, offset));
    if (step->kind != STEP_REDUCE)
        return value;
    return reduced(value, value_before(scenario, schedule, index, (uintptr_t)step->right + offset));
}

/* Given contiguous buffers, steps write only to contiguous memory. */
static uint64_t value_before(const Scenario *scenario, const Schedule *schedule, size_t end,
                             uintptr_t address)
{
    while (end--) {
        Buffer to = schedule->steps[end].to;
        if (address - (uintptr_t)to.base < to.length)
            return value_written(scenario, schedule, end, address - (uintptr_t)to.base);
    }
    return original(schedule->shape.rank, address);
}

/* Folds `count` runs of `run` ranks each, every run first. */
static uint64_t expected_fold(int first, int count, int run, uintptr_t address)
{
    if (count == 1)
        return run == 1 ? original(first, address) : expected_fold(first, run, 1, address);
    int left = fold_left(count);
    return reduced(expected_fold(first, left, run, address),
                   expected_fold(first + left * run, count - left, run, address));
}

static uint64_t expected_value(const Scenario *scenario, int rank, uint64_t offset)
{
    uint64_t length = scenario->length;
    if (scenario->kind == COLL_BCAST)
        return original(0, RECEIVE_BASE + offset);
    if (scenario->kind == COLL_ALLTOALL)
        return original((int)(offset / length), SEND_BASE + rank * length + offset % length);
    return expected_fold(0, scenario->host_count, scenario->host_size, SEND_BASE + offset);
}

bool trace_is_right(const Scenario *scenario, int rank, uint64_t offset)
{
    Schedule schedule = {};
    scenario_build(scenario, rank, &schedule);
    uint64_t value = value_before(scenario, &schedule, schedule.count, RECEIVE_BASE + offset);
    schedule_destroy(&schedule);
    return value == expected_value(scenario, rank, offset);
}
