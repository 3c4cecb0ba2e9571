/* Chooses how large messages from one peer are copied.
 *
 * Two pipelined copies win where the cores share a cache, and one copy through the kernel where
 * they do not. A buffer that is in no cache is best written past it. All that can change while a
 * job runs, so each method is timed, for each class of size: the fastest is used, and the others
 * get a short trial now and then.
 *
 * Where messages go both ways, a method can lose if one side tries it and win if both do. So one of
 * the two advises the other in its offers. For that, the choice changes only as transfers end.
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
    /* The latest, in nanoseconds a byte: of a transfer, and of the pause before it. */
    float costs[METHOD_SAMPLES], pauses[METHOD_SAMPLES];
    uint8_t next;
    bool was_ousted;
    uint32_t idle;     /* transfers by other methods since its last */
    uint32_t last_run; /* how many it had in a row; a window of them begins all at once */
} MethodRecord;

typedef struct {
    MethodRecord records[METHOD_COUNT];
    Method current, best;
    uint8_t trial_left;
    uint8_t unanswered; /* received, less offered */
    bool outgrows_cache;
} SizeClass;

typedef struct {
    int64_t time;
    uint64_t moved; /* by then, either way: a transfer shares its time with others */
} Moment;

typedef struct {
    SizeClass classes[SIZE_CLASSES];
    Moment last_end;
} MethodChooser;

/* `awaited` is how much the program is receiving in all, this message included. */
Method method_choose(MethodChooser *chooser, uint64_t length, uint64_t awaited);
void method_record(MethodChooser *chooser, Method method, uint64_t length, Moment start,
                   Moment end);

/* For a message to the peer. Returns false unless such messages have been coming from it too. */
bool method_advise(MethodChooser *chooser, uint64_t length, Method *method);
