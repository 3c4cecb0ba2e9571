/* What dunlin-bench concludes from made-up figures, and how it reads a damaged run. The argument is
 * the stored sample of the format's first version. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "../../tools/bench/evidence.h"
#include "../../tools/bench/page.h"
#include "../../tools/bench/table.h"

static const double GIGABYTE = 1e9;

static json_t *sample;
static Evidence evidence;

/* Both hosts have two DDR ports in one slot, and Ethernet. A gigabyte was sent. */
static void lay_out(Placement placement, double slot_rate)
{
    PortSlot slot = {"0000:05:00", "some GT/s x8", slot_rate};
    Ports ports = {3,
                   {{PORT_RDMA, "mlx4_0:1", .link = "DDR", .link_rate = 2000, .slot = slot},
                    {PORT_RDMA, "mlx4_0:2", .link = "DDR", .link_rate = 2000, .slot = slot},
                    {PORT_INTERFACE, "eth0", .link = "Ethernet", .link_rate = 125}}};
    evidence =
        (Evidence){placement, {{.ports = ports}, {.ports = ports}}, GIGABYTE, GIGABYTE, false};
    evidence.ends[0].carried[2] = evidence.ends[1].carried[2] = (PortBytes){40000, 40000};
}

static void carry(int port, double bytes)
{
    evidence.ends[0].carried[port].sent = evidence.ends[1].carried[port].received = (uint64_t)bytes;
}

static json_t *stream(const char *test, int directions, double rate)
{
    return json_pack("{ss si si ss si sf sf sf}", "test", test, "bytes", 4 << 20, "ranks", 2,
                     "unit", "MB/s", "directions", directions, "median", rate, "lower_quartile",
                     rate, "upper_quartile", rate);
}

static json_t *judged(double one_way, double both_ways)
{
    json_t *run = json_pack("{si s[] s[{ss}{ss}] s[oo]}", "ranks", 2, "findings", "pair", "host",
                            "n1", "host", "n2", "results", stream("bandwidth", 1, one_way),
                            stream("bibandwidth", 2, both_ways));
    evidence_judge(&evidence, run);
    return run;
}

/* `kinds` are all the findings, in order; `words` are in one of them. This frees the run. */
static void assert_finds(json_t *run, const char *kinds, const char *words)
{
    char found[200] = "";
    bool has_words = !*words;
    const json_t *findings = json_object_get(run, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        snprintf(found + strlen(found), sizeof found - strlen(found), "%s%s", i ? " " : "",
                 text_at(finding, "kind"));
        has_words |= strstr(text_at(finding, "text"), words) != NULL;
    }
    assert_string_equal(found, kinds);
    assert_true(has_words);
    json_decref(run);
}

static double share_of(const json_t *run, size_t index)
{
    return number_at(json_array_get(json_object_get(run, "results"), index), "share");
}

static void the_classic_mistake_is_called_out(void **state)
{
    lay_out(PLACEMENT_ONE_HOST, 0);
    json_t *run = judged(4918, 4950);
    assert_float_equal(share_of(run, 0), 0, 0);
    assert_finds(run, "one-host above-ceiling no-gain-both-ways",
                 "4,918 MB/s (bandwidth, 4 MiB) is above the ceiling of 4,000 MB/s");
    (void)state;
}

static void a_sound_run_has_shares_and_no_findings(void **state)
{
    lay_out(PLACEMENT_APART, 7089);
    carry(0, GIGABYTE / 2), carry(1, GIGABYTE / 2);
    json_t *run = judged(3800, 7200);
    assert_float_equal(share_of(run, 0), 0.95, 1e-6);
    assert_float_equal(share_of(run, 1), 0.9, 1e-6);
    assert_finds(run, "", "");
    assert_finds(judged(3800, 4100), "no-gain-both-ways", "little better than the 3,800");
    assert_finds(judged(3800, 3810), "no-gain-both-ways", "no better than the 3,800");
    assert_finds(judged(3800, 8400), "above-ceiling", "ceiling of 8,000");
    (void)state;
}

