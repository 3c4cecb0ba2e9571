/* Running the chosen tests. */
#pragma once

#include "options.h"

/* All ranks call it. Rank 0 gets the run, and the others NULL. */
json_t *measure(Options *options);
