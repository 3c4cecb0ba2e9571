/* Words a picture, with one line for all ranks in the same state. Where there are too many states,
 * ranks in the same call share a line.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "accounts.h"
#include "base/fatal.h"
#include "base/ranges.h"
#include "figures.h"
#include "text.h"

enum { MOST_LINES = 24, MOST_NAMED = 3, MOST_PAIRS = 4, MOST_IN_CYCLE = 12 };

static const RollEntry *world_at(const Roll *roll, int place)
{
    const RollEntry *world = roll->worlds;
    while (place >= world->first_place + world->size)
        world++;
    return world;
}

/* As rank_name does. */
static void print_places(FILE *out, const Roll *roll, const int *places, int count)
{
    int *ranks = allocate((size_t)count * sizeof *ranks);
    for (int index = 0, worlds_shown = 0; index < count; worlds_shown++) {
        if (worlds_shown == MOST_NAMED) {
            fputs(", ...", out);
            break;
        }
        const RollEntry *world = world_at(roll, places[index]);
        char prefix[16] = "";
        if (world > roll->worlds)
            snprintf(prefix, sizeof prefix, "%d.", (int)(world - roll->worlds));
        int found = 0;
        while (index < count && places[index] < world->first_place + world->size)
            ranks[found++] = places[index++] - world->first_place;
        fputs(worlds_shown ? ", " : "", out);
        ranges_print(out, ranks, found, prefix);
    }
    free(ranks);
}

static void print_ranks(FILE *out, const Roll *roll, Places places)
{
    fputs(places.count > 1 ? "ranks " : "rank ", out);
    print_places(out, roll, places.each, places.count);
}

static void print_field(FILE *out, const char *line, const char *key, const char *before,
                        const char *after)
{
    char *text = wire_decode_text(line, key, NULL);
    if (!text)
        return;
    text_make_printable(text);
    fprintf(out, "%s%.400s%s", before, text, after);
    free(text);
}

static void print_doing(FILE *out, const Figure *figure)
{
    print_field(out, figure->line, "state", "", "");
    print_field(out, figure->line, "call",
                wire_number(figure->line, "polls", 0) ? "polling with " : "in ", "");
}

static void print_detail(FILE *out, const Figure *figure)
{
    print_field(out, figure->line, "what", ": ", "");
    print_field(out, figure->line, "site", " [", "]");
}

static int group(Picture *picture, bool in_detail)
{
    for (Figure *figure = picture->figures; figure < picture->figures + picture->count; figure++) {
        free(figure->state);
        size_t length;
        FILE *out = text_open(&figure->state, &length);
        print_doing(out, figure);
        if (in_detail)
            print_detail(out, figure);
        fclose(out);
    }
    return picture_group(picture);
}

#define FOR_EACH_IN_GROUP(figure, picture, first)                                                  \
    for (const Figure *figure = (first); figure < (picture)->figures + (picture)->count; figure++) \
        if (figure->group == (first)->group)

static void print_hosts(FILE *out, const Picture *picture, const Figure *first)
{
    char hosts[MOST_NAMED + 1][256] = {""};
    int count = 0;
    FOR_EACH_IN_GROUP (figure, picture, first) {
        wire_text(figure->line, "host", hosts[count], sizeof hosts[count]);
        int index = 0;
        while (strcmp(hosts[index], hosts[count]) != 0)
            index++;
        if (index < count)
            continue;
        fprintf(out, "%s%s", count ? ", " : " on ", count < MOST_NAMED ? hosts[count] : "...");
        if (count++ == MOST_NAMED)
            return;
    }
}

static const char *others_awaited(const Figure *figure)
{
    if (wire_number(figure->line, "any", 0))
        return "any rank";
    if (figure->awaits_outsider)
        return "another job";
    return accounts_number(figure->line, "wants") && !figure->awaited.count ? "its holder" : "";
}

static bool await_the_same(const Figure *a, const Figure *b)
{
    return !strcmp(others_awaited(a), others_awaited(b)) && a->awaited.count == b->awaited.count &&
           (a->awaited.each == b->awaited.each ||
            !memcmp(a->awaited.each, b->awaited.each, (size_t)a->awaited.count * sizeof(int)));
}

