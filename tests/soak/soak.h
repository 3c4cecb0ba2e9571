/* The soak: rounds of random but correct MPI, in which every byte and every ordering rule is
 * checked.
 *
 * All that a round does is drawn from the seed and the round's number, so it can be run again by
 * itself. Only the timing differs. The program uses nothing but mpi.h, and so runs on any MPI.
 */
#pragma once

#include <mpi.h>
#include <stdint.h>

#include "base/compiler.h"
#include "base/hash.h"

typedef struct {
    uint64_t seed, first_round, rounds, seconds;
    uint64_t longest;  /* message, in bytes */
    uint64_t flood;    /* the most messages that one flood sends to a peer */
    uint64_t pause;    /* the longest stop of a rank, in microseconds */
    uint64_t patience; /* seconds after which a round counts as hung */
    uint64_t report;   /* seconds between reports */
    const char *only;  /* the activities to run; NULL for all */
} Options;

extern Options options;

/* One thread's part in a round. All members of `comm` make the same draws from `common`. */
typedef struct {
    MPI_Comm comm;
    int rank, size;
    int tag; /* differs between threads that share `comm` */
    uint64_t common, own;
    uint64_t messages, bytes; /* received and checked */
} Turn;

static inline uint64_t draw(uint64_t *state, uint64_t bound)
{
    return hash_scramble(*state += 0x9e3779b97f4a7c15) % bound;
}

static inline bool one_in(uint64_t *state, uint64_t odds)
{
    return !draw(state, odds);
}

/* Names what goes from one rank to another. */
static inline uint64_t key_of(uint64_t seed, int from, int to)
{
    return hash_combine(seed, (uint64_t)from << 32 | (uint32_t)to);
}

/* watch.c */
#define EXPECT(condition, ...) ((condition) ? (void)0 : soak_fail(__VA_ARGS__))
[[noreturn]] PRINTF_LIKE(1, 2) void soak_fail(const char *format, ...);
void watch_prepare(void); /* before MPI_Init */
void watch_start(int rank, int size);
void watch_round(uint64_t round);
void watch_activity(int thread, const char *name);
double watch_seconds(void); /* for which the process has been left to run */
void watch_stop(void);

/* parcel.c: contents, and buffers that hold them in random shapes and kinds of memory */
typedef enum { FROM_HEAP, FROM_MAPPING, FROM_MPI, MEMORY_KINDS } MemoryKind;

typedef struct {
    unsigned char *memory;
    uint64_t span, capacity;
    MemoryKind kind;
    uint64_t block, stride;
    bool backwards, ragged;
    void *start; /* with the next two, what MPI is given */
    int count;
    MPI_Datatype type;
} Parcel;

void contents_prepare(void);
const unsigned char *contents(uint64_t key); /* options.longest bytes */
void contents_check(const void *bytes, uint64_t key, uint64_t length, const char *what);
uint64_t draw_limit(uint64_t *state);
uint64_t draw_length(uint64_t *state, uint64_t limit);
Parcel parcel_make(uint64_t *state, uint64_t capacity);
void parcel_fill(Parcel *parcel, uint64_t key);
void parcel_check(Parcel *parcel, uint64_t key, uint64_t length, const char *what); /* and frees */
void parcel_free(Parcel *parcel);
void *allocated(uint64_t count, uint64_t size);

/* Now and then, stays out of MPI for a while. */
void dawdle(Turn *turn);

/* The activities. Only the first two may share their communicator with other threads. */
void run_flood(Turn *turn);
void run_rally(Turn *turn);
void run_traffic(Turn *turn);
void run_collectives(Turn *turn);
void run_windows(Turn *turn);

/* communicators.c: a new one, of all or some of the parent's members */
MPI_Comm derive_communicator(MPI_Comm parent, uint64_t seed);
