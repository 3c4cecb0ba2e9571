/* The launcher's side of PMI-1. */
#pragma once

#include "world.h"

/* Serves the rank on `socket` from now on. */
void server_connect(Rank *rank, int socket);

/* Returns false with errno set. */
bool server_open_door(World *world);

/* Handles what a rank said before it ended, and hangs up. */
void server_disconnect(Rank *rank);

/* Answers a request on its way to the head, if this launcher can. */
bool server_intercept(const Message *message);

/* See messages.c. */
void server_on_release(const Message *message);
void server_on_reply(const Message *message);

void server_close(World *world);
