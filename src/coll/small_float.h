/* Conversions of the two 16-bit floating-point formats, which not every compiler has as types.
 * Rounding is to nearest, and to even on a tie. */
#pragma once

#include <stdint.h>

typedef union {
    float value;
    uint32_t bits;
} FloatBits;

enum { FLOAT_MAGNITUDE = 0x7fffffff, FLOAT_INFINITY = 0x7f800000 };

static inline uint32_t shift_rounding(uint32_t bits, unsigned shift)
{
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static inline float bfloat16_widen(uint16_t small)
{
    return (FloatBits){.bits = (uint32_t)small << 16}.value;
}

static inline uint16_t bfloat16_round(float value)
{
    uint32_t bits = (FloatBits){value}.bits;
    return (bits & FLOAT_MAGNITUDE) > FLOAT_INFINITY ? bits >> 16 | 0x40 : shift_rounding(bits, 16);
}

static inline float float16_widen(uint16_t small)
{
    uint32_t magnitude = small & 0x7fff;
    FloatBits wide = {.bits = magnitude << 13};
    if (magnitude >= 0x7c00)
        wide.bits |= FLOAT_INFINITY;
    else if (magnitude >= 0x400)
        wide.bits += (127 - 15) << 23; /* the difference of the exponents' biases */
    else
        wide.value = (float)magnitude * 0x1p-24F;
    wide.bits |= (uint32_t)(small & 0x8000) << 16;
    return wide.value;
}

static inline uint16_t float16_round(float value)
{
    FloatBits wide = {value};
    uint32_t sign = wide.bits >> 16 & 0x8000;
    wide.bits &= FLOAT_MAGNITUDE;
    if (wide.bits > FLOAT_INFINITY)
        return sign | 0x7e00;
    if (wide.value >= 0x1p16F)
        return sign | 0x7c00;
    if (wide.value >= 0x1p-14F)
        return sign | shift_rounding(wide.bits - ((127 - 15) << 23), 13);
    /* The last place of 0.5 is that of a subnormal, so the addition does the rounding. */
    return sign | ((FloatBits){wide.value + 0.5F}.bits & 0x7ff);
}
