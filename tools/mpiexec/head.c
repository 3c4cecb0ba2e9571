/* No rank of a world starts until all its hosts are ready. A spawned world belongs to the same job:
 * its failure ends all, and mpiexec waits for it. But one that cannot start is only an error for
 * the rank that asked. That request has these fields, each in hexadecimal:
 *
 *   words        a command line, each word ended by a zero
 *   environment  the rank's, likewise
 *   folder       the rank's
 *   parent       the port at which the new ranks are awaited
 *
 * What ranks put comes here at each barrier, and goes to a host only when a rank there asks for it.
 */
#include "head.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/random.h"
#include "branches.h"
#include "hangs.h"
#include "input.h"
#include "plan.h"
#include "spread.h"
#include "supervisor.h"
#include "text.h"
#include "tree.h"

/* A rank that waits for a reply. */
typedef struct {
    int host, world, rank;
} Asker;

typedef struct {
    List link;
    int number;
    Spread spread;
    Asker spawner; /* its host is -1 for the first world */
    bool is_going;
    int ready, arrived, ended; /* counts of hosts */
    bool has_waiters;          /* in the barrier */
    char *absentee;            /* the failure, should any rank wait */
    Table table;
} Roster;

/* Replaces a host in a roster's spread once the world's ranks there have ended. */
enum { VACATED = -1 };

#define ROSTER_OF(node) CONTAINER_OF(node, Roster, link)

static List rosters = {&rosters, &rosters};
static Table names; /* a withdrawn one is empty */

/* Hosts may be containers on one machine, or made up, and then compete for the same cores. */
static char first_cores[32];
static bool cores_differ;

static Roster *add_roster(Spread spread, Asker spawner)
{
    static int made;
    Roster *roster = allocate(sizeof *roster);
    *roster = (Roster){.number = made++, .spread = spread, .spawner = spawner};
    list_append(&rosters, &roster->link);
    return roster;
}

static void remove_roster(Roster *roster)
{
    list_remove(&roster->link);
    table_clear(&roster->table);
    free(roster->spread.hosts);
    free(roster->spread.mapping);
    free(roster->absentee);
    free(roster);
    if (list_is_empty(&rosters))
        tree_order(EVERYONE, NULL, "cmd=dismiss");
}

/* `key` is what the answer is the value of, for launchers to remember, or empty. */
PRINTF_LIKE(3, 4) static void reply(Asker asker, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *answer = text_format_list(format, arguments);
    va_end(arguments);
    tree_order(asker.host, answer, "cmd=reply world=%d rank=%d key=%s", asker.world, asker.rank,
               key);
    free(answer);
}

/* `problem` is empty if the world has started. */
static void tell_spawner(Asker spawner, int status, const char *problem)
{
    char *text = spawner.host < 0 ? text_format("mpiexec: %s", problem)
                                  : wire_encode(problem, strlen(problem));
    if (spawner.host >= 0)
        reply(spawner, "", "cmd=spawn_result problem=%s", text);
    else if (*problem)
        supervisor_fail_with_line(status, text);
    free(text);
}

static void cancel(Roster *roster, int status, const char *problem)
{
    tree_order(EVERYONE, NULL, "cmd=cancel world=%d", roster->number);
    tell_spawner(roster->spawner, status, problem);
    remove_roster(roster);
}

static void order_preparation(const Roster *roster, const Options *options, const char *request)
{
    const Spread *spread = &roster->spread;
    int *counts = allocate_zeroed((size_t)options->program_count, sizeof(int));
    for (int index = 0; index < options->program_count; index++)
        counts[index] = options->programs[index].ranks;
    char *ranks = wire_encode(counts, (size_t)options->program_count * sizeof(int));
    char *hosts = wire_encode(spread->hosts, (size_t)spread->host_count * sizeof(int));
    char name[24];
    snprintf(name, sizeof name, "%016" PRIx64, random_bits());
    hangs_add_world(name, spread->size);
    tree_order(EVERYONE, request,
               "cmd=prepare world=%d id=%s origin=%d slots=%d ranks=%s hosts=%s mapping=%s",
               roster->number, name, roster->number ? roster->spawner.host : HEAD, spread->slots,
               ranks, hosts, spread->mapping);
    free(hosts);
    free(ranks);
    free(counts);
}

