/* A rank tells whom it needs next, which is not always who is to blame. One that wants a lock is
 * taken to wait for its holders. Those in one collective wait together for the ranks outside it
 * that any of them needs, whatever tree the algorithm has put between.
 */
#include <stdlib.h>
#include <string.h>

#include "accounts.h"
#include "base/fatal.h"
#include "base/hash.h"
#include "figures.h"

enum { EDGES_FOLLOWED = 64 };

void places_add(Places *places, int place)
{
    places->each = grow(places->each, places->count, sizeof(int));
    places->each[places->count++] = place;
}

void places_sort(Places *places)
{
    if (!places->count)
        return;
    qsort(places->each, (size_t)places->count, sizeof(int), compare_ints);
    int kept = 1;
    for (int index = 1; index < places->count; index++)
        if (places->each[index] != places->each[kept - 1])
            places->each[kept++] = places->each[index];
    places->count = kept;
}

typedef struct {
    uint64_t first, last;
} Run;

static bool next_run(const char **set, Run *run)
{
    char *end;
    if (!*set || !**set || **set == ' ')
        return false;
    run->first = strtoull(*set, &end, 16);
    if (*end != '-')
        return false;
    run->last = strtoull(end + 1, &end, 16);
    *set = end + 1;
    return *end == ',' && run->first <= run->last;
}

/* Returns whether all the processes in a field belong to the job. `places` may be NULL. */
static bool read_processes(const Roll *roll, const char *set, Places *places)
{
    bool all = true;
    for (Run run; next_run(&set, &run);) {
        const RollEntry *world = roll->worlds, *end = world + roll->count;
        while (world < end && (run.first - world->first_identity >= (uint64_t)world->size ||
                               run.last - world->first_identity >= (uint64_t)world->size))
            world++;
        all &= world < end;
        for (uint64_t step = 0; places && world < end && step <= run.last - run.first; step++)
            places_add(places,
                       world->first_place + (int)(run.first + step - world->first_identity));
    }
    return all;
}

static void read_figure(Picture *picture, const char *line)
{
    const Roll *roll = picture->roll;
    int world = wire_number(line, "world", -1), rank = wire_number(line, "rank", -1);
    if (world < 0 || world >= roll->count || rank < 0 || rank >= roll->worlds[world].size)
        return;
    picture->figures = grow(picture->figures, picture->count, sizeof(Figure));
    Figure *figure = &picture->figures[picture->count++];
    *figure = (Figure){line, roll->worlds[world].first_place + rank,
                       .call = wire_decode_text(line, "call", NULL)};
    uint64_t meeting = accounts_number(line, "meeting");
    figure->meeting = meeting && figure->call ? hash_text(meeting, figure->call) : 0;
    figure->awaits_outsider = !read_processes(roll, wire_field(line, "peers"), &figure->awaited);
    picture->has_outsiders |=
        figure->awaits_outsider || !read_processes(roll, wire_field(line, "guests"), NULL);
}

static int compare_by_place(const void *first, const void *second)
{
    const Figure *a = first, *b = second;
    return a->place - b->place
               ?: wire_number(a->line, "thread", 0) < wire_number(b->line, "thread", 0) ? -1
                                                                                        : 1;
}

static void index_places(Picture *picture)
{
    if (picture->count)
        qsort(picture->figures, (size_t)picture->count, sizeof(Figure), compare_by_place);
    picture->first_figures = allocate(((size_t)picture->roll->ranks + 1) * sizeof(int));
    for (int place = 0, index = 0; place <= picture->roll->ranks; place++) {
        while (index < picture->count && picture->figures[index].place < place)
            index++;
        picture->first_figures[place] = index;
    }
}

typedef struct {
    uint64_t key;
    Figure *figure;
} Member;

static int compare_members(const void *first, const void *second)
{
    const Member *a = first, *b = second;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->figure > b->figure) - (a->figure < b->figure);
}

/* Calls `visit` with each class of figures that have the same key, if that is not 0. */
static int visit_classes(Picture *picture, uint64_t (*key_of)(const Figure *figure),
                         void (*visit)(Picture *picture, const Member *members, int count))
{
    Member *members = allocate((size_t)picture->count * sizeof *members);
    int count = 0, classes = 0;
    for (Figure *figure = picture->figures; figure < picture->figures + picture->count; figure++)
        if (key_of(figure))
            members[count++] = (Member){key_of(figure), figure};
    qsort(members, (size_t)count, sizeof *members, compare_members);
    for (int first = 0, end = 0; first < count; first = end, classes++) {
        while (end < count && members[end].key == members[first].key)
            end++;
        visit(picture, &members[first], end - first);
    }
    free(members);
    return classes;
}

