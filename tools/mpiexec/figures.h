/* The inside of a picture: picture.c works out who waits for whom, and caption.c words it. */
#pragma once

#include "picture.h"

typedef struct {
    int *each; /* ascending */
    int count;
} Places;

/* A thread that waits, or a rank with none. */
typedef struct {
    const char *line;
    int place;
    char *call;  /* NULL if it does not wait */
    char *state; /* all that it has in common with others in the same state */
    uint64_t meeting;
    Places awaited;
    bool borrows_awaited, awaits_outsider;
    int group; /* the index of the first figure in the same state */
} Figure;

struct Picture {
    const Roll *roll;
    Figure *figures; /* by place */
    int count;
    int *first_figures; /* for each place and one more: where its figures start */
    bool has_outsiders;
};

void places_add(Places *places, int place);
void places_sort(Places *places); /* and drops repeats */

/* Ranks of which each waits for the next, and the last for the first; or none. Not sorted. */
Places picture_find_cycle(const Picture *picture);

/* Sets each figure's `group` by its `state`. Returns how many groups there are. */
int picture_group(Picture *picture);
