/* A world is the ranks that one command line starts: mpiexec's own, or a spawn's. This is the part
 * of one that runs on this host. */
#pragma once

#include <signal.h>

#include "base/list.h"
#include "events.h"
#include "job/table.h"
#include "job/wire.h"
#include "plan.h"

typedef struct Account Account;
typedef struct World World;

typedef enum { RANK_STARTED, RANK_JOINED, RANK_FINALIZED } RankStage;

typedef struct {
    World *world;
    int number, program;
    pid_t process; /* 0 once it has ended */
    pid_t member;  /* the one that joined the job: that process, or one that it started */
    RankStage stage;
    bool is_in_barrier;
    Account *accounts; /* accounts.h */
    Wire wire;
    Watch watch;
} Rank;

struct World {
    List link;
    int number;         /* 0 for the first, and counting up for spawned ones */
    char name[24];      /* the same on all hosts */
    char door_name[48]; /* this launcher's process number, then the name */
    char *mapping;      /* job/mapping.h */
    Rank *ranks;
    int size;                            /* on all hosts */
    int local_size, running, in_barrier; /* on this one */
    int universe;
    int crowding;
    bool may_spread;   /* the job has other hosts than the head's */
    bool is_client;    /* its one rank is no child of mpiexec, but its parent */
    char *parent_port; /* as it travels; NULL unless the world was spawned */
    Table table;       /* what the ranks here have put */
    Queue fresh;       /* the part of that which the head has yet to get */
    Table cache;       /* what has been fetched from the head since the last barrier */
    pid_t group;       /* the process group of all its ranks */
    int lifeline[2];   /* job/lifeline.h; the ranks inherit the end to read */
    int door;          /* listens for ranks whose inherited socket was closed */
    List callers;      /* connections through it that are no rank's wire */
    Watch door_watch;
};

/* Those with a rank that has not ended. */
extern List worlds;

#define WORLD_OF(node) CONTAINER_OF(node, World, link)
#define FOR_EACH_RANK(rank, world)                                                                 \
    for (Rank *rank = (world)->ranks; rank < (world)->ranks + (world)->local_size; rank++)

/* Records what ranks inherit, before mpiexec changes its own signals and limits. */
void world_prepare(void);

/* Starts every rank, or none. If all hosts run on the same cores, `sharers` is how many ranks they
 * have together; otherwise it is 0. */
bool world_start(const Plan *plan, int sharers, Problem *problem);

/* The one that a message has in its field `world`, or NULL if none of its ranks runs here. */
World *world_named_in(const char *line);

/* NULL if it is not on this host. */
Rank *world_rank(const World *world, int number);

/* Takes the process at the other end of `socket` as a world of its own. */
void world_adopt(int socket);

/* Reaches the ranks' children too. */
void world_signal(const World *world, int signal);

/* Kills the ranks, which is no failure, and frees the world. */
void world_abandon(World *world);

/* Frees a world whose ranks have all ended. What they left running is killed if `kill_rest`. */
void world_end(World *world, bool kill_rest);

/* "3", or "2.3" in the second spawned world. The text is valid until the next call. */
const char *rank_name(const Rank *rank);
