/* Only the latest account of each thread is kept, and it counts only while it is fresh. So a rank
 * that computes, or is stopped, soon has none. While all ranks here are at rest, the head is told
 * so every second.
 */
#include "accounts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fatal.h"
#include "base/hash.h"
#include "base/system_text.h"
#include "text.h"
#include "tree.h"

enum { FRESH_FOR = 1500 * MILLISECOND };

struct Account {
    Account *next;
    int thread;
    int64_t time;
    char line[];
};

uint64_t accounts_number(const char *line, const char *key)
{
    const char *value = wire_field(line, key);
    return value && *value != ' ' ? strtoull(value, NULL, 16) : 0;
}

/* Forgets those made before `time`, and any of `thread`. */
static void forget(Rank *rank, int64_t time, int thread)
{
    for (Account **link = &rank->accounts, *account; (account = *link);) {
        if (account->time >= time && account->thread != thread) {
            link = &account->next;
        } else {
            *link = account->next;
            free(account);
        }
    }
}

void accounts_clear(Rank *rank)
{
    forget(rank, INT64_MAX, 0);
}

static const Account *fresh_accounts(Rank *rank)
{
    forget(rank, rank->process ? clock_now() - FRESH_FOR : INT64_MAX, 0);
    return rank->accounts;
}

/* Of all ranks here, or 0 unless each is at rest or has ended. */
static uint64_t digest_rest(void)
{
    uint64_t digest = 0;
    LIST_FOR_EACH (node, &worlds) {
        FOR_EACH_RANK (rank, WORLD_OF(node)) {
            uint64_t rest = !rank->process;
            for (const Account *each = fresh_accounts(rank); each && !rest; each = each->next)
                rest = accounts_number(each->line, "rest");
            if (!rest)
                return 0;
            digest = hash_combine(digest, rest);
        }
    }
    return digest;
}

void accounts_take(Rank *rank, const char *line)
{
    static int64_t next_look;
    int64_t now = clock_now();
    Account *account = allocate(sizeof *account + strlen(line) + 1);
    /* It may have lain in the socket while this launcher was stopped. */
    account->time = (int64_t)smaller(accounts_number(line, "at"), (uint64_t)now);
    account->thread = wire_number(line, "thread", 0);
    memcpy(account->line, line, strlen(line) + 1);
    forget(rank, now - FRESH_FOR, account->thread);
    account->next = rank->accounts;
    rank->accounts = account;
    if (now < next_look)
        return;
    next_look = now + 3L * SECOND / 4;
    uint64_t digest = digest_rest();
    if (digest)
        tree_report(NULL, "cmd=resting digest=%" PRIx64, digest);
}

/* The letter that ps shows. */
static char kernel_state(pid_t process)
{
    SystemText line = system_line("/proc/%d/stat", process);
    const char *name_end = strrchr(line.text, ')');
    return name_end ? name_end[2] : '?';
}

static const char *state_of(const Rank *rank)
{
    if (!rank->process)
        return "ended";
    char state = kernel_state(rank->member ?: rank->process);
    if (state == 'T' || state == 't')
        return state == 'T' ? "stopped" : "stopped by a debugger";
    if (rank->is_in_barrier)
        return "starting MPI, waiting for the others to do so";
    if (rank->stage != RANK_JOINED)
        return rank->stage == RANK_STARTED ? "before MPI_Init" : "after MPI_Finalize";
    if (state == 'R')
        return "running";
    return state == 'D' ? "waiting for a disk or a device" : "asleep, but in no long MPI wait";
}

static void list_rank(FILE *out, Rank *rank)
{
    const char *state = state_of(rank);
    const Account *account = strncmp(state, "stopped", 7) ? fresh_accounts(rank) : NULL;
    char *name =
        text_format("world=%d rank=%d host=%s", rank->world->number, rank->number, tree.name);
    char *encoded = wire_encode(state, strlen(state));
    if (!account)
        fprintf(out, "%s state=%s\n", name, encoded);
    for (; account; account = account->next)
        fprintf(out, "%s %s\n", name, account->line);
    free(encoded);
    free(name);
}

void accounts_on_survey(const Message *message)
{
    char *lines;
    size_t length;
    FILE *out = text_open(&lines, &length);
    bool uses_mpi = false;
    uint64_t digest = digest_rest();
    LIST_FOR_EACH (node, &worlds) {
        FOR_EACH_RANK (rank, WORLD_OF(node)) {
            list_rank(out, rank);
            uses_mpi |= rank->stage != RANK_STARTED;
        }
    }
    fclose(out);
    tree_report(lines, "cmd=surveyed number=%d digest=%" PRIx64 " mpi=%d",
                wire_number(message->line, "number", 0), digest, uses_mpi);
    free(lines);
}
