/* The search: depth first over choices, each run starting afresh and replaying the last one's.
 *
 * A run is abandoned where an earlier one had the same histories with as many deviations to spare.
 */
#include "models/checker/search.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "base/compiler.h"
#include "base/hash.h"

enum { STACK = 1 << 16, MOST_EVENTS = 4096, STATES = 1 << 26 };

typedef enum { READY, WAITING, DOZING, ENDED } State;

typedef struct {
    const char *function;
    int line;
} Site;

static struct {
    ucontext_t context;
    State state;
    bool alone;
    uint64_t events;
    Site site;
    void *local;
    char stack[STACK];
} threads[THREADS];

static struct {
    int thread;
    Site site;
    const char *what;
    uint64_t value;
} events[MOST_EVENTS];

static struct {
    int taken, count;
} choices[MOST_EVENTS];

static const Model *model;
static Need omitted;
static const char *fault;
static bool any_has_ended;
static int running, event_count, choices_made, choices_known, deviations_left;
static uint64_t history;
static void *no_local, **local = &no_local;

/* A hash of a state, with the deviations that were left in its low byte. */
static uint64_t *visited, visited_count, visited_room;

int model_thread(void)
{
    return running;
}

void model_keep_for_each_thread(void **variable)
{
    local = variable;
}

bool search_is_thread_local(const void *address)
{
    return address == local;
}

[[noreturn]] static void end_run(void)
{
    running = 0;
    setcontext(&threads[0].context);
    abort();
}

void model_fail(const char *why)
{
    fault = why;
    end_run();
}

static int choose(int count)
{
    if (count < 2)
        return 0;
    CHECK_MODEL(choices_made < MOST_EVENTS);
    if (choices_made == choices_known) {
        choices[choices_known].taken = 0;
        choices[choices_known++].count = count;
    }
    return choices[choices_made++].taken;
}

int model_choose(int count)
{
    int choice = choose(count);
    search_record("chooses", (uint64_t)choice, (uint64_t)choice);
    return choice;
}

int search_deviate(int count)
{
    if (!deviations_left || !running || threads[running].alone)
        return 0;
    int choice = choose(count);
    deviations_left -= choice && deviations_left != UNBOUNDED;
    return choice;
}

uint64_t search_next_event(void)
{
    return threads[running].events * THREADS + (uint64_t)running + 1;
}

void search_record(const char *what, uint64_t value, uint64_t identity)
{
    if (event_count == MOST_EVENTS)
        model_fail("the run does not end");
    events[event_count].thread = running;
    events[event_count].site = threads[running].site;
    events[event_count].what = what;
    events[event_count++].value = value;
    history += hash_combine(search_next_event(), identity);
    threads[running].events++;
}

static uint64_t *place_of(uint64_t *table, uint64_t room, uint64_t state)
{
    uint64_t index = state >> 8;
    while (table[index % room] && (table[index % room] ^ state) >> 8)
        index++;
    return &table[index % room];
}

static void make_room(uint64_t room)
{
    uint64_t *table = room <= STATES ? calloc(room, sizeof *table) : NULL;
    if (!table) {
        fprintf(stderr, "%s has too many states\n", model->name);
        exit(EXIT_FAILURE);
    }
    for (uint64_t index = 0; index < visited_room; index++)
        if (visited[index])
            *place_of(table, room, visited[index]) = visited[index];
    free(visited);
    visited = table;
    visited_room = room;
}

static void abandon_if_visited(void)
{
    if (choices_made < choices_known)
        return;
    if (2 * visited_count >= visited_room)
        make_room(larger(2 * visited_room, 1024));
    uint64_t who = deviations_left == UNBOUNDED ? 0 : (uint64_t)running;
    uint64_t state = hash_combine(history, who) << 8 | (uint64_t)deviations_left;
    uint64_t *place = place_of(visited, visited_room, state);
    if (*place >= state)
        end_run();
    visited_count += !*place;
    *place = state;
}

static int list_others(int *others)
{
    int count = 0;
    for (int thread = 1; thread < THREADS; thread++)
        if (thread != running && threads[thread].state != ENDED &&
            (threads[thread].state == READY || memory_has_news(thread)))
            others[count++] = thread;
    return count;
}

static void switch_to(int thread)
{
    int previous = running;
    running = thread;
    threads[previous].local = *local;
    *local = threads[thread].local;
    if (thread != previous)
        swapcontext(&threads[previous].context, &threads[thread].context);
}

void search_preempt(void)
{
    if (!running || threads[running].alone)
        return;
    abandon_if_visited();
    int candidates[THREADS] = {running};
    switch_to(candidates[search_deviate(1 + list_others(candidates + 1))]);
}

/* For a thread that cannot go on. */
static void pass_on(void)
{
    int others[THREADS], count = list_others(others);
    bool all_ended = true;
    for (int thread = 1; thread < THREADS && !count; thread++) {
        all_ended &= threads[thread].state == ENDED;
        if (threads[thread].state == DOZING)
            others[count++] = thread;
    }
    if (count) {
        switch_to(others[choose(count)]);
        return;
    }
    if (!all_ended)
        model_fail("a thread waits for ever");
    running = 0;
    any_has_ended = true;
    memory_join_threads();
    if (model->conclude)
        model->conclude();
    end_run();
}

