/* The head's part in explaining a job that does not move: when to ask, and whether to call it a
 * deadlock. It ends nothing. */
#pragma once

#include "channel.h"

/* A world of that name has been given the next number, or its part on some host has ended. */
void hangs_add_world(const char *name, int size);
void hangs_note_change(void);

/* Has the picture printed as soon as the hosts have answered. If it is not `demanded`, it is left
 * out for a job that has not started MPI. */
void hangs_explain(bool demanded);

/* Prints what has come so far, and nothing from now on. */
void hangs_finish(void);

/* See messages.c. */
void hangs_on_resting(const Message *message);
void hangs_on_surveyed(const Message *message);
void hangs_on_curious(const Message *message);
