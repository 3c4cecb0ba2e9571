/* A schedule is one member's part in a collective, as a list of steps.
 *
 * Steps happen in order. A send or a receive only starts, and has ended after the next wait, which
 * every algorithm ends with. Messages between two members match in the order of their steps.
 * Building a schedule needs no endpoint and moves no data, so one process can build those of many
 * members.
 */
#pragma once

#include "coll/coll.h"
#include "coll/hosts.h"
#include "memory/gpu.h"

typedef enum { STEP_SEND, STEP_RECEIVE, STEP_WAIT, STEP_COPY, STEP_FILL, STEP_REDUCE } StepKind;

typedef struct {
    StepKind kind;
    int peer; /* a rank; those of a remote side follow the team's own */
    Buffer to, from;
    const void *right; /* of a reduction, to = from (+) right, in which all are contiguous */
} Step;

/* All that an algorithm knows of a team. Only `rank` differs between the members of a side. */
typedef struct {
    int rank, size;
    int remote_size; /* 0 unless the team has two sides */
    bool crowded;    /* members take turns on the cores, so a hop costs far more than a message */
    bool on_devices; /* a step costs microseconds, so pieces had better be long */
    Hosts *hosts;    /* NULL if all members share a host, or if none do */
} Shape;

typedef struct Scratch Scratch;

enum { SCHEDULE_OWN_SCRATCH = 1024 };

/* Starts out zeroed, and does not move once it has steps. */
typedef struct {
    Shape shape;
    Step *steps;
    size_t count, capacity;
    size_t started, most_started; /* messages since the last wait, and between any two */
    bool out_of_memory;           /* the steps must not be run */
    bool relays;                  /* blocks travel packed together, so messages must be whole */
    Gpu *gpu;         /* if not NULL, it holds the scratch memory and every buffer of the steps */
    Layout **layouts; /* those that steps use, retained */
    size_t layout_count, layout_capacity;
    Scratch *scratch, *recycled;
    uint64_t own_used;
    alignas(max_align_t) char own[SCHEDULE_OWN_SCRATCH];
} Schedule;

/* Drops the steps and the scratch memory, but keeps room for more steps. */
void schedule_clear(Schedule *schedule);
void schedule_destroy(Schedule *schedule);

/* Contiguous memory that lasts as long as the steps. Only steps may touch it. */
Buffer schedule_scratch(Schedule *schedule, uint64_t length);

/* Memory for the builder's own use, which lasts as long. Never NULL. */
void *schedule_table(Schedule *schedule, int count, size_t size);

typedef struct {
    Scratch *scratch;
    uint64_t own_used;
} ScratchMark;

static inline ScratchMark schedule_mark(const Schedule *schedule)
{
    return (ScratchMark){schedule->scratch, schedule->own_used};
}

/* After a wait, lets later steps reuse the scratch memory and tables made since the mark. */
void schedule_recycle(Schedule *schedule, ScratchMark mark);

/* Up to `length` bytes of any buffer's stream, from `offset`. */
Buffer schedule_part(Schedule *schedule, Buffer whole, uint64_t offset, uint64_t length);

/* The layout of one column in a table of `columns` blocks a line, each of `length` bytes. */
Layout *schedule_column(Schedule *schedule, uint64_t length, int columns);

void schedule_send(Schedule *schedule, int peer, Buffer from);
void schedule_receive(Schedule *schedule, int peer, Buffer to);
void schedule_wait(Schedule *schedule);

/* Sends, receives and waits. */
void schedule_swap(Schedule *schedule, int destination, Buffer from, int source, Buffer to);

/* Does nothing if the two are the same place. */
void schedule_copy(Schedule *schedule, Buffer to, Buffer from);

/* A copy that zeroes any rest of `to`, for a block that is passed on at the length of its place. */
void schedule_fill(Schedule *schedule, Buffer to, Buffer from);
void schedule_reduce(Schedule *schedule, Buffer to, Buffer left, Buffer right);

/* Ends the building of a schedule with a `gpu`. Until then its buffers pass for the host's. */
void schedule_mark_on_device(Schedule *schedule);

/* Zeroes a buffer's stream from `offset` on. */
void buffer_zero_from(Buffer buffer, uint64_t offset);

/* Copies a member's own block to its place. One of half the cache, with the others' beside it, is
 * written past the cache. */
void block_copy(Buffer to, Buffer from);

/* Carries out a step that is neither a message nor a wait. */
CollResult step_compute(const Step *step, const Reducer *reducer);

/* Up to `length` bytes of a contiguous buffer, from `offset`. */
static inline Buffer buffer_part(Buffer whole, uint64_t offset, uint64_t length)
{
    offset = smaller(offset, whole.length);
    return buffer_of_bytes((void *)((uintptr_t)whole.base + offset),
                           smaller(length, whole.length - offset));
}

/* The length of each of `parts` shares of whole units, of which the last may be short or empty. */
static inline uint64_t share_length(uint64_t length, uint64_t unit, int parts)
{
    uint64_t row = unit * (uint64_t)parts;
    return (length + row - 1) / row * unit;
}

/* A buffer cut into `parts` of `length`, as far as it reaches. */
Blocks schedule_cut(Schedule *schedule, Buffer whole, uint64_t length, int parts);

static inline Blocks schedule_shares(Schedule *schedule, Buffer whole, uint64_t unit, int parts)
{
    return schedule_cut(schedule, whole, share_length(whole.length, unit, parts), parts);
}
