/* SipHash-2-4 of whole words: proof that one knows a secret, which does not give the secret away.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t words[2];
} Secret;

static inline uint64_t siphash_rotate(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

static inline void siphash_rounds(uint64_t state[4], int rounds)
{
    for (int round = 0; round < rounds; round++) {
        state[0] += state[1];
        state[2] += state[3];
        state[1] = siphash_rotate(state[1], 13) ^ state[0];
        state[3] = siphash_rotate(state[3], 16) ^ state[2];
        state[0] = siphash_rotate(state[0], 32) + state[3];
        state[2] += state[1];
        state[1] = siphash_rotate(state[1], 17) ^ state[2];
        state[3] = siphash_rotate(state[3], 21) ^ state[0];
        state[2] = siphash_rotate(state[2], 32);
    }
}

static inline uint64_t siphash(Secret secret, const uint64_t *words, size_t count)
{
    uint64_t state[4] = {secret.words[0] ^ 0x736f6d6570736575, secret.words[1] ^ 0x646f72616e646f6d,
                         secret.words[0] ^ 0x6c7967656e657261,
                         secret.words[1] ^ 0x7465646279746573};
    for (size_t i = 0; i <= count; i++) {
        uint64_t word = i < count ? words[i] : (uint64_t)count * sizeof *words << 56;
        state[3] ^= word;
        siphash_rounds(state, 2);
        state[0] ^= word;
    }
    state[2] ^= 0xff;
    siphash_rounds(state, 4);
    return state[0] ^ state[1] ^ state[2] ^ state[3];
}