/* The first member owns the places. */
static void share_awaited(const Member *members, int count, Places awaited)
{
    places_sort(&awaited);
    for (int index = 0; index < count; index++) {
        Figure *figure = members[index].figure;
        if (!figure->borrows_awaited)
            free(figure->awaited.each);
        figure->awaited = awaited;
        figure->borrows_awaited = index > 0;
    }
}

static uint64_t lock_wanted_by(const Figure *figure)
{
    return figure->meeting ? 0 : accounts_number(figure->line, "wants");
}

static void await_holders(Picture *picture, const Member *members, int count)
{
    Places holders = {};
    for (Figure *figure = picture->figures; figure < picture->figures + picture->count; figure++) {
        const char *set = wire_field(figure->line, "holds");
        for (Run run; next_run(&set, &run);)
            if (run.first <= members->key && members->key <= run.last)
                places_add(&holders, figure->place);
    }
    share_awaited(members, count, holders);
}

static uint64_t meeting_of(const Figure *figure)
{
    return figure->meeting;
}

static bool attends(const Picture *picture, int place, uint64_t meeting)
{
    for (int index = picture->first_figures[place]; index < picture->first_figures[place + 1];
         index++)
        if (picture->figures[index].meeting == meeting)
            return true;
    return false;
}

/* If all are there, they disagree, say on the root, and whom each needs is the best clue. */
static void await_absentees(Picture *picture, const Member *members, int count)
{
    Places absentees = {};
    for (const Member *member = members; member < members + count; member++)
        for (int index = 0; index < member->figure->awaited.count; index++)
            if (!attends(picture, member->figure->awaited.each[index], member->key))
                places_add(&absentees, member->figure->awaited.each[index]);
    if (absentees.count)
        share_awaited(members, count, absentees);
}

Picture *picture_read(char *lines, const Roll *roll)
{
    Picture *picture = allocate(sizeof *picture);
    *picture = (Picture){.roll = roll};
    for (char *line; (line = strsep(&lines, "\n"));)
        read_figure(picture, line);
    index_places(picture);
    for (int index = 0; index < picture->count; index++)
        places_sort(&picture->figures[index].awaited);
    visit_classes(picture, lock_wanted_by, await_holders);
    visit_classes(picture, meeting_of, await_absentees);
    return picture;
}

void picture_free(Picture *picture)
{
    for (Figure *figure = picture->figures; figure < picture->figures + picture->count; figure++) {
        free(figure->call);
        free(figure->state);
        if (!figure->borrows_awaited)
            free(figure->awaited.each);
    }
    free(picture->figures);
    free(picture->first_figures);
    free(picture);
}

bool picture_has_outsiders(const Picture *picture)
{
    return picture->has_outsiders;
}

static uint64_t state_of(const Figure *figure)
{
    return hash_text(1, figure->state);
}

static void join_group(Picture *picture, const Member *members, int count)
{
    for (int index = 0; index < count; index++)
        members[index].figure->group = (int)(members->figure - picture->figures);
}

int picture_group(Picture *picture)
{
    return visit_classes(picture, state_of, join_group);
}

/* The rank that a place waits for in that turn, counting through its threads, or -1. */
static int edge_of(const Picture *picture, int place, int turn)
{
    for (int index = picture->first_figures[place];
         index < picture->first_figures[place + 1] && turn < EDGES_FOLLOWED; index++) {
        const Places *awaited = &picture->figures[index].awaited;
        if (turn < awaited->count)
            return awaited->each[turn];
        turn -= awaited->count;
    }
    return -1;
}

/* A search in depth, with its path in an array, as that may be as long as the job. */
Places picture_find_cycle(const Picture *picture)
{
    typedef struct {
        int turn;
        bool is_on_path;
    } Visit;
    int ranks = picture->roll->ranks, *path = allocate((size_t)ranks * sizeof *path);
    Visit *visits = allocate_zeroed((size_t)ranks, sizeof *visits);
    Places cycle = {};
    for (int start = 0; start < ranks && !cycle.count; start++) {
        int depth = 0;
        path[depth++] = start;
        while (depth && !cycle.count) {
            Visit *visit = &visits[path[depth - 1]];
            int next = edge_of(picture, path[depth - 1], visit->turn++);
            visit->is_on_path = next >= 0;
            if (next < 0)
                depth--;
            else if (!visits[next].turn)
                path[depth++] = next;
            else if (visits[next].is_on_path)
                for (int index = 0; index < depth; index++)
                    if (cycle.count || path[index] == next)
                        places_add(&cycle, path[index]);
        }
    }
    free(visits);
    free(path);
    return cycle;
}
