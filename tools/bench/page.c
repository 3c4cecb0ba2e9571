/* Whatever comes from a run is written to `page->text`, a stream that escapes it. Markup goes to
 * `page->markup`, and holds nothing but this file's own words and numbers.
 */
#include "page.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "plot.h"
#include "table.h"

typedef struct {
    const Runs *runs;
    FILE *markup, *text;
} Page;

/* The results of one test, in all runs, that can be compared: one of each size and number of ranks.
 */
typedef struct {
    const json_t *model;
    int count;
    const json_t **rows;
} Section;

typedef enum { SHOWS_MEDIAN, SHOWS_RATIO, SHOWS_SPEED_UP, SHOWS_EFFICIENCY } Quantity;

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<title>MPI measurements</title>\n<style>\n"
    "body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff;\n"
    "       max-width: 70rem; margin: 2rem auto; padding: 0 1rem }\n"
    "h2 { margin: 2.2rem 0 .4rem; border-bottom: 1px solid #ccc } h3 { margin: 1.2rem 0 .3rem }\n"
    "table { border-collapse: collapse; display: block; overflow-x: auto; margin: .5rem 0 }\n"
    "th, td { padding: .25rem .9rem .25rem 0; text-align: left; vertical-align: top }\n"
    ".lined tr + tr { border-top: 1px solid #e4e4e4 }\n"
    ".lined td:first-child { white-space: nowrap }\n"
    "h3, .key { overflow-wrap: anywhere } .key { display: inline-block; margin-right: 1em }\n"
    "td + td, th + th { overflow-wrap: anywhere; min-width: 7rem }\n"
    "small, figcaption { color: #5c5c5c } .facts td { padding-block: 0 }\n"
    ".warning { background: #fff4dc; border-left: 4px solid #c99700; padding: .3rem .8rem;\n"
    "           margin: .4rem 0 }\n"
    ".run { color: #fff; padding: 0 .4em; border-radius: 3px; font-weight: bold }\n"
    "figure { display: inline-block; width: 33rem; max-width: 100%; margin: .5rem 1rem 0 0 }\n"
    "</style>\n<h1>MPI measurements</h1>\n";

static ssize_t write_escaped(void *markup, const char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (bytes[i] && strchr("<>&\"'", bytes[i]))
            fprintf(markup, "&#%d;", bytes[i]);
        else
            fputc(bytes[i], markup);
    }
    return (ssize_t)count;
}

static void write_element(const Page *page, const char *before, const char *text, const char *after)
{
    fputs(before, page->markup);
    fputs(text, page->text);
    fputs(after, page->markup);
}

static void write_name(const Page *page, const char *before, int run, const char *after)
{
    fprintf(page->markup, "%s<span class=\"run\" style=\"background: %s\">%c</span> ", before,
            run_colours[run], 'A' + run);
    write_element(page, "", run_name(page->runs->at[run]), after);
}

static void write_ratio(const Page *page, const char *before, double ratio, const char *after)
{
    fputs(before, page->markup);
    fprintf(page->markup, ratio < 0.1 ? "%.2g&times;%s" : "%.2f&times;%s", ratio, after);
}

static void open_table(const Page *page, const char *first_heading)
{
    fprintf(page->markup, "<table class=\"lined\">\n<tr><th>%s</th>", first_heading);
    for (int run = 0; run < page->runs->count; run++)
        write_name(page, "<th>", run, "</th>");
    fputs("</tr>\n", page->markup);
}

static void write_differences(const Page *page)
{
    json_t *differences = differences_between(page->runs);
    fputs("<h2>How the platforms differ</h2>\n", page->markup);
    if (!json_object_size(differences)) {
        fputs(
            "<p>In nothing that was recorded: hosts, processors, kernels, cores, links, paths and "
            "settings are the same.</p>\n",
            page->markup);
        json_decref(differences);
        return;
    }
    fputs("<p class=\"warning\">Any of these may explain a ratio below, as well as the library "
          "may.</p>\n",
          page->markup);
    open_table(page, "");
    for (void *at = json_object_iter(differences); at;
         at = json_object_iter_next(differences, at)) {
        write_element(page, "<tr><td>", json_object_iter_key(at), "</td>");
        for (int run = 0; run < page->runs->count; run++) {
            const char *value = json_string_value(json_array_get(json_object_iter_value(at), run));
            write_element(page, "<td>", *value ? value : "-", "</td>");
        }
        fputs("</tr>\n", page->markup);
    }
    fputs("</table>\n", page->markup);
    json_decref(differences);
}

static void write_facts(const Page *page, const json_t *run, const char *file)
{
    Columns facts;
    columns_open(&facts);
    table_describe(run, facts.rows);
    fclose(facts.rows);
    fputs("<table class=\"facts\">\n", page->markup);
    for (char *rest = facts.text; rest && *rest;) {
        write_element(page, "<tr><td>", strsep(&rest, "\t"), "</td>");
        write_element(page, "<td>", strsep(&rest, "\n"), "</td></tr>\n");
    }
    write_element(page, "<tr><td>From</td><td>", basename(file), ", ");
    write_element(page, "", text_at(run, "date"), "</td></tr>\n</table>\n");
    free(facts.text);
}

