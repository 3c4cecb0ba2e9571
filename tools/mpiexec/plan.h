/* This host's part of a world, from the order to prepare it until the order to start. */
#pragma once

#include "base/list.h"
#include "channel.h"
#include "program.h"

typedef struct {
    List link;
    int number;
    char *order, *request; /* the line and the body of `prepare` */
    char **words, *folder;
    Options options;
    Executable *executables; /* for each program; those with no rank here are left empty */
    int *ranks;              /* those of this host */
    int size, local_size;
} Plan;

/* Records what ranks inherit, before mpiexec changes its own environment. */
void plan_note_environment(void);

/* The request for the first world, with the folder and environment that other hosts need. The
 * caller frees it. */
char *plan_request_for_all(const char *words);

/* Only the starting of ranks depends on mpiexec's own folder, so it can simply move. */
bool plan_enter_folder(const char *folder, Problem *problem);

/* Which of the programs a rank runs. */
int plan_program_of(const Plan *plan, int rank);

/* See messages.c. */
void plan_on_prepare(const Message *message);
void plan_on_go(const Message *message);
void plan_on_cancel(const Message *message);
