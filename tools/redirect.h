/* The file that redirect.c becomes, in an installation's lib. */
#pragma once

#define REDIRECTOR_NAME "libdunlin_redirect.so"

enum { LONGEST_NAME = 24 };

/* The libraries that it answers for. */
static const char replaced[][LONGEST_NAME] = {"libmpi.so.12", "libmpich.so.12", "libmpi.so.0",
                                              "libmpi_abi.so.1"};
