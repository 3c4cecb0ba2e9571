/* A launcher's children in the tree, each with the agents below it. */
#pragma once

#include <sys/types.h>

#include "channel.h"
#include "hosts.h"

/* Has agents started on these hosts, whose numbers count up from `first`. */
void branches_grow(int first, const HostEntry *hosts, int count);
bool branches_exist(void);

/* Passes an order on to those whom it concerns. */
void branches_relay(const Message *message);

/* Sends what can be read from the descriptor to the standard input of a child. */
void branches_feed(int child, int descriptor);

/* Takes note of a child process that has ended, with its status from waitpid. */
void branches_bury(pid_t process, int status);
void branches_tick(void);

/* Gives up on the agents that have not called yet. */
void branches_prune(void);

/* Whether all agents have taken their leave or are lost, and their output has been handed on. */
bool branches_have_ended(void);

bool branches_have_no_starters(void);
void branches_kill_starters(void);
