/* An entry is one allocation in libc's balanced tree: the key, a zero, the value, a zero. */
#include "job/table.h"

#include <search.h>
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

void table_clear(Table *table)
{
    tdestroy(table->tree, free);
    table->tree = NULL;
}
