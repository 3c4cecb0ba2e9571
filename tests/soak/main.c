/* The soak's options, its rounds, and its reports on what has been checked and on memory. */
/* threaded */
#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "soak/soak.h"

enum { MOST_THREADS = 3, ACTIVITIES_THAT_SHARE = 2, TAGS_FOR_THREAD = 2 };

/* Pools fill and peers are met in the first half of a run. The second may add only this much. */
enum { GROWTH_ALLOWED = 8 << 20, ROUNDS_TO_JUDGE_GROWTH = 1000 };

Options options = {
    .seed = 1, .seconds = 10, .flood = 20000, .pause = 5000, .patience = 120, .report = 60};

static const struct {
    const char *name, *meaning;
    uint64_t *value;
} numbers[] = {
    {"--seed", "what is drawn", &options.seed},
    {"--seconds", "how long to run", &options.seconds},
    {"--rounds", "run this many rounds instead", &options.rounds},
    {"--first-round", "start with this round", &options.first_round},
    {"--longest", "bytes in the longest message; 0 suits it to the ranks", &options.longest},
    {"--flood", "the most messages in a flood", &options.flood},
    {"--pause", "microseconds for which a rank may be stopped", &options.pause},
    {"--patience", "seconds after which a round has hung", &options.patience},
    {"--report", "seconds between reports", &options.report},
};

static const struct {
    const char *name;
    void (*run)(Turn *turn);
} activities[] = {{"flood", run_flood},
                  {"rally", run_rally},
                  {"traffic", run_traffic},
                  {"collectives", run_collectives},
                  {"windows", run_windows}};

static bool is_chosen(uint64_t activity)
{
    return !options.only || strstr(options.only, activities[activity].name);
}

[[noreturn]] static void explain(void)
{
    fprintf(stderr, "Usage: mpiexec -n RANKS soak [OPTION VALUE]...\n"
                    "  --only         some of flood,rally,traffic,collectives,windows\n");
    for (size_t index = 0; index < COUNT_OF(numbers); index++)
        fprintf(stderr, "  %-14s %s (%" PRIu64 ")\n", numbers[index].name, numbers[index].meaning,
                *numbers[index].value);
    exit(2);
}

static void read_option(const char *name, const char *value)
{
    if (value && !strcmp(name, "--only")) {
        options.only = value;
        return;
    }
    for (size_t index = 0; index < COUNT_OF(numbers); index++)
        if (value && isdigit((unsigned char)*value) && !strcmp(name, numbers[index].name)) {
            char *rest;
            *numbers[index].value = strtoull(value, &rest, 10);
            if (!*rest)
                return;
        }
    explain();
}

static void read_options(char **words)
{
    for (words++; *words; words += 2)
        read_option(words[0], words[1]);
    bool any = false;
    for (size_t activity = 0; activity < COUNT_OF(activities); activity++)
        any |= is_chosen(activity);
    if (!any || !options.flood || options.longest > 1 << 28)
        explain();
}

typedef struct {
    pthread_t thread;
    int index;
    bool shares;
    Turn turn;
} Worker;

static void *work(void *argument)
{
    Worker *worker = argument;
    Turn *turn = &worker->turn;
    uint64_t kinds = worker->shares ? ACTIVITIES_THAT_SHARE : COUNT_OF(activities);
    MPI_Comm given = turn->comm;
    uint64_t own = turn->own;
    watch_activity(worker->index, "communicators");
    if (!worker->shares && one_in(&turn->common, 2))
        turn->comm = derive_communicator(given, draw(&turn->common, UINT64_MAX));
    MPI_Comm_rank(turn->comm, &turn->rank);
    MPI_Comm_size(turn->comm, &turn->size);
    uint64_t seed = draw(&turn->common, UINT64_MAX);
    for (uint64_t step = 0; step < 3; step++) {
        turn->common = hash_combine(seed, step);
        turn->own = hash_combine(own, step);
        uint64_t activity = draw(&turn->common, kinds);
        if (!is_chosen(activity))
            continue;
        watch_activity(worker->index, activities[activity].name);
        activities[activity].run(turn);
        /* No message of the next activity may meet a wildcard of this one, or the reverse. */
        if (!worker->shares)
            MPI_Barrier(turn->comm);
    }
    if (turn->comm != given)
        MPI_Comm_free(&turn->comm);
    turn->comm = given;
    watch_activity(worker->index, NULL);
    return NULL;
}

typedef struct {
    uint64_t messages, bytes;
} Tally;