static void write_runs(const Page *page)
{
    fputs("<h2>The runs</h2>\n", page->markup);
    for (int i = 0; i < page->runs->count; i++) {
        const json_t *run = page->runs->at[i], *findings = json_object_get(run, "findings");
        write_name(page, "<h3>", i, "</h3>\n");
        for (size_t j = 0; j < json_array_size(findings); j++)
            write_element(page, "<p class=\"warning\">",
                          text_at(json_array_get(findings, j), "text"), "</p>\n");
        write_facts(page, run, page->runs->files[i]);
    }
}

static bool belongs(const Section *section, const json_t *result)
{
    return text_is(result, "test", text_at(section->model, "test")) &&
           text_is(result, "unit", text_at(section->model, "unit"));
}

static const json_t *result_of(const Page *page, const Section *section, int run, int row)
{
    const json_t *result =
        run_find(page->runs->at[run], text_at(section->model, "test"), section->rows[row]);
    return result && belongs(section, result) ? result : NULL;
}

static bool is_lower_better(const json_t *result)
{
    return text_is(result, "unit", "us") || text_is(result, "unit", "% of a core");
}

/* How many times as fast as the first run, or 0. Percentages are no speeds. */
static double ratio_of(const Page *page, const Section *section, int run, int row)
{
    double own = number_at(result_of(page, section, run, row), "median");
    double first = number_at(result_of(page, section, 0, row), "median");
    if (!run || !own || !first || *text_at(section->model, "unit") == '%')
        return 0;
    return is_lower_better(section->model) ? first / own : own / first;
}

static int compare_rows(const void *first, const void *second)
{
    const json_t *a = *(const json_t *const *)first, *b = *(const json_t *const *)second;
    const char *key = number_at(a, "bytes") != number_at(b, "bytes") ? "bytes" : "ranks";
    return (number_at(a, key) > number_at(b, key)) - (number_at(a, key) < number_at(b, key));
}

static void gather_rows(const Page *page, Section *section)
{
    static const json_t *rows[RUNS_MAX * RUN_RESULTS_MAX];
    size_t found = 0;
    for (int run = 0; run < page->runs->count; run++) {
        const json_t *results = json_object_get(page->runs->at[run], "results");
        for (size_t i = 0; i < json_array_size(results); i++)
            if (belongs(section, json_array_get(results, i)))
                rows[found++] = json_array_get(results, i);
    }
    qsort(rows, found, sizeof *rows, compare_rows);
    section->rows = rows;
    for (size_t i = 0; i < found; i++)
        if (!i || compare_rows(&rows[i], &rows[section->count - 1]))
            rows[section->count++] = rows[i];
}

static int compare_points(const void *first, const void *second)
{
    const Point *a = first, *b = second;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : a->run - b->run;
}

static bool find_point(const Page *page, const Section *section, Quantity quantity, int row,
                       Point *point)
{
    const json_t *result = result_of(page, section, point->run, row);
    if (!result)
        return false;
    Scaling scaling = run_scaling(page->runs->at[point->run], result);
    point->x = fmax(1, number_at(result, number_at(section->model, "grid") ? "ranks" : "bytes"));
    point->y = point->low = point->high =
        (double[]){number_at(result, "median"), ratio_of(page, section, point->run, row),
                   scaling.speed_up, scaling.efficiency}[quantity];
    if (quantity == SHOWS_MEDIAN) {
        point->low = number_at(result, "lower_quartile");
        point->high = number_at(result, "upper_quartile");
    }
    return point->y || quantity == SHOWS_MEDIAN;
}

static void write_figure(const Page *page, const Section *section, Quantity quantity)
{
    static const char *const captions[] = {
        [SHOWS_RATIO] = "Speed relative to A; above 1 is faster",
        [SHOWS_SPEED_UP] = "Speed-up over each run's own case with the fewest ranks",
        [SHOWS_EFFICIENCY] = "Efficiency: that speed-up for each added rank"};
    static Point points[RUNS_MAX * RUN_RESULTS_MAX];
    Plot plot = {.axis = number_at(section->model, "grid") ? ALONG_RANKS : ALONG_BYTES,
                 .has_unit_line = quantity == SHOWS_RATIO || quantity == SHOWS_EFFICIENCY,
                 .may_be_logarithmic = *text_at(section->model, "unit") != '%',
                 .points = points};
    for (int row = 0; row < section->count; row++) {
        for (int run = 0; run < page->runs->count; run++) {
            Point point = {.run = run};
            if (find_point(page, section, quantity, row, &point))
                points[plot.count++] = point;
        }
    }
    if (!plot.count)
        return;
    qsort(points, (size_t)plot.count, sizeof *points, compare_points);
    fputs("<figure><figcaption>", page->markup);
    if (quantity == SHOWS_MEDIAN)
        fprintf(page->text, "%s, with quartiles; %s is better", text_at(section->model, "unit"),
                is_lower_better(section->model) ? "lower" : "higher");
    else
        fputs(captions[quantity], page->text);
    fputs("</figcaption>\n", page->markup);
    plot_write(&plot, page->markup);
    fputs("</figure>\n", page->markup);
}

