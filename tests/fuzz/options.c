/* mpiexec's command line, which a rank that spawns sends too. Each line of an input is a word. */
#include "mpiexec/options.h"
#include "fuzz/support/fuzz.h"

enum { MOST_WORDS = 64 };

static void run(Input *input)
{
    char *words[MOST_WORDS + 1] = {}, *owned[MOST_WORDS] = {};
    for (int index = 0; index < MOST_WORDS && input->left; index++)
        owned[index] = words[index] = take_text(input, '\n');
    Options options;
    Problem problem = {};
    if (options_parse(&options, words, &problem))
        for (int index = 0; index < options.program_count; index++)
            REQUIRE(options.programs[index].ranks >= 0);
    else
        REQUIRE(problem.status && *problem.text);
    options_clear(&options);
    for (int index = 0; index < MOST_WORDS; index++)
        free(owned[index]);
}

static const char *const samples[] = {
    "-n\n4\n-genv\nA\nb\n-env\nC=d\nprogram\nargument\n:\n-np\n2\n-wdir\n/tmp\n-path\n/bin\nother",
    "--host\na:2,b\n--map-by\nppr:2:socket:PE=2\n--bind-to\ncore\n-x\nHOME\n--tag-output\nprogram",
    "-launcher\nssh\n-launcher-exec\nrsh\n-f\nfile\n-ppn\n2\n--timeout=10\n--mca\nbtl\nself\n--\np",
    "--report-bindings\n--oversubscribe\n-genvlist\nA,B\n-rr\n--help\n--version\n--agent=h", NULL};

const Fuzzer fuzzer = {run, .samples = samples, .quick_runs = 3000};
