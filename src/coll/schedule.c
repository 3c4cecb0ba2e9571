/* Records steps, and owns the memory that they work in. */
#include "coll/schedule.h"

#include <stdlib.h>

#include "base/fatal.h"

struct Scratch {
    Scratch *next;
    _Alignas(max_align_t) char bytes[];
};

void schedule_clear(Schedule *schedule)
{
    while (schedule->scratch) {
        Scratch *scratch = schedule->scratch;
        schedule->scratch = scratch->next;
        free(scratch);
    }
    schedule->count = schedule->started = schedule->most_started = schedule->own_used = 0;
    schedule->out_of_memory = false;
}

void schedule_destroy(Schedule *schedule)
{
    schedule_clear(schedule);
    free(schedule->steps);
}

Buffer schedule_scratch(Schedule *schedule, uint64_t length)
{
    if (length <= SCHEDULE_OWN_SCRATCH - schedule->own_used) {
        char *bytes = schedule->own + schedule->own_used;
        schedule->own_used += ROUND_UP(length, _Alignof(max_align_t));
        return buffer_of_bytes(bytes, length);
    }
    Scratch *scratch = length < INT64_MAX ? malloc(sizeof *scratch + length) : NULL;
    if (!scratch) {
        schedule->out_of_memory = true;
        return buffer_of_bytes(NULL, length);
    }
    scratch->next = schedule->scratch;
    schedule->scratch = scratch;
    return buffer_of_bytes(scratch->bytes, length);
}

void *schedule_table(Schedule *schedule, int count, size_t size)
{
    void *table = schedule_scratch(schedule, count * size).base;
    if (!table)
        fatal("no memory is left for a collective of %d ranks", schedule->shape.size);
    return table;
}

Blocks schedule_shares(Schedule *schedule, Buffer whole, uint64_t unit, int parts)
{
    uint64_t share = share_length(whole.length, unit, parts);
    Buffer *table = schedule_table(schedule, parts, sizeof *table);
    for (int index = 0; index < parts; index++)
        table[index] = buffer_part(whole, index * share, share);
    return (Blocks){.each = table};
}

static void add(Schedule *schedule, Step step)
{
    if (UNLIKELY(schedule->count == schedule->capacity)) {
        schedule->capacity = larger(8, 2 * schedule->capacity);
        schedule->steps = reallocate(schedule->steps, schedule->capacity, sizeof step);
    }
    schedule->steps[schedule->count++] = step;
}

static void add_message(Schedule *schedule, Step step)
{
    add(schedule, step);
    schedule->most_started = larger(schedule->most_started, ++schedule->started);
}

void schedule_send(Schedule *schedule, int peer, Buffer from)
{
    add_message(schedule, (Step){.kind = STEP_SEND, .peer = peer, .from = from});
}

void schedule_receive(Schedule *schedule, int peer, Buffer to)
{
    add_message(schedule, (Step){.kind = STEP_RECEIVE, .peer = peer, .to = to});
}

void schedule_wait(Schedule *schedule)
{
    if (schedule->started)
        add(schedule, (Step){.kind = STEP_WAIT});
    schedule->started = 0;
}

void schedule_swap(Schedule *schedule, int destination, Buffer from, int source, Buffer to)
{
    schedule_send(schedule, destination, from);
    schedule_receive(schedule, source, to);
    schedule_wait(schedule);
}

static bool adjoin(Buffer first, Buffer second)
{
    return !first.layout && !second.layout &&
           (uintptr_t)first.base + first.length == (uintptr_t)second.base;
}

/* Algorithms copy block by block, and blocks mostly lie in a row. */
static bool extend_copy(Step *last, Buffer to, Buffer from)
{
    if (last->kind != STEP_COPY || last->to.length != last->from.length || !adjoin(last->to, to) ||
        !adjoin(last->from, from))
        return false;
    last->to.length += to.length;
    last->from.length += from.length;
    return true;
}

void schedule_copy(Schedule *schedule, Buffer to, Buffer from)
{
    if (!from.length || (to.base == from.base && to.layout == from.layout))
        return;
    if (!schedule->count || !extend_copy(&schedule->steps[schedule->count - 1], to, from))
        add(schedule, (Step){.kind = STEP_COPY, .to = to, .from = from});
}

void schedule_reduce(Schedule *schedule, Buffer to, Buffer left, Buffer right)
{
    if (to.length)
        add(schedule, (Step){.kind = STEP_REDUCE, .to = to, .from = left, .right = right.base});
}

CollResult step_compute(const Step *step, const Reducer *reducer)
{
    if (step->kind == STEP_REDUCE) {
        reducer_apply(reducer, step->to.base, step->from.base, step->right, step->to.length);
        return COLL_OK;
    }
    buffer_copy(step->to, step->from, smaller(step->to.length, step->from.length));
    return step->from.length > step->to.length ? COLL_TRUNCATED : COLL_OK;
}
