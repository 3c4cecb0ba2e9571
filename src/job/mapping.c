/* The blocks are kept as they are, so memory does not grow with the number of ranks. */
#include "job/mapping.h"

#include <limits.h>
#include <stdio.h>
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
