/* Which host each rank is on, in PMI's notation: "(vector,(0,2,4),(2,1,3))" puts 4 ranks on each of
 * 2 hosts from host 0, then 3 on host 2. The pattern repeats until the ranks run out. Hydra also
 * writes "5" for (5,1,1), and "[...]x3" for three copies of some blocks.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    int first_host, hosts, ranks_each;
    int first_rank;
} MappingBlock;

typedef struct {
    MappingBlock *blocks;
    size_t count;
    int64_t period; /* the ranks in all blocks */
} Mapping;

/* The caller frees `blocks`, whatever the result. */
bool mapping_parse(const char *text, Mapping *mapping);
int mapping_host_of(const Mapping *mapping, int rank);

/* Numbers the hosts of `size` ranks anew, in the order of their first ranks. The old numbers are
 * below `limit`. Returns them by the new ones, to free. */
int *mapping_renumber(int *hosts, int size, int limit, int *count);

/* Writes the hosts of `size` ranks in this notation. The caller frees the text. */
char *mapping_format(const int *hosts, int size);
