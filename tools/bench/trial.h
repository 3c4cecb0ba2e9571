/* Running a trial: checking its data, and timing it. All ranks of its communicator take part. */
#pragma once

#include "workload.h"

typedef struct {
    double least, lower_quartile, median, upper_quartile, most; /* in the workload's unit */
    int samples;
    double distances[2]; /* between the pair's cores, before and after the samples */
    double payload;      /* bytes that the first rank has sent or received, at the least */
} Outcome;

/* The caller sets the workload, communicator, bytes, window and where the buffers are. Returns
 * false if the library cannot make the window that it needs. Wrong data ends the job. */
bool trial_run(Trial *trial, double seconds, Outcome *outcome);
