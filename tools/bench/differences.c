/* A run's platform is reduced to a text for each aspect, and aspects whose texts differ are listed.
 * The library is no aspect, since it is what a report compares.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "page.h"

/* Caches that are shared or not differ by more than this, and repeats by less. */
static const double DISTANCE_RATIO = 1.8;

static int compare_texts(const void *first, const void *second)
{
    return strverscmp(*(const char *const *)first, *(const char *const *)second);
}

/* The keys of `set`, in order and joined. This takes the set. */
static json_t *join(json_t *set)
{
    size_t count = 0;
    const char **keys = calloc(json_object_size(set) + 1, sizeof *keys);
    for (void *at = json_object_iter(set); keys && at; at = json_object_iter_next(set, at))
        keys[count++] = json_object_iter_key(at);
    if (keys)
        qsort(keys, count, sizeof *keys, compare_texts);
    Columns text;
    columns_open(&text);
    for (size_t i = 0; i < count; i++)
        fprintf(text.rows, "%s%s", i ? "; " : "", keys[i]);
    fclose(text.rows);
    json_t *joined = json_string(text.text);
    free(text.text);
    free(keys);
    json_decref(set);
    return joined;
}

static void add_values(json_t *set, const json_t *objects, const char *key)
{
    for (size_t i = 0; i < json_array_size(objects); i++) {
        const json_t *object = json_array_get(objects, i);
        char number[32];
        snprintf(number, sizeof number, "%.9g", number_at(object, key));
        const char *text =
            json_is_number(json_object_get(object, key)) ? number : text_at(object, key);
        if (*text)
            json_object_set_new(set, text, json_null());
    }
}

static json_t *values_of(const json_t *run, const char *objects, const char *key)
{
    json_t *set = json_object();
    add_values(set, json_object_get(run, objects), key);
    return join(set);
}

static json_t *rail_values(const json_t *run, const char *key)
{
    json_t *set = json_object();
    for (size_t end = 0; end < 2; end++)
        add_values(set, json_object_get(json_array_get(json_object_get(run, "pair"), end), "rails"),
                   key);
    return join(set);
}

static json_t *both_ends(const json_t *run, const char *key, const char *otherwise)
{
    const char *first = text_at(json_array_get(json_object_get(run, "pair"), 0), key);
    const char *second = text_at(json_array_get(json_object_get(run, "pair"), 1), key);
    return json_sprintf("%s and %s", *first ? first : otherwise, *second ? second : otherwise);
}

/* Only Dunlin names its link, so paths are compared by what the kernel saw. */
static json_t *paths_of(const json_t *run)
{
    const json_t *results = json_object_get(run, "results");
    json_t *set = json_object();
    for (size_t i = 0; i < json_array_size(results); i++) {
        const char *path = text_at(json_array_get(results, i), "path"),
                   *ports = strstr(path, " on ");
        if (strcmp(path, "none") != 0)
            json_object_set_new(set, ports ? ports + strlen(" on ") : path, json_null());
    }
    return join(set);
}

static json_t *settings_of(const json_t *run)
{
    json_t *settings = json_object_get(run, "settings"), *set = json_object();
    for (void *at = json_object_iter(settings); at; at = json_object_iter_next(settings, at)) {
        json_t *entry = json_sprintf("%s=%s", json_object_iter_key(at),
                                     json_string_value(json_object_iter_value(at)));
        json_object_set_new(set, json_string_value(entry), json_null());
        json_decref(entry);
    }
    return join(set);
}

static json_t *aspects_of(const json_t *run, bool with_distance)
{
    static const char *const of_hosts[][2] = {{"Hosts", "name"},
                                              {"Ranks on a host", "ranks"},
                                              {"Processor", "processor"},
                                              {"Cores", "cores_online"},
                                              {"Memory, GiB", "memory_gib"},
                                              {"Kernel", "kernel"},
                                              {"Frequency governor", "governor"}};
    json_t *aspects = json_pack("{ss so}", "Placement of the pair", text_at(run, "placement"),
                                "Ranks", json_sprintf("%.0f", number_at(run, "ranks")));
    for (size_t i = 0; i < COUNT_OF(of_hosts); i++)
        json_object_set_new(aspects, of_hosts[i][0], values_of(run, "hosts", of_hosts[i][1]));
    const json_t *ceiling = json_object_get(run, "ceiling");
    json_object_update_new(
        aspects,
        json_pack(
            "{so so ss so so ss so so ss so}", "Cores of the pair", both_ends(run, "cores", "?"),
            "Buffers", both_ends(run, "gpu", "host"), "Distance of the cores, ns",
            with_distance && run_distance(run) ? figure_of(run_distance(run)).text : "", "Links",
            rail_values(run, "link"), "PCIe slots", rail_values(run, "slot"), "Ceiling, MB/s",
            ceiling ? figure_of(number_at(ceiling, "rate")).text : "", "Paths", paths_of(run),
            "Settings", settings_of(run), "Benchmark", text_at(run, "program"),
            "Seconds for a result", json_sprintf("%g", number_at(run, "seconds"))));
    return aspects;
}

json_t *differences_between(const Runs *runs)
{
    double nearest = INFINITY, farthest = 0;
    for (int i = 0; i < runs->count; i++) {
        nearest = fmin(nearest, run_distance(runs->at[i]) ?: INFINITY);
        farthest = fmax(farthest, run_distance(runs->at[i]));
    }
    json_t *aspects[RUNS_MAX] = {}, *differences = json_object();
    for (int i = 0; i < runs->count; i++)
        aspects[i] = aspects_of(runs->at[i], farthest > DISTANCE_RATIO * nearest);
    for (void *at = json_object_iter(*aspects); at; at = json_object_iter_next(*aspects, at)) {
        const char *name = json_object_iter_key(at);
        json_t *values = json_array();
        bool differs = false;
        for (int i = 0; i < runs->count; i++) {
            json_array_append(values, json_object_get(aspects[i], name));
            differs |= !text_is(aspects[i], name, text_at(*aspects, name));
        }
        if (differs)
            json_object_set(differences, name, values);
        json_decref(values);
    }
    for (int i = 0; i < runs->count; i++)
        json_decref(aspects[i]);
    return differences;
}
