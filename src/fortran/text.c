/* Converts strings between Fortran and C. */
#include "fortran/text.h"

#include <string.h>

static Length without_padding(const char *text, Length length)
{
    while (length > 0 && text[length - 1] == ' ')
        length--;
    return length;
}

char *label_in(Frame *frame, const char *text, Length length)
{
    length = without_padding(text, length);
    char *copy = frame_allocate(frame, (size_t)length + 1, 1);
    if (copy) {
        memcpy(copy, text, length);
        copy[length] = '\0';
    }
    return copy;
}

char *text_in(Frame *frame, const char *text, Length length)
{
    for (; length > 0 && *text == ' '; length--)
        text++;
    return label_in(frame, text, length);
}

char **texts_in(Frame *frame, const char *texts, Length length, int count, int stride,
                TextReader *read)
{
    char **list = frame_allocate(frame, (size_t)count + 1, sizeof *list);
    if (!list)
        return NULL;
    for (int i = 0; i < count; i++)
        list[i] = read(frame, texts + (size_t)i * stride * length, length);
    list[count] = NULL;
    return list;
}

char **arguments_in(Frame *frame, const char *texts, Length length, int stride, TextReader *read)
{
    int count = 0;
    while (without_padding(texts + (size_t)count * stride * length, length))
        count++;
    return texts_in(frame, texts, length, count, stride, read);
}

void text_out(char *to, Length length, const char *text, bool given)
{
    if (!given)
        return;
    size_t used = strnlen(text, length);
    memcpy(to, text, used);
    memset(to + used, ' ', length - used);
}
