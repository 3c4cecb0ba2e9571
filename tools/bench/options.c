/* Options and tests may come in any order, and a value may follow its option or an equals sign. */
#include "options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

enum { SIZE_LIMIT = 1 << 30, GRID_MIN = 8, GRID_MAX = 16384 };

static const char usage[] =
    "Usage: mpiexec -n RANKS dunlin-bench [OPTION...] [TEST[:SIZES]...]\n"
    "       dunlin-bench report [--output PAGE.html] RUN.json...\n"
    "       dunlin-bench show RUN.json\n"
    "Measures an MPI library, compares saved runs on one page, or prints one again.\n"
    "\n"
    "  --sizes SIZES      for the tests that name none, as in 8,64K or 1-4M (doubling)\n"
    "  --time SECONDS     to spend on each result (0.15)\n"
    "  --buffers WHERE    host or gpu; host,gpu for the first rank's and the others'\n"
    "  --grid POINTS      the side of the solver's grid (512)\n"
    "  --json             print JSON in place of the table\n"
    "  -o, --output FILE  also save the JSON there\n"
    "  --label TEXT       what reports call this run\n"
    "  --progress         write progress to standard error, also without a terminal\n"
    "  --sysfs FOLDER     read the ports from a copy of /sys\n"
    "  --help, --version\n"
    "\n"
    "Tests, of which all run if none is named:\n";

void options_print_help(void)
{
    fputs(usage, stdout);
    for (int i = 0; i < WORKLOAD_COUNT; i++)
        printf("  %-17s  %s\n", workloads[i].name, workloads[i].meaning);
}

#define REFUSE(...) (snprintf(problem->text, sizeof problem->text, __VA_ARGS__), false)

bool plan_add(Plan *plan, size_t size)
{
    int place = 0;
    while (place < plan->count && plan->sizes[place] < size)
        place++;
    if (place < plan->count && plan->sizes[place] == size)
        return true;
    if (plan->count == SIZES_MAX)
        return false;
    memmove(&plan->sizes[place + 1], &plan->sizes[place], (plan->count++ - place) * sizeof size);
    plan->sizes[place] = size;
    return true;
}

/* Returns 0 for anything but a size within the limit. */
static size_t take_size(const char **text)
{
    static const char units[] = "KMG";
    *text += strspn(*text, " ");
    if (!isdigit((unsigned char)**text))
        return 0;
    char *rest;
    size_t size = strtoull(*text, &rest, 10);
    rest += strspn(rest, " ");
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    rest += unit ? 1 + !strncasecmp(rest + 1, "iB", 2) : 0;
    rest += *rest == 'B' || *rest == 'b';
    *text = rest + strspn(rest, " ");
    return size <= (size_t)SIZE_LIMIT >> shift ? size << shift : 0;
}

static bool read_sizes(const char *text, Plan *plan, Problem *problem)
{
    plan->is_given = true;
    for (const char *rest = text;; rest++) {
        size_t size = take_size(&rest), last = size;
        if (*rest == '-')
            rest++, last = take_size(&rest);
        if (!size || last < size || (*rest && *rest != ','))
            return REFUSE("\"%.80s\": give sizes from 1 to 1G, as in 8,64K or 1-4M", text);
        for (; size <= last; size *= 2)
            if (!plan_add(plan, size))
                return REFUSE("\"%.80s\": give at most %d sizes", text, SIZES_MAX);
        if (!*rest)
            return true;
    }
}

static bool choose_test(Options *options, const char *word, Problem *problem)
{
    size_t length = strcspn(word, ":");
    for (int i = 0; i < WORKLOAD_COUNT; i++) {
        if (strncasecmp(word, workloads[i].name, length) != 0 || workloads[i].name[length])
            continue;
        options->plans[i].is_chosen = true;
        if (word[length] && !workloads[i].expect)
            return REFUSE("%s takes no sizes", workloads[i].name);
        return !word[length] || read_sizes(word + length + 1, &options->plans[i], problem);
    }
    return REFUSE("\"%.*s\" is no test; see --help", (int)smaller(length, 80), word);
}

