/* PMI-1 as it travels: lines of `key=value` fields, the first of which is `cmd`. Both the ranks and
 * mpiexec read it with these functions.
 */
#pragma once

#include <stddef.h>

#include "base/compiler.h"

/* What Hydra and Slurm allow, a final zero included. */
enum { WIRE_NAME_MAX = 256, WIRE_KEY_MAX = 64, WIRE_VALUE_MAX = 1024 };

/* One end of a stream socket, and what has been read from it but not yet taken. */
typedef struct {
    int socket;
    char *input;
    size_t taken, filled, capacity;
} Wire;

/* Returns the next line without its newline, valid until the next call. NULL with errno EAGAIN
 * means that there is none yet, which cannot happen with `wait`; otherwise the wire is dead. */
char *wire_receive(Wire *wire, bool wait);

/* Adds the newline. Returns false if the other end is gone. */
PRINTF_LIKE(2, 3) bool wire_send(const Wire *wire, const char *format, ...);

void wire_close(Wire *wire);

/* Where the field's value starts, or NULL. It ends at a space or with the line. */
const char *wire_field(const char *line, const char *key);

/* False if the field is missing or does not fit. */
bool wire_text(const char *line, const char *key, char *text, size_t capacity);
bool wire_field_is(const char *line, const char *key, const char *expected);
int wire_number(const char *line, const char *key, int fallback);

/* Bytes travel as hexadecimal. The caller frees the text. */
char *wire_encode(const void *bytes, size_t length);
void wire_encode_into(char *text, const void *bytes, size_t length);
bool wire_decode(const char *text, void *bytes, size_t length);

/* A field's bytes with a zero after them, to free, or NULL if there are none. `length` may be NULL.
 */
char *wire_decode_text(const char *line, const char *key, size_t *length);

/* A list that ends with NULL travels as its words, each ended by a zero. The caller frees either
 * result, which is one allocation. A field that is missing gives no words. */
char *wire_encode_words(char *const *words);
char **wire_decode_words(const char *line, const char *key);
