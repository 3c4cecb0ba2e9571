/* Making and freeing windows, and learning about a rank when it is first addressed. */
#include "rma/window.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/fatal.h"
#include "rma/order.h"

/* What each rank tells all others as a window is made. */
typedef struct {
    uint64_t size;
    int64_t unit;
    uint64_t alignment; /* that it wants of a shared window */
    bool padded;
    HeapName board; /* from the first of each set of neighbours */
    bool can_use_atomics, may_expose;
} Greeting;

static bool is_neighbour(const WindowPlan *plan, int rank)
{
    if (plan->island_size && rank / plan->island_size != plan->rank / plan->island_size)
        return false;
    return rank == plan->rank ||
           core_peer_is_local(plan->endpoint, peer_map_at(&plan->members, rank));
}

static void find_neighbours(Window *window)
{
    int *ranks = allocate(window->plan.members.size * sizeof *ranks), count = 0;
    for (int rank = 0; rank < window->plan.members.size; rank++)
        if (is_neighbour(&window->plan, rank))
            ranks[count++] = rank;
    window->neighbours = reallocate(ranks, count, sizeof *ranks);
    window->neighbour_count = count;
}

Desk *window_desk(const Window *window, int rank)
{
    if (window_is_on_one_host(window))
        return &window->board[rank];
    const int *seat =
        bsearch(&rank, window->neighbours, window->neighbour_count, sizeof rank, compare_ints);
    return seat ? &window->board[seat - window->neighbours] : NULL;
}

static Greeting *exchange_greetings(Window *window)
{
    const WindowPlan *plan = &window->plan;
    Greeting *all = allocate_zeroed(plan->members.size, sizeof *all), *mine = &all[plan->rank];
    mine->size = plan->segment.size;
    mine->unit = plan->segment.unit;
    mine->alignment =
        plan->padded ? larger(plan->alignment, (uint64_t)getpagesize()) : plan->alignment;
    mine->padded = plan->padded;
    mine->can_use_atomics = guard_can_open();
    mine->may_expose = core_may_expose(plan->endpoint);
    if (window->neighbours[0] == plan->rank) {
        uint64_t size = window->neighbour_count * sizeof(Desk);
        window->allocated_board = heap_allocate_zeroed(size, alignof(Desk));
        mine->board = heap_name(window->allocated_board, size);
    }
    coll_allgather(plan->team, buffer_of_bytes(mine, sizeof *mine),
                   blocks_of_bytes(all, sizeof *all));
    return all;
}

/* The first rank allocates for all. Its pages are untouched, so each lands near its first user. */
static RmaResult share_memory(Window *window, const Greeting *greetings, HeapName *name)
{
    WindowPlan *plan = &window->plan;
    uint64_t total = 0, offset = 0, alignment = 1;
    for (int rank = 0; rank < plan->members.size; rank++) {
        const Greeting *greeting = &greetings[rank];
        uint64_t start = greeting->padded ? ROUND_UP(total, greeting->alignment) : total;
        if (rank == plan->rank)
            offset = start;
        alignment = larger(alignment, greeting->alignment);
        total = start + greeting->size;
        if (start > INT64_MAX || total > INT64_MAX)
            return RMA_NO_MEMORY;
    }
    if (plan->rank == 0) {
        window->allocated_memory = heap_allocate_zeroed(total, alignment);
        *name = heap_name(window->allocated_memory, total);
    }
    coll_bcast(plan->team, buffer_of_bytes(name, sizeof *name), 0);
    if (!heap_name_is_set(name))
        return RMA_NO_MEMORY;
    name->offset += offset;
    plan->segment.base = window_is_on_one_host(window) ? heap_map(name) : NULL;
    if (!plan->segment.base)
        return RMA_CANNOT_SHARE;
    window->shared_name = *name;
    return RMA_OK;
}

static RmaResult provide_memory(Window *window, const Greeting *greetings, HeapName *name)
{
    Segment *segment = &window->plan.segment;
    if (window->plan.flavour == WINDOW_SHARED)
        return share_memory(window, greetings, name);
    if (window->plan.flavour == WINDOW_ALLOCATED) {
        segment->base = heap_allocate_zeroed(segment->size, window->plan.alignment);
        window->allocated_memory = segment->base;
        if (!segment->base)
            return RMA_NO_MEMORY;
    }
    *name = heap_name(segment->base, segment->size);
    return RMA_OK;
}

static RmaResult take_seat(Window *window, const Greeting *greetings, const HeapName *name)
{
    const HeapName *board = &greetings[window->neighbours[0]].board;
    window->board = (Desk *)heap_map(board);
    if (!window->board)
        return heap_name_is_set(board) ? RMA_CANNOT_SHARE : RMA_NO_MEMORY;
    window->board_name = *board;
    Desk *desk = window->desk = window_desk(window, window->plan.rank);
    desk->segment = window->plan.segment;
    desk->address = desk;
    desk->name = *name;
    desk_note_memory(desk, desk->segment.base, desk->segment.size);
    bool atomics = window->neighbour_count > 1 &&
                   (heap_name_is_set(name) || window->plan.flavour == WINDOW_DYNAMIC);
    for (int seat = 0; seat < window->neighbour_count; seat++)
        atomics &= greetings[window->neighbours[seat]].can_use_atomics;
    guard_init(&desk->guard, atomics);
    return RMA_OK;
}

static void keep_segments(Window *window, const Greeting *greetings)
{
    window->segments = allocate(window->plan.members.size * sizeof *window->segments);
    for (int rank = 0; rank < window->plan.members.size; rank++)
        window->segments[rank] = (Segment){NULL, greetings[rank].size, greetings[rank].unit};
}