static bool read_buffers(const char *text, bool is_on_gpu[2])
{
    static const char *const choices[] = {"host,host", "gpu,host", "host,gpu", "gpu,gpu"};
    char twice[16];
    snprintf(twice, sizeof twice, "%.7s,%.7s", text, text);
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        is_on_gpu[0] = i & 1, is_on_gpu[1] = i & 2;
        if (!strcasecmp(text, choices[i]) || !strcasecmp(twice, choices[i]))
            return true;
    }
    return false;
}

static bool is_option(const char *word, const char *name)
{
    size_t length = strcspn(word, "=");
    return !strncmp(word, name, length) && !name[length];
}

static bool set_value(Options *options, const char *word, const char *value, Plan *common,
                      Problem *problem)
{
    char *rest;
    double number = strtod(value, &rest);
    if (is_option(word, "--sizes"))
        return read_sizes(value, common, problem);
    if (is_option(word, "--buffers"))
        return read_buffers(value, options->is_on_gpu) ||
               REFUSE("--buffers %.80s: give host, gpu, host,gpu or gpu,host", value);
    if (is_option(word, "--time")) {
        options->seconds = number;
        return (!*rest && number >= 1e-4 && number <= 3600) ||
               REFUSE("--time %.80s: give seconds, from 0.0001 to 3600", value);
    }
    if (is_option(word, "--grid")) {
        options->grid = number >= GRID_MIN && number <= GRID_MAX ? (size_t)number : 0;
        return (!*rest && options->grid && (double)options->grid == number) ||
               REFUSE("--grid %.80s: give a number from %d to %d", value, GRID_MIN, GRID_MAX);
    }
    if (is_option(word, "--label")) {
        json_t *label = json_string(options->label = value);
        json_decref(label);
        return (label && text_is_printable(value)) ||
               REFUSE("--label: give a text in UTF-8, without control characters");
    }
    if (is_option(word, "--sysfs"))
        options->sysfs = value;
    else if (is_option(word, "--output") || is_option(word, "-o"))
        options->output = value;
    else
        return REFUSE("\"%.80s\" is no option; see --help", word);
    return *value || REFUSE("%s needs a value", word);
}

static void complete_plans(Options *options, const Plan *common)
{
    bool any_is_chosen = false;
    for (int i = 0; i < WORKLOAD_COUNT; i++)
        any_is_chosen |= options->plans[i].is_chosen;
    for (int i = 0; i < WORKLOAD_COUNT; i++) {
        Plan *plan = &options->plans[i];
        bool is_chosen = plan->is_chosen || !any_is_chosen;
        if (!workloads[i].expect)
            plan_add(plan, workloads[i].traits & IS_SOLVER ? options->grid * sizeof(double) : 0);
        else if (!plan->count)
            *plan = *common;
        for (const size_t *size = workloads[i].sizes; !plan->is_given && *size; size++)
            plan_add(plan, *size);
        plan->is_chosen = is_chosen;
    }
}

bool options_parse(Options *options, char **words, Problem *problem)
{
    *options = (Options){.seconds = 0.15, .grid = 512, .sysfs = "/sys"};
    Plan common = {};
    for (; *words; words++) {
        const char *word = *words, *equals = strchr(word, '=');
        bool is_understood = true;
        if (*word != '-')
            is_understood = choose_test(options, word, problem);
        else if (!strcmp(word, "--json"))
            options->prints_json = true;
        else if (!strcmp(word, "--progress"))
            options->shows_progress = true;
        else if (!strcmp(word, "--help") || !strcmp(word, "-h"))
            options->wants_help = true;
        else if (!strcmp(word, "--version"))
            options->wants_version = true;
        else
            is_understood = set_value(options, word,
                                      equals     ? equals + 1
                                      : words[1] ? *++words
                                                 : "",
                                      &common, problem);
        if (!is_understood)
            return false;
    }
    complete_plans(options, &common);
    return true;
}
