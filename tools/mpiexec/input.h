/* Standard input belongs to rank 0. */
#pragma once

/* Returns the descriptor that becomes rank 0's standard input, which the caller closes. */
int input_connect(void);

/* Returns a pipe that is fed from standard input, whatever kind of file that is, or -1. */
int input_pipe(void);
