/* Ranks stay in their blocks, so a regular placement takes no more memory for having more. */
#include "job/mapping.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"

enum { MOST_BLOCKS = 1 << 24 };

static bool add_block(Mapping *mapping, MappingBlock block)
{
    if (block.hosts < 1 || block.ranks_each < 1 || mapping->period > INT_MAX ||
        mapping->count == MOST_BLOCKS)
        return false;
    mapping->blocks = grow(mapping->blocks, mapping->count, sizeof block);
    block.first_rank = (int)mapping->period;
    mapping->blocks[mapping->count++] = block;
    mapping->period += (int64_t)block.hosts * block.ranks_each;
    return true;
}

/* These move `text` past what they read. */
static bool skip(const char **text, const char *expected)
{
    bool is_there = strncmp(*text, expected, strlen(expected)) == 0;
    *text += is_there ? strlen(expected) : 0;
    return is_there;
}

static bool read_number(const char **text, int *number)
{
    size_t digits = strspn(*text, "0123456789");
    *number = (int)strtol(*text, NULL, 10);
    *text += digits;
    return digits > 0 && digits < 10;
}

static bool read_block(const char **text, Mapping *mapping)
{
    MappingBlock block = {.hosts = 1, .ranks_each = 1};
    if (!skip(text, "("))
        return read_number(text, &block.first_host) && add_block(mapping, block);
    return read_number(text, &block.first_host) && skip(text, ",") &&
           read_number(text, &block.hosts) && skip(text, ",") &&
           read_number(text, &block.ranks_each) && skip(text, ")") && add_block(mapping, block);
}

static bool read_repetition(const char **text, Mapping *mapping)
{
    size_t first = mapping->count;
    int copies = 0;
    bool is_valid = read_block(text, mapping);
    while (is_valid && skip(text, ","))
        is_valid = read_block(text, mapping);
    is_valid = is_valid && skip(text, "]x") && read_number(text, &copies) && copies > 0;
    size_t end = first + (mapping->count - first) * (size_t)copies;
    for (size_t source = first; is_valid && mapping->count < end; source++)
        is_valid = end <= MOST_BLOCKS && add_block(mapping, mapping->blocks[source]);
    return is_valid;
}

bool mapping_parse(const char *text, Mapping *mapping)
{
    *mapping = (Mapping){};
    bool is_valid = skip(&text, "(vector");
    while (is_valid && skip(&text, ","))
        is_valid = skip(&text, "[") ? read_repetition(&text, mapping) : read_block(&text, mapping);
    return is_valid && mapping->period > 0 && strcmp(text, ")") == 0;
}

int mapping_host_of(const Mapping *mapping, int rank)
{
    int position = (int)(rank % mapping->period);
    const MappingBlock *block = mapping->blocks;
    for (size_t count = mapping->count; count > 1; count -= count / 2)
        if (block[count / 2].first_rank <= position)
            block += count / 2;
    return block->first_host + (position - block->first_rank) / block->ranks_each;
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
    FILE *memory = text_open(&text, &length);
    fputs("(vector", memory);
    for (int rank = 0, period = find_period(hosts, size); rank < period;) {
        MappingBlock block = {hosts[rank], 0, count_run(hosts, rank, period), rank};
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
