/* Has a rank's loader use Dunlin in place of the MPI library that a program was linked to. */
#pragma once

#include "environment.h"
#include "problem.h"

/* `file` is the program that the environment is for. */
bool redirection_add(Environment *environment, const char *file, Problem *problem);
