/* The machine: hosts on a network of 100 Gbit/s that is never congested inside. */
#include <math.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "simulator.h"

const Model model = {
    .network = {.latency = 1000, .overhead = 200},
    .on_host = {.latency = 100, .overhead = 30},
    .gap = 50,
    .wire_byte = 0.08,
    .core_byte = 0.1,
    .longest_eager = 16 << 10,
};

static double hop(void)
{
    return model.network.latency + 2 * model.network.overhead;
}

/* News reaches all hosts soonest if each passes it on as often as its adapter allows. */
static double time_to_spread(int host_count)
{
    double *next_send = allocate_zeroed(host_count, sizeof *next_send), last = 0;
    for (int informed = 1; informed < host_count; informed++) {
        int soonest = 0;
        for (int host = 1; host < informed; host++)
            soonest = next_send[host] < next_send[soonest] ? host : soonest;
        last = next_send[informed] = next_send[soonest] + hop();
        next_send[soonest] += model.gap;
    }
    free(next_send);
    return last;
}

/* What has to enter some host. In an allreduce that is first operands, and then results. */
static double least_bytes(const Scenario *scenario)
{
    double length = (double)scenario->length;
    if (scenario->kind == COLL_ALLREDUCE)
        return 2 * length * (scenario->host_count - 1) / scenario->host_count;
    if (scenario->kind == COLL_ALLTOALL)
        return length * scenario->host_size * (scenario->size - scenario->host_size);
    return length;
}

double model_lower_bound(const Scenario *scenario)
{
    return fmax(time_to_spread(scenario->host_count),
                hop() + least_bytes(scenario) * model.wire_byte);
}
