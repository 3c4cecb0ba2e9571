/* More names for a function that the same file defines. Many are macros in mpi.h, or no C
 * identifiers that we could declare, so they go straight to the assembler.
 */
#pragma once

#include "base/compiler.h"

#define ALIAS(name, function) __asm__(".globl " #name "\n.set " #name ", " #function)

/* A function that is reached only through its aliases. */
#define NAMED __attribute__((used)) static

/* The other ways in which Fortran compilers, and gfortran's flags, spell `name_`. */
#define SPELLINGS(name, NAME)                                                                      \
    __asm__(".irp spelling, " #name ", " #name "__, " #NAME "\n.globl \\spelling\n"                \
            ".set \\spelling, " #name "_\n.endr")
