/* Text values by text keys: the table that a launcher keeps for its job, and a lone process for
 * itself.
 */
#pragma once

typedef struct {
    void *tree;
} Table;

/* Copies both, and replaces an earlier value. */
void table_put(Table *table, const char *key, const char *value);

/* NULL if there is none. */
const char *table_get(const Table *table, const char *key);

/* Gives each key a number, as its value. A new key, or one whose value is empty, gets `*count`,
 * which then grows. */
int table_number(Table *table, const char *key, int *count);

void table_clear(Table *table);
