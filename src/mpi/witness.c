/* Puts each account (core/account.h) into MPI's words and sends it, with the fields that
 * tools/mpiexec/accounts.h lists.
 *
 * Of the threads that wait, the one with the lowest number also speaks for the process: it says
 * whether that is at rest, with a digest that changes whenever anything happens in it.
 */
#include "mpi/witness.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bystanders.h"
#include "base/lock.h"
#include "job/job.h"
#include "job/wire.h"
#include "mpi/caller.h"
#include "mpi/file.h"
#include "mpi/name.h"
#include "mpi/point_to_point.h"
#include "mpi/win.h"

enum { RUNS_MAX = 64, NAME_SHOWN = 100 };

typedef struct {
    pid_t thread;
    int64_t since, heard;
    /* Its account before the last, if that was of the same wait. Only between two accounts is it
     * sure to have looked for news, as it may be stopped at any point. */
    int64_t looked_after;
} Sleeper;

/* The threads that have lately given an account of a wait. */
static Sleeper *sleepers;
static int sleeper_count;

/* Identities or tokens, to be written as a field. */
static uint64_t *numbers;
static size_t number_count;

#define FOR_EACH_OBJECT(Type, object, kind)                                                        \
    for (uint32_t index_ = 0; index_ < handle_tables[kind].count; index_++)                        \
        for (const Type *object = handle_tables[kind].entries[index_]; object; object = NULL)

static void add_number(uint64_t number)
{
    numbers = grow(numbers, number_count, sizeof *numbers);
    numbers[number_count++] = number;
}

