/* Each rank sums itself up, and a reduction merges the summaries. So no rank holds anything that
 * grows with the job, and any launcher will do.
 */
#include "mpi/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cpu_set.h"
#include "base/fatal.h"
#include "base/ranges.h"
#include "base/settings.h"
#include "core/usage.h"
#include "job/job.h"
#include "mpi/runtime.h"

enum { HOSTS_SHOWN = 4 };

/* One figure of each rank. */
typedef struct {
    int64_t sum, least, most;
    int least_at, most_at;
} Figure;

typedef enum { CORES, UNEXPECTED, WAITED, WORKED, FIGURES } FigureId;

typedef struct {
    Figure figures[FIGURES];
    struct {
        uint64_t measuring, crowded; /* ranks */
        uint64_t counters[DUNLIN_COUNTERS], sizes[USAGE_SIZES], links[LINK_KINDS];
    } sums;
    Rails rails;
    char hosts[HOSTS_SHOWN][64];
} Summary;

static int64_t began;

void report_begin(void)
{
    began = clock_now();
    if (setting_value(SETTING_REPORT))
        core_measure(endpoint);
}

static void merge_figure(Figure *to, const Figure *from)
{
    to->sum += from->sum;
    if (from->least < to->least || (from->least == to->least && from->least_at < to->least_at)) {
        to->least = from->least;
        to->least_at = from->least_at;
    }
    if (from->most > to->most || (from->most == to->most && from->most_at < to->most_at)) {
        to->most = from->most;
        to->most_at = from->most_at;
    }
}

static void merge(void *out, const void *a, const void *b, uint64_t bytes)
{
    if (!bytes)
        return;
    Summary to, from;
    memcpy(&to, a, sizeof to);
    memcpy(&from, b, sizeof from);
    for (FigureId id = 0; id < FIGURES; id++)
        merge_figure(&to.figures[id], &from.figures[id]);
    coll_sum_int64.kernel(&to.sums, &to.sums, &from.sums, sizeof to.sums);
    for (int index = 0; index < from.rails.count; index++)
        rails_add(&to.rails, &from.rails.each[index]);
    to.rails.other_bytes += from.rails.other_bytes;
    for (int host = 0; host < HOSTS_SHOWN; host++)
        if (*from.hosts[host])
            memcpy(to.hosts[host], from.hosts[host], sizeof to.hosts[host]);
    memcpy(out, &to, sizeof to);
}

static Figure own_figure(int64_t value)
{
    return (Figure){value, value, value, job_join()->rank, job_join()->rank};
}

/* What the rank has sent, before the report's own messages add to it. */
static void sum_up_traffic(Summary *summary)
{
    Usage usage = core_usage(endpoint);
    memcpy(summary->sums.sizes, usage.messages, sizeof usage.messages);
    for (dunlin_counter counter = 0; counter < DUNLIN_COUNTERS; counter++)
        summary->sums.counters[counter] = core_counter(endpoint, counter);
    for (int link = 0; link < LINK_KINDS; link++)
        summary->sums.links[link] = core_link_bytes(endpoint, link_names[link]);
    summary->rails = core_rails(endpoint);
    summary->figures[UNEXPECTED] =
        own_figure((int64_t)summary->sums.counters[DUNLIN_MESSAGES_UNEXPECTED]);
}

static void sum_up_rank(Summary *summary, int64_t elapsed)
{
    const Job *job = job_join();
    CpuSet cores = cpu_set_allowed(0);
    int64_t waited = core_usage(endpoint).waited;
    summary->sums.measuring = setting_value(SETTING_REPORT);
    summary->sums.crowded = job->crowding > 0;
    summary->figures[CORES] = own_figure(cpu_set_count(&cores));
    summary->figures[WAITED] = own_figure(waited);
    summary->figures[WORKED] = own_figure(elapsed - waited);
    int host = job_host_of(job->rank);
    if (host < HOSTS_SHOWN)
        gethostname(summary->hosts[host], sizeof summary->hosts[host] - 1);
}

