/* Boils all ranks' schedules down to actions. The nth send from one rank to another meets the nth
 * receive, so sorting both by their ranks and then their order lines them up.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "simulator.h"

enum { MOST_MESSAGES = 1 << 23 };

/* One end of a message. */
typedef struct {
    int source, destination;
    size_t action;
} End;

typedef struct {
    End *ends;
    size_t count, capacity;
} Ends;

typedef struct {
    Script script;
    size_t count, capacity;
    Ends sends, receives;
} Draft;

static void add_end(Ends *list, End end)
{
    if (list->count == MOST_MESSAGES)
        fatal("the collective takes more than %d messages; try fewer ranks", MOST_MESSAGES);
    if (list->count == list->capacity)
        list->ends = reallocate(list->ends, list->capacity = 2 * list->count + 64, sizeof end);
    list->ends[list->count++] = end;
}

static void add_step(Draft *draft, int rank, const Step *step)
{
    Script *script = &draft->script;
    Action action = {step->kind,
                     .length = (step->kind == STEP_SEND ? step->from : step->to).length};
    if (step->kind == STEP_SEND) {
        add_end(&draft->sends, (End){rank, step->peer, draft->count});
    } else if (step->kind == STEP_RECEIVE) {
        add_end(&draft->receives, (End){step->peer, rank, draft->count});
    } else if (step->kind != STEP_WAIT) {
        action.kind = STEP_COPY;
        if (draft->count > script->starts[rank] &&
            script->actions[draft->count - 1].kind == STEP_COPY) {
            script->actions[draft->count - 1].length += action.length;
            return;
        }
    }
    if (draft->count == draft->capacity)
        script->actions =
            reallocate(script->actions, draft->capacity = 2 * draft->count + 64, sizeof action);
    script->actions[draft->count++] = action;
}

static int compare_ends(const void *left, const void *right)
{
    const End *first = left, *second = right;
    if (first->source != second->source)
        return first->source - second->source;
    if (first->destination != second->destination)
        return first->destination - second->destination;
    return first->action < second->action ? -1 : 1;
}

static void join_ends(Draft *draft)
{
    Script *script = &draft->script;
    size_t count = script->message_count = draft->sends.count;
    if (draft->receives.count != count)
        fatal("there are %zu sends and %zu receives", count, draft->receives.count);
    if (!count)
        return;
    qsort(draft->sends.ends, count, sizeof(End), compare_ends);
    qsort(draft->receives.ends, count, sizeof(End), compare_ends);
    script->messages = allocate(count * sizeof *script->messages);
    for (size_t index = 0; index < count; index++) {
        End send = draft->sends.ends[index], receive = draft->receives.ends[index];
        Action *out = &script->actions[send.action], *in = &script->actions[receive.action];
        if (send.source != receive.source || send.destination != receive.destination ||
            out->length != in->length)
            fatal("no receive matches %" PRIu64 " bytes from rank %d to rank %d", out->length,
                  send.source, send.destination);
        out->message = in->message = (int)index;
        script->messages[index] = (Letter){send.source, send.destination, out->length};
    }
}

/* `met_by` has for each rank one more than the last rank that was found to talk to it. */
static int count_partners(const Scenario *scenario, const Schedule *schedule, int *met_by)
{
    int rank = schedule->shape.rank, count = 0;
    for (const Step *step = schedule->steps; step < schedule->steps + schedule->count; step++)
        if ((step->kind == STEP_SEND || step->kind == STEP_RECEIVE) &&
            step->peer / scenario->host_size != rank / scenario->host_size) {
            count += met_by[step->peer] != rank + 1;
            met_by[step->peer] = rank + 1;
        }
    return count;
}

Script script_make(const Scenario *scenario)
{
    Draft draft = {.script.starts = allocate_zeroed(scenario->size + 1, sizeof(size_t))};
    int *met_by = allocate_zeroed(scenario->size, sizeof *met_by);
    Schedule schedule = {};
    for (int rank = 0; rank < scenario->size; rank++) {
        scenario_build(scenario, rank, &schedule);
        for (size_t index = 0; index < schedule.count; index++)
            add_step(&draft, rank, &schedule.steps[index]);
        draft.script.starts[rank + 1] = draft.count;
        draft.script.most_partners =
            (int)larger(draft.script.most_partners, count_partners(scenario, &schedule, met_by));
    }
    schedule_destroy(&schedule);
    join_ends(&draft);
    free(met_by);
    free(draft.sends.ends);
    free(draft.receives.ends);
    return draft.script;
}

void script_free(Script *script)
{
    free(script->actions);
    free(script->starts);
    free(script->messages);
}
