/* mpiexec starts the ranks of a job and stays with them until all have ended.
 *
 *   options, placement   what to run, and on which processors
 *   program, world       finding and starting it on this host
 *   spawn                starting more at a rank's request
 *   server               telling the ranks about each other
 *   input, output        their standard streams
 *   supervisor           signals, failures and the exit status
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "output.h"
#include "supervisor.h"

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

static int run(const Options *options)
{
    if (options->wants_help || options->wants_version) {
        fputs(options->wants_help ? options_help : "mpiexec (Dunlin) " DUNLIN_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }
    Problem problem;
    supervisor_prepare();
    output_prepare(options->label_output);
    if (options->client)
        world_adopt(options->client);
    else if (!world_start(options, NULL, &problem))
        return report(&problem);
    /* With a second thread, the kernel would pause each time that the descriptor table grows. */
    output_start();
    return supervisor_run(options->timeout);
}

int main(int count, char **arguments)
{
    Options options;
    Problem problem;
    open_standard_descriptors();
    world_prepare();
    int status = options_parse(&options, arguments + (count > 0), &problem) ? run(&options)
                                                                            : report(&problem);
    options_clear(&options);
    return status;
}
