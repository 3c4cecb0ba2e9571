/* Which MPI call a thread is in, read from its stack, so that calls need not record it. */
#pragma once

typedef struct {
    char call[48]; /* empty if there is none on the stack */
    char site[96]; /* "solver+0x11c9", for addr2line; empty if it is unknown */
} Caller;

/* It takes the loader's lock, so the library's must not be held. */
Caller caller_find(void);
