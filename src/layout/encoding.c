/* Describes a layout to a peer.
 *
 * A description is a row of 64-bit words. Each layout appears once, after all of its children and
 * the whole last: its extent, its number of parts, whether it has children, and for each part a
 * displacement, a count and, with children, the child's number from 1, or 0 for a run. Decoding
 * goes through the builder, which checks all arithmetic, and children are earlier, so never cyclic.
 */
#include <stdlib.h>

#include "base/fatal.h"
#include "layout/parts.h"

enum { WORD = sizeof(uint64_t), HEADER_WORDS = 3 };

/* Set in the `mark` of a layout that is listed; the other bits are then its number. */
static const uint64_t LISTED = UINT64_C(1) << 63;

static uint64_t words_of(const Layout *layout)
{
    return HEADER_WORDS + layout->part_count * (layout->children ? 3 : 2);
}

/* Until a layout is listed, `next` is its parent in the search and `mark` the part to look at. */
Layout *layout_list(Layout *layout)
{
    Layout *first = NULL, **end = &first;
    uint64_t listed = 0;
    for (layout->next = NULL; layout;) {
        if (layout->children && layout->mark < layout->part_count) {
            Layout *child = layout->children[layout->mark++];
            if (child && !child->mark) {
                child->next = layout;
                layout = child;
            }
            continue;
        }
        Layout *parent = layout->next;
        layout->mark = LISTED | ++listed;
        *end = layout;
        end = &layout->next;
        layout = parent;
    }
    return first;
}

uint64_t layout_number(const Layout *listed)
{
    return listed->mark & ~LISTED;
}

void layout_unlist(Layout *first)
{
    for (Layout *each = first; each; each = each->next)
        each->mark = 0;
}

static uint64_t *encode_one(const Layout *layout, uint64_t *word)
{
    *word++ = (uint64_t)layout->extent;
    *word++ = layout->part_count;
    *word++ = layout->children != NULL;
    for (uint64_t part = 0; part < layout->part_count; part++) {
        const Layout *child = part_child(layout, part);
        *word++ = (uint64_t)layout->parts[part].displacement;
        *word++ = child ? part_length(layout, part) / child->size : part_length(layout, part);
        if (layout->children)
            *word++ = child ? layout_number(child) : 0;
    }
    return word;
}

void *layout_encode(Layout *layout, uint64_t *length)
{
    Layout *first = layout_list(layout);
    *length = 0;
    for (const Layout *each = first; each; each = each->next)
        *length += words_of(each) * WORD;
    uint64_t *description = allocate(*length), *word = description;
    for (Layout *each = first; each; each = each->next)
        word = encode_one(each, word);
    layout_unlist(first);
    return description;
}

typedef struct {
    const char *next;
    uint64_t words_left;
    Layout **layouts;
    uint64_t count;
} Decoder;

static uint64_t take_word(Decoder *decoder)
{
    uint64_t word;
    memcpy(&word, decoder->next, WORD);
    decoder->next += WORD;
    decoder->words_left--;
    return word;
}

static Layout *decode_one(Decoder *decoder)
{
    if (decoder->words_left < HEADER_WORDS)
        return NULL;
    int64_t extent = (int64_t)take_word(decoder);
    uint64_t parts = take_word(decoder), has_children = take_word(decoder);
    if (has_children > 1 || parts > decoder->words_left / (2 + has_children))
        return NULL;
    LayoutBuilder builder = {};
    for (uint64_t part = 0; part < parts; part++) {
        int64_t displacement = (int64_t)take_word(decoder);
        uint64_t count = take_word(decoder), number = has_children ? take_word(decoder) : 0;
        if (number > decoder->count)
            builder.failed = true;
        else
            layout_add(&builder, displacement, count, number ? decoder->layouts[number - 1] : NULL);
    }
    return layout_finish(&builder, extent);
}

Layout *layout_decode(const void *bytes, uint64_t length)
{
    if (length % WORD || length / WORD < HEADER_WORDS)
        return NULL;
    Decoder decoder = {bytes, length / WORD, NULL, 0};
    decoder.layouts = malloc(decoder.words_left / HEADER_WORDS * sizeof(Layout *));
    if (!decoder.layouts)
        return NULL;
    Layout *last;
    while ((last = decode_one(&decoder)) && decoder.words_left)
        decoder.layouts[decoder.count++] = last;
    while (decoder.count)
        layout_release(decoder.layouts[--decoder.count]);
    free(decoder.layouts);
    return last;
}
