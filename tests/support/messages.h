/* Message contents that depend on a message's number and on the place in it. */
#pragma once

#include <string.h>

#include "support/check.h"

enum { UNTOUCHED = 0xee, GUARD = 16 };

static inline unsigned char message_byte(uint64_t number, uint64_t offset)
{
    return (unsigned char)(number * 31 + (number >> 8) + offset * 7 + offset / 251);
}

static inline unsigned char *message_make(uint64_t number, uint64_t length)
{
    unsigned char *bytes = malloc(length + 1);
    CHECK(bytes);
    for (uint64_t i = 0; i < length; i++)
        bytes[i] = message_byte(number, i);
    return bytes;
}

static inline unsigned char *message_room(uint64_t capacity)
{
    unsigned char *bytes = malloc(capacity + GUARD);
    CHECK(bytes);
    return memset(bytes, UNTOUCHED, capacity + GUARD);
}

/* Checks that `room` holds as much of the message as fits and nothing else, then frees it. */
static inline void message_verify(unsigned char *room, uint64_t capacity, uint64_t number,
                                  uint64_t length)
{
    for (uint64_t i = 0; i < capacity + GUARD; i++)
        CHECK_EQUAL(room[i], i < length && i < capacity ? message_byte(number, i) : UNTOUCHED);
    free(room);
}

/* Mostly short, and otherwise beside a size at which the protocol changes. */
static inline uint64_t message_length(uint64_t *seed, uint64_t one_long_in)
{
    static const uint64_t short_edges[] = {1, 4, 8, 16, 32, 48, 64};
    static const uint64_t long_edges[] = {16384, 32768, 49152, 131072, 262144};
    uint64_t edge = random_below(seed, one_long_in) ? short_edges[random_below(seed, 7)]
                                                    : long_edges[random_below(seed, 5)];
    return edge - 1 + random_below(seed, 3);
}
