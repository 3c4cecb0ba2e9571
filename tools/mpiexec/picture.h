/* Who waits in which call for whom, made of the lines that accounts.h describes. */
#pragma once

#include <stdint.h>

/* The worlds that the job has had, by number. Their ranks are numbered through, as `places`. */
typedef struct {
    uint64_t first_identity;
    int first_place, size;
} RollEntry;

typedef struct {
    RollEntry *worlds;
    int count, ranks;
} Roll;

typedef struct Picture Picture;

/* It cuts up `lines`, and borrows them and the roll. */
Picture *picture_read(char *lines, const Roll *roll);
void picture_free(Picture *picture);

/* Whether some rank waits for a process outside the job, or could get a message from one. */
bool picture_has_outsiders(const Picture *picture);

/* Returns a text to free, whose length does not grow with the job. */
char *picture_write(Picture *picture, bool is_deadlock, int silent_hosts);
