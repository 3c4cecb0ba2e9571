/* Info objects, as the chapters that take or report hints use them. */
#pragma once

#include "mpi/handle.h"

/* Wherever an Info is only read, NULL stands for an empty one. */

Info *info_create(void);
Info *info_dup(const Info *info);
void info_release(Info *info); /* may be NULL */

/* NULL if the key is absent. The text lasts until the key is set again or deleted. */
const char *info_get(const Info *info, const char *key);

/* These give `fallback` if the key is absent or its value is not of the type. */
bool info_get_bool(const Info *info, const char *key, bool fallback);
int64_t info_get_number(const Info *info, const char *key, int64_t fallback);

void info_set(Info *info, const char *key, const char *value);
void info_set_bool(Info *info, const char *key, bool value);
void info_set_number(Info *info, const char *key, int64_t value);

/* Sets every key of `from` in `info`. */
void info_merge(Info *info, const Info *from);