static void run_round(uint64_t round, int rank, Tally *tally)
{
    uint64_t state = hash_combine(options.seed, round);
    int threads = one_in(&state, 4) ? 2 + (int)draw(&state, MOST_THREADS - 1) : 1;
    bool shares = threads > 1 && one_in(&state, 3);
    Worker workers[MOST_THREADS];
    for (int index = 0; index < threads; index++) {
        Turn turn = {.comm = MPI_COMM_WORLD, .tag = index * TAGS_FOR_THREAD};
        turn.common = draw(&state, UINT64_MAX);
        turn.own = key_of(turn.common, rank, rank);
        if (index && !shares)
            MPI_Comm_dup(MPI_COMM_WORLD, &turn.comm);
        workers[index] = (Worker){.index = index, .shares = shares, .turn = turn};
    }
    for (int index = 1; index < threads; index++)
        EXPECT(!pthread_create(&workers[index].thread, NULL, work, &workers[index]), "no thread");
    work(&workers[0]);
    for (int index = 0; index < threads; index++) {
        if (index)
            pthread_join(workers[index].thread, NULL);
        if (index && !shares)
            MPI_Comm_free(&workers[index].turn.comm);
        tally->messages += workers[index].turn.messages;
        tally->bytes += workers[index].turn.bytes;
    }
}

static uint64_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static uint64_t resident_bytes(void)
{
    uint64_t pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    EXPECT(file && fscanf(file, "%*u %" SCNu64, &pages) == 1, "cannot read /proc");
    fclose(file);
    return pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

static uint64_t mapping_count(void)
{
    uint64_t lines = 0;
    FILE *file = fopen("/proc/self/maps", "r");
    EXPECT(file, "cannot read /proc");
    for (int letter; (letter = getc(file)) != EOF;)
        lines += letter == '\n';
    fclose(file);
    return lines;
}

static uint64_t descriptor_count(void)
{
    uint64_t entries = 0;
    DIR *folder = opendir("/proc/self/fd");
    EXPECT(folder, "cannot read /proc");
    for (const struct dirent *entry; (entry = readdir(folder));)
        entries += *entry->d_name != '.';
    closedir(folder);
    return entries - 1;
}

static void report(int rank, uint64_t rounds, Tally tally)
{
    uint64_t sums[] = {tally.messages, tally.bytes};
    uint64_t most[] = {heap_in_use(), resident_bytes(), mapping_count(), descriptor_count()};
    MPI_Allreduce(MPI_IN_PLACE, sums, COUNT_OF(sums), MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, most, COUNT_OF(most), MPI_UINT64_T, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%.0f s, %" PRIu64 " rounds, %" PRIu64 " messages, %" PRIu64
               " MiB; the most in a rank: heap %" PRIu64 " KiB, resident %" PRIu64 " KiB, %" PRIu64
               " mappings, %" PRIu64 " descriptors\n",
               watch_seconds(), rounds, sums[0], sums[1] >> 20, most[0] >> 10, most[1] >> 10,
               most[2], most[3]);
    fflush(stdout);
}

static void soak(int rank)
{
    Tally tally = {};
    uint64_t rounds = 0, reports = 0, early_heap = 0;
    for (double done = 0; done < 1;) {
        watch_round(options.first_round + rounds);
        run_round(options.first_round + rounds++, rank, &tally);
        double seconds = rank ? 0 : watch_seconds();
        MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        done = options.rounds ? (double)rounds / (double)options.rounds
                              : (seconds + 1e-9) / (double)options.seconds;
        if (done <= 0.5 && rounds % 16 == 0)
            early_heap = larger(early_heap, heap_in_use());
        if (done >= 1 || seconds >= (double)((reports + 1) * options.report)) {
            report(rank, rounds, tally);
            reports++;
        }
    }
    EXPECT(rounds < ROUNDS_TO_JUDGE_GROWTH || heap_in_use() < early_heap + GROWTH_ALLOWED,
           "the heap grew from %" PRIu64 " to %" PRIu64 " bytes in the second half of the run",
           early_heap, heap_in_use());
}

int main(int argc, char **argv)
{
    int provided, rank, size;
    read_options(argv);
    watch_prepare();
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    EXPECT(provided == MPI_THREAD_MULTIPLE, "this MPI has no threads");
    if (!options.longest)
        options.longest = smaller(larger((24 << 20) / (uint64_t)size, 160 << 10), 3 << 20);
    contents_prepare();
    watch_start(rank, size);
    soak(rank);
    MPI_Finalize();
    watch_stop();
    return EXIT_SUCCESS;
}
