/* Names are compared without regard to case, as flags and hosts both are. */
#include "text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"

bool text_is_one_of(const char *word, size_t length, const char *names)
{
    for (size_t span; (span = strcspn(names, " ")); names += span + (names[span] == ' '))
        if (span == length && strncasecmp(word, names, length) == 0)
            return true;
    return false;
}

bool text_read_count(const char *text, int *count)
{
    char *end;
    long number = strtol(text, &end, 10);
    *count = (int)number;
    end += strspn(end, " \t\r\n");
    return number >= 1 && number <= LARGEST_COUNT && (*end == '\0' || *end == ':');
}

void text_make_printable(char *text)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text))
            *text = '?';
}

char *text_format_list(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        fatal("mpiexec is out of memory");
    return text;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}
