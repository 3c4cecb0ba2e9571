/* Records steps, and owns the memory that they work in. */
#include "coll/schedule.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "base/uncached.h"
#include "coll/kernel_device.h"
#include "layout/device.h"

struct Scratch {
    Scratch *next;
    uint64_t length;
    Gpu *gpu;     /* or NULL, */
    void *memory; /* and then this is `bytes` */
    alignas(max_align_t) char bytes[];
};

static void move_first(Scratch **to, Scratch **from)
{
    Scratch *scratch = *from;
    *from = scratch->next;
    scratch->next = *to;
    *to = scratch;
}

void schedule_recycle(Schedule *schedule, ScratchMark mark)
{
    while (schedule->scratch != mark.scratch)
        move_first(&schedule->recycled, &schedule->scratch);
    schedule->own_used = mark.own_used;
}

void schedule_clear(Schedule *schedule)
{
    schedule_recycle(schedule, (ScratchMark){});
    while (schedule->recycled) {
        Scratch *scratch = schedule->recycled;
        schedule->recycled = scratch->next;
        if (scratch->gpu)
            gpu_give_back(scratch->gpu, scratch->memory, scratch->length);
        free(scratch);
    }
    while (schedule->layout_count)
        layout_release(schedule->layouts[--schedule->layout_count]);
    schedule->count = schedule->started = schedule->most_started = 0;
    schedule->out_of_memory = schedule->relays = false;
    schedule->gpu = NULL;
}

void schedule_destroy(Schedule *schedule)
{
    schedule_clear(schedule);
    free(schedule->steps);
    free(schedule->layouts);
}

static Scratch *make_scratch(Gpu *gpu, uint64_t length)
{
    Scratch *scratch = length < INT64_MAX ? malloc(sizeof *scratch + (gpu ? 0 : length)) : NULL;
    if (!scratch)
        return NULL;
    *scratch = (Scratch){NULL, length, gpu, gpu ? gpu_take(gpu, length) : scratch->bytes};
    if (scratch->memory)
        return scratch;
    free(scratch);
    return NULL;
}

static Buffer take_scratch(Schedule *schedule, Gpu *gpu, uint64_t length)
{
    if (length <= (gpu ? 0 : SCHEDULE_OWN_SCRATCH - schedule->own_used)) {
        char *bytes = schedule->own + schedule->own_used;
        schedule->own_used += ROUND_UP(length, alignof(max_align_t));
        return buffer_of_bytes(bytes, length);
    }
    Scratch **link = &schedule->recycled;
    while (*link && ((*link)->length < length || (*link)->gpu != gpu))
        link = &(*link)->next;
    if (!*link && !(*link = make_scratch(gpu, length))) {
        schedule->out_of_memory = true;
        return buffer_of_bytes(NULL, length);
    }
    move_first(&schedule->scratch, link);
    return buffer_of_bytes(schedule->scratch->memory, length);
}

Buffer schedule_scratch(Schedule *schedule, uint64_t length)
{
    return take_scratch(schedule, schedule->gpu, length);
}

void *schedule_table(Schedule *schedule, int count, size_t size)
{
    void *table = take_scratch(schedule, NULL, count * size).base;
    if (!table)
        fatal("no memory is left for a collective of %d ranks", schedule->shape.size);
    return table;
}

/* Steps mostly repeat one of the last two layouts, and those are not listed again. */
NOINLINE static void keep(Schedule *schedule, Layout *layout)
{
    for (size_t back = 1; back <= smaller(2, schedule->layout_count); back++)
        if (schedule->layouts[schedule->layout_count - back] == layout)
            return;
    if (schedule->layout_count == schedule->layout_capacity) {
        schedule->layout_capacity = larger(4, 2 * schedule->layout_capacity);
        schedule->layouts =
            reallocate(schedule->layouts, schedule->layout_capacity, sizeof(Layout *));
    }
    layout_retain(schedule->layouts[schedule->layout_count++] = layout);
}

