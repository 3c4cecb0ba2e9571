/* Shapes of arguments that bodies share, whichever twin or ABI they were called through. */
#pragma once

#include <string.h>

#include "mpi/error.h"

/* A caller's array of int, or of a 64-bit type. `values` is not checked, and may be NULL. */
typedef struct {
    void *values;
    bool wide;
} Counts;

#define COUNTS_OF(array) ((Counts){(void *)(array), sizeof *(array) == sizeof(MPI_Count)})

/* A first rank, a last rank and a stride. */
typedef int Range[3];

/* MPI_Aint and MPI_Count are as wide as each other, but may be different types. */
typedef MPI_Count __attribute__((may_alias)) WideCount;
static_assert(sizeof(MPI_Aint) == sizeof(MPI_Count), "addresses are 64 bits wide");

static inline MPI_Count counts_at(Counts counts, MPI_Count index)
{
    return counts.wide ? ((WideCount *)counts.values)[index] : ((int *)counts.values)[index];
}

static inline void counts_set(Counts counts, MPI_Count index, MPI_Count value)
{
    if (counts.wide)
        ((WideCount *)counts.values)[index] = value;
    else
        ((int *)counts.values)[index] = (int)value;
}

/* For a pointer that the glue cannot check, such as an array that may be empty. */
static inline int check_pointer(const void *pointer, const char *name)
{
    return LIKELY(pointer) ? MPI_SUCCESS : fail(MPI_ERR_ARG, "the argument %s is NULL", name);
}

/* Copies as much of `text` as fits, with its terminator, and returns the length copied. */
static inline int text_give(const char *text, char *buffer, size_t capacity)
{
    size_t length = strlen(text) < capacity ? strlen(text) : capacity - 1;
    memcpy(buffer, text, length);
    buffer[length] = '\0';
    return (int)length;
}

/* For calls whose `*length` is the buffer's capacity going in, and the need coming out. */
static inline void text_give_sized(const char *text, char *buffer, int *length)
{
    if (length && buffer && *length > 0)
        text_give(text, buffer, (size_t)*length);
    if (length)
        *length = (int)strlen(text) + 1;
}
