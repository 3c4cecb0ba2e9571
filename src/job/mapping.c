/* The blocks are kept as they are, so memory does not grow with the number of ranks. */
#include "job/mapping.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"

static int64_t ranks_in(const MappingBlock *block)
{
    return (int64_t)block->hosts * block->ranks_each;
}

bool mapping_parse(const char *text, Mapping *mapping)
{
    static const char opening[] = "(vector";
    *mapping = (Mapping){0};
    if (strncmp(text, opening, strlen(opening)) != 0)
        return false;
    text += strlen(opening);
    for (size_t count = 1; *text == ',' && mapping->period <= INT_MAX; count++) {
        MappingBlock block = {0};
        int length = 0;
        sscanf(text, ",(%9d,%9d,%9d)%n", &block.first_host, &block.hosts, &block.ranks_each,
               &length);
        if (!length || block.first_host < 0 || block.hosts < 1 || block.ranks_each < 1)
            return false;
        mapping->blocks = reallocate(mapping->blocks, count, sizeof block);
        mapping->blocks[count - 1] = block;
        mapping->period += ranks_in(&block);
        text += length;
    }
    return mapping->period > 0 && strcmp(text, ")") == 0;
}

int mapping_host_of(const Mapping *mapping, int rank)
{
    const MappingBlock *block = mapping->blocks;
    int64_t position = rank % mapping->period;
    for (; position >= ranks_in(block); block++)
        position -= ranks_in(block);
    return block->first_host + (int)(position / block->ranks_each);
}

int *mapping_renumber(int *hosts, int size, int limit, int *count)
{
    int *positions = allocate_zeroed((size_t)limit, sizeof(int)); /* counted from 1 */
    int *old = allocate_zeroed((size_t)limit, sizeof(int));
    *count = 0;
    for (int rank = 0; rank < size; rank++) {
        int *position = &positions[hosts[rank]];
        if (!*position) {
            old[*count] = hosts[rank];
            *position = ++*count;
        }
        hosts[rank] = *position - 1;
    }
    free(positions);
    return old;
}

/* The shortest period is what remains beyond the longest start that is also an end. */
static int find_period(const int *hosts, int size)
{
    int *borders = allocate_zeroed((size_t)size, sizeof(int)), border = 0;
    for (int rank = 1; rank < size; rank++) {
        while (border && hosts[rank] != hosts[border])
            border = borders[border - 1];
        borders[rank] = border += hosts[rank] == hosts[border];
    }
    free(borders);
    return size - border;
}

static int count_run(const int *hosts, int first, int end)
{
    int rank = first;
    while (rank < end && hosts[rank] == hosts[first])
        rank++;
    return rank - first;
}

char *mapping_format(const int *hosts, int size)
{
    char *text;
    size_t length;
    FILE *memory = open_memstream(&text, &length);
    if (!memory)
        fatal("out of memory for the placement of %d ranks", size);
    fputs("(vector", memory);
    for (int rank = 0, period = find_period(hosts, size); rank < period;) {
        MappingBlock block = {hosts[rank], 0, count_run(hosts, rank, period)};
        for (; rank < period && hosts[rank] == block.first_host + block.hosts &&
               count_run(hosts, rank, period) == block.ranks_each;
             rank += block.ranks_each)
            block.hosts++;
        fprintf(memory, ",(%d,%d,%d)", block.first_host, block.hosts, block.ranks_each);
    }
    fputs(")", memory);
    fclose(memory);
    return text;
}