/* Takes over a layout that was just made, or could not be. */
static Layout *adopt(Schedule *schedule, Layout *layout)
{
    schedule->out_of_memory |= !layout;
    if (layout) {
        keep(schedule, layout);
        layout_release(layout);
    }
    return layout;
}

Buffer schedule_part(Schedule *schedule, Buffer whole, uint64_t offset, uint64_t length)
{
    Layout *layout = whole.layout;
    if (!layout)
        return buffer_part(whole, offset, length);
    length = smaller(length, whole.length - smaller(offset, whole.length));
    if (!length)
        return (Buffer){};
    if (offset % layout->size)
        return (Buffer){whole.base, adopt(schedule, layout_slice(layout, offset, length)), length};
    uintptr_t skipped = offset / layout->size * (uintptr_t)layout->extent;
    return (Buffer){(void *)((uintptr_t)whole.base + skipped), layout, length};
}

Layout *schedule_column(Schedule *schedule, uint64_t length, int columns)
{
    if (!length || columns == 1)
        return NULL;
    LayoutBuilder builder = {};
    layout_add(&builder, 0, length, NULL);
    return adopt(schedule, layout_finish(&builder, (int64_t)length * columns));
}

Blocks schedule_cut(Schedule *schedule, Buffer whole, uint64_t length, int parts)
{
    Buffer *table = schedule_table(schedule, parts, sizeof *table);
    for (int index = 0; index < parts; index++)
        table[index] = schedule_part(schedule, whole, index * length, length);
    return (Blocks){.each = table};
}

static void add(Schedule *schedule, Step step)
{
    if (UNLIKELY(step.to.layout))
        keep(schedule, step.to.layout);
    if (UNLIKELY(step.from.layout))
        keep(schedule, step.from.layout);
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
    uintptr_t source = (uintptr_t)last->from.base, target = (uintptr_t)last->to.base;
    if (larger(source, target) - smaller(source, target) < last->from.length + from.length)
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

void schedule_fill(Schedule *schedule, Buffer to, Buffer from)
{
    if (LIKELY(from.length >= to.length))
        schedule_copy(schedule, to, from);
    else
        add(schedule, (Step){.kind = STEP_FILL, .to = to, .from = from});
}

void schedule_reduce(Schedule *schedule, Buffer to, Buffer left, Buffer right)
{
    if (to.length)
        add(schedule, (Step){.kind = STEP_REDUCE, .to = to, .from = left, .right = right.base});
}

void schedule_mark_on_device(Schedule *schedule)
{
    for (Step *step = schedule->steps; step < schedule->steps + schedule->count; step++) {
        if (step->to.length)
            step->to = buffer_on_device(step->to);
        if (step->from.length)
            step->from = buffer_on_device(step->from);
    }
}

COLD void buffer_zero_from(Buffer buffer, uint64_t offset)
{
    static const char zeros[256];
    for (; offset < buffer.length; offset += sizeof zeros)
        buffer_write(buffer, offset, zeros, smaller(sizeof zeros, buffer.length - offset));
}

void block_copy(Buffer to, Buffer from)
{
    uint64_t length = smaller(to.length, from.length);
    if (UNLIKELY(length >= CACHE_SHARE / 2) && !from.layout && to.base != from.base)
        buffer_write_uncached(to, 0, from.base, length);
    else
        buffer_copy(to, from, length);
}

CollResult step_compute(const Step *step, const Reducer *reducer)
{
    if (step->kind == STEP_REDUCE) {
        if (UNLIKELY(step->to.layout))
            reducer_apply_on_device(reducer, gpu_allocation(step->to.base).gpu, step->to.base,
                                    step->from.base, step->right, step->to.length);
        else
            reducer_apply(reducer, step->to.base, step->from.base, step->right, step->to.length);
        return COLL_OK;
    }
    if (reducer)
        buffer_copy(step->to, step->from, smaller(step->to.length, step->from.length));
    else
        block_copy(step->to, step->from);
    if (UNLIKELY(step->kind == STEP_FILL))
        buffer_zero_from(step->to, step->from.length);
    return step->from.length > step->to.length ? COLL_TRUNCATED : COLL_OK;
}
