/* A door is a listener that strangers cannot hold up. Each caller must open with a greeting of a
 * fixed length, and waits aside until all of that has come. When too many wait, the oldest goes.
 */
#pragma once

#include <stddef.h>

enum { DOOR_WAITING_MAX = 64 };

typedef struct {
    int events; /* polls as readable when door_admit has something to do */
    int listener;
    int greeting_length;
    int waiting[DOOR_WAITING_MAX]; /* sockets, the oldest first */
    int waiting_count;
} Door;

/* Takes over a nonblocking TCP listener. */
void door_open(Door *door, int listener, int greeting_length);
void door_close(Door *door);

/* Never waits. Returns a nonblocking socket whose greeting has been read, or -1 if there is none.
 */
int door_admit(Door *door, void *greeting);

/* For a process that is out of descriptors. Ends the job if it is at the hard limit already. */
void descriptors_raise_limit(void);
