/* An agent's connection to its parent in the tree. */
#pragma once

#include "problem.h"

/* Reads the invitation and starts to call. `name` is the host's, or empty for Slurm's name of it.
 * Standard input and the ranks' output go over the connection from now on. */
bool uplink_open(const char *name, Problem *problem);
void uplink_tick(void);

/* Call it when nothing more will be written to the ranks' output. */
void uplink_end_output(void);

/* Takes leave once the output has gone. Returns true when the parent has hung up. */
bool uplink_part(void);
