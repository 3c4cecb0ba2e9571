/* An entry is one allocation in libc's balanced tree: the key, a zero, the value, a zero. */
#include "job/table.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"

static int compare_keys(const void *left, const void *right)
{
    return strcmp(left, right);
}

void table_put(Table *table, const char *key, const char *value)
{
    char *entry = allocate(strlen(key) + strlen(value) + 2);
    stpcpy(stpcpy(entry, key) + 1, value);
    char **slot = tsearch(entry, &table->tree, compare_keys);
    if (!slot)
        fatal("out of memory: cannot store the key %s", key);
    if (*slot != entry)
        free(*slot);
    *slot = entry;
}

const char *table_get(const Table *table, const char *key)
{
    char **slot = tfind(key, &table->tree, compare_keys);
    return slot ? *slot + strlen(key) + 1 : NULL;
}

int table_number(Table *table, const char *key, int *count)
{
    const char *known = table_get(table, key);
    if (known && *known)
        return (int)strtol(known, NULL, 10);
    char text[16];
    snprintf(text, sizeof text, "%d", *count);
    table_put(table, key, text);
    return (*count)++;
}

void table_clear(Table *table)
{
    tdestroy(table->tree, free);
    table->tree = NULL;
}
