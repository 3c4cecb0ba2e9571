/* Runs a program as mpiexec would run a rank, with Dunlin in place of the MPI that it was linked
 * to. It is for other launchers: `srun dunlin-run PROGRAM`.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mpiexec/program.h"

static const char usage[] = "Usage: dunlin-run PROGRAM [ARGUMENT...]\n"
                            "Runs PROGRAM with Dunlin in place of MPICH, Intel MPI or MVAPICH.\n";

int main(int count, char **arguments)
{
    const char *first = count > 1 ? arguments[1] : "--";
    if (strcmp(first, "--help") == 0 || strcmp(first, "--version") == 0) {
        fputs(first[2] == 'h' ? usage : "dunlin-run (Dunlin) " DUNLIN_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }
    int skipped = strcmp(first, "--") == 0 ? 2 : 1;
    if (count <= skipped || (skipped == 1 && *first == '-')) {
        fputs(usage, stderr);
        return STATUS_USAGE;
    }
    Program program = {.arguments = arguments + skipped};
    Executable executable = {};
    Problem problem;
    if (program_resolve(&(Options){}, &program, environ, &executable, &problem)) {
        execvpe(executable.file, program.arguments, executable.environment.entries);
        refuse(&problem, STATUS_CANNOT_RUN, "cannot run %s: %s", executable.file, strerror(errno));
    }
    environment_clear(&executable.environment);
    fprintf(stderr, "dunlin-run: %s\n", problem.text);
    return problem.status;
}
