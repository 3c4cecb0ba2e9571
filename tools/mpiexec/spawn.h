/* Starts a world at a rank's request, which has these fields, each in hexadecimal:
 *
 *   words        a command line, each word ended by a zero
 *   environment  the rank's, likewise
 *   folder       the rank's
 *   parent       the port at which the new ranks are awaited
 *
 * The answer comes when the new ranks have started, or gives the `problem`.
 */
#pragma once

#include "world.h"

void spawn_serve(Rank *rank, const char *request);
