/* Plots, which gnuplot draws as SVG. It is given only numbers and this program's own words, so no
 * text of a run can become a command. Names and legends are the page's part.
 */
#pragma once

#include <stdio.h>

#include "page.h"

typedef struct {
    int run; /* which gives its colour */
    double x, y, low, high;
} Point;

typedef enum { ALONG_BYTES, ALONG_RANKS } Axis;

typedef struct {
    Axis axis;
    bool has_unit_line; /* at y = 1 */
    bool may_be_logarithmic;
    int count;
    Point *points; /* ascending in x */
} Plot;

extern const char *const run_colours[RUNS_MAX];

/* Lines, or bars if all points have the same x. It ends the program if gnuplot fails. */
void plot_write(const Plot *plot, FILE *output);