void head_start(Options *options, const char *words)
{
    Asker nobody = {.host = -1};
    Spread spread;
    Problem problem;
    if (!spread_make(&spread, options, nobody.host, &problem)) {
        tell_spawner(nobody, problem.status, problem.text);
        return;
    }
    char *request = branches_exist() ? plan_request_for_all(words) : text_format("words=%s", words);
    order_preparation(add_roster(spread, nobody), options, request);
    free(request);
}

void head_adopt(int socket)
{
    Roster *roster = add_roster((Spread){.host_count = 1, .size = 1}, (Asker){.host = -1});
    roster->is_going = true;
    hangs_add_world("", 1);
    world_adopt(socket);
}

void head_visit_busy_hosts(void (*visit)(int host))
{
    LIST_FOR_EACH (node, &rosters) {
        const Spread *spread = &ROSTER_OF(node)->spread;
        for (int i = 0; i < spread->host_count; i++)
            if (!spread->hosts || spread->hosts[i] != VACATED)
                visit(spread->hosts ? spread->hosts[i] : HEAD);
    }
}

bool head_is_preparing(void)
{
    return !list_is_empty(&rosters) && !ROSTER_OF(rosters.next)->is_going &&
           ROSTER_OF(rosters.next)->number == 0;
}

/* A host file is looked for in the rank's folder, if this host has that too. */
static void spawn(Asker asker, const char *request)
{
    char **words = wire_decode_words(request, "words");
    char *folder = wire_decode_text(request, "folder", NULL);
    Options options;
    Spread spread;
    Problem problem;
    plan_enter_folder(folder, &problem);
    if (options_parse(&options, words, &problem) &&
        spread_make(&spread, &options, asker.host, &problem))
        order_preparation(add_roster(spread, asker), &options, request);
    else
        tell_spawner(asker, problem.status, problem.text);
    options_clear(&options);
    free(folder);
    free(words);
}

static void look_up_key(const Roster *roster, Asker asker, const char *request)
{
    char key[WIRE_KEY_MAX] = "";
    wire_text(request, "key", key, sizeof key);
    const char *value = table_get(&roster->table, key);
    if (value)
        reply(asker, key, "cmd=get_result rc=0 value=%s", value);
    else
        reply(asker, "", "cmd=get_result rc=-1 msg=key_%s_not_found", key);
}

static void serve_names(Asker asker, const char *request)
{
    char service[WIRE_VALUE_MAX] = "", port[WIRE_VALUE_MAX] = "";
    wire_text(request, "service", service, sizeof service);
    const char *known = table_get(&names, service);
    bool exists = known && *known;
    if (wire_field_is(request, "cmd", "lookup_name")) {
        reply(asker, "", "cmd=lookup_result rc=%d port=%s", !exists, exists ? known : "");
    } else if (wire_field_is(request, "cmd", "unpublish_name")) {
        table_put(&names, service, "");
        reply(asker, "", "cmd=unpublish_result rc=%d", !exists);
    } else {
        bool is_taken = !exists && wire_text(request, "port", port, sizeof port);
        if (is_taken)
            table_put(&names, service, port);
        reply(asker, "", "cmd=publish_result rc=%d", !is_taken);
    }
}

static void take_request(Roster *roster, const Message *message)
{
    Asker asker = {wire_number(message->line, "from", HEAD), roster->number,
                   wire_number(message->line, "rank", 0)};
    if (wire_field_is(message->body, "cmd", "get"))
        look_up_key(roster, asker, message->body);
    else if (wire_field_is(message->body, "cmd", "spawn"))
        spawn(asker, message->body);
    else
        serve_names(asker, message->body);
}

