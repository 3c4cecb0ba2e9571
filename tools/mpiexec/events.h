/* The main thread's one place to wait. */
#pragma once

#include <stdint.h>

/* Part of whatever waits for a descriptor to become readable. */
typedef struct Watch {
    void (*on_readable)(struct Watch *watch);
} Watch;

void events_watch(int descriptor, Watch *watch);
void events_forget(int descriptor);

/* Handles one event, or none if `deadline` on base/clock.h comes first; 0 is no deadline. */
void events_handle_next(int64_t deadline);
