/* One HTML page that compares runs. It has no script and loads nothing. */
#pragma once

#include "run.h"

enum { RUNS_MAX = 12 };

/* The first is the one that the others are compared with. */
typedef struct {
    int count;
    json_t *at[RUNS_MAX];
    const char *files[RUNS_MAX];
} Runs;

/* Returns a text to free. It ends the program if gnuplot cannot be run. */
char *page_make(const Runs *runs);

/* differences.c: an object with a member for each way in which the platforms differ, which is an
 * array of a text for each run. */
json_t *differences_between(const Runs *runs);
