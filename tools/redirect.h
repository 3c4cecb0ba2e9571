/* The file that redirect.c becomes, in an installation's lib. */
#pragma once

#define REDIRECTOR_NAME "libdunlin_redirect.so"