static void exchange_keys(Window *window, const Greeting *greetings, bool is_reachable)
{
    const WindowPlan *plan = &window->plan;
    bool any = false;
    for (int rank = 0; rank < plan->members.size; rank++)
        any |= greetings[rank].may_expose;
    if (!any || plan->flavour == WINDOW_DYNAMIC || window_is_on_one_host(window))
        return;
    window->keys = allocate(plan->members.size * sizeof *window->keys);
    NetKey *mine = &window->keys[plan->rank];
    window->exposure = core_expose(plan->endpoint, plan->segment.base,
                                   is_reachable ? plan->segment.size : 0, mine);
    coll_allgather(plan->team, buffer_of_bytes(mine, sizeof *mine),
                   blocks_of_bytes(window->keys, sizeof *mine));
}

/* Ranks on other hosts cannot help themselves to this rank's memory in a passive epoch. */
static void offer_service(Window *window)
{
    if (window->plan.no_locks || window->plan.members.size == 1)
        return;
    if (window_is_on_one_host(window))
        serve_on_demand(window);
    else
        serve_unattended(window);
}

static void target_destroy(Target *target)
{
    heap_unmap(&target->mapped);
    region_view_free(target->view);
    if (target->shape_sent)
        layout_release(target->shape_sent);
    if (target->shape_received)
        layout_release(target->shape_received);
    free(target->shape_text);
    free(target);
}

static void window_destroy(Window *window)
{
    serve_remove_window(window);
    core_conceal(window->plan.endpoint, window->exposure);
    for (int rank = 0; rank < window->plan.members.size; rank++)
        if (window->targets[rank])
            target_destroy(window->targets[rank]);
    heap_unmap(&window->board_name);
    heap_unmap(&window->shared_name);
    heap_free(window->allocated_board);
    heap_free(window->allocated_memory);
    heap_free(window->regions.table);
    free(window->neighbours);
    free(window->segments);
    free(window->keys);
    free(window->targets);
    free(window);
}

static RmaResult try_create(const WindowPlan *plan, Window **made)
{
    Window *window = allocate_zeroed(1, sizeof *window);
    window->plan = *plan;
    window->targets = allocate_zeroed(plan->members.size, sizeof *window->targets);
    list_init(&window->busy_targets);
    list_init(&window->proxies);
    list_init(&window->transfers);
    find_neighbours(window);
    serve_add_window(window);

    Greeting *greetings = exchange_greetings(window);
    HeapName name = {};
    int64_t result = provide_memory(window, greetings, &name);
    if (!result)
        result = take_seat(window, greetings, &name);
    if (!window_is_on_one_host(window))
        keep_segments(window, greetings);
    exchange_keys(window, greetings, !result && !desk_is_on_device(window->desk));
    if (!result)
        offer_service(window);
    free(greetings);

    /* This also keeps every rank from reading a desk before it is filled in. */
    Buffer verdict = buffer_of_bytes(&result, sizeof result);
    coll_allreduce(plan->team, verdict, verdict, &coll_max_int64);
    if (result)
        window_destroy(window);
    else
        *made = window;
    return (RmaResult)result;
}

RmaResult window_create(const WindowPlan *plan, Window **made)
{
    RmaResult result = try_create(plan, made);
    if (result != RMA_CANNOT_SHARE || plan->flavour == WINDOW_SHARED)
        return result;
    /* Some rank could not map its host's board, so all go without neighbours. */
    WindowPlan apart = *plan;
    apart.island_size = 1;
    return try_create(&apart, made);
}

RmaResult window_free(Window *window)
{
    /* Reading an errand takes a look at the board, which is gone after the barrier. */
    for (int seat = 0; seat < window->neighbour_count; seat++) {
        Target *target = window->targets[window->neighbours[seat]];
        if (target && target->has_missed)
            orders_mark_unconfirmed(window, target);
    }
    RmaResult result = orders_finish(window, NULL, ORDERS_CONFIRMED);
    coll_barrier(window->plan.team);
    CORE_WAIT_UNTIL(window->plan.endpoint, !window->bulks_served);
    window_destroy(window);
    return result;
}

Segment window_bounds(Window *window, int rank)
{
    const Desk *desk = window_desk(window, rank);
    Segment segment = desk ? desk->segment : window->segments[rank];
    return (Segment){NULL, segment.size, segment.unit};
}

Target *window_add_target(Window *window, int rank)
{
    Target *target = window->targets[rank] = allocate_zeroed(1, sizeof *target);
    target->peer = window_peer(window, rank);
    list_init(&target->transfers);
    list_init(&target->busy);
    Desk *desk = target->desk = window_desk(window, rank);
    target->segment = desk ? desk->segment : window->segments[rank];
    if (!desk) {
        target->key = window->keys && window->keys[rank].address ? &window->keys[rank] : NULL;
        return target;
    }
    target->seat = (int)(desk - window->board);
    target->memory = desk == window->desk ? desk->segment.base : heap_map(&desk->name);
    if (target->memory && desk != window->desk)
        target->mapped = desk->name;
    return target;
}

Segment window_segment(Window *window, int rank)
{
    const Target *target = window_target(window, rank);
    Segment segment = target->segment;
    /* Among adjacent segments even an empty one has a place, from which programs find others. */
    segment.base = window->plan.padded && !segment.size ? NULL : target->memory;
    segment.size = segment.base ? segment.size : 0;
    return segment;
}
