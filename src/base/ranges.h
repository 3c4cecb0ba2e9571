/* Lists of ranks as people write them. */
#pragma once

#include <stdio.h>

/* Prints ascending numbers as "0-3, 7, 9", each with `prefix`, and ends a long list with "...". */
static inline void ranges_print(FILE *out, const int *numbers, int count, const char *prefix)
{
    enum { MOST_RANGES = 6 };
    for (int index = 0, ranges = 0; index < count; ranges++) {
        if (ranges == MOST_RANGES) {
            fprintf(out, ", ... (%d in all)", count);
            return;
        }
        int first = numbers[index], last = first;
        while (++index < count && numbers[index] == last + 1)
            last++;
        fprintf(out, "%s%s%d", ranges ? ", " : "", prefix, first);
        if (last > first)
            fprintf(out, "-%s%d", prefix, last);
    }
}
