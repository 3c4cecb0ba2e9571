/* Runs collectives: a plan holds a schedule or a meeting, and advances it without ever waiting.
 *
 * A blocking call advances its plan while it waits. A started one is a task of the core only while
 * it can be polled to some purpose, so thousands may be pending at no cost to progress.
 *
 * The messages of a schedule carry a tag of their own, so any number run side by side. Plans that
 * may meet take turns in a queue, which is safe because all members start them in one order.
 * Persistent plans have no such order, and a program's own operation would hold up the queue while
 * the program computes; so these always use messages.
 */
#include <stdlib.h>

#include "base/fatal.h"
#include "coll/algorithms.h"
#include "coll/kernel_device.h"
#include "coll/team.h"

/* Freed plans are kept with their arrays, so that a short collective allocates nothing. */
enum { MOST_SPARE_PLANS = 8, MOST_SPARE_STEPS = 1024 };

typedef struct {
    Operation operation;
    const Step *step;
    Plan *plan;
} Flight;

typedef enum {
    STAGE_QUEUED,
    STAGE_SEARCHING, /* first in the queue, it runs an errand of the search for an area */
    STAGE_MEETING,   /* also first in the queue */
    STAGE_MESSAGES,
} Stage;

struct Plan {
    Task task;
    List queue;
    Team *team;
    Collective collective;
    Reducer reducer;
    Stage stage;
    CollResult result;
    void (*on_end)(void *context);
    void *context;
    Meeting meeting;

    const Collective *scheduled; /* of which only the kind and the reducer are still valid */
    Tag tag;
    int flags;
    size_t next;           /* step */
    size_t started, ended; /* flights since the last wait */
    Flight *flights;
    size_t capacity;
    Schedule schedule;
};

static Plan *spare_plans[MOST_SPARE_PLANS];
static int spare_count;

static Plan *plan_take(Team *team, Tag tag, int flags)
{
    Plan *plan = spare_count ? spare_plans[--spare_count] : allocate_zeroed(1, sizeof *plan);
    plan->team = team;
    plan->tag = tag;
    plan->flags = flags;
    return plan;
}

static void plan_give_back(Plan *plan)
{
    if (spare_count < MOST_SPARE_PLANS && plan->schedule.capacity <= MOST_SPARE_STEPS) {
        schedule_clear(&plan->schedule);
        spare_plans[spare_count++] = plan;
        return;
    }
    schedule_destroy(&plan->schedule);
    free(plan->flights);
    free(plan);
}

static void rewind_plan(Plan *plan)
{
    plan->result = COLL_OK;
    plan->next = plan->started = plan->ended = 0;
}

static void add_steps(Schedule *schedule, const Collective *collective)
{
    if (UNLIKELY(schedule->shape.remote_size))
        schedule_algorithm(schedule, collective, between_sides);
    else
        schedule_collective(schedule, collective);
}

static Buffer unmarked(Buffer buffer)
{
    return buffer.layout == device_bytes ? buffer_of_bytes(buffer.base, buffer.length) : buffer;
}

/* Has a long reduction, or alltoall in place, work in the GPU that holds its buffers, or adds no
 * steps and returns false. The messages are the same either way, so each member decides for itself.
 */
NOINLINE static bool add_steps_on_device(Schedule *schedule, const Collective *collective)
{
    Buffer send = collective->send.first, receive = collective->receive.first;
    if (send.length <= DEVICE_LENGTH)
        return false;
    if (collective->reducer)
        schedule->gpu = reducer_device(collective->reducer, send, receive);
    else if (collective->in_place && buffer_is_on_device(send))
        schedule->gpu = gpu_allocation(buffer_first_byte(send)).gpu;
    if (!schedule->gpu)
        return false;
    Collective plain = *collective;
    plain.send.first = unmarked(send);
    plain.receive.first = unmarked(receive);
    add_steps(schedule, &plain);
    if (schedule->out_of_memory) {
        schedule_clear(schedule);
        return false;
    }
    schedule_mark_on_device(schedule);
    return true;
}

/* For lack of memory, it leaves no steps and says so in the result. */
static void build_schedule(Plan *plan, const Collective *collective, const Track *track)
{
    Schedule *schedule = &plan->schedule;
    plan->scheduled = collective;
    rewind_plan(plan);
    schedule->shape = *team_shape(plan->team);
    schedule->shape.on_devices = track && track->area && area_is_on_devices(track->area);
    if (LIKELY(!collective->send.first.layout) || !add_steps_on_device(schedule, collective))
        add_steps(schedule, collective);
    if (UNLIKELY(schedule->out_of_memory)) {
        schedule_clear(schedule);
        plan->result = COLL_NO_MEMORY;
    }
    if (plan->capacity < schedule->most_started) {
        plan->capacity = schedule->most_started;
        plan->flights = reallocate(plan->flights, plan->capacity, sizeof(Flight));
    }
}

