/* Scrambling of integers, for tables and for deriving identifiers. */
#pragma once

#include <stdint.h>

/* A bijection in which every input bit affects every output bit (SplitMix64's constants). */
static inline uint64_t hash_scramble(uint64_t value)
{
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

static inline uint64_t hash_combine(uint64_t seed, uint64_t value)
{
    return hash_scramble(hash_scramble(seed) + value);
}

static inline uint64_t hash_text(uint64_t seed, const char *text)
{
    for (; *text; text++)
        seed = hash_combine(seed, (unsigned char)*text);
    return seed;
}
