/* Aligning cells, and spelling numbers. A column with nothing in it takes no room. */
#include "columns.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { COLUMNS_MAX = 16 };

void columns_open(Columns *columns)
{
    if (!(columns->rows = open_memstream(&columns->text, &columns->length)))
        err(EXIT_FAILURE, "cannot make a table");
}

/* Counts characters of UTF-8. */
static int width_of(const char *cell)
{
    int width = 0;
    for (; *cell && *cell != '\t' && *cell != '\n'; cell++)
        width += (*cell & 0xc0) != 0x80;
    return width;
}

void columns_print(Columns *columns, const char *alignment, FILE *output)
{
    fclose(columns->rows);
    const char *end = columns->text + columns->length;
    int widths[COLUMNS_MAX] = {}, last = (int)strlen(alignment) - 1, column = 0, owed = 0;
    for (const char *cell = columns->text; cell < end; cell++) {
        widths[column] = width_of(cell) > widths[column] ? width_of(cell) : widths[column];
        cell += strcspn(cell, "\t\n");
        column = *cell == '\t' ? column + (column < last) : 0;
    }
    /* Spaces are owed until text follows, so no line ends in any. */
    for (const char *cell = columns->text; cell < end; cell++) {
        int length = (int)strcspn(cell, "\t\n"), spare = widths[column] - width_of(cell);
        owed += (widths[column] ? 2 : 0) + (alignment[column] == 'r' ? spare : 0);
        if (length)
            fprintf(output, "%*s%.*s", owed, "", length, cell), owed = 0;
        owed += alignment[column] == 'r' ? 0 : spare;
        cell += length;
        column = *cell == '\t' ? column + (column < last) : 0;
        if (*cell != '\t')
            fputc('\n', output), owed = 0;
    }
    free(columns->text);
}

Figure figure_of(double value)
{
    Figure figure, plain;
    if (!(value >= 1e-4 && value < 1e15)) {
        snprintf(figure.text, sizeof figure.text, "%.3g", value);
        return figure;
    }
    int decimals = (int)fmax(0, 2 - floor(log10(value * 1.0005)));
    int length = snprintf(plain.text, sizeof plain.text, "%.*f", decimals, value);
    char *next = figure.text;
    for (int i = 0; i <= length; i++) {
        if (!decimals && i && i < length && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = plain.text[i];
    }
    return figure;
}
