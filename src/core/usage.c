/* Messages of the smallest class are not counted, but are what the others leave of the total. */
#include <stdio.h>

#include "core/network.h"

void core_measure(Endpoint *endpoint)
{
    endpoint->is_measuring = endpoint->steps_slowly = true;
    endpoint->uncounted_max = SMALLEST_SIZES;
}

void usage_note_size(Endpoint *endpoint, uint64_t length)
{
    int class = 0;
    for (uint64_t most = SMALLEST_SIZES; length > most && class < USAGE_SIZES - 1; most *= 8)
        class += 1;
    endpoint->usage.messages[class]++;
}

Usage core_usage(const Endpoint *endpoint)
{
    Usage usage = endpoint->usage;
    uint64_t rest = core_counter(endpoint, DUNLIN_MESSAGES_SENT);
    for (int class = 1; class < USAGE_SIZES; class += 1)
        rest -= smaller(usage.messages[class], rest); /* a queued send may have been cancelled */
    usage.messages[0] = rest;
    return usage;
}

uint64_t core_link_bytes(const Endpoint *endpoint, const char *link)
{
    uint64_t bytes = 0;
    for (int index = 0; index < endpoint->peer_count; index++) {
        const Peer *peer = endpoint->peers[index];
        if (peer && !strcmp(peer->remote ? peer->remote->type->name : "shm", link))
            bytes += peer->bytes_sent;
    }
    return bytes;
}

void rails_add(Rails *rails, const RailUsage *rail)
{
    int index = 0;
    while (index < rails->count && strcmp(rails->each[index].name, rail->name) != 0)
        index++;
    if (index < rails->count)
        rails->each[index].bytes += rail->bytes;
    else if (index < (int)COUNT_OF(rails->each))
        rails->each[rails->count++] = *rail;
    else
        rails->other_bytes += rail->bytes;
}

Rails core_rails(const Endpoint *endpoint)
{
    Rails rails = {};
    for (int index = 0; index < endpoint->peer_count; index++) {
        const Peer *peer = endpoint->peers[index];
        if (!peer || !peer->remote)
            continue;
        RailReport reports[RAILS_MAX] = {};
        const char *link = remote_report(peer->remote, reports);
        for (const RailReport *report = reports; report < reports + RAILS_MAX; report++) {
            RailUsage rail = {.bytes = report->sent};
            snprintf(rail.name, sizeof rail.name, "%.7s %.39s", link, report->name);
            if (*report->name)
                rails_add(&rails, &rail);
        }
    }
    return rails;
}
