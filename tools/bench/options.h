/* What to measure, from the command line. */
#pragma once

#include "run.h"
#include "workload.h"

typedef struct {
    bool is_chosen;
    bool is_given; /* the sizes are the user's, and so are not reduced for a slow link */
    int count;
    size_t sizes[SIZES_MAX]; /* ascending */
} Plan;

typedef struct {
    Plan plans[WORKLOAD_COUNT];
    double seconds; /* for each result */
    size_t grid;
    bool is_on_gpu[2]; /* the first rank's buffers, and the others' */
    bool prints_json, shows_progress, wants_help, wants_version;
    const char *output, *label, *sysfs;
} Options;

bool options_parse(Options *options, char **words, Problem *problem);
void options_print_help(void);

/* Keeps the sizes in order, each once. Returns false if there are too many. */
bool plan_add(Plan *plan, size_t size);
