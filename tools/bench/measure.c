/* Each rank goes through the same list of trials, and rests during those that it has no part in.
 *
 * A default run must be short on any link, so the pair's pace is taken first. Default sizes and
 * windows shrink to suit it.
 */
#include "measure.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "distance.h"
#include "gpu.h"
#include "path.h"
#include "team.h"
#include "trial.h"

enum { PROBED_MIN = 16 << 10, PROBED_MAX = 4 << 20 };
enum { WINDOW_BYTES_MAX = 64 << 20, BUFFER_BYTES_MAX = 1 << 30 };

static const double LONGEST_MESSAGE = 0.01, LONGEST_WINDOW = 0.04; /* in seconds */

static const char *const unit_names[] = {[UNIT_TIME] = "us",
                                         [UNIT_BANDWIDTH] = "MB/s",
                                         [UNIT_RATE] = "M/s",
                                         [UNIT_SHARE_HIDDEN] = "% hidden",
                                         [UNIT_SHARE_OF_CORE] = "% of a core"};

typedef struct {
    const Options *options;
    json_t *run; /* on rank 0 */
    Evidence evidence;
    double pace;    /* bytes a second */
    double largest; /* the longest message that is quick enough */
    int terminal;   /* or -1 */
    int done, total;
} Session;

static Trial trial_for(const Options *options, const Workload *workload, size_t bytes)
{
    return (Trial){.workload = workload,
                   .bytes = bytes,
                   .window = 1,
                   .is_on_gpu = options->is_on_gpu[team.rank > 0],
                   .any_is_on_gpu = options->is_on_gpu[0] || options->is_on_gpu[1]};
}

static void take_pace(Session *session)
{
    double found[2] = {};
    for (size_t bytes = PROBED_MIN; team.pair != MPI_COMM_NULL && bytes <= PROBED_MAX; bytes *= 4) {
        Trial trial = trial_for(session->options, &workloads[LATENCY], bytes);
        Outcome outcome;
        trial.comm = team.pair;
        trial_run(&trial, 0, &outcome);
        double seconds = outcome.lower_quartile * 1e-6;
        if (seconds > LONGEST_MESSAGE && bytes > PROBED_MIN) {
            found[0] = (double)bytes / seconds;
            break;
        }
        found[0] = (double)bytes / seconds, found[1] = (double)bytes;
    }
    team_rest();
    MPI_Bcast(found, 2, MPI_DOUBLE, 0, team.all);
    session->pace = found[0], session->largest = found[1];
}

static void fit_plan(const Session *session, const Workload *workload, Plan *plan)
{
    Plan wanted = *plan;
    plan->count = 0;
    double copies = workload->traits & BLOCK_FOR_EACH_RANK ? team.size / 2.0 : 1;
    for (int i = 0; wanted.is_chosen && i < wanted.count; i++) {
        size_t size = wanted.sizes[i];
        while (workload->expect && !wanted.is_given && size > 8 &&
               (double)size * copies > session->largest)
            size /= 2;
        plan_add(plan, workload->traits & WHOLE_WORDS ? ROUND_UP(size, sizeof(uint32_t)) : size);
    }
}

static int window_for(const Session *session, size_t bytes)
{
    int window = WINDOW_MAX;
    while (window > 1 && window * bytes > WINDOW_BYTES_MAX)
        window /= 2;
    while (window > 2 && (double)(window * bytes) > LONGEST_WINDOW * session->pace)
        window /= 2;
    return window;
}

/* Launchers give ranks pipes, so the terminal is looked for apart from them. A rank counts as a
 * background job, which a terminal may be set to stop for writing. */
static int open_terminal(const Options *options)
{
    signal(SIGTTOU, SIG_IGN);
    if (team.rank || options->shows_progress)
        return -1;
    return isatty(STDERR_FILENO) ? dup(STDERR_FILENO) : open("/dev/tty", O_WRONLY | O_CLOEXEC);
}

static void show_progress(Session *session, const json_t *result)
{
    char line[80];
    snprintf(line, sizeof line, "[%d/%d] %s %s", ++session->done, session->total,
             text_at(result, "test"), result_size(result).text);
    if (session->options->shows_progress)
        fprintf(stderr, "%s\n", line);
    else if (session->terminal >= 0)
        dprintf(session->terminal, "\r%s\033[K", line);
}

static json_t *describe_trial(const Trial *trial, int ranks)
{
    const Workload *workload = trial->workload;
    json_t *result =
        json_pack("{ss ss sI si ss}", "test", workload->name, "meaning", workload->meaning, "bytes",
                  (json_int_t)trial->bytes, "ranks", ranks, "unit", unit_names[workload->unit]);
    if (workload->traits & IS_SOLVER)
        json_object_set_new(result, "grid", json_integer(trial->bytes / sizeof(double)));
    if (workload->traits & HAS_WINDOW)
        json_object_set_new(result, "window", json_integer(trial->window));
    if (workload->unit == UNIT_BANDWIDTH)
        json_object_set_new(result, "directions",
                            json_integer(workload->traits & BOTH_WAYS ? 2 : 1));
    return result;
}

