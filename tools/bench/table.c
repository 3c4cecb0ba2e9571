/* What could mislead most comes first: ranks on one host, and bytes that missed the network. */
#include "table.h"

#include <string.h>

enum { HOSTS_SHOWN = 4, LINE_WIDTH = 100 };

static bool is_headline(const json_t *finding)
{
    return text_is(finding, "kind", "one-host") || text_is(finding, "kind", "one-kernel") ||
           text_is(finding, "kind", "bypass");
}

static void print_wrapped(const char *text, const char *first, const char *later, FILE *output)
{
    for (const char *indent = first; *text; indent = later) {
        size_t length = strnlen(text, LINE_WIDTH - strlen(indent)), cut = length;
        while (cut && text[cut] && text[cut] != ' ')
            cut--;
        length = cut ? cut : strcspn(text, " ");
        fprintf(output, "%s%.*s\n", indent, (int)length, text);
        text += length + strspn(text + length, " ");
    }
}

static void print_findings(const json_t *run, bool headlines, FILE *output)
{
    const json_t *findings = json_object_get(run, "findings");
    bool any = false;
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        if (is_headline(finding) != headlines)
            continue;
        if (!any && !headlines)
            fputs("\nTake note\n", output);
        print_wrapped(text_at(finding, "text"), headlines ? "" : "  - ", headlines ? "" : "    ",
                      output);
        any = true;
    }
    if (any && headlines)
        fputc('\n', output);
}

static void describe_hosts(const json_t *hosts, FILE *rows)
{
    for (size_t i = 0; i < json_array_size(hosts) && i < HOSTS_SHOWN; i++) {
        const json_t *host = json_array_get(hosts, i);
        double ranks = number_at(host, "ranks");
        fprintf(rows, "%s\t%s: %.0f rank%s; %.0f cores of %s; Linux %s\n", i ? "" : "Hosts",
                text_at(host, "name"), ranks, ranks == 1 ? "" : "s",
                number_at(host, "cores_online"), text_at(host, "processor"),
                text_at(host, "kernel"));
    }
    if (json_array_size(hosts) > HOSTS_SHOWN)
        fprintf(rows, "\tand %zu more\n", json_array_size(hosts) - HOSTS_SHOWN);
}

static void describe_pair(const json_t *run, FILE *rows)
{
    for (size_t i = 0; i < 2; i++) {
        const json_t *end = json_array_get(json_object_get(run, "pair"), i);
        const char *cores = text_at(end, "cores"), *gpu = text_at(end, "gpu");
        fprintf(rows, "%s\trank %.0f on %s, %s %s, buffers in %s\n", i ? "" : "Pair",
                number_at(end, "rank"), text_at(end, "host"),
                strpbrk(cores, ",-") ? "any of cores" : "core", cores, *gpu ? gpu : "host memory");
    }
    if (run_distance(run))
        fprintf(rows, "\ta cache line takes %.0f ns between them\n", run_distance(run));
}

void table_describe(const json_t *run, FILE *rows)
{
    const json_t *library = json_object_get(run, "library");
    const json_t *ceiling = json_object_get(run, "ceiling");
    json_t *settings = json_object_get(run, "settings");
    fprintf(rows, "Library\t%s, %s\n", text_at(library, "name"), text_at(library, "file"));
    describe_hosts(json_object_get(run, "hosts"), rows);
    describe_pair(run, rows);
    const char *heading = "Settings";
    for (void *at = json_object_iter(settings); at; at = json_object_iter_next(settings, at)) {
        fprintf(rows, "%s\t%s=%s\n", heading, json_object_iter_key(at),
                json_string_value(json_object_iter_value(at)));
        heading = "";
    }
    if (!ceiling)
        fputs("Ceiling\tunknown: no rail states its rate\n", rows);
    else
        fprintf(rows, "Ceiling\t%s MB/s each way for %s%s\n",
                figure_of(number_at(ceiling, "rate")).text, text_at(ceiling, "rails"),
                json_is_true(json_object_get(ceiling, "applies")) ? ""
                                                                  : ", which this run left unused");
}

void table_write_path(const json_t *result, FILE *output)
{
    fputs(text_at(result, "path"), output);
    if (!json_is_true(json_object_get(result, "confirmed")))
        fputs(" (unconfirmed)", output);
    if (*text_at(result, "gpu_path"))
        fprintf(output, "; GPU: %s", text_at(result, "gpu_path"));
}

static void print_results(const json_t *run, FILE *output)
{
    const json_t *results = json_object_get(run, "results");
    bool has_shares = json_is_true(json_object_get(json_object_get(run, "ceiling"), "applies"));
    Columns table;
    columns_open(&table);
    fprintf(table.rows, "Test\tSize\tRanks\tMedian\t\tSpread\t%s\tPath\n",
            has_shares ? "Of ceiling" : "");
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        Scaling scaling = run_scaling(run, result);
        fprintf(table.rows, "%s\t%s\t%.0f\t%s\t%s\t%.1f%%\t", text_at(result, "test"),
                result_size(result).text, number_at(result, "ranks"),
                figure_of(number_at(result, "median")).text, text_at(result, "unit"),
                result_spread(result));
        if (json_object_get(result, "share"))
            fprintf(table.rows, "%.0f%%", 100 * number_at(result, "share"));
        fputc('\t', table.rows);
        table_write_path(result, table.rows);
        if (scaling.speed_up)
            fprintf(table.rows, "; speed-up %.2f, efficiency %.0f%%", scaling.speed_up,
                    100 * scaling.efficiency);
        fputc('\n', table.rows);
    }
    columns_print(&table, "lrrrlrrl", output);
}

void table_print(const json_t *run, FILE *output)
{
    print_findings(run, true, output);
    Columns facts;
    columns_open(&facts);
    if (*text_at(run, "label"))
        fprintf(facts.rows, "Label\t%s\n", text_at(run, "label"));
    table_describe(run, facts.rows);
    columns_print(&facts, "ll", output);
    fputc('\n', output);
    print_results(run, output);
    print_findings(run, false, output);
}
