/* Environments are short, so names are found by a plain search. */
#include "environment.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"
#include "text.h"

static char **find(const Environment *environment, const char *name)
{
    size_t length = strcspn(name, "=");
    for (char **entry = environment->entries; entry && *entry; entry++)
        if (**entry == *name && strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return entry;
    return NULL;
}

static void adopt(Environment *environment, char *entry)
{
    char **slot = find(environment, entry);
    if (!slot) {
        size_t count = ++environment->count;
        environment->entries = reallocate(environment->entries, count + 1, sizeof entry);
        slot = &environment->entries[count - 1];
        slot[0] = slot[1] = NULL;
    }
    free(*slot);
    *slot = entry;
}

void environment_set(Environment *environment, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    adopt(environment, text_format_list(format, arguments));
    va_end(arguments);
}

void environment_set_all(Environment *environment, char *const *entries)
{
    for (; entries && *entries; entries++)
        adopt(environment, copy_text(*entries));
}

const char *environment_get(const Environment *environment, const char *name)
{
    char **entry = find(environment, name);
    return entry ? *entry + strlen(name) + 1 : NULL;
}

void environment_clear(Environment *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        free(environment->entries[i]);
    free(environment->entries);
    *environment = (Environment){};
}