typedef struct {
    char text[32];
} Amount;

/* Three digits, in powers of 1000. */
static Amount amount(double value, const char *const *units, int count)
{
    int unit = 0;
    for (; value >= 999.5 && unit < count - 1; unit++)
        value /= 1000;
    Amount result;
    int decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[unit]);
    return result;
}

static Amount bytes_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    return amount((double)bytes, units, COUNT_OF(units));
}

static Amount time_text(int64_t nanoseconds)
{
    static const char *const units[] = {"us", "ms", "s"};
    return amount((double)nanoseconds / MICROSECOND, units, COUNT_OF(units));
}

static double percent(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

static void label(FILE *out, const char *name)
{
    fprintf(out, "\n  %-11s ", name);
}

static void print_host(FILE *out, const Summary *summary, int host)
{
    int size = job_join()->size, count = 0, *ranks = allocate((size_t)size * sizeof *ranks);
    for (int rank = 0; rank < size; rank++)
        if (job_host_of(rank) == host)
            ranks[count++] = rank;
    fprintf(out, "%s %s (rank%s ", host ? "," : ":", summary->hosts[host], count > 1 ? "s" : "");
    ranges_print(out, ranks, count, "");
    fputc(')', out);
    free(ranks);
}

static void print_placement(FILE *out, const Summary *summary)
{
    int hosts = job_join()->hosts;
    label(out, "placement");
    fprintf(out, "%d host%s", hosts, hosts > 1 ? "s" : "");
    for (int host = 0; host < hosts && host < HOSTS_SHOWN; host++)
        print_host(out, summary, host);
    fputs(hosts > HOSTS_SHOWN ? ", ..." : "", out);
    const Figure *cores = &summary->figures[CORES];
    label(out, "processors");
    if (cores->least < cores->most)
        fprintf(out, "%" PRId64 " to ", cores->least);
    fprintf(out, "%" PRId64 " allowed to each rank%s", cores->most,
            summary->sums.crowded ? "; ranks outnumber them, and take turns" : "");
}

static int compare_rails(const void *first, const void *second)
{
    return strcmp(((const RailUsage *)first)->name, ((const RailUsage *)second)->name);
}

static void print_traffic(FILE *out, Summary *summary)
{
    const uint64_t *counters = summary->sums.counters;
    label(out, "messages");
    fprintf(out, "%" PRIu64 ", with %s", counters[DUNLIN_MESSAGES_SENT],
            bytes_text(counters[DUNLIN_BYTES_SENT]).text);
    const char *separator = ":";
    for (int link = 0; link < LINK_KINDS; link++) {
        if (!summary->sums.links[link])
            continue;
        fprintf(out, "%s %s by %s", separator, bytes_text(summary->sums.links[link]).text,
                link_names[link]);
        separator = ",";
    }
    Rails *rails = &summary->rails;
    qsort(rails->each, (size_t)rails->count, sizeof *rails->each, compare_rails);
    for (int index = 0; index < rails->count; index++) {
        label(out, index ? "" : "rails");
        fprintf(out, "%s: %s", rails->each[index].name, bytes_text(rails->each[index].bytes).text);
    }
    if (rails->other_bytes)
        fprintf(out, "; others: %s", bytes_text(rails->other_bytes).text);
}

static void print_gpu_paths(FILE *out, const uint64_t *counters)
{
    static const char *const paths[] = {"by IPC", "staged", "by the adapter", "copied by the host"};
    int shown = 0;
    for (size_t path = 0; path < COUNT_OF(paths); path++) {
        uint64_t bytes = counters[DUNLIN_GPU_BYTES_BY_IPC + path];
        if (bytes && !shown)
            label(out, "gpu");
        if (bytes)
            fprintf(out, "%s%s %s", shown++ ? ", " : "", bytes_text(bytes).text, paths[path]);
    }
    if (shown)
        fprintf(out, "; %" PRIu64 " kernels", counters[DUNLIN_GPU_KERNELS]);
}

static void print_sizes(FILE *out, const Summary *summary)
{
    static const char *const classes[USAGE_SIZES] = {"to 8 B",   "to 64 B",   "to 512 B",
                                                     "to 4 KiB", "to 32 KiB", "to 256 KiB",
                                                     "to 2 MiB", "longer"};
    label(out, "sizes");
    for (int class = 0, shown = 0; class < USAGE_SIZES; class += 1)
        if (summary->sums.sizes[class])
            fprintf(out, "%s%" PRIu64 " %s", shown++ ? ", " : "", summary->sums.sizes[class],
                    classes[class]);
}

static void print_unexpected(FILE *out, const Summary *summary)
{
    const Figure *unexpected = &summary->figures[UNEXPECTED];
    uint64_t throttled = summary->sums.counters[DUNLIN_SENDS_THROTTLED];
    label(out, "unexpected");
    fprintf(out, "%" PRId64 " came before their receive", unexpected->sum);
    if (unexpected->sum)
        fprintf(out, ", most at rank %d (%" PRId64 ")", unexpected->most_at, unexpected->most);
    if (throttled)
        fprintf(out, "; %s held back %" PRIu64, settings[SETTING_UNRECEIVED_LIMIT].name, throttled);
}

static void print_times(FILE *out, const Summary *summary)
{
    const Figure *waited = &summary->figures[WAITED], *worked = &summary->figures[WORKED];
    int size = job_join()->size;
    label(out, "waiting");
    fprintf(out, "%.0f%% of the time",
            percent((double)waited->sum, (double)waited->sum + (double)worked->sum));
    if (size == 1)
        return;
    fprintf(out, ": least at rank %d (%s), most at rank %d (%s)", waited->least_at,
            time_text(waited->least).text, waited->most_at, time_text(waited->most).text);
    int64_t mean = worked->sum / size;
    label(out, "imbalance");
    fprintf(out, "%.0f%%: rank %d was busy for %s, and the mean is %s",
            percent((double)(worked->most - mean), (double)mean), worked->most_at,
            time_text(worked->most).text, time_text(mean).text);
}

static void print(Summary *summary, int64_t elapsed)
{
    char *text;
    size_t length;
    FILE *out = text_open(&text, &length);
    int size = job_join()->size;
    bool is_measured = summary->sums.measuring == (uint64_t)size;
    fprintf(out, "dunlin: report of %d %srank%s after %s", size,
            job_join()->parent_port ? "spawned " : "", size > 1 ? "s" : "",
            time_text(elapsed).text);
    print_placement(out, summary);
    print_traffic(out, summary);
    print_gpu_paths(out, summary->sums.counters);
    if (is_measured && summary->sums.counters[DUNLIN_MESSAGES_SENT])
        print_sizes(out, summary);
    print_unexpected(out, summary);
    if (is_measured)
        print_times(out, summary);
    else
        fprintf(out, "\n  sizes and times need %s on all ranks", settings[SETTING_REPORT].name);
    fclose(out);
    fflush(NULL);
    dprintf(STDERR_FILENO, "%s\n", text);
    free(text);
}

void report_conclude(Team *all)
{
    static const Reducer merger = {.kernel = merge, .unit = sizeof(Summary), .commutative = true};
    Summary summary = {};
    sum_up_traffic(&summary);
    int64_t is_wanted = (int64_t)setting_value(SETTING_REPORT);
    Buffer votes = buffer_of_bytes(&is_wanted, sizeof is_wanted);
    coll_allreduce(all, votes, votes, &coll_max_int64);
    if (!is_wanted)
        return;
    int64_t elapsed = clock_now() - began;
    sum_up_rank(&summary, elapsed);
    Buffer whole = buffer_of_bytes(&summary, sizeof summary);
    coll_allreduce(all, whole, whole, &merger);
    if (job_join()->rank == 0)
        print(&summary, elapsed);
}
