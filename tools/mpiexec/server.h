/* The launcher's side of PMI-1. */
#pragma once

#include "world.h"

/* Serves the rank on `socket` from now on. */
void server_connect(Rank *rank, int socket);

/* Returns false with errno set. */
bool server_open_door(World *world);

/* Handles what a rank said before it ended, and hangs up. */
void server_disconnect(Rank *rank);

/* Fails the job if ranks wait in a barrier for one that has ended. */
void server_check_barrier(const World *world);

void server_close(World *world);
