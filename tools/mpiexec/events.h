/* The main thread's one place to wait. */
#pragma once

#include <stdint.h>

/* Part of whatever waits for a descriptor. */
typedef struct Watch {
    void (*on_ready)(struct Watch *watch);
} Watch;

/* Waits for the descriptor to become readable. */
void events_watch(int descriptor, Watch *watch);

/* Sets what to wait for, whatever was set before. */
void events_choose(int descriptor, Watch *watch, bool to_read, bool to_write);
void events_forget(int descriptor);

/* Forgets and closes the descriptor, and makes it -1, unless it is that already. */
void events_close(int *descriptor);

/* Handles one event, or none if `deadline` on base/clock.h comes first; 0 is no deadline. */
void events_handle_next(int64_t deadline);
