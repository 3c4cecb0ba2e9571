/* mpiexec starts the ranks of a job and stays with them until all have ended. On other hosts it
 * runs as its own agent.
 *
 *   options, foreign           what to run
 *   hosts, spread              on which hosts
 *   head                       what is known of a world as a whole
 *   tree, messages             how the launchers work together
 *   starter, branches, uplink  starting agents, and their two ends of a channel
 *   channel, flow              messages and streams that outlive a rail
 *   plan, program, placement   finding a program on this host, and its processors
 *   world                      starting it
 *   server                     telling the ranks about each other
 *   accounts, hangs            what ranks wait for, and whether that is a deadlock
 *   picture, caption           who waits for whom, and saying so
 *   input, output              their standard streams
 *   supervisor                 signals, failures and the exit status
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "head.h"
#include "output.h"
#include "supervisor.h"
#include "tree.h"
#include "uplink.h"

/* Otherwise a pipe or socket could get the number of a standard stream. */
static void open_standard_descriptors(void)
{
    int descriptor;
    while ((descriptor = open("/dev/null", O_RDWR)) >= 0 && descriptor <= STDERR_FILENO)
        continue;
    close(descriptor);
}

static int report(const Problem *problem)
{
    fprintf(stderr, "mpiexec: %s\n", problem->text);
    return problem->status;
}

static bool output_and_error_are_one_file(void)
{
    struct stat output, error;
    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
           output.st_dev == error.st_dev && output.st_ino == error.st_ino;
}

static void become_head(const Options *options)
{
    Invitation *terms = &tree.terms;
    tree.name = hosts_own_name();
    *terms = (Invitation){.version = DUNLIN_VERSION,
                          .secret = {{random_bits(), random_bits()}},
                          .launching = options->launching,
                          .file_mask = umask(0),
                          .labels_lines = options->label_output,
                          .merges_streams = output_and_error_are_one_file()};
    umask(terms->file_mask);
    getrlimit(RLIMIT_STACK, &terms->stack);
    if (terms->launching.method == METHOD_UNSET)
        terms->launching.method = hosts_in_slurm() ? METHOD_SLURM : METHOD_SSH;
    const char *ports =
        environment_get(&options->environment, "DUNLIN_PORTS") ?: getenv("DUNLIN_PORTS");
    snprintf(terms->ports, sizeof terms->ports, "%s", ports ? ports : "");
    output_prepare((int[]){STDOUT_FILENO, STDERR_FILENO}, terms->labels_lines,
                   terms->merges_streams);
}

static void warn_of_ignored_flags(const Options *options)
{
    for (char **entry = options->ignored.entries; entry && *entry; entry++) {
        int length = (int)strcspn(*entry, "=");
        fprintf(stderr, "mpiexec: ignoring %.*s: %s\n", length, *entry, *entry + length + 1);
    }
}

static int run(Options *options, const char *words)
{
    if (options->wants_help || options->wants_version) {
        fputs(options->wants_help ? options_help : "mpiexec (Dunlin) " DUNLIN_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }
    Problem problem;
    supervisor_prepare();
    if (options->agent)
        return uplink_open(options->agent, &problem) ? supervisor_run(0) : report(&problem);
    warn_of_ignored_flags(options);
    become_head(options);
    if (options->client)
        head_adopt(options->client);
    else
        head_start(options, words);
    return supervisor_run(options->timeout);
}

int main(int count, char **arguments)
{
    Options options;
    Problem problem;
    open_standard_descriptors();
    plan_note_environment();
    world_prepare();
    arguments += count > 0;
    char *words = wire_encode_words(arguments);
    int status =
        options_parse(&options, arguments, &problem) ? run(&options, words) : report(&problem);
    options_clear(&options);
    free(words);
    return status;
}