static void write_cell(const Page *page, const Section *section, int run, int row)
{
    const json_t *result = result_of(page, section, run, row);
    if (!result) {
        fputs("<td>-</td>", page->markup);
        return;
    }
    Scaling scaling = run_scaling(page->runs->at[run], result);
    double ratio = ratio_of(page, section, run, row);
    fprintf(page->markup, "<td>%s <small>&plusmn;%.0f%%</small>",
            figure_of(number_at(result, "median")).text, result_spread(result));
    if (ratio)
        write_ratio(page, " <b>", ratio, "</b>");
    fputs("<br><small>", page->markup);
    if (json_object_get(result, "share"))
        fprintf(page->markup, "%.0f%% of the ceiling; ", 100 * number_at(result, "share"));
    if (scaling.speed_up)
        fprintf(page->markup, "speed-up %.2f, efficiency %.0f%%; ", scaling.speed_up,
                100 * scaling.efficiency);
    table_write_path(result, page->text);
    fputs("</small></td>", page->markup);
}

static void write_section(const Page *page, const json_t *model)
{
    Section section = {.model = model};
    gather_rows(page, &section);
    write_element(page, "<h2>", text_at(model, "test"), "</h2>\n");
    write_element(page, "<p>", text_at(model, "meaning"), "</p>\n");
    fputs("<div>", page->markup);
    for (int run = 0; page->runs->count > 1 && run < page->runs->count; run++)
        write_name(page, "<span class=\"key\">", run, "</span>");
    fputs("</div>\n", page->markup);
    for (Quantity quantity = SHOWS_MEDIAN; quantity <= SHOWS_EFFICIENCY; quantity++)
        write_figure(page, &section, quantity);
    open_table(page, "Size, ranks");
    for (int row = 0; row < section.count; row++) {
        Figure size = result_size(section.rows[row]);
        fprintf(page->markup, "<tr><td>%s%s%.0f</td>", size.text, *size.text ? ", " : "",
                number_at(section.rows[row], "ranks"));
        for (int run = 0; run < page->runs->count; run++)
            write_cell(page, &section, run, row);
        fputs("</tr>\n", page->markup);
    }
    fputs("</table>\n", page->markup);
}

static void write_mean_ratios(const Page *page, const json_t *model)
{
    Section section = {.model = model};
    gather_rows(page, &section);
    if (*text_at(model, "unit") == '%')
        return;
    write_element(page, "<tr><td>", text_at(model, "test"), "</td><td>1</td>");
    for (int run = 1; run < page->runs->count; run++) {
        double logarithms = 0, count = 0;
        for (int row = 0; row < section.count; row++) {
            double ratio = ratio_of(page, &section, run, row);
            logarithms += ratio ? log(ratio) : 0, count += ratio != 0;
        }
        if (count)
            write_ratio(page, "<td>", exp(logarithms / count), "</td>");
        else
            fputs("<td>-</td>", page->markup);
    }
    fputs("</tr>\n", page->markup);
}

/* Calls `write` with the first result of each test. */
static void for_each_test(const Page *page, void (*write)(const Page *, const json_t *))
{
    json_t *seen = json_object();
    for (int run = 0; run < page->runs->count; run++) {
        const json_t *results = json_object_get(page->runs->at[run], "results");
        for (size_t i = 0; i < json_array_size(results); i++) {
            const json_t *result = json_array_get(results, i);
            json_t *key = json_sprintf("%s\t%s", text_at(result, "test"), text_at(result, "unit"));
            if (!json_object_get(seen, json_string_value(key)))
                write(page, result);
            json_object_set_new(seen, json_string_value(key), json_null());
            json_decref(key);
        }
    }
    json_decref(seen);
}

char *page_make(const Runs *runs)
{
    char *whole;
    size_t length;
    Page page = {.runs = runs, .markup = open_memstream(&whole, &length)};
    page.text = fopencookie(page.markup, "w", (cookie_io_functions_t){.write = write_escaped});
    if (!page.markup || !page.text)
        err(EXIT_FAILURE, "cannot make the page");
    setvbuf(page.text, NULL, _IONBF, 0);
    fputs(head, page.markup);
    if (runs->count > 1)
        write_differences(&page);
    write_runs(&page);
    if (runs->count > 1) {
        fputs("<h2>Speed relative to A</h2>\n<p>The geometric mean over the sizes that both "
              "measured. Above 1 is faster.</p>\n",
              page.markup);
        open_table(&page, "Test");
        for_each_test(&page, write_mean_ratios);
        fputs("</table>\n", page.markup);
    }
    for_each_test(&page, write_section);
    fputs("</html>\n", page.markup);
    fclose(page.text);
    fclose(page.markup);
    return whole;
}
