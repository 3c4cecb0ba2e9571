/* Reading a run, which may come from anywhere, and the figures that are derived from one. */
#include "run.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

const char *const placement_names[] = {"one host", "one kernel", "apart"};

typedef enum { TEXT, NUMBER, COUNT, FLAG, OBJECT, OBJECTS, TEXTS_BY_NAME } Type;

typedef struct Member {
    const char *key;
    Type type;
    bool is_required;
    const struct Member *members;
} Member;

#define NEEDS(key, type) {key, type, true, NULL}
#define MAY_HAVE(key, type) {key, type, false, NULL}

static const Member library_members[] = {NEEDS("name", TEXT), MAY_HAVE("file", TEXT), {}};

static const Member host_members[] = {
    NEEDS("name", TEXT),           NEEDS("ranks", COUNT),
    MAY_HAVE("cores", TEXT),       MAY_HAVE("cores_allowed", COUNT),
    MAY_HAVE("processor", TEXT),   MAY_HAVE("cores_online", COUNT),
    MAY_HAVE("memory_gib", COUNT), MAY_HAVE("kernel", TEXT),
    MAY_HAVE("governor", TEXT),    {}};

static const Member rail_members[] = {NEEDS("name", TEXT),
                                      MAY_HAVE("link", TEXT),
                                      MAY_HAVE("slot", TEXT),
                                      MAY_HAVE("ceiling", NUMBER),
                                      MAY_HAVE("sent", COUNT),
                                      MAY_HAVE("received", COUNT),
                                      {}};

static const Member end_members[] = {NEEDS("rank", COUNT),
                                     NEEDS("host", TEXT),
                                     MAY_HAVE("cores", TEXT),
                                     MAY_HAVE("gpu", TEXT),
                                     {"rails", OBJECTS, false, rail_members},
                                     {}};

static const Member ceiling_members[] = {
    NEEDS("rate", NUMBER), NEEDS("rails", TEXT), NEEDS("applies", FLAG), {}};

static const Member finding_members[] = {NEEDS("kind", TEXT), NEEDS("text", TEXT), {}};

static const Member result_members[] = {NEEDS("test", TEXT),
                                        MAY_HAVE("meaning", TEXT),
                                        NEEDS("bytes", COUNT),
                                        MAY_HAVE("grid", COUNT),
                                        NEEDS("ranks", COUNT),
                                        MAY_HAVE("window", COUNT),
                                        NEEDS("unit", TEXT),
                                        MAY_HAVE("directions", COUNT),
                                        NEEDS("median", NUMBER),
                                        NEEDS("lower_quartile", NUMBER),
                                        NEEDS("upper_quartile", NUMBER),
                                        MAY_HAVE("least", NUMBER),
                                        MAY_HAVE("most", NUMBER),
                                        MAY_HAVE("samples", COUNT),
                                        MAY_HAVE("share", NUMBER),
                                        NEEDS("path", TEXT),
                                        NEEDS("confirmed", FLAG),
                                        MAY_HAVE("gpu_path", TEXT),
                                        MAY_HAVE("distance_before", NUMBER),
                                        MAY_HAVE("distance_after", NUMBER),
                                        {}};

static const Member run_members[] = {MAY_HAVE("program", TEXT),
                                     MAY_HAVE("label", TEXT),
                                     MAY_HAVE("date", TEXT),
                                     MAY_HAVE("seconds", NUMBER),
                                     NEEDS("ranks", COUNT),
                                     NEEDS("placement", TEXT),
                                     MAY_HAVE("settings", TEXTS_BY_NAME),
                                     {"library", OBJECT, true, library_members},
                                     {"hosts", OBJECTS, true, host_members},
                                     {"pair", OBJECTS, true, end_members},
                                     {"ceiling", OBJECT, false, ceiling_members},
                                     {"findings", OBJECTS, true, finding_members},
                                     {"results", OBJECTS, true, result_members},
                                     {}};

static const double LARGEST_NUMBER = 1e18, SMALLEST_NUMBER = 1e-18;

