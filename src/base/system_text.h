/* Reading the texts of /proc and /sys. A file may be missing or refuse to be read, as an
 * interface's `speed` does while its link is down; it then counts as empty.
 *
 * This needs only libc, since dunlin-bench is also built with other MPIs.
 */
#pragma once

#include "base/compiler.h"

typedef struct {
    char text[1024]; /* with no space at either end */
    bool was_found;
} SystemText;

/* The first line of the file at a path, which is formatted as by printf. */
PRINTF_LIKE(1, 2) SystemText system_line(const char *path, ...);

/* What follows `key`, and any colon, on the first line that starts with it. */
PRINTF_LIKE(2, 3) SystemText system_field(const char *key, const char *path, ...);
