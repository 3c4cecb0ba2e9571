/* A world is the ranks that one command line starts on this host: mpiexec's own, or a spawn's. */
#pragma once

#include <signal.h>

#include "base/list.h"
#include "events.h"
#include "job/table.h"
#include "job/wire.h"
#include "options.h"

typedef struct World World;

typedef enum { RANK_STARTED, RANK_JOINED, RANK_FINALIZED } RankStage;

typedef struct {
    World *world;
    int number, program;
    pid_t process; /* 0 once it has ended */
    pid_t member;  /* the one that joined the job: that process, or one that it started */
    RankStage stage;
    bool is_in_barrier;
    Wire wire;
    Watch watch;
} Rank;

struct World {
    List link;
    int number;    /* 0 for the first, and counting up for spawned ones */
    char name[48]; /* of its table and its door: mpiexec's process number, then random digits */
    uint64_t secret[2];
    Rank *ranks;
    int size, running, in_barrier;
    int universe;
    bool is_crowded;
    bool is_client;    /* its one rank is no child of mpiexec, but its parent */
    char *parent_port; /* as it travels; NULL unless the world was spawned */
    Table table;
    pid_t group;     /* the process group of all its ranks */
    int lifeline[2]; /* job/lifeline.h; the ranks inherit the end to read */
    int door;        /* listens for ranks whose inherited socket was closed */
    List callers;    /* connections through it that are no rank's wire */
    Watch door_watch;
};

/* Those with a rank that has not ended. */
extern List worlds;

#define WORLD_OF(node) CONTAINER_OF(node, World, link)

/* Records what ranks inherit, before mpiexec changes its own environment, signals and limits. */
void world_prepare(void);

/* Starts every rank, or none and returns NULL. `environment` is NULL for mpiexec's own. */
World *world_start(const Options *options, char *const *environment, Problem *problem);

/* Takes the process at the other end of `socket` as a world of its own. */
void world_adopt(int socket);

/* Reaches the ranks' children too. */
void world_signal(const World *world, int signal);

/* Frees a world whose ranks have all ended. What they left running is killed if `kill_rest`. */
void world_end(World *world, bool kill_rest);

/* "3", or "2.3" in the second spawned world. The text is valid until the next call. */
const char *rank_name(const Rank *rank);