void text_make_plain(char *text)
{
    for (; *text; text++)
        *text = *text >= ' ' && *text <= '~' ? *text : '?';
}

PRINTF_LIKE(2, 3) static bool refuse(Problem *problem, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    text_make_plain(problem->text); /* it may quote the file */
    return false;
}

/* Terminals obey both ranges of control characters, of which UTF-8 starts the upper with 0xc2. */
bool text_is_printable(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; at && *at; at++)
        if (*at < ' ' || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0))
            return false;
    return text;
}

static bool is_of_type(json_t *value, Type type)
{
    double number = json_number_value(value);
    bool is_number = json_is_number(value) && number <= LARGEST_NUMBER &&
                     (number == 0 || number >= SMALLEST_NUMBER);
    bool has_texts = json_is_object(value);
    switch (type) {
    case TEXT:
        return text_is_printable(json_string_value(value));
    case NUMBER:
        return is_number;
    case COUNT:
        return is_number && number == (double)(long long)number;
    case FLAG:
        return json_is_boolean(value);
    case OBJECT:
        return json_is_object(value);
    case OBJECTS:
        return json_is_array(value);
    case TEXTS_BY_NAME:
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
            has_texts &= text_is_printable(json_object_iter_key(at)) &&
                         is_of_type(json_object_iter_value(at), TEXT);
        return has_texts;
    }
    return false;
}

static bool check_object(json_t *object, const Member *member, const char *where, Problem *problem)
{
    static const char *const wanted[] = {"a text without control characters",
                                         "a number from 0 to 1e18",
                                         "a whole number from 0",
                                         "true or false",
                                         "an object",
                                         "an array",
                                         "an object of texts without control characters"};
    for (; member->key; member++) {
        json_t *value = json_object_get(object, member->key);
        if (!value && member->is_required)
            return refuse(problem, "%s.%s is missing", where, member->key);
        if (value && !is_of_type(value, member->type))
            return refuse(problem, "%s.%s must be %s", where, member->key, wanted[member->type]);
        bool is_array = member->type == OBJECTS;
        size_t count = is_array ? json_array_size(value) : value && member->members;
        for (size_t i = 0; i < count; i++) {
            char inside[100];
            snprintf(inside, sizeof inside, is_array ? "%s.%s[%zu]" : "%s.%s", where, member->key,
                     i);
            if (!check_object(is_array ? json_array_get(value, i) : value, member->members, inside,
                              problem))
                return false;
        }
    }
    return true;
}

static bool check_results(const json_t *run, Problem *problem)
{
    const json_t *results = json_object_get(run, "results");
    if (json_array_size(results) > RUN_RESULTS_MAX)
        return refuse(problem, "it has more than %d results", RUN_RESULTS_MAX);
    int tests = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i), *first = NULL;
        const char *test = text_at(result, "test");
        double median = number_at(result, "median");
        for (size_t j = 0; !text_is(first, "test", test) || !first; j++)
            first = json_array_get(results, j);
        if (first == result && ++tests > RUN_TESTS_MAX)
            return refuse(problem, "it has more than %d tests", RUN_TESTS_MAX);
        if (!text_is(first, "unit", text_at(result, "unit")))
            return refuse(problem, ".results[%zu] changes the unit of its test", i);
        if (run_find(run, test, result) != result)
            return refuse(problem, ".results[%zu] repeats an earlier test and size", i);
        if (!number_at(result, "ranks"))
            return refuse(problem, ".results[%zu] has no ranks", i);
        if (number_at(result, "lower_quartile") > median ||
            median > number_at(result, "upper_quartile"))
            return refuse(problem, ".results[%zu] has a median outside its quartiles", i);
    }
    return true;
}

