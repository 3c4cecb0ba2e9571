/* Simulates one collective, checks it, and prints a line of figures. See docs/scaling.md. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"
#include "base/hash.h"
#include "simulator.h"

enum { MOST_HOSTS = 2048, MOST_HOST_SIZE = 256, MOST_RANKS = 1 << 15, MOST_LENGTH = 16 << 20 };
enum { BYTES_TRACED = 1000, REDUCTIONS_TRACED = 8, LATE_RANKS = 4 };

static const char *const names[] = {[COLL_BARRIER] = "barrier",
                                    [COLL_BCAST] = "bcast",
                                    [COLL_ALLTOALL] = "alltoall",
                                    [COLL_ALLREDUCE] = "allreduce"};

void scenario_build(const Scenario *scenario, int rank, Schedule *schedule)
{
    static const Reducer reducer = {.unit = sizeof(double), .commutative = true};
    Collective collective = {scenario->kind,
                             .send = blocks_of_bytes((void *)SEND_BASE, scenario->length),
                             .receive = blocks_of_bytes((void *)RECEIVE_BASE, scenario->length),
                             .reducer = scenario->kind == COLL_ALLREDUCE ? &reducer : NULL};
    schedule_clear(schedule);
    schedule->shape = (Shape){.rank = rank, .size = scenario->size, .hosts = scenario->hosts};
    schedule_collective(schedule, &collective);
    if (schedule->out_of_memory)
        fatal("no memory is left for the schedule of rank %d", rank);
}

static CollKind read_kind(const char *text)
{
    for (size_t kind = 0; kind < COUNT_OF(names); kind++)
        if (names[kind] && !strcmp(text, names[kind]))
            return (CollKind)kind;
    fatal("the collective is \"%s\", not barrier, bcast, allreduce or alltoall", text);
}

static int read_number(const char *text, const char *name, int least, int most)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < least || number > most)
        fatal("%s is \"%s\", not a number from %d to %d", name, text, least, most);
    return (int)number;
}

static Scenario read_scenario(char **words)
{
    Scenario scenario = {.kind = read_kind(words[0])};
    bool has_data = scenario.kind != COLL_BARRIER;
    scenario.length = read_number(words[1], "BYTES", has_data, has_data ? MOST_LENGTH : 0);
    if (scenario.kind == COLL_ALLREDUCE && scenario.length % sizeof(double))
        fatal("an allreduce is of doubles, and %s bytes are no whole number of them", words[1]);
    scenario.host_count = read_number(words[2], "HOSTS", 2, MOST_HOSTS);
    scenario.host_size =
        read_number(words[3], "RANKS_PER_HOST", 1,
                    (int)smaller(MOST_HOST_SIZE, MOST_RANKS / scenario.host_count));
    scenario.size = scenario.host_count * scenario.host_size;
    uint64_t *hosts = allocate(scenario.size * sizeof *hosts);
    for (int rank = 0; rank < scenario.size; rank++)
        hosts[rank] = rank / scenario.host_size;
    scenario.hosts = hosts_create(hosts, scenario.size);
    free(hosts);
    return scenario;
}

/* The two ends of a range, and then places scattered over it. */
static uint64_t sample(uint64_t turn, uint64_t bound)
{
    return turn < 2 ? turn * (bound - 1) : hash_combine(bound, turn) % bound;
}

static void check_barrier(const Scenario *scenario, const Script *script)
{
    const double delay = 1e9;
    for (int turn = 0; turn < LATE_RANKS; turn++) {
        int late = (int)sample(turn, scenario->size);
        if (timing_run(scenario, script, late, delay).first < delay)
            fatal("a rank leaves the barrier before rank %d has entered", late);
    }
}

static void check_results(const Scenario *scenario)
{
    uint64_t length = scenario->length * (scenario->kind == COLL_ALLTOALL ? scenario->size : 1);
    int turns = scenario->kind == COLL_ALLREDUCE ? REDUCTIONS_TRACED : BYTES_TRACED;
    for (int turn = 0; turn < turns; turn++) {
        int rank = scenario->size - 1 - (int)sample(turn, scenario->size);
        uint64_t offset = sample(turn, length);
        if (!trace_is_right(scenario, rank, offset))
            fatal("byte %" PRIu64 " of the result on rank %d is wrong", offset, rank);
    }
}

int main(int count, char **words)
{
    if (count != 5) {
        fputs("usage: simulate barrier|bcast|allreduce|alltoall BYTES HOSTS RANKS_PER_HOST\n"
              "prints those, the time and its lower bound in microseconds, and the most partners\n"
              "on other hosts that any rank has\n",
              stderr);
        return 2;
    }
    Scenario scenario = read_scenario(words + 1);
    Script script = script_make(&scenario);
    double time = timing_run(&scenario, &script, 0, 0).last, bound = model_lower_bound(&scenario);
    if (time < bound)
        fatal("the time of %g ns is under its lower bound of %g", time, bound);
    if (scenario.kind == COLL_BARRIER)
        check_barrier(&scenario, &script);
    else
        check_results(&scenario);
    printf("%s\t%" PRIu64 "\t%d\t%d\t%.2f\t%.2f\t%d\n", names[scenario.kind], scenario.length,
           scenario.host_count, scenario.host_size, time / 1000, bound / 1000,
           script.most_partners);
    script_free(&script);
    hosts_release(scenario.hosts);
    return 0;
}