static bool wait_as(State state)
{
    search_record("waits", 0, 0);
    threads[running].state = state;
    if (!memory_has_news(running))
        pass_on();
    threads[running].state = READY;
    bool has_news = memory_has_news(running);
    memory_take_news();
    return has_news;
}

void model_wait(void)
{
    wait_as(WAITING);
}

bool model_wait_or_time_out(void)
{
    return wait_as(DOZING);
}

void model_run_alone(bool alone)
{
    if (alone)
        search_preempt();
    threads[running].alone = alone;
}

static bool omits(unsigned what, const char *function)
{
    return omitted.what == what && !strcmp(omitted.function, function);
}

int model_order(int order, const char *function, int line)
{
    threads[running].site = (Site){function, line};
    bool acquires = order != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE;
    bool releases = order != __ATOMIC_RELAXED && order != __ATOMIC_ACQUIRE;
    if (omits(ITS_ACQUIRE, function))
        return releases ? __ATOMIC_RELEASE : __ATOMIC_RELAXED;
    if (omits(ITS_RELEASE, function))
        return acquires ? __ATOMIC_ACQUIRE : __ATOMIC_RELAXED;
    return omits(ITS_ORDER, function) ? __ATOMIC_RELAXED : order;
}

bool search_omits_store(void)
{
    return running && omits(ITS_STORE, threads[running].site.function);
}

bool model_keeps(const char *call)
{
    return !omits(ITS_CALL, call);
}

static void run_thread(void)
{
    search_record("starts", 0, 0);
    model->threads[running - 1]();
    search_record("ends", 0, 0);
    threads[running].state = ENDED;
    pass_on();
}

NOINLINE static void make_thread(ucontext_t *context, void *stack)
{
    if (!context->uc_stack.ss_sp)
        getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
    makecontext(context, run_thread, 0);
}

static void begin_run(int bound)
{
    history = 0;
    event_count = choices_made = 0;
    deviations_left = bound;
    for (int thread = 0; thread < THREADS; thread++) {
        threads[thread].events = 0;
        threads[thread].alone = false;
        threads[thread].site = (Site){"", 0};
        threads[thread].state = thread && model->threads[thread - 1] ? READY : ENDED;
        if (threads[thread].state == READY)
            make_thread(&threads[thread].context, threads[thread].stack);
    }
    memory_reset();
    model->prepare();
    memory_start_threads();
}

static void run_once(int bound)
{
    static bool has_begun;
    has_begun = false;
    getcontext(&threads[0].context);
    if (has_begun)
        return;
    has_begun = true;
    begin_run(bound);
    int first[THREADS];
    running = first[choose(list_others(first))];
    setcontext(&threads[running].context);
}

/* Stops at the first fault. */
static void search(Need need, int bound)
{
    omitted = need;
    fault = NULL;
    any_has_ended = false;
    choices_known = 0;
    visited_count = visited_room = 0;
    do {
        run_once(bound);
        while (choices_known &&
               ++choices[choices_known - 1].taken == choices[choices_known - 1].count)
            choices_known--;
    } while (choices_known && !fault);
    if (!fault && !any_has_ended)
        fault = "no run came to its end";
}

static void show_run(void)
{
    for (int index = 0; index < event_count; index++)
        printf("%*s%s:%d %s %#" PRIx64 "\n", 30 * events[index].thread, "",
               events[index].site.function, events[index].site.line, events[index].what,
               events[index].value);
    printf("%s: FAULT: %s\n", model->name, fault);
}

static bool check(bool thorough)
{
    static const char *const parts[] = {
        "", "the acquire in", "the release in", "the ordering in", "the store in", "the call of"};
    int bound = model->bounds[thorough];
    search((Need){}, bound);
    if (fault) {
        show_run();
        return false;
    }
    printf("%s: no fault in %" PRIu64 " states, ", model->name, visited_count);
    printf(bound == UNBOUNDED ? "which are all\n" : "with up to %d deviations\n", bound);
    bool all_needed = true;
    for (const Need *need = model->needs; need->what; need++) {
        search(*need, model->bounds[0]);
        printf("    without %s %s: %s\n", parts[need->what], need->function,
               fault ? fault : "NO FAULT, so the model does not cover it");
        all_needed &= fault != NULL;
    }
    return all_needed;
}

int main(int argc, char **argv)
{
    bool thorough = argc == 2 && !strcmp(argv[1], "--thorough"), passed = true;
    if (argc > 1 && !thorough) {
        fprintf(stderr, "Usage: %s [--thorough]\n", argv[0]);
        return 2;
    }
    setlinebuf(stdout);
    for (model = models; model->name; model++)
        passed &= check(thorough);
    return !passed;
}