static int compare_numbers(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

/* Writes and forgets the numbers. Returns false if there was no room for all. */
static bool write_numbers(FILE *line, const char *key)
{
    size_t index = 0, count = number_count;
    if (count)
        qsort(numbers, count, sizeof *numbers, compare_numbers);
    fprintf(line, " %s=", key);
    for (int runs = 0; index < count && runs < RUNS_MAX; runs++) {
        uint64_t first = numbers[index], last = first;
        while (index < count && numbers[index] - last <= 1)
            last = numbers[index++];
        fprintf(line, "%" PRIx64 "-%" PRIx64 ",", first, last);
    }
    free(numbers);
    numbers = NULL;
    number_count = 0;
    return index == count;
}

static void write_text(FILE *line, const char *key, const char *text)
{
    char *encoded = wire_encode(text, strlen(text));
    fprintf(line, " %s=%s", key, encoded);
    free(encoded);
}

/* What is waited for, in words. */

/* Returns whether the program knows the communicator as such, so that its tags mean something. */
static bool name_owner(const Comm *comm, char *name, size_t capacity)
{
    FOR_EACH_OBJECT (File, file, KIND_FILE) {
        if (file->comm == comm || (file->shared_window && file->shared_window->comm == comm)) {
            snprintf(name, capacity, "the file %.*s", NAME_SHOWN, file->name);
            return false;
        }
    }
    const Object *owner = &comm->object;
    FOR_EACH_OBJECT (Win, win, KIND_WIN)
        owner = win->comm == comm ? &win->object : owner;
    if (*name_of(owner))
        snprintf(name, capacity, "%.*s", NAME_SHOWN, name_of(owner));
    else
        snprintf(name, capacity, "%s of %d ranks",
                 owner->kind == KIND_WIN ? "a window" : "a communicator",
                 comm->size + (comm->remote ? comm->peers.size : 0));
    return owner->kind == KIND_COMM;
}

static bool is_collective(const Account *account)
{
    uint64_t channel = account->pattern.tag.high % CHANNELS;
    return channel >= CHANNEL_COLLECTIVE && channel < CHANNEL_PARTITION;
}

static void describe_message(FILE *text, const Account *account)
{
    Pattern pattern = account->pattern;
    if (account->awaits == AWAITS_RECEIVE)
        fprintf(text, "a receive for %" PRIu64 " bytes", account->length);
    else
        fputs("a message", text);
    if ((uint32_t)pattern.mask.low)
        fprintf(text, " with tag %d", (int)(uint32_t)pattern.tag.low);
    else
        fputs(" with any tag", text);
}

/* A wrong tag is a common cause. */
static void describe_near_miss(FILE *text, Pattern pattern)
{
    pattern.mask.low &= ~(uint64_t)UINT32_MAX;
    const Message *message = core_probe(endpoint, pattern);
    if (message)
        fprintf(text, "; one with tag %d has come", (int)(uint32_t)core_envelope(message)->tag.low);
}

static void describe(FILE *text, const Account *account)
{
    uint64_t context = account->pattern.tag.high;
    const Comm *comm = context ? comm_of_context(context) : NULL;
    char owner[NAME_SHOWN + 32] = "";
    bool is_message = comm && name_owner(comm, owner, sizeof owner) &&
                      context % CHANNELS == CHANNEL_POINT_TO_POINT && account->awaits;
    if (is_message)
        describe_message(text, account);
    else if (account->thing && !is_collective(account))
        fputs(account->thing, text);
    else if (comm)
        fputs("a collective", text);
    if (comm)
        fprintf(text, " on %s", owner);
    if (is_message && account->operations > 1)
        fprintf(text, ", and %d more", account->operations - 1);
    if (is_message && account->awaits == AWAITS_MESSAGE)
        describe_near_miss(text, account->pattern);
}

static void write_awaited(FILE *line, const Account *account)
{
    char *words;
    size_t length;
    FILE *text = text_open(&words, &length);
    describe(text, account);
    fclose(text);
    write_text(line, "what", words);
    free(words);

    bool any = false;
    for (const int *peer = account->peers; peer < account->peers + account->peer_count; peer++) {
        any |= *peer == ANY_PEER;
        if (*peer != ANY_PEER)
            add_number(core_peer_id(endpoint, *peer));
    }
    write_numbers(line, "peers");
    FOR_EACH_OBJECT (Win, win, KIND_WIN)
        if (win->window)
            window_list_locks(win->window, add_number);
    write_numbers(line, "holds");
    fprintf(line, " any=%d throttled=%d wants=%" PRIx64 " meeting=%" PRIx64, any,
            account->is_throttled, account->token,
            is_collective(account) ? account->pattern.tag.high | (CHANNELS - 1) : 0);
}

/* Whether the process is at rest. */

static void mark_members(bool *marks, const Group *group)
{
    for (int rank = 0; group && rank < group->peers.size; rank++)
        marks[peer_map_at(&group->peers, rank)] = true;
}

/* The processes of other jobs that could send to this one. */
static bool write_guests(FILE *line)
{
    int first = job_join()->size, end = core_peer_count(endpoint);
    if (first == end)
        return true;
    bool *marks = allocate_zeroed((size_t)end, sizeof *marks);
    FOR_EACH_OBJECT (Comm, comm, KIND_COMM) {
        mark_members(marks, comm->group);
        mark_members(marks, comm->remote);
    }
    for (int peer = first; peer < end; peer++)
        if (marks[peer])
            add_number(core_peer_id(endpoint, peer));
    free(marks);
    return write_numbers(line, "guests");
}

/* Returns whether the thread is now the lowest. */
static bool note_sleeper(Sleeper latest)
{
    int kept = 0;
    bool is_lowest = true;
    for (const Sleeper *old = sleepers; old < sleepers + sleeper_count; old++) {
        if (old->thread == latest.thread && old->since == latest.since)
            latest.looked_after = old->heard;
        if (old->thread != latest.thread && latest.heard - old->heard < 2L * ACCOUNT_EVERY) {
            is_lowest &= latest.thread < old->thread;
            sleepers[kept++] = *old;
        }
    }
    sleepers = reallocate(sleepers, (size_t)kept + 1, sizeof *sleepers);
    sleepers[kept] = latest;
    sleeper_count = kept + (latest.since != 0);
    return is_lowest && latest.since;
}

static bool is_sleeper(pid_t thread)
{
    for (int index = 0; index < sleeper_count; index++)
        if (sleepers[index].thread == thread)
            return true;
    return false;
}

static void write_rest(FILE *line, int64_t now)
{
    uint64_t history;
    if (!core_is_at_rest(endpoint, &history) || !write_guests(line) ||
        !bystanders_are_parked(is_sleeper, threads_take_turns(), &history))
        return;
    for (const Sleeper *each = sleepers; each < sleepers + sleeper_count; each++) {
        if (now - each->looked_after > 3L * ACCOUNT_EVERY)
            return;
        history += hash_combine((uint64_t)each->thread, (uint64_t)each->since);
    }
    fprintf(line, " rest=%" PRIx64, history);
}

static void testify(const Account *account)
{
    Sleeper self = {(pid_t)syscall(SYS_gettid), account->since, clock_now(), 0};
    char *fields;
    size_t length;
    FILE *line = text_open(&fields, &length);
    fprintf(line, "thread=%d at=%" PRIx64 " polls=%d", self.thread, self.heard,
            !account->since && !account->thing);
    write_awaited(line, account);
    if (note_sleeper(self))
        write_rest(line, self.heard);

    Caller caller = UNLOCKED(caller_find());
    write_text(line, "call", *caller.call ? caller.call : runtime_is_active() ? "MPI" : "exit");
    write_text(line, "site", caller.site);
    fclose(line);
    job_give_account(fields);
    free(fields);
}

void witness_start(void)
{
    if (job_takes_accounts())
        core_set_witness(endpoint, testify);
}