static void print_awaited(FILE *out, const Roll *roll, const Figure *figure)
{
    const char *others = others_awaited(figure);
    if (figure->awaited.count)
        print_ranks(out, roll, figure->awaited);
    fprintf(out, "%s%s", figure->awaited.count && *others ? " and " : "", others);
}

static bool awaits_anyone(const Figure *figure)
{
    return figure->awaited.count || *others_awaited(figure);
}

static void print_for_whom(FILE *out, const Picture *picture, const Figure *first)
{
    bool all_alike = true;
    FOR_EACH_IN_GROUP (figure, picture, first)
        all_alike = all_alike && await_the_same(first, figure);
    if (all_alike) {
        fputs(awaits_anyone(first) ? ", waiting for " : "", out);
        print_awaited(out, picture->roll, first);
        return;
    }
    int pairs = 0;
    FOR_EACH_IN_GROUP (figure, picture, first) {
        if (!awaits_anyone(figure))
            continue;
        fputs(pairs ? "; " : " (", out);
        if (pairs++ == MOST_PAIRS) {
            fputs("...", out);
            break;
        }
        print_places(out, picture->roll, &figure->place, 1);
        fputs(pairs == 1 ? " waits for " : " for ", out);
        print_awaited(out, picture->roll, figure);
    }
    fputc(')', out);
}

static void print_group(FILE *out, const Picture *picture, const Figure *first, bool in_detail)
{
    Places places = {};
    FOR_EACH_IN_GROUP (figure, picture, first)
        places_add(&places, figure->place);
    places_sort(&places);
    fputs("  ", out);
    print_ranks(out, picture->roll, places);
    print_hosts(out, picture, first);
    fputs(": ", out);
    print_doing(out, first);
    print_for_whom(out, picture, first);
    if (in_detail)
        print_detail(out, first);
    fputc('\n', out);
    free(places.each);
}

static void print_cycle(FILE *out, const Picture *picture)
{
    Places cycle = picture_find_cycle(picture);
    if (!cycle.count)
        return;
    fputs("  cycle: ", out);
    for (int index = 0; index < cycle.count; index++) {
        if (index < MOST_IN_CYCLE - 1 || index == cycle.count - 1)
            print_places(out, picture->roll, &cycle.each[index], 1);
        else if (index == MOST_IN_CYCLE - 1)
            fputs("...", out);
        else
            continue;
        fputs(" -> ", out);
    }
    print_places(out, picture->roll, cycle.each, 1);
    fputc('\n', out);
    free(cycle.each);
}

/* Grouping by call must not lose the one detail that names a remedy. */
static const Figure *find_throttled(const Picture *picture)
{
    for (Figure *figure = picture->figures; figure < picture->figures + picture->count; figure++)
        if (wire_number(figure->line, "throttled", 0))
            return figure;
    return NULL;
}

char *picture_write(Picture *picture, bool is_deadlock, int silent_hosts)
{
    char *text;
    size_t length;
    FILE *out = text_open(&text, &length);
    fputs(is_deadlock ? "mpiexec: deadlock: every rank waits in MPI, and nothing is in flight\n"
                      : "mpiexec: what the ranks are doing\n",
          out);
    bool in_detail = group(picture, true) <= MOST_LINES;
    int groups = in_detail ? 0 : group(picture, false);
    for (int index = 0, lines = 0; index < picture->count && lines < MOST_LINES; index++) {
        if (picture->figures[index].group == index) {
            print_group(out, picture, &picture->figures[index], in_detail);
            lines++;
        }
    }
    if (groups > MOST_LINES)
        fprintf(out, "  and ranks in %d other states\n", groups - MOST_LINES);
    if (silent_hosts)
        fprintf(out, "  no answer from %d of the hosts\n", silent_hosts);
    print_cycle(out, picture);
    const Figure *throttled = find_throttled(picture);
    if (throttled) {
        fputs("  flow control holds back a send of rank ", out);
        print_places(out, picture->roll, &throttled->place, 1);
        fputs(", whose receiver has more unreceived data than DUNLIN_UNRECEIVED_LIMIT allows\n",
              out);
    }
    fclose(out);
    return text;
}