static void rails_and_slots_are_pointed_out(void **state)
{
    lay_out(PLACEMENT_APART, 7089);
    carry(0, GIGABYTE);
    assert_finds(judged(1900, 3700), "idle-rail", "mlx4_0:2 (DDR) is idle, while mlx4_0:1");
    evidence.long_payload = 0;
    assert_finds(judged(1900, 3700), "", "");

    lay_out(PLACEMENT_APART, 1400);
    carry(0, GIGABYTE / 2), carry(1, GIGABYTE / 2);
    assert_finds(judged(1390, 2600), "slot", "A second port adds nothing");

    /* The weaker host sets the ceiling. */
    evidence.ends[0].ports.at[0].slot.rate = evidence.ends[0].ports.at[1].slot.rate = 7089;
    assert_finds(judged(1390, 2600), "slot", "On n2");

    /* The library has fallen back on the management network. */
    lay_out(PLACEMENT_APART, 7089);
    carry(2, GIGABYTE);
    assert_finds(judged(117, 230), "idle-rail idle-rail", "while eth0 carried");
    (void)state;
}

static void silent_counters_accuse_only_if_they_work(void **state)
{
    lay_out(PLACEMENT_ONE_KERNEL, 7089);
    assert_finds(judged(9900, 15000), "one-kernel bypass above-ceiling", "used shared memory");
    evidence.claims_network = true;
    assert_finds(judged(900, 1500), "one-kernel bypass", "a way that the kernel does not count");
    evidence.ends[0].ports.at[2].kind = evidence.ends[1].ports.at[2].kind = PORT_LOOPBACK;
    carry(2, GIGABYTE);
    assert_finds(judged(900, 1500), "one-kernel bypass", "went through loopback");
    lay_out(PLACEMENT_APART, 7089);
    evidence.ends[0].is_blind = evidence.ends[1].is_blind = true;
    assert_finds(judged(3800, 7200), "unconfirmed", "");
    (void)state;
}

/* Returns whether the sample, as it now is, can be read. If so, it must be safe to show. */
static bool sample_is_read(void)
{
    Problem problem = {""};
    char *bytes = json_dumps(sample, JSON_COMPACT), *shown;
    json_t *run = run_read(bytes, strlen(bytes), &problem);
    free(bytes);
    assert_int_equal(!run, *problem.text != 0);
    if (!run)
        return false;
    size_t length;
    FILE *output = open_memstream(&shown, &length);
    table_print(run, output);
    fclose(output);
    assert_null(strchr(shown, '\033'));
    free(shown);
    json_decref(differences_between(&(Runs){2, {run, run}, {}}));
    json_decref(run);
    return true;
}

/* Drops each member in turn, and replaces it with values that no member may have. */
static void damage_members(json_t *object)
{
    json_t *members = json_copy(object), *bad = json_pack("[n i f s [i]]", -1, 1e300, "\033[2J", 1);
    for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at)) {
        const char *key = json_object_iter_key(at);
        json_t *value = json_object_iter_value(at);
        json_object_del(object, key);
        sample_is_read();
        for (size_t i = 0; i < json_array_size(bad); i++) {
            json_object_set(object, key, json_array_get(bad, i));
            assert_false(sample_is_read());
        }
        json_object_set(object, key, value);
        json_t *inner = json_array_get(value, json_array_size(value) / 2) ?: value;
        if (json_is_object(inner))
            damage_members(inner);
    }
    json_decref(members);
    json_decref(bad);
}

static void damage_is_refused_and_news_are_passed_over(void **state)
{
    assert_true(sample_is_read());
    damage_members(sample);
    json_object_set_new(sample, "from a later release", json_null());
    assert_true(sample_is_read());
    json_t *results = json_object_get(sample, "results");
    json_array_append(results, json_array_get(results, 0));
    assert_false(sample_is_read());
    (void)state;
}

static void figures_have_three_digits(void **state)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {{0, "0"},         {0.07812, "0.0781"}, {9.9996, "10.0"},       {12.54, "12.5"},
                 {999.6, "1,000"}, {4918, "4,918"},     {1234567, "1,234,567"}, {1e18, "1e+18"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(figure_of(cases[i].value).text, cases[i].text);
    (void)state;
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_classic_mistake_is_called_out),
        cmocka_unit_test(a_sound_run_has_shares_and_no_findings),
        cmocka_unit_test(rails_and_slots_are_pointed_out),
        cmocka_unit_test(silent_counters_accuse_only_if_they_work),
        cmocka_unit_test(damage_is_refused_and_news_are_passed_over),
        cmocka_unit_test(figures_have_three_digits),
    };
    sample = count > 1 ? json_load_file(arguments[1], 0, NULL) : NULL;
    return sample ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_FAILURE;
}
