/* What the redirector shares with mpiexec. */
#pragma once

/* The files that redirect.c and refuse.c become, in an installation's lib. */
#define REDIRECTOR_NAME "libdunlin_redirect.so"
#define REFUSER_NAME "dunlin_refuse"

enum { LONGEST_NAME = 24 };

/* The libraries that it answers for, each with the file of the same name beside it. Only dlopen
 * asks for a name without a version, and then for whichever MPI there is. */
static const char replaced[][LONGEST_NAME] = {
    "libmpi.so.12",    "libmpich.so.12",   "libmpi.so.0",        "libmpi.so",
    "libmpich.so",     "libmpifort.so.12", "libmpichfort.so.12", "libmpifort.so.0",
    "libmpifort.so",   "libmpicxx.so.12",  "libmpichcxx.so.12",  "libmpicxx.so.0",
    "libmpi_abi.so.1", "libmpi_abi.so"};
