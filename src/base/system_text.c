/* Lines are read whole, so that the rest of a long one never passes for another. */
#include "base/system_text.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static SystemText trimmed(const char *text)
{
    SystemText found = {.was_found = true};
    size_t length = smaller(strlen(text), sizeof found.text - 1);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    memcpy(found.text, text, length);
    return found;
}

/* An empty key stands for the whole first line. */
PRINTF_LIKE(2, 0) static SystemText find(const char *key, const char *format, va_list arguments)
{
    char path[PATH_MAX], *line = NULL;
    vsnprintf(path, sizeof path, format, arguments);
    SystemText found = {};
    FILE *file = fopen(path, "re");
    if (!file)
        return found;
    size_t length = strlen(key);
    for (size_t room = 0; !found.was_found && getline(&line, &room, file) > 0;)
        if (!strncmp(line, key, length))
            found = trimmed(line + length + strspn(line + length, length ? " \t:" : " \t"));
    free(line);
    fclose(file);
    return found;
}

SystemText system_line(const char *path, ...)
{
    va_list arguments;
    va_start(arguments, path);
    SystemText found = find("", path, arguments);
    va_end(arguments);
    return found;
}

SystemText system_field(const char *key, const char *path, ...)
{
    va_list arguments;
    va_start(arguments, path);
    SystemText found = find(key, path, arguments);
    va_end(arguments);
    return found;
}
