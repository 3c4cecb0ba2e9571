/* Why a request cannot be met. A command line may come from the user or from a rank that spawns, so
 * whoever finds the fault only describes it, and the caller decides who is told.
 */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "base/compiler.h"

/* Exit statuses, as shells use them. */
enum {
    STATUS_USAGE = 2,
    STATUS_TIMED_OUT = 124,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL = 128
};

typedef struct {
    int status;
    char text[1280];
} Problem;

/* Returns false, for the caller to return in turn. */
PRINTF_LIKE(3, 4) static inline bool refuse(Problem *problem, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    problem->status = status;
    return false;
}
