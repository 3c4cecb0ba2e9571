/* An ordered set of peers. Evenly spaced ones, as most are, take no memory for each member. */
#pragma once

#include "base/compiler.h"

typedef struct {
    int size;
    int first, stride; /* used while `table` is NULL */
    int *table;        /* belongs to whoever made the map */
} PeerMap;

static inline int peer_map_at(const PeerMap *map, int index)
{
    return UNLIKELY(map->table) ? map->table[index] : map->first + index * map->stride;
}
