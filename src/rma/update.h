/* Atomic updates of a neighbour's memory, or of this rank's own.
 *
 * Single words are best changed by CPU atomics, and anything longer by a vector kernel or a copy
 * under a lock. The two do not exclude each other, so each segment has a guard that allows one at a
 * time: while it is open, words use atomics; otherwise every update holds it.
 */
#pragma once

#include <stdatomic.h>

#include "rma/rma.h"
#include "rma/stretch.h"

typedef struct Desk Desk;
typedef struct Target Target;

enum { GUARD_CLOSED, GUARD_OPEN, GUARD_HELD };

typedef struct {
    atomic_int state;
    unsigned word_streak; /* updates of words in a row, while it was closed */
    bool may_open;
} Guard;

/* A guard may open only if every neighbour says so. */
bool guard_can_open(void);
void guard_init(Guard *guard, bool may_open);

/* Updates one element by a CPU atomic, or does nothing and returns false. `old` may be NULL. */
bool update_try_word(Window *window, const Target *target, Update update, void *word,
                     uint64_t length, const void *operand, void *old);

enum { UPDATE_MAX = 32 * 1024 };

/* Updates at most UPDATE_MAX bytes. `old` may be NULL. False means a bad address. */
bool update_stretch(Window *window, const Target *target, Update update, const Stretch *stretch,
                    const void *operand, uint64_t operand_length, void *old);
