/* Runs collectives: a plan holds a schedule or a meeting, and advances it without ever waiting.
 *
 * A blocking call advances its plan while it waits, and a started one is a task of the core. The
 * messages of a schedule carry a tag of their own, so any number run side by side. Meetings take
 * turns, which is safe because all members start them in one order; persistent plans have no such
 * order, and so always use messages.
 */
#include <stdlib.h>

#include "base/fatal.h"
#include "coll/algorithms.h"
#include "coll/team.h"

/* Freed plans are kept with their arrays, so that a short collective allocates nothing. */
enum { MOST_SPARE_PLANS = 8, MOST_SPARE_STEPS = 1024 };

typedef struct {
    Operation operation;
    const Step *step;
} Flight;

struct Plan {
    Task task;
    List queue; /* in the area, if it meets */
    Team *team;
    Collective collective; /* of which a schedule needs only the kind and the reducer */
    Reducer reducer;
    CollResult result;
    void (*on_end)(void *context);
    void *context;

    MeetingStyle style;
    bool begun;
    Meeting meeting;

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

static Plan *plan_take(Team *team, const Collective *collective)
{
    Plan *plan = spare_count ? spare_plans[--spare_count] : allocate_zeroed(1, sizeof *plan);
    plan->team = team;
    plan->collective = *collective;
    if (collective->reducer) {
        plan->reducer = *collective->reducer;
        plan->collective.reducer = &plan->reducer;
    }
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

/* Returns false, with the plan given back, for lack of memory. */
static bool build_schedule(Plan *plan, int flags)
{
    Team *team = plan->team;
    Schedule *schedule = &plan->schedule;
    /* Started plans are numbered apart: some programs start one on either side of a barrier. */
    plan->tag = flags & CORE_UNATTENDED ? (Tag){.high = team->context + 2, .low = team->started++}
                                        : (Tag){.high = team->context + 1, .low = team->sequence++};
    plan->flags = flags;
    schedule->shape = *team_shape(team);
    (schedule->shape.remote_size ? between_sides : schedule_collective)(schedule,
                                                                        &plan->collective);
    if (schedule->out_of_memory) {
        plan_give_back(plan);
        return false;
    }
    if (plan->capacity < schedule->most_started) {
        plan->capacity = schedule->most_started;
        plan->flights = reallocate(plan->flights, plan->capacity, sizeof(Flight));
    }
    return true;
}

static void rewind_plan(Plan *plan)
{
    plan->result = COLL_OK;
    plan->next = plan->started = plan->ended = 0;
    plan->begun = false;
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

static bool all_have_landed(Plan *plan)
{
    for (; plan->ended < plan->started; plan->ended++) {
        const Flight *flight = &plan->flights[plan->ended];
        if (!operation_has_ended(&flight->operation))
            return false;
        if (flight->step->kind == STEP_RECEIVE)
            note_result(plan, judge_length(&plan->collective, flight->operation.envelope.length,
                                           flight->step->to.length));
    }
    plan->started = plan->ended = 0;
    return true;
}

/* A program's function runs only on the program's threads. */
static bool may_reduce(const Plan *plan)
{
    return !plan->collective.reducer || plan->reducer.kernel ||
           !core_is_helping(plan->team->endpoint);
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
            note_result(plan, step_compute(step, &plan->reducer));
    }
    return ADVANCE_ENDED;
}

static Advance advance_meeting(Plan *plan)
{
    Area *area = plan->team->area;
    if (area->plans.next != &plan->queue || !may_reduce(plan))
        return ADVANCE_STUCK;
    if (!plan->begun)
        meeting_begin(&plan->meeting, area, &plan->collective, plan->style);
    plan->begun = true;
    Advance advance = meeting_advance(&plan->meeting);
    if (advance == ADVANCE_ENDED) {
        plan->result = plan->meeting.result;
        list_remove(&plan->queue);
        area_change_drowsy(area, -1);
    }
    return advance;
}

static Advance advance_plan(Plan *plan)
{
    return plan->style == MEETING_NONE ? advance_schedule(plan) : advance_meeting(plan);
}

CollResult plan_run(Team *team, const Collective *collective)
{
    Plan *plan = plan_take(team, collective);
    if (!build_schedule(plan, 0))
        return COLL_NO_MEMORY;
    rewind_plan(plan);
    /* Each step waits afresh, so that a long collective is not taken for an idle one. */
    for (Advance advance = ADVANCE_MOVED; advance != ADVANCE_ENDED;)
        CORE_WAIT_UNTIL(team->endpoint, (advance = advance_schedule(plan)) != ADVANCE_STUCK);
    CollResult result = plan->result;
    plan_give_back(plan);
    return result;
}

static void visit_layouts(Buffer one, Buffer other, void (*visit)(Layout *layout))
{
    if (one.layout)
        visit(one.layout);
    if (other.layout)
        visit(other.layout);
}

static void visit_all_layouts(const Plan *plan, void (*visit)(Layout *layout))
{
    if (plan->style != MEETING_NONE)
        visit_layouts(plan->collective.send.first, plan->collective.receive.first, visit);
    for (size_t index = 0; index < plan->schedule.count; index++)
        visit_layouts(plan->schedule.steps[index].to, plan->schedule.steps[index].from, visit);
}

Plan *plan_create(Team *team, const Collective *collective, bool persistent)
{
    Plan *plan = plan_take(team, collective);
    plan->style = persistent ? MEETING_NONE : team_style(team, collective);
    if (plan->style == MEETING_NONE && !build_schedule(plan, CORE_UNATTENDED))
        return NULL;
    visit_all_layouts(plan, layout_retain);
    return plan;
}

static bool advance_task(Task *task)
{
    Plan *plan = CONTAINER_OF(task, Plan, task);
    Advance advance = advance_plan(plan);
    if (advance == ADVANCE_ENDED) {
        core_stop_task(plan->team->endpoint, task);
        plan->on_end(plan->context);
    }
    return advance != ADVANCE_STUCK;
}

bool plan_start(Plan *plan, void (*on_end)(void *context), void *context)
{
    rewind_plan(plan);
    if (plan->style != MEETING_NONE) {
        list_append(&plan->team->area->plans, &plan->queue);
        area_change_drowsy(plan->team->area, 1); /* whoever waits for it may sleep at any time */
    }
    if (advance_plan(plan) == ADVANCE_ENDED)
        return true;
    plan->on_end = on_end;
    plan->context = context;
    plan->task.advance = advance_task;
    core_start_task(plan->team->endpoint, &plan->task);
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
    visit_all_layouts(plan, layout_release);
    plan_give_back(plan);
}
