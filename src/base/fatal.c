/* A message is formatted whole and written once, so those of different ranks never interleave. */
#include "base/fatal.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int own_rank = -1;
static void (*end_whole_job)(int status);

void fatal_configure(int rank, void (*end_job)(int status))
{
    own_rank = rank;
    end_whole_job = end_job;
}

PRINTF_LIKE(1, 0) static void write_line(const char *format, va_list arguments)
{
    char text[1024], host[HOST_NAME_MAX + 1] = "";
    vsnprintf(text, sizeof text, format, arguments);
    gethostname(host, sizeof host - 1);
    if (own_rank < 0)
        dprintf(STDERR_FILENO, "dunlin: %s\n", text);
    else
        dprintf(STDERR_FILENO, "dunlin: rank %d on %s: %s\n", own_rank, host, text);
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
}

void fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
    fflush(NULL);
    if (end_whole_job)
        end_whole_job(EXIT_FAILURE);
    _exit(EXIT_FAILURE);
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

char *copy_text(const char *text)
{
    return require(strdup(text), 1, strlen(text));
}
