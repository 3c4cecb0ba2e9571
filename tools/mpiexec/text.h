/* Small pieces of reading and writing text that several files need. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/compiler.h"

enum { LARGEST_COUNT = 9999999 };

/* Whether the first `length` letters of `word` are one of the space-separated `names`. */
bool text_is_one_of(const char *word, size_t length, const char *names);

/* Reads a positive number that ends at a colon or with the text. */
bool text_read_count(const char *text, int *count);

/* Replaces control characters, so that a text from elsewhere cannot move the cursor. */
void text_make_printable(char *text);

/* The caller frees these. */
PRINTF_LIKE(1, 2) char *text_format(const char *format, ...);
PRINTF_LIKE(1, 0) char *text_format_list(const char *format, va_list arguments);
