/* Chooses how large messages from one peer are copied.
 *
 * Two pipelined copies win where the cores share a cache, and one copy through the kernel where
 * they do not. A buffer that is in no cache is best written past it. All that can change while a
 * job runs, so each method is timed, for each class of size: the fastest is used, and the others
 * get a short trial now and then.
 */
#pragma once

#include <stdint.h>

typedef enum {
    METHOD_STREAM,
    METHOD_DIRECT,
    METHOD_STREAM_UNCACHED,
    METHOD_COUNT,
    METHOD_IN_PIECES, /* for GPU memory, and no choice; see pieces.c */
} Method;

enum { METHOD_SAMPLES = 3, SIZE_CLASSES = 12 };

typedef struct {
    float costs[METHOD_COUNT][METHOD_SAMPLES]; /* the latest, in nanoseconds a byte */
    uint8_t next[METHOD_COUNT];
    uint16_t since_trial[METHOD_COUNT];
    uint8_t trial_left;
    Method on_trial, in_use;
} SizeClass;

typedef struct {
    SizeClass classes[SIZE_CLASSES];
    int64_t last_end;
} MethodChooser;

/* `awaited` is how much the program is receiving in all, this message included. */
Method method_choose(MethodChooser *chooser, uint64_t length, uint64_t awaited);
void method_record(MethodChooser *chooser, Method method, uint64_t length, int64_t start,
                   int64_t end);