static bool check_run(json_t *run, Problem *problem)
{
    json_t *version = json_object_get(run, "version");
    if (!text_is(run, "format", "dunlin-bench"))
        return refuse(problem, "it is not from dunlin-bench: .format does not say so");
    if (!is_of_type(version, COUNT) || !json_number_value(version))
        return refuse(problem, ".version must be a whole number from 1");
    if (json_number_value(version) > RUN_VERSION)
        return refuse(problem, "its format is version %.0f, and this release reads up to %d",
                      json_number_value(version), RUN_VERSION);
    if (!check_object(run, run_members, "", problem))
        return false;
    if (json_array_size(json_object_get(run, "pair")) != 2)
        return refuse(problem, ".pair must have two ranks");
    return check_results(run, problem);
}

json_t *run_read(const char *bytes, size_t length, Problem *problem)
{
    if (length > RUN_BYTES_MAX) {
        refuse(problem, "it is longer than %d MiB", RUN_BYTES_MAX >> 20);
        return NULL;
    }
    size_t mark = length >= 3 && !memcmp(bytes, "\xef\xbb\xbf", 3) ? 3 : 0; /* Windows adds it */
    json_error_t error;
    json_t *run = json_loadb(bytes + mark, length - mark, JSON_REJECT_DUPLICATES, &error);
    if (!run)
        refuse(problem, "line %d is not JSON in UTF-8: %s", error.line, error.text);
    else if (check_run(run, problem))
        return run;
    json_decref(run);
    return NULL;
}

const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool text_is(const json_t *object, const char *key, const char *text)
{
    return !strcmp(text_at(object, key), text);
}

const char *run_name(const json_t *run)
{
    const char *label = text_at(run, "label");
    return *label ? label : text_at(json_object_get(run, "library"), "name");
}

const json_t *run_find(const json_t *run, const char *test, const json_t *like)
{
    const json_t *results = json_object_get(run, "results");
    double bytes = number_at(like, "bytes"), ranks = number_at(like, "ranks");
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        if (text_is(result, "test", test) && number_at(result, "bytes") == bytes &&
            number_at(result, "ranks") == ranks)
            return result;
    }
    return NULL;
}

Scaling run_scaling(const json_t *run, const json_t *result)
{
    const json_t *results = json_object_get(run, "results"), *base = result;
    double grid = number_at(result, "grid");
    if (!grid || !number_at(result, "median"))
        return (Scaling){};
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *other = json_array_get(results, i);
        if (text_is(other, "test", text_at(result, "test")) && number_at(other, "grid") == grid &&
            number_at(other, "ranks") < number_at(base, "ranks"))
            base = other;
    }
    double speed_up = number_at(base, "median") / number_at(result, "median");
    return (Scaling){speed_up, speed_up * number_at(base, "ranks") / number_at(result, "ranks")};
}

double run_distance(const json_t *run)
{
    const json_t *results = json_object_get(run, "results");
    double sorted[RUN_RESULTS_MAX] = {};
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        double distance = number_at(json_array_get(results, i), "distance_after");
        if (!distance)
            continue;
        size_t place = count++;
        for (; place && sorted[place - 1] > distance; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = distance;
    }
    return sorted[count / 2];
}

/* A percentage may be near zero, so its spread is in points. */
double result_spread(const json_t *result)
{
    double half = (number_at(result, "upper_quartile") - number_at(result, "lower_quartile")) / 2;
    if (*text_at(result, "unit") == '%')
        return half;
    return number_at(result, "median") ? 100 * half / number_at(result, "median") : 0;
}

Figure size_of(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    long long count = (long long)bytes;
    size_t unit = 0;
    for (; count && count % 1024 == 0 && unit + 1 < COUNT_OF(units); unit++)
        count /= 1024;
    Figure size;
    snprintf(size.text, sizeof size.text, "%lld %s", count, units[unit]);
    return size;
}

Figure result_size(const json_t *result)
{
    Figure size = {""};
    double grid = number_at(result, "grid");
    if (grid)
        snprintf(size.text, sizeof size.text, "%.9g x %.9g", grid, grid);
    return grid || !number_at(result, "bytes") ? size : size_of(number_at(result, "bytes"));
}
