/* The JSON files of dunlin-bench, and all that is made from one short of plotting it. */
/* needs: DUNLIN_JANSSON_HEADERS */
/* links: bench_results */
#include "bench/page.h"
#include "bench/table.h"
#include "fuzz/support/fuzz.h"

static void run(Input *input)
{
    static FILE *sink;
    sink = sink ?: fopen("/dev/null", "w");
    Problem problem = {""};
    json_t *results = run_read((const char *)input->next, input->left, &problem);
    REQUIRE(results || *problem.text);
    if (!results)
        return;
    table_print(results, sink);
    json_decref(differences_between(&(Runs){2, {results, results}, {}}));
    json_decref(results);
}

const Fuzzer fuzzer = {run, .sample_file = SOURCES "/tests/bench/version_1.json",
                       .quick_runs = 500};