static void record(Session *session, const Trial *trial, const Outcome *outcome, json_t *result)
{
    json_object_update_new(result,
                           json_pack("{sf sf sf sf sf si}", "median", outcome->median,
                                     "lower_quartile", outcome->lower_quartile, "upper_quartile",
                                     outcome->upper_quartile, "least", outcome->least, "most",
                                     outcome->most, "samples", outcome->samples));
    if (outcome->distances[0] && outcome->distances[1])
        json_object_update_new(result,
                               json_pack("{sf sf}", "distance_before", outcome->distances[0],
                                         "distance_after", outcome->distances[1]));
    if (trial->any_is_on_gpu && !json_object_get(result, "gpu_path"))
        json_object_set_new(result, "gpu_path",
                            json_string(trial->workload->expect ? "not told" : "none"));
    if (trial->has_pair)
        session->evidence.payload += outcome->payload;
    if (trial->workload->unit == UNIT_BANDWIDTH && trial->bytes >= STRIPED_FROM)
        session->evidence.long_payload += outcome->payload;
    json_array_append(json_object_get(session->run, "results"), result);
}

/* `comm` is MPI_COMM_NULL on the ranks that take no part. */
static void run_trial(Session *session, const Workload *workload, size_t bytes, MPI_Comm comm,
                      int ranks)
{
    Trial trial = trial_for(session->options, workload, bytes);
    trial.comm = comm;
    trial.has_pair = workload->scope == ON_PAIR || ranks == team.size;
    if (workload->traits & HAS_WINDOW)
        trial.window = window_for(session, bytes);
    json_t *result = session->run ? describe_trial(&trial, ranks) : NULL;
    if (result)
        show_progress(session, result);
    const char *obstacle = NULL;
    if (workload->traits & BLOCK_FOR_EACH_RANK && bytes * ranks > BUFFER_BYTES_MAX)
        obstacle = "each rank would need buffers of over 1 GiB";
    else if (workload->traits & IS_SOLVER && bytes / sizeof(double) < (size_t)ranks)
        obstacle = "the grid has too few rows; raise --grid";

    Outcome outcome = {};
    if (comm != MPI_COMM_NULL && !obstacle) {
        path_begin();
        if (!trial_run(&trial, session->options->seconds, &outcome))
            obstacle = "the library could not make the window";
        path_end(comm, !trial.has_pair && ranks <= team.first_host_size, outcome.payload, result);
    }
    if (result && obstacle)
        finding_add(session->run, "skipped", "Left out %s, %s, on %d ranks: %s.", workload->name,
                    result_size(result).text, ranks, obstacle);
    else if (result)
        record(session, &trial, &outcome, result);
    json_decref(result);
    if (ranks < team.size)
        team_rest();
}

/* The solver runs on 1, 2, 4 and so on, and last on all. */
static int ranks_after(const Workload *workload, int ranks)
{
    if (workload->scope != ON_MORE_AND_MORE)
        return ranks ? 0 : workload->scope == ON_PAIR ? 2 : team.size;
    return ranks == team.size ? 0 : (int)smaller(larger(1, 2 * ranks), team.size);
}

static void run_workload(Session *session, const Workload *workload, const Plan *plan)
{
    for (int ranks = 0; plan->count && (ranks = ranks_after(workload, ranks));) {
        MPI_Comm comm = workload->scope == ON_PAIR ? team.pair : team.all;
        if (workload->scope == ON_MORE_AND_MORE)
            MPI_Comm_split(team.all, team.rank < ranks ? 0 : MPI_UNDEFINED, 0, &comm);
        for (int i = 0; i < plan->count; i++)
            run_trial(session, workload, plan->sizes[i], comm, ranks);
        if (workload->scope == ON_MORE_AND_MORE && comm != MPI_COMM_NULL)
            MPI_Comm_free(&comm);
    }
}

static json_t *open_run(const Options *options)
{
    char date[32];
    strftime(date, sizeof date, "%FT%TZ", gmtime(&(time_t){time(NULL)}));
    json_t *run = json_pack("{ss si s[] ss ss* ss sf}", "format", "dunlin-bench", "version",
                            RUN_VERSION, "findings", "program", "dunlin-bench " DUNLIN_VERSION,
                            "label", options->label, "date", date, "seconds", options->seconds);
    if (strcmp(options->sysfs, "/sys") != 0)
        finding_add(run, "copied-sysfs", "Ports and counters come from --sysfs, not the kernel.");
    return run;
}

json_t *measure(Options *options)
{
    static Session session;
    session = (Session){.options = options, .terminal = open_terminal(options)};
    session.run = team.rank ? NULL : open_run(options);
    team_describe(session.run, options->is_on_gpu[team.rank > 0] ? gpu_open() : NULL);
    json_object_set_new(session.run, "results", json_array());
    if (team.pair != MPI_COMM_NULL)
        distance_open();
    take_pace(&session);
    for (int i = 0; i < WORKLOAD_COUNT; i++) {
        fit_plan(&session, &workloads[i], &options->plans[i]);
        for (int ranks = 0; (ranks = ranks_after(&workloads[i], ranks));)
            session.total += options->plans[i].count;
    }

    path_open(options->sysfs);
    for (int i = 0; i < WORKLOAD_COUNT; i++)
        run_workload(&session, &workloads[i], &options->plans[i]);
    if (team.pair != MPI_COMM_NULL)
        path_testify(&session.evidence);
    path_close();
    if (session.terminal >= 0) {
        dprintf(session.terminal, "\r\033[K");
        close(session.terminal);
    }
    if (session.run)
        evidence_judge(&session.evidence, session.run);
    return session.run;
}
