/* Hosts cannot be seen all at one instant, so each is seen twice. Suppose that by some time every
 * host has said that it is at rest, and that each gives the same digest when it is asked well after
 * that. Then all were at rest at that time, with nothing in flight, and each has since looked for
 * news and found none. So none will ever come, unless from a process outside the job.
 */
#include "hangs.h"

#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "accounts.h"
#include "base/clock.h"
#include "base/fatal.h"
#include "head.h"
#include "job/identity.h"
#include "output.h"
#include "picture.h"
#include "supervisor.h"
#include "tree.h"

#define SETTLING (ACCOUNTS_LAG + SECOND)
#define PATIENCE (2L * SECOND)

typedef struct {
    uint64_t digest;
    int64_t heard;
    bool owes_answer;
} HostState;

static HostState *hosts;
static int host_count;
static Roll roll;

/* Since when no host has told of anything new, and whether that has been judged. */
static int64_t last_change;
static bool is_judged, is_finished;

static struct {
    int number, unanswered, timer;
    bool is_open, is_wanted, is_demanded, uses_mpi;
    bool is_proof; /* so far, of a deadlock */
    Queue lines;
} survey = {.timer = -1};

static HostState *host_at(int number)
{
    if (number >= host_count)
        hosts = reallocate(hosts, (size_t)number + 1, sizeof *hosts);
    while (number >= host_count)
        hosts[host_count++] = (HostState){};
    return &hosts[number];
}

static HostState *sender_of(const Message *message)
{
    int number = wire_number(message->line, "from", HEAD);
    return number >= 0 && number < host_count ? &hosts[number] : host_at(HEAD);
}

void hangs_note_change(void)
{
    last_change = clock_now();
    is_judged = survey.is_proof = false;
}

static void add_host(int number)
{
    host_at(number);
}

void hangs_add_world(const char *name, int size)
{
    roll.worlds = reallocate(roll.worlds, (size_t)roll.count + 1, sizeof *roll.worlds);
    roll.worlds[roll.count++] =
        (RollEntry){identity_of_first(identity_of_job(name), 0), roll.ranks, size};
    roll.ranks += size;
    head_visit_busy_hosts(add_host);
    hangs_note_change();
}

static void close_survey(void)
{
    if (!survey.is_open)
        return;
    survey.is_open = false;
    events_close(&survey.timer);
    queue_add(&survey.lines, "", 1);
    Picture *picture = picture_read(queue_front(&survey.lines), &roll);
    bool is_proof = survey.is_proof && !survey.unanswered;
    bool is_deadlock = is_proof && !picture_has_outsiders(picture);
    if ((is_deadlock && !is_judged) || survey.is_demanded ||
        (survey.is_wanted && survey.uses_mpi)) {
        char *text = picture_write(picture, is_deadlock, survey.unanswered);
        output_say(text);
        free(text);
    }
    is_judged |= is_proof;
    picture_free(picture);
    queue_clear(&survey.lines);
}

static void give_up_waiting(Watch *watch)
{
    (void)watch;
    close_survey();
}

static void expect_answer(int number)
{
    survey.unanswered += !host_at(number)->owes_answer;
    host_at(number)->owes_answer = true;
}

static void open_survey(void)
{
    static Watch watch = {give_up_waiting};
    for (int number = 0; number < host_count; number++)
        hosts[number].owes_answer = false;
    survey.unanswered = 0;
    head_visit_busy_hosts(expect_answer);
    survey.is_open = survey.unanswered > 0;
    survey.is_wanted = survey.is_demanded = survey.uses_mpi = false;
    survey.is_proof = clock_now() - last_change >= SETTLING;
    if (!survey.is_open)
        return;
    tree_order(EVERYONE, NULL, "cmd=survey number=%d", ++survey.number);
    /* Without a timer, the survey still ends with the job. */
    survey.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (!timerfd_settime(survey.timer, 0,
                         &(struct itimerspec){.it_value = clock_timespec(PATIENCE)}, NULL))
        events_watch(survey.timer, &watch);
}

void hangs_explain(bool demanded)
{
    if (!survey.is_open && !is_finished)
        open_survey();
    survey.is_wanted = true;
    survey.is_demanded |= demanded;
}

void hangs_on_curious(const Message *message)
{
    (void)message;
    hangs_explain(true);
}

void hangs_finish(void)
{
    close_survey();
    is_finished = true;
}

void hangs_on_surveyed(const Message *message)
{
    HostState *host = sender_of(message);
    if (!survey.is_open || !host->owes_answer ||
        wire_number(message->line, "number", 0) != survey.number)
        return;
    host->owes_answer = false;
    survey.is_proof &= host->digest && host->digest == accounts_number(message->line, "digest");
    survey.uses_mpi |= wire_number(message->line, "mpi", 0) != 0;
    queue_add(&survey.lines, message->body, message->length);
    if (!--survey.unanswered)
        close_survey();
}

static bool all_are_resting;

static void check_resting(int number)
{
    all_are_resting &= host_at(number)->digest && clock_now() - host_at(number)->heard < PATIENCE;
}

void hangs_on_resting(const Message *message)
{
    static int64_t next_look;
    HostState *host = sender_of(message);
    uint64_t digest = accounts_number(message->line, "digest");
    if (digest != host->digest)
        hangs_note_change();
    host->digest = digest;
    host->heard = clock_now();
    if (is_judged || is_finished || survey.is_open || supervisor_has_failed() ||
        host->heard - last_change < SETTLING || host->heard < next_look)
        return;
    next_look = host->heard + SECOND / 2;
    all_are_resting = true;
    head_visit_busy_hosts(check_resting);
    if (all_are_resting)
        open_survey();
}
