/* Flags of other launchers that mpiexec has no parser for. docs/migrating.md lists them all. */
#pragma once

#include <stddef.h>

typedef enum {
    FOREIGN_SYNONYM,  /* `text` is the flag that it stands for */
    FOREIGN_NEEDLESS, /* it asks for what holds anyway */
    FOREIGN_IGNORED,  /* the job computes the same without it; `text` is for a warning */
    FOREIGN_REFUSED   /* the job would not do what was meant; `text` is the way out */
} ForeignKind;

typedef struct {
    const char *names;
    int values; /* how many words follow it, unless it is refused */
    ForeignKind kind;
    const char *text;
    const char *value; /* for the flag that a synonym stands for, with %s for its own */
} ForeignFlag;

/* Returns NULL if the first `length` letters of `name` are no such flag. */
const ForeignFlag *foreign_find(const char *name, size_t length);
