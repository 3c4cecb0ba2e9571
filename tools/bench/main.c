/* dunlin-bench measures whichever MPI library it runs on. It uses only MPI 3.0, and of Dunlin's
 * code only a little of base/, so one binary serves all libraries of an ABI, and the source any
 * other.
 *
 *   options, workload                what to measure
 *   team, platform, distance         where it runs
 *   measure, trial, buffer, gpu      timing and checking
 *   messages, collectives, solver    the loops that are timed
 *   path, evidence                   where the bytes went, and what to point out
 *   run                              the results, as JSON
 *   table, page, differences, plot   showing them; these need no MPI
 */
#include <err.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "measure.h"
#include "page.h"
#include "platform.h"
#include "table.h"
#include "team.h"

enum { EXIT_USAGE = 2, JSON_STYLE = JSON_INDENT(1) | JSON_REAL_PRECISION(6) };

static json_t *load_run(const char *path)
{
    static char bytes[RUN_BYTES_MAX + 1];
    FILE *file = strcmp(path, "-") != 0 ? fopen(path, "re") : stdin;
    size_t length = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    if (!file || ferror(file))
        err(EXIT_FAILURE, "cannot read %s", path);
    if (file != stdin)
        fclose(file);
    Problem problem;
    json_t *run = run_read(bytes, length, &problem);
    if (!run)
        errx(EXIT_FAILURE, "cannot read %s: %s", path, problem.text);
    return run;
}

static int show(char **words)
{
    if (!words[0] || words[1])
        errx(EXIT_USAGE, "show takes one file; see --help");
    json_t *run = load_run(*words);
    table_print(run, stdout);
    json_decref(run);
    return EXIT_SUCCESS;
}

/* The page is made before its file is opened, so a failure leaves an earlier one as it was. */
static int report(char **words)
{
    static Runs runs;
    const char *output = "report.html";
    for (; *words; words++) {
        if (!strncmp(*words, "--output=", strlen("--output=")))
            output = strchr(*words, '=') + 1;
        else if (!strcmp(*words, "--output") || !strcmp(*words, "-o"))
            output = words[1] ? *++words : "";
        else if (**words == '-' && (*words)[1])
            errx(EXIT_USAGE, "\"%s\" is no option of report; see --help", *words);
        else if (runs.count == RUNS_MAX)
            errx(EXIT_USAGE, "a report takes at most %d runs", RUNS_MAX);
        else
            runs.files[runs.count] = *words, runs.at[runs.count++] = load_run(*words);
    }
    if (!runs.count || !*output)
        errx(EXIT_USAGE, "report needs %s; see --help",
             *output ? "a run's JSON" : "a name after -o");
    if (fnmatch("*.json", output, FNM_CASEFOLD) == 0)
        errx(EXIT_USAGE, "the page would be written over %s; name an HTML file after -o", output);
    char *page = page_make(&runs);
    FILE *file = strcmp(output, "-") != 0 ? fopen(output, "we") : stdout;
    if (!file || fputs(page, file) < 0 || fflush(file))
        err(EXIT_FAILURE, "cannot write %s", output);
    if (file != stdout && !fclose(file))
        printf("Wrote %s\n", output);
    free(page);
    return EXIT_SUCCESS;
}

static bool write_json(const json_t *run, FILE *file)
{
    return file && !json_dumpf(run, file, JSON_STYLE) && fputc('\n', file) > 0 && !fflush(file);
}

/* The run with the digits that a file keeps, so that `show` later prints the very same table. */
static json_t *as_stored(json_t *run)
{
    char *text = json_dumps(run, JSON_STYLE);
    json_t *stored = json_loads(text, 0, NULL);
    if (!stored)
        errx(EXIT_FAILURE, "no memory for the results");
    free(text);
    json_decref(run);
    return stored;
}

static int run_tests(Options *options)
{
    team_form();
    /* Before the time is spent, and without emptying what the file holds. */
    FILE *tried = !team.rank && options->output ? fopen(options->output, "ae") : NULL;
    if (!team.rank && options->output && (!tried || fclose(tried)))
        team_fail("cannot write %s: %m", options->output);
    if (access(options->sysfs, X_OK) && strcmp(options->sysfs, "/sys") != 0)
        team_fail("--sysfs %s: %m", options->sysfs);
    json_t *run = measure(options);
    team_disband();
    if (!run)
        return EXIT_SUCCESS;
    run = as_stored(run);
    if (options->prints_json)
        write_json(run, stdout);
    else
        table_print(run, stdout);
    FILE *file = options->output ? fopen(options->output, "we") : NULL;
    if (options->output && (!file || !write_json(run, file) || fclose(file)))
        team_fail("cannot write %s: %m", options->output);
    json_decref(run);
    return EXIT_SUCCESS;
}

/* Only rank 0 speaks. */
static int run_job(char **words)
{
    static Options options;
    Problem problem;
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    bool is_understood = options_parse(&options, words, &problem);
    if (is_understood && !options.wants_help && !options.wants_version && size > 1)
        return run_tests(&options);
    if (rank)
        return EXIT_SUCCESS;
    if (!is_understood)
        warnx("%s", problem.text);
    else if (options.wants_help)
        options_print_help();
    else if (options.wants_version)
        puts("dunlin-bench (Dunlin) " DUNLIN_VERSION);
    else
        warnx("needs two ranks or more: run mpiexec -n 2 dunlin-bench. If you did, that mpiexec "
              "does not belong to the library that was loaded");
    return is_understood && (options.wants_help || options.wants_version) ? 0 : EXIT_USAGE;
}

int main(int count, char **arguments)
{
    bool is_report = count > 1 && !strcmp(arguments[1], "report");
    if (is_report || (count > 1 && !strcmp(arguments[1], "show"))) {
        if (count > 2 && !strcmp(arguments[2], "--help"))
            return options_print_help(), EXIT_SUCCESS;
        return is_report ? report(arguments + 2) : show(arguments + 2);
    }
    platform_note_settings();
    MPI_Init(&count, &arguments);
    int status = run_job(arguments + (count > 0));
    fflush(stdout);
    MPI_Finalize();
    return status;
}
