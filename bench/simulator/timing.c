/* Plays a script through the model. Events happen in the order of their times, so a host's adapter
 * serves messages as they come. A long message leaves only after a handshake with its receive.
 */
#include <math.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "simulator.h"

/* Either a rank acts, or the head of a message reaches the adapter of its destination. */
typedef struct {
    double time;
    int rank, message; /* the other is -1 */
} Event;

/* Times that are not known yet are negative. */
typedef struct {
    double posted; /* of whichever end came first */
    double sent, arrived;
} Transit;

typedef struct {
    size_t next, oldest; /* the actions from `oldest` on may not have ended */
    double clock;
    double all_sent; /* when its sends so far have ended */
    bool blocked;
} Actor;

typedef struct {
    double free_out, free_in;
} Adapter;

typedef struct {
    const Scenario *scenario;
    const Script *script;
    Actor *actors;
    Transit *transits;
    Adapter *adapters;
    Event *heap; /* the soonest first */
    size_t event_count;
} Play;

static void push(Play *play, Event event)
{
    size_t at = play->event_count++;
    for (; at && play->heap[(at - 1) / 2].time > event.time; at = (at - 1) / 2)
        play->heap[at] = play->heap[(at - 1) / 2];
    play->heap[at] = event;
}

static Event pop(Play *play)
{
    Event *heap = play->heap, first = heap[0], last = heap[--play->event_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < play->event_count; at = child) {
        child += child + 1 < play->event_count && heap[child + 1].time < heap[child].time;
        if (heap[child].time >= last.time)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void wake(Play *play, int rank, double now)
{
    if (play->actors[rank].blocked)
        push(play, (Event){now, rank, -1});
    play->actors[rank].blocked = false;
}

static Adapter *adapter_of(const Play *play, int rank)
{
    return &play->adapters[rank / play->scenario->host_size];
}

static bool is_on_host(const Play *play, const Letter *letter)
{
    return adapter_of(play, letter->source) == adapter_of(play, letter->destination);
}

static const Path *path_of(const Play *play, const Letter *letter)
{
    return is_on_host(play, letter) ? &model.on_host : &model.network;
}

static double time_on_wire(const Letter *letter)
{
    return fmax(model.gap, (double)letter->length * model.wire_byte);
}

/* Between the ranks of a host, the receiver copies a message; so does the sender, if it is eager.
 */
static double time_to_copy(const Play *play, const Letter *letter)
{
    return is_on_host(play, letter) ? (double)letter->length * model.core_byte : 0;
}

static void depart(Play *play, int message, double now, double start)
{
    const Letter *letter = &play->script->messages[message];
    Transit *transit = &play->transits[message];
    bool eager = letter->length <= model.longest_eager;
    if (is_on_host(play, letter)) {
        transit->arrived = start + model.on_host.latency;
        transit->sent = eager ? start : transit->arrived + time_to_copy(play, letter);
        wake(play, letter->destination, now);
    } else {
        Adapter *adapter = adapter_of(play, letter->source);
        double leaves = fmax(start, adapter->free_out);
        adapter->free_out = leaves + time_on_wire(letter);
        transit->sent = eager ? start : adapter->free_out;
        push(play, (Event){leaves + model.network.latency, -1, message});
    }
    wake(play, letter->source, now);
}

static void arrive(Play *play, int message, double now)
{
    const Letter *letter = &play->script->messages[message];
    Adapter *adapter = adapter_of(play, letter->destination);
    double enters = fmax(now, adapter->free_in);
    adapter->free_in = enters + time_on_wire(letter);
    play->transits[message].arrived = enters + (double)letter->length * model.wire_byte;
    wake(play, letter->destination, now);
}

static void post(Play *play, Actor *actor, const Action *action)
{
    const Letter *letter = &play->script->messages[action->message];
    Transit *transit = &play->transits[action->message];
    const Path *path = path_of(play, letter);
    bool eager = letter->length <= model.longest_eager, sends = action->kind == STEP_SEND;
    double now = actor->clock;
    if (sends)
        actor->clock += path->overhead + (eager ? time_to_copy(play, letter) : 0);
    /* The offer has to reach the receiver, and its answer the sender. */
    double ready = actor->clock + (sends ? 2 : 1) * path->latency;
    if (eager && sends)
        depart(play, action->message, now, actor->clock);
    else if (!eager && transit->posted >= 0)
        depart(play, action->message, now, fmax(ready, transit->posted));
    transit->posted = ready;
}

static bool all_have_ended(const Play *play, Actor *actor)
{
    for (; actor->oldest < actor->next; actor->oldest++) {
        const Action *action = &play->script->actions[actor->oldest];
        if (action->kind != STEP_SEND && action->kind != STEP_RECEIVE)
            continue;
        const Letter *letter = &play->script->messages[action->message];
        const Transit *transit = &play->transits[action->message];
        double end = action->kind == STEP_SEND ? transit->sent : transit->arrived;
        if (end < 0)
            return false;
        if (action->kind == STEP_SEND)
            actor->all_sent = fmax(actor->all_sent, end);
        else
            actor->clock = fmax(actor->clock, end) + path_of(play, letter)->overhead +
                           time_to_copy(play, letter);
    }
    actor->clock = fmax(actor->clock, actor->all_sent);
    return true;
}

static void act(Play *play, int rank)
{
    Actor *actor = &play->actors[rank];
    if (actor->next == play->script->starts[rank + 1])
        return;
    const Action *action = &play->script->actions[actor->next];
    if (action->kind == STEP_COPY)
        actor->clock += (double)action->length * model.core_byte;
    else if (action->kind != STEP_WAIT)
        post(play, actor, action);
    else
        actor->blocked = !all_have_ended(play, actor);
    if (actor->blocked)
        return;
    actor->next++;
    push(play, (Event){actor->clock, rank, -1});
}

Exits timing_run(const Scenario *scenario, const Script *script, int late_rank, double delay)
{
    Play play = {
        scenario,
        script,
        .actors = allocate(scenario->size * sizeof(Actor)),
        .transits = allocate((script->message_count + 1) * sizeof(Transit)),
        .adapters = allocate_zeroed(scenario->host_count, sizeof(Adapter)),
        .heap = allocate((script->message_count + scenario->size) * sizeof(Event)),
    };
    for (size_t message = 0; message < script->message_count; message++)
        play.transits[message] = (Transit){-1, -1, -1};
    for (int rank = 0; rank < scenario->size; rank++) {
        double entry = rank == late_rank ? delay : 0;
        play.actors[rank] = (Actor){script->starts[rank], script->starts[rank], .clock = entry};
        push(&play, (Event){entry, rank, -1});
    }
    while (play.event_count) {
        Event event = pop(&play);
        if (event.rank < 0)
            arrive(&play, event.message, event.time);
        else
            act(&play, event.rank);
    }
    Exits exits = {INFINITY, 0};
    for (int rank = 0; rank < scenario->size; rank++) {
        const Actor *actor = &play.actors[rank];
        if (actor->blocked)
            fatal("rank %d waits for ever", rank);
        exits = (Exits){fmin(exits.first, actor->clock), fmax(exits.last, actor->clock)};
    }
    free(play.actors);
    free(play.transits);
    free(play.adapters);
    free(play.heap);
    return exits;
}