static void start_message(Plan *plan, const Step *step)
{
    const Team *team = plan->team;
    int remote_rank = step->peer - team->members.size;
    int peer = remote_rank < 0 ? peer_map_at(&team->members, step->peer)
                               : peer_map_at(&team->remote, remote_rank);
    if (step->kind == STEP_SEND && core_try_send(team->endpoint, peer, plan->tag, step->from))
        return;
    Flight *flight = &plan->flights[plan->started++];
    flight->step = step;
    if (step->kind == STEP_SEND)
        core_send(team->endpoint, &flight->operation, peer, plan->tag, step->from, plan->flags);
    else
        core_receive(team->endpoint, &flight->operation, (Pattern){plan->tag, EXACT_MASK, peer},
                     step->to, plan->flags);
}

static void note_result(Plan *plan, CollResult result)
{
    if (result != COLL_OK)
        plan->result = result;
}

/* What a short message leaves unwritten may be passed on, and must not show older data. */
COLD static void note_wrong_length(Plan *plan, Buffer place, uint64_t length)
{
    CollResult result = judge_length(plan->scheduled, length, place.length);
    if (result == COLL_OK && plan->schedule.relays)
        result = COLL_SHORT;
    if (result == COLL_SHORT)
        buffer_zero_from(place, length);
    note_result(plan, result);
}

static bool all_have_landed(Plan *plan)
{
    for (; plan->ended < plan->started; plan->ended++) {
        const Flight *flight = &plan->flights[plan->ended];
        if (!operation_has_ended(&flight->operation))
            return false;
        uint64_t length = flight->operation.envelope.length;
        if (flight->step->kind == STEP_RECEIVE && UNLIKELY(length != flight->step->to.length))
            note_wrong_length(plan, flight->step->to, length);
    }
    plan->started = plan->ended = 0;
    return true;
}

/* A program's function runs only on the program's threads. */
static bool may_reduce(const Plan *plan)
{
    return plan->scheduled->reducer->kernel || !core_is_helping(plan->team->endpoint);
}

static Advance advance_schedule(Plan *plan)
{
    size_t before = plan->next;
    for (; plan->next < plan->schedule.count; plan->next++) {
        const Step *step = &plan->schedule.steps[plan->next];
        if (step->kind == STEP_SEND || step->kind == STEP_RECEIVE)
            start_message(plan, step);
        else if (step->kind == STEP_WAIT ? !all_have_landed(plan)
                                         : step->kind == STEP_REDUCE && !may_reduce(plan))
            return plan->next == before ? ADVANCE_STUCK : ADVANCE_MOVED;
        else if (step->kind != STEP_WAIT)
            note_result(plan, step_compute(step, plan->scheduled->reducer));
    }
    return ADVANCE_ENDED;
}

COLD void plan_tell_awaited(const Plan *plan)
{
    const Team *team = plan->team;
    if (plan->stage == STAGE_QUEUED)
        plan = CONTAINER_OF(team->queue.next, Plan, queue);
    core_awaits_thing(team->endpoint, NULL, plan->tag.high);
    if (plan->stage == STAGE_MEETING)
        meeting_tell_awaited(&plan->meeting);
    for (size_t index = plan->ended; index < plan->started; index++)
        core_awaits_operation(team->endpoint, &plan->flights[index].operation);
}

CollResult plan_run(Team *team, const Collective *collective)
{
    Plan *plan = plan_take(team, (Tag){team->context + 1, team->blocking.tags++}, 0);
    plan->stage = STAGE_MESSAGES;
    build_schedule(plan, collective, &team->blocking);
    /* Each step waits afresh, so that a long collective is not taken for an idle one. */
    for (Advance advance = ADVANCE_MOVED; advance != ADVANCE_ENDED;)
        CORE_WAIT_FOR(team->endpoint, (advance = advance_schedule(plan)) != ADVANCE_STUCK,
                      plan_tell_awaited(plan));
    core_push(team->endpoint); /* others wait for its last sends, and the caller may compute now */
    CollResult result = plan->result;
    plan_give_back(plan);
    return result;
}

Plan *plan_create(Team *team, const Collective *collective, bool persistent)
{
    Plan *plan = plan_take(team, (Tag){team->context + 2, team->started.tags++}, CORE_UNATTENDED);
    const Reducer *reducer = collective->reducer;
    plan->collective = *collective;
    if (reducer) {
        plan->reducer = *reducer;
        plan->collective.reducer = &plan->reducer;
    }
    bool queues = !persistent && (!reducer || reducer->kernel) && team_may_meet(team, collective);
    plan->stage = queues ? STAGE_QUEUED : STAGE_MESSAGES;
    visit_layouts(collective, layout_retain);
    if (queues)
        return plan;
    build_schedule(plan, &plan->collective, NULL);
    if (LIKELY(plan->result == COLL_OK))
        return plan;
    plan_free(plan);
    return NULL;
}

