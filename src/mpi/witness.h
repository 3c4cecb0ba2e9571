/* Tells mpiexec what this rank's threads wait for, so that it can explain a hang. */
#pragma once

void witness_start(void);

/* Whether the program has promised that no two threads are in MPI at once. */
bool threads_take_turns(void);