/* The host of rank 0 is the first to get a number, so it is the head or its child. */
static void go(Roster *roster)
{
    int sharers = 0;
    LIST_FOR_EACH (node, &rosters)
        sharers += ROSTER_OF(node)->spread.size;
    roster->is_going = true;
    tree_order(EVERYONE, NULL, "cmd=go world=%d sharers=%d", roster->number,
               *first_cores && !cores_differ ? sharers : 0);
    if (roster->number == 0 && roster->spread.hosts[0] != HEAD)
        branches_feed(roster->spread.hosts[0], input_pipe());
}

static void take_ready(Roster *roster, const Message *message)
{
    if (message->length) {
        cancel(roster, wire_number(message->line, "status", EXIT_FAILURE), message->body);
        return;
    }
    if (!*first_cores)
        wire_text(message->line, "cores", first_cores, sizeof first_cores);
    cores_differ |= !wire_field_is(message->line, "cores", first_cores);
    if (++roster->ready < roster->spread.host_count)
        return;
    roster->ready = 0;
    if (roster->is_going)
        tell_spawner(roster->spawner, 0, "");
    else
        go(roster);
}

static void check_barrier(const Roster *roster)
{
    if (roster->has_waiters && roster->absentee)
        supervisor_fail_with_line(EXIT_FAILURE, roster->absentee);
}

static void take_waiting(Roster *roster, const Message *message)
{
    (void)message;
    roster->has_waiters = true;
    check_barrier(roster);
}

static void take_absent(Roster *roster, const Message *message)
{
    if (!roster->absentee)
        roster->absentee = copy_text(message->body);
    check_barrier(roster);
}

/* The body has keys and values in turn, each followed by a space. */
static void take_arrived(Roster *roster, const Message *message)
{
    char *entries = copy_text(message->body);
    for (char *rest = entries, *key; (key = strsep(&rest, " ")) && rest;)
        table_put(&roster->table, key, strsep(&rest, " "));
    free(entries);
    if (++roster->arrived < roster->spread.host_count)
        return;
    roster->arrived = 0;
    roster->has_waiters = false;
    tree_order(EVERYONE, NULL, "cmd=release world=%d", roster->number);
}

static void take_ended(Roster *roster, const Message *message)
{
    for (int i = 0; roster->spread.hosts && i < roster->spread.host_count; i++)
        if (roster->spread.hosts[i] == wire_number(message->line, "from", HEAD))
            roster->spread.hosts[i] = VACATED;
    hangs_note_change();
    if (++roster->ended == roster->spread.host_count)
        remove_roster(roster);
}

void head_on_report(const Message *message)
{
    static const struct {
        const char *name;
        void (*take)(Roster *roster, const Message *message);
    } reports[] = {{"request", take_request}, {"ready", take_ready},   {"waiting", take_waiting},
                   {"arrived", take_arrived}, {"absent", take_absent}, {"ended", take_ended}};
    int number = wire_number(message->line, "world", -1);
    List *node = rosters.next;
    while (node != &rosters && ROSTER_OF(node)->number != number)
        node = node->next;
    for (size_t i = 0; node != &rosters && i < COUNT_OF(reports); i++) {
        if (wire_field_is(message->line, "cmd", reports[i].name)) {
            reports[i].take(ROSTER_OF(node), message);
            return;
        }
    }
}

static bool has_host_among(const Spread *spread, int first, int end)
{
    for (int i = 0; i < spread->host_count; i++)
        if (spread->hosts[i] >= first && spread->hosts[i] < end)
            return true;
    return false;
}

void head_on_unstarted(const Message *message)
{
    int first = wire_number(message->line, "first", 0), end = wire_number(message->line, "end", 0);
    spread_forget(first, end);
    LIST_FOR_EACH (node, &rosters)
        if (!ROSTER_OF(node)->is_going && has_host_among(&ROSTER_OF(node)->spread, first, end))
            cancel(ROSTER_OF(node), EXIT_FAILURE, message->body);
}