static void leave_queue(Plan *plan)
{
    Team *team = plan->team;
    list_remove(&plan->queue);
    if (!list_is_empty(&team->queue))
        core_start_task(team->endpoint, &CONTAINER_OF(team->queue.next, Plan, queue)->task);
}

static void turn_to_messages(Plan *plan)
{
    plan->stage = STAGE_MESSAGES;
    leave_queue(plan);
    build_schedule(plan, &plan->collective, &plan->team->started);
}

/* Decides what the first plan in the queue does next. Errands share its tag. */
static void take_turn(Plan *plan)
{
    Track *track = &plan->team->started;
    const Collective *errand = track_next_errand(plan->team, track);
    MeetingStyle style = track_style(track, &plan->collective);
    if (UNLIKELY(plan->stage == STAGE_SEARCHING))
        schedule_clear(&plan->schedule);
    if (UNLIKELY(errand)) {
        plan->stage = STAGE_SEARCHING;
        build_schedule(plan, errand, NULL);
    } else if (style != MEETING_NONE) {
        plan->stage = STAGE_MEETING;
        meeting_begin(&plan->meeting, track->area, &plan->collective, style);
        area_change_drowsy(track->area, 1); /* whoever waits for it may sleep at any time */
    } else {
        turn_to_messages(plan);
    }
}

static Advance advance_meeting(Plan *plan)
{
    Advance advance = meeting_advance(&plan->meeting);
    if (advance != ADVANCE_ENDED)
        return advance;
    plan->result = plan->meeting.result;
    area_change_drowsy(plan->meeting.area, -1);
    if (!plan->meeting.needs_messages) {
        leave_queue(plan);
        return ADVANCE_ENDED;
    }
    turn_to_messages(plan);
    return advance_schedule(plan) == ADVANCE_ENDED ? ADVANCE_ENDED : ADVANCE_MOVED;
}

static Advance advance_plan(Plan *plan)
{
    bool turned = false;
    while (plan->stage == STAGE_QUEUED ||
           (UNLIKELY(plan->stage == STAGE_SEARCHING) && advance_schedule(plan) == ADVANCE_ENDED)) {
        take_turn(plan);
        turned = true;
    }
    if (UNLIKELY(plan->stage == STAGE_SEARCHING))
        return ADVANCE_MOVED;
    Advance advance = plan->stage == STAGE_MEETING ? advance_meeting(plan) : advance_schedule(plan);
    return advance == ADVANCE_STUCK && turned ? ADVANCE_MOVED : advance;
}

static void resume(Operation *operation)
{
    Plan *plan = CONTAINER_OF(operation, Flight, operation)->plan;
    core_start_task(plan->team->endpoint, &plan->task);
}

/* If a stuck plan waits for a message, has that message's end resume it. */
static bool rest_until_landing(Plan *plan)
{
    if (plan->stage == STAGE_MEETING || plan->schedule.steps[plan->next].kind != STEP_WAIT)
        return false;
    Flight *flight = &plan->flights[plan->ended];
    flight->plan = plan;
    flight->operation.on_end = resume;
    return true;
}

static bool advance_task(Task *task)
{
    Plan *plan = CONTAINER_OF(task, Plan, task);
    Endpoint *endpoint = plan->team->endpoint;
    Advance advance = advance_plan(plan);
    if (advance == ADVANCE_ENDED) {
        core_stop_task(endpoint, task);
        core_serve(endpoint, -1);
        plan->on_end(plan->context);
    } else if (rest_until_landing(plan)) {
        core_stop_task(endpoint, task);
    }
    return advance != ADVANCE_STUCK;
}

bool plan_start(Plan *plan, void (*on_end)(void *context), void *context)
{
    Team *team = plan->team;
    bool waits_for_turn = plan->stage == STAGE_QUEUED && !list_is_empty(&team->queue);
    rewind_plan(plan);
    if (plan->stage == STAGE_QUEUED)
        list_append(&team->queue, &plan->queue);
    if (!waits_for_turn && advance_plan(plan) == ADVANCE_ENDED)
        return true;
    plan->on_end = on_end;
    plan->context = context;
    plan->task.advance = advance_task;
    plan->task.needs_only_peers = true;
    core_serve(team->endpoint, 1);
    if (!waits_for_turn && !rest_until_landing(plan))
        core_start_task(team->endpoint, &plan->task);
    return false;
}

CollResult plan_result(const Plan *plan)
{
    return plan->result;
}

const Reducer *plan_reducer(const Plan *plan)
{
    return plan->collective.reducer;
}

void plan_free(Plan *plan)
{
    visit_layouts(&plan->collective, layout_release);
    plan_give_back(plan);
}
