/* The few views of each neighbour, which view.h describes. */
#include "core/view.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/fatal.h"
#include "memory/heap.h"

HeapPlace heap_place(const void *memory, uint64_t length)
{
    HeapName name = heap_name(memory, length);
    return (HeapPlace){name.region, name.offset};
}

static View *find(Views *views, const HeapPlace *place)
{
    for (View *view = views->each; view < views->each + VIEWS; view++)
        if (view->region.length && view->region.offset == place->region.offset)
            return view;
    return NULL;
}

static void unmap(const View *view)
{
    if (view->start)
        shared_detach(view->start, &view->region);
}

void views_note(Views **views, const HeapPlace *place)
{
    if (!*views)
        *views = allocate_zeroed(1, sizeof **views);
    View *each = (*views)->each, *known = find(*views, place);
    View *last = known ?: &each[VIEWS - 1];
    if (!known)
        unmap(last);
    View latest = {place->region, known ? known->start : NULL, .is_wanted = known};
    memmove(each + 1, each, (size_t)(last - each) * sizeof *each);
    each[0] = latest;
}

/* Under `ulimit -v`, a view might take what the program needs. */
static bool has_addresses_to_spare(void)
{
    struct rlimit limit;
    return !getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur == RLIM_INFINITY;
}

char *views_find(Views *views, const HeapPlace *place)
{
    View *view = place->region.length ? find(views, place) : NULL;
    if (!view)
        return NULL;
    if (!view->start && view->is_wanted && has_addresses_to_spare())
        view->start = shared_attach(&view->region);
    view->is_wanted = false;
    return view->start ? view->start + place->offset : NULL;
}

void views_free(Views *views)
{
    for (int index = 0; views && index < VIEWS; index++)
        unmap(&views->each[index]);
    free(views);
}
