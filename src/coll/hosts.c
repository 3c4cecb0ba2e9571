/* Sorts a team's members by host, in time that is linear in their number. */
#include "coll/hosts.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "base/hash.h"

/* Sets each rank's host in `numbers`, and returns how many hosts there are. */
static int number_hosts(const uint64_t *names, int size, int *numbers)
{
    uint64_t slots = 2 * (uint64_t)size;
    int *firsts = allocate_zeroed(slots, sizeof *firsts); /* one more than a host's lowest rank */
    int count = 0;
    for (int rank = 0; rank < size; rank++) {
        if (rank && names[rank] == names[rank - 1]) {
            numbers[rank] = numbers[rank - 1];
            continue;
        }
        uint64_t slot = hash_scramble(names[rank]) % slots;
        while (firsts[slot] && names[firsts[slot] - 1] != names[rank])
            slot = (slot + 1) % slots;
        numbers[rank] = firsts[slot] ? numbers[firsts[slot] - 1] : count++;
        firsts[slot] = rank + 1;
    }
    free(firsts);
    return count;
}

static void list_members(Hosts *hosts, const int *numbers, int size)
{
    int *listed = allocate_zeroed(hosts->count, sizeof *listed);
    hosts->ranks = allocate_zeroed(2 * (size_t)size, sizeof *hosts->ranks);
    hosts->positions = hosts->ranks + size;
    for (int rank = 0; rank < size; rank++) {
        hosts->positions[rank] = hosts->starts[numbers[rank]] + listed[numbers[rank]]++;
        hosts->ranks[hosts->positions[rank]] = rank;
    }
    free(listed);
}

static Hosts *arrange(const int *numbers, int size, int count)
{
    Hosts *hosts = allocate_zeroed(1, sizeof *hosts + (count + 1) * sizeof(int));
    *hosts = (Hosts){.references = 1, .count = count, .fewest = size};
    bool in_order = true;
    for (int rank = 0; rank < size; rank++) {
        hosts->starts[numbers[rank] + 1]++;
        in_order &= !rank || numbers[rank] >= numbers[rank - 1];
    }
    for (int host = 0; host < count; host++) {
        hosts->fewest = (int)smaller(hosts->fewest, hosts->starts[host + 1]);
        hosts->most = (int)larger(hosts->most, hosts->starts[host + 1]);
        hosts->starts[host + 1] += hosts->starts[host];
    }
    if (!in_order)
        list_members(hosts, numbers, size);
    return hosts;
}

Hosts *hosts_create(const uint64_t *names, int size)
{
    int *numbers = allocate(size * sizeof *numbers);
    int count = number_hosts(names, size, numbers);
    Hosts *hosts = count > 1 && count < size ? arrange(numbers, size, count) : NULL;
    free(numbers);
    return hosts;
}

Hosts *hosts_retain(Hosts *hosts)
{
    if (hosts)
        hosts->references++;
    return hosts;
}

void hosts_release(Hosts *hosts)
{
    if (!hosts || --hosts->references)
        return;
    free(hosts->ranks);
    free(hosts);
}

int hosts_find(const Hosts *hosts, int position)
{
    int low = 0, high = hosts->count;
    while (high - low > 1) {
        int middle = low + (high - low) / 2;
        if (hosts->starts[middle] <= position)
            low = middle;
        else
            high = middle;
    }
    return low;
}
