/* A message is formatted whole and written once, so those of different ranks never interleave. */
#include "base/fatal.h"

#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_TEXT = 1024, LONGEST_LINE = LONGEST_TEXT + 128 };

static int own_rank = -1;
static void (*end_whole_job)(int status, const char *line);

void fatal_configure(int rank, void (*end_job)(int status, const char *line))
{
    own_rank = rank;
    end_whole_job = end_job;
}

PRINTF_LIKE(2, 0) static void format_line(char *line, const char *format, va_list arguments)
{
    char text[LONGEST_TEXT], host[HOST_NAME_MAX + 1] = "";
    vsnprintf(text, sizeof text, format, arguments);
    gethostname(host, sizeof host - 1);
    if (own_rank < 0)
        snprintf(line, LONGEST_LINE, "dunlin: %s", text);
    else
        snprintf(line, LONGEST_LINE, "dunlin: rank %d on %s: %s", own_rank, host, text);
}

void complain(const char *format, ...)
{
    char line[LONGEST_LINE];
    va_list arguments;
    va_start(arguments, format);
    format_line(line, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "%s\n", line);
}

/* gfortran's FLUSH, if the program has that library. NULL stands for every unit. */
extern void _gfortran_flush_i4(int *unit) __attribute__((weak, visibility("default")));

static void *flush_units(void *unused)
{
    _gfortran_flush_i4(NULL);
    return unused;
}

/* Fortran buffers its files apart from C. A unit stays locked if the failure came in the middle of
 * a WRITE, so another thread tries, for a limited time. */
static void flush_fortran(void)
{
    pthread_t thread;
    if (_gfortran_flush_i4 && !pthread_create(&thread, NULL, flush_units, NULL))
        pthread_timedjoin_np(thread, NULL, &(struct timespec){.tv_sec = time(NULL) + 3});
}

void fatal_with_status(int status, const char *format, ...)
{
    char line[LONGEST_LINE];
    va_list arguments;
    va_start(arguments, format);
    format_line(line, format, arguments);
    va_end(arguments);
    fflush(NULL);
    flush_fortran();
    /* Only the low byte of a status survives, and a failure must not turn into success. */
    status = status && !(status & 255) ? EXIT_FAILURE : status & 255;
    if (end_whole_job)
        end_whole_job(status, line);
    else
        dprintf(STDERR_FILENO, "%s\n", line);
    _exit(status);
}

static void *require(void *memory, size_t count, size_t size)
{
    if (!memory)
        fatal("out of memory: cannot allocate %zu x %zu bytes", count, size);
    return memory;
}

void *allocate(size_t bytes)
{
    return require(malloc(bytes ? bytes : 1), 1, bytes);
}

void *allocate_zeroed(size_t count, size_t size)
{
    return require(calloc(count ? count : 1, size), count, size);
}

void *reallocate(void *memory, size_t count, size_t size)
{
    return require(reallocarray(memory, count ? count : 1, size), count, size);
}

void *grow(void *array, size_t count, size_t size)
{
    return count & (count - 1) ? array : reallocate(array, 2 * count, size);
}

char *copy_text(const char *text)
{
    return require(strdup(text), 1, strlen(text));
}

FILE *text_open(char **text, size_t *length)
{
    return require(open_memstream(text, length), 1, BUFSIZ);
}
