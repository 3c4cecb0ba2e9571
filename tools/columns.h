/* Tables for a terminal. Rows are written to `rows`, with tabs between their cells. */
#pragma once

#include <stdio.h>

typedef struct {
    FILE *rows;
    char *text;
    size_t length;
} Columns;

void columns_open(Columns *columns);

/* Prints the rows, indented, and frees them. `alignment` has an l or an r for each column. */
void columns_print(Columns *columns, const char *alignment, FILE *output);

typedef struct {
    char text[40];
} Figure;

/* With three digits that count, or all before the point, as in 0.0781, 12.5 and 4,918. */
Figure figure_of(double value);
