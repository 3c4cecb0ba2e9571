/* A line has a bounded length, so a peer that never ends one cannot use up memory. */
#include "job/wire.h"

#include <argz.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fatal.h"

/* The longest line is a spawn's, which holds a whole command line. */
enum { FIRST_CAPACITY = 512, LONGEST_LINE = 8 << 20 };

static const char hex_digits[] = "0123456789abcdef";

static bool make_room(Wire *wire)
{
    if (wire->taken) {
        wire->filled -= wire->taken;
        memmove(wire->input, wire->input + wire->taken, wire->filled);
        wire->taken = 0;
    }
    if (wire->filled < wire->capacity)
        return true;
    if (wire->capacity >= LONGEST_LINE) {
        errno = EMSGSIZE;
        return false;
    }
    wire->capacity = wire->capacity ? 2 * wire->capacity : FIRST_CAPACITY;
    wire->input = reallocate(wire->input, wire->capacity, 1);
    return true;
}

static char *take_line(Wire *wire)
{
    if (wire->taken == wire->filled)
        return NULL;
    char *line = wire->input + wire->taken, *end = memchr(line, '\n', wire->filled - wire->taken);
    if (!end)
        return NULL;
    *end = '\0';
    wire->taken += (size_t)(end - line) + 1;
    return line;
}

char *wire_receive(Wire *wire, bool wait)
{
    char *line;
    while (!(line = take_line(wire)) && make_room(wire)) {
        ssize_t got = recv(wire->socket, wire->input + wire->filled, wire->capacity - wire->filled,
                           wait ? 0 : MSG_DONTWAIT);
        if (got == 0)
            errno = ECONNRESET;
        if (got > 0)
            wire->filled += (size_t)got;
        else if (errno != EINTR)
            break;
    }
    return line;
}

bool wire_send(const Wire *wire, const char *format, ...)
{
    char *line;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (length < 0)
        return false;
    line[length++] = '\n';
    ssize_t done = 0;
    while (done < length) {
        ssize_t sent = send(wire->socket, line + done, (size_t)(length - done), MSG_NOSIGNAL);
        if (sent >= 0)
            done += sent;
        else if (errno != EINTR)
            break;
    }
    free(line);
    return done == length;
}

void wire_close(Wire *wire)
{
    if (wire->socket >= 0)
        close(wire->socket);
    free(wire->input);
    *wire = (Wire){.socket = -1};
}

const char *wire_field(const char *line, const char *key)
{
    size_t length = strlen(key);
    while (*line) {
        if (strncmp(line, key, length) == 0 && line[length] == '=')
            return line + length + 1;
        line += strcspn(line, " ");
        line += strspn(line, " ");
    }
    return NULL;
}

bool wire_text(const char *line, const char *key, char *text, size_t capacity)
{
    const char *value = wire_field(line, key);
    if (!value)
        return false;
    size_t length = strcspn(value, " ");
    if (length >= capacity)
        return false;
    memcpy(text, value, length);
    text[length] = '\0';
    return true;
}

bool wire_field_is(const char *line, const char *key, const char *expected)
{
    const char *value = wire_field(line, key);
    size_t length = strlen(expected);
    return value && strcspn(value, " ") == length && strncmp(value, expected, length) == 0;
}

int wire_number(const char *line, const char *key, int fallback)
{
    const char *value = wire_field(line, key);
    if (!value)
        return fallback;
    char *end;
    long number = strtol(value, &end, 10);
    return end == value || number < INT_MIN || number > INT_MAX ? fallback : (int)number;
}

void wire_encode_into(char *text, const void *bytes, size_t length)
{
    for (const unsigned char *byte = bytes; length--; byte++) {
        *text++ = hex_digits[*byte >> 4];
        *text++ = hex_digits[*byte & 15];
    }
    *text = '\0';
}

char *wire_encode(const void *bytes, size_t length)
{
    char *text = allocate(2 * length + 1);
    wire_encode_into(text, bytes, length);
    return text;
}

bool wire_decode(const char *text, void *bytes, size_t length)
{
    if (strspn(text, hex_digits) != 2 * length)
        return false;
    for (unsigned char *byte = bytes; length--; text += 2)
        *byte++ = (unsigned char)((strchr(hex_digits, text[0]) - hex_digits) << 4 |
                                  (strchr(hex_digits, text[1]) - hex_digits));
    return true;
}

char *wire_decode_text(const char *line, const char *key, size_t *length)
{
    const char *value = wire_field(line, key);
    size_t count = value ? strcspn(value, " ") / 2 : 0;
    char *text = allocate_zeroed(count + 1, 1);
    if (!count || !wire_decode(value, text, count)) {
        free(text);
        return NULL;
    }
    if (length)
        *length = count;
    return text;
}

char *wire_encode_words(char *const *words)
{
    char *bytes = NULL;
    size_t length = 0;
    if (words && argz_create(words, &bytes, &length))
        fatal("out of memory for a command line or an environment");
    char *text = wire_encode(bytes, length);
    free(bytes);
    return text;
}

char **wire_decode_words(const char *line, const char *key)
{
    size_t length = 0;
    char *text = wire_decode_text(line, key, &length);
    length += length && text[length - 1];
    size_t pointers = argz_count(text, length) + 1;
    char **words = allocate(pointers * sizeof(char *) + length);
    if (length)
        memcpy(words + pointers, text, length);
    argz_extract((char *)(words + pointers), length, words);
    free(text);
    return words;
}
