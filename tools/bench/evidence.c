/* A run has one ceiling: that of the rails which carried it, at the weaker end. If no rail did, it
 * is that of the rails which a reader would assume, so that a figure which they cannot have carried
 * stands out.
 */
#include "evidence.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

enum { COMPARED_FROM = 64 * 1024, SPREAD_MAX = 15 };

/* For clocks, and for the first burst that a shaper lets through. */
static const double CEILING_TOLERANCE = 1.02;
static const double LEAST_GAIN = 1.1;

typedef struct {
    const Evidence *evidence;
    json_t *run;
    const char *hosts[2];
    PortSet used[2]; /* the rails that carried the run, if any did */
    PortSet assumed[2];
    int weaker;
    double ceiling;
} Inquiry;

static double carried_by(const Witness *witness, int index)
{
    if (witness->ports.at[index].kind == PORT_LAYERED)
        return 0;
    return (double)witness->carried[index].sent + (double)witness->carried[index].received;
}

PortSet witness_carriers(const Witness *witness, double payload, double scale)
{
    double total = 0;
    for (int index = 0; index < witness->ports.count; index++)
        total += carried_by(witness, index);
    PortSet carriers = 0;
    for (int index = 0; index < witness->ports.count; index++)
        carriers |= (PortSet)(carried_by(witness, index) > (scale ?: total) / 100) << index;
    return total >= 0.9 * payload ? carriers : 0;
}

Names names_of(const Ports *ports, PortSet set)
{
    Names names = {""};
    size_t length = 0;
    for (int index = 0; index < ports->count && length < sizeof names.text; index++)
        if (set >> index & 1)
            length += snprintf(names.text + length, sizeof names.text - length, "%s%s",
                               length ? " + " : "", ports->at[index].name);
    return names;
}

void finding_add(json_t *run, const char *kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *finding = json_pack("{ss so}", "kind", kind, "text", json_vsprintf(format, arguments));
    va_end(arguments);
    json_array_append_new(json_object_get(run, "findings"), finding);
}

static json_t *describe_rails(const Witness *witness)
{
    json_t *rails = json_array();
    for (int index = 0; index < witness->ports.count; index++) {
        const Port *port = &witness->ports.at[index];
        if (port_is_rail(port))
            json_array_append_new(
                rails, json_pack("{ss ss ss sf sI sI}", "name", port->name, "link", port->link,
                                 "slot", port->slot.text, "ceiling",
                                 ports_ceiling(&witness->ports, (PortSet)1 << index), "sent",
                                 (json_int_t)witness->carried[index].sent, "received",
                                 (json_int_t)witness->carried[index].received));
    }
    return rails;
}

static Inquiry open_inquiry(const Evidence *evidence, json_t *run)
{
    Inquiry inquiry = {.evidence = evidence, .run = run};
    for (int end = 0; end < 2; end++) {
        const Witness *witness = &evidence->ends[end];
        json_t *rank = json_array_get(json_object_get(run, "pair"), end);
        json_object_set_new(rank, "rails", describe_rails(witness));
        inquiry.hosts[end] = text_at(rank, "host");
        inquiry.used[end] = witness_carriers(witness, evidence->payload, evidence->long_payload) &
                            ports_rails(&witness->ports);
        inquiry.assumed[end] = inquiry.used[end] ?: ports_best(&witness->ports);
        double ceiling = ports_ceiling(&witness->ports, inquiry.assumed[end]);
        if (ceiling && (!inquiry.ceiling || ceiling < inquiry.ceiling))
            inquiry.ceiling = ceiling, inquiry.weaker = end;
    }
    return inquiry;
}

static Names weaker_rails(const Inquiry *inquiry)
{
    return names_of(&inquiry->evidence->ends[inquiry->weaker].ports,
                    inquiry->assumed[inquiry->weaker]);
}

/* For bytes that went between two hosts, though on no rail. */
static const char *other_way(const Evidence *evidence)
{
    if (evidence->placement == PLACEMENT_ONE_KERNEL &&
        witness_carriers(&evidence->ends[0], evidence->payload, 0))
        return "They went through loopback.";
    if (evidence->placement == PLACEMENT_ONE_KERNEL && !evidence->claims_network)
        return "The library used shared memory.";
    return "They took a way that the kernel does not count.";
}

static void judge_placement(const Inquiry *inquiry)
{
    const Evidence *evidence = inquiry->evidence;
    if (evidence->placement == PLACEMENT_ONE_HOST) {
        finding_add(
            inquiry->run, "one-host",
            "%s ranks are on one host, %s. Nothing here measures the network between hosts.",
            number_at(inquiry->run, "ranks") > 2 ? "All" : "Both", inquiry->hosts[0]);
        return;
    }
    if (evidence->placement == PLACEMENT_ONE_KERNEL)
        finding_add(inquiry->run, "one-kernel",
                    "%s and %s run on one kernel, as containers do, and share its processors.",
                    inquiry->hosts[0], inquiry->hosts[1]);
    if (inquiry->used[0] || inquiry->used[1] || !evidence->payload)
        return;
    if (evidence->ends[0].is_blind && evidence->ends[1].is_blind)
        finding_add(inquiry->run, "unconfirmed",
                    "The ports' counters are missing, full or those of another network namespace, "
                    "so they confirm no path.");
    else
        finding_add(inquiry->run, "bypass",
                    "The network interfaces did not see the %s MB that went between %s and %s. %s",
                    figure_of(evidence->payload / 1e6).text, inquiry->hosts[0], inquiry->hosts[1],
                    other_way(evidence));
}

static double ceiling_for(const Inquiry *inquiry, const json_t *result)
{
    return text_is(result, "unit", "MB/s") ? inquiry->ceiling * number_at(result, "directions") : 0;
}

static void judge_shares(const Inquiry *inquiry)
{
    if (!inquiry->ceiling)
        return;
    bool applies = inquiry->evidence->placement != PLACEMENT_ONE_HOST || inquiry->used[0];
    json_object_set_new(inquiry->run, "ceiling",
                        json_pack("{sf ss sb}", "rate", inquiry->ceiling, "rails",
                                  weaker_rails(inquiry).text, "applies", applies));
    json_t *results = json_object_get(inquiry->run, "results"), *worst = NULL;
    double highest = CEILING_TOLERANCE;
    for (size_t i = 0; i < json_array_size(results); i++) {
        json_t *result = json_array_get(results, i);
        double ceiling = ceiling_for(inquiry, result);
        if (ceiling && applies)
            json_object_set_new(result, "share", json_real(number_at(result, "median") / ceiling));
        if (ceiling && number_at(result, "lower_quartile") > highest * ceiling)
            highest = number_at(result, "lower_quartile") / ceiling, worst = result;
    }
    if (worst)
        finding_add(inquiry->run, "above-ceiling",
                    "%s MB/s (%s, %s) is above the ceiling of %s MB/s for %s. %s",
                    figure_of(number_at(worst, "median")).text, text_at(worst, "test"),
                    result_size(worst).text, figure_of(ceiling_for(inquiry, worst)).text,
                    weaker_rails(inquiry).text,
                    inquiry->used[0] ? "Either the ceiling is wrong, or bytes took another way too."
                                     : "The bytes cannot have gone that way.");
}

static void judge_directions(const Inquiry *inquiry, const char *one_way, const char *both_ways)
{
    const json_t *results = json_object_get(inquiry->run, "results"), *single = NULL, *both = NULL;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        const json_t *twin = run_find(inquiry->run, both_ways, result);
        if (text_is(result, "test", one_way) && twin && number_at(result, "bytes") >= COMPARED_FROM)
            single = result, both = twin;
    }
    if (!single || number_at(both, "median") >= LEAST_GAIN * number_at(single, "median"))
        return;
    finding_add(inquiry->run, "no-gain-both-ways",
                "Both ways at once (%s, %s) give %s MB/s, %s better than the %s of one way. A link "
                "carries its rate in each direction, so the limit is %s.",
                both_ways, result_size(both).text, figure_of(number_at(both, "median")).text,
                number_at(both, "median") > 1.02 * number_at(single, "median") ? "little" : "no",
                figure_of(number_at(single, "median")).text,
                inquiry->evidence->placement == PLACEMENT_APART
                    ? "a processor, a bus or the library"
                    : "this machine's copying");
}

static bool has_rail(const Ports *ports, const char *name)
{
    for (int index = 0; index < ports->count; index++)
        if (port_is_rail(&ports->at[index]) && !strcmp(ports->at[index].name, name))
            return true;
    return false;
}

/* A rail that the other host lacks leads elsewhere, and a much slower one is for management. */
static void judge_idle_rails(const Inquiry *inquiry)
{
    const Ports *ports = &inquiry->evidence->ends[0].ports;
    PortSet used = inquiry->used[0];
    if (!used || !inquiry->evidence->long_payload)
        return;
    double each = ports_link_rate(ports, used) / __builtin_popcountll(used);
    for (int index = 0; index < ports->count; index++) {
        const Port *port = &ports->at[index];
        if (used >> index & 1 || !port_is_rail(port) || port->link_rate < each / 4 ||
            !has_rail(&inquiry->evidence->ends[1].ports, port->name))
            continue;
        double with = ports_ceiling(ports, used | (PortSet)1 << index);
        finding_add(inquiry->run, "idle-rail",
                    "%s (%s) is idle, while %s carried the long messages.%s", port->name,
                    port->link, names_of(ports, used).text,
                    with && with <= ports_ceiling(ports, used)
                        ? " It would add nothing, since it shares a full slot."
                        : "");
    }
}

static void judge_slots(const Inquiry *inquiry)
{
    const Ports *ports = &inquiry->evidence->ends[inquiry->weaker].ports;
    PortSet rest = inquiry->assumed[inquiry->weaker];
    while (rest && inquiry->ceiling) {
        const Port *port = &ports->at[__builtin_ctzll(rest)];
        PortSet behind = ports_behind(ports, &port->slot) & rest;
        rest &= ~behind;
        if (ports_ceiling(ports, behind) < ports_link_rate(ports, behind))
            finding_add(inquiry->run, "slot",
                        "On %s, the PCIe slot is the bottleneck: %s could carry %s MB/s, but about "
                        "%s pass through the slot (%s).%s",
                        inquiry->hosts[inquiry->weaker], names_of(ports, behind).text,
                        figure_of(ports_link_rate(ports, behind)).text,
                        figure_of(port->slot.rate).text, port->slot.text,
                        behind & (behind - 1) && port->link_rate >= port->slot.rate
                            ? " A second port adds nothing."
                            : "");
    }
}

static void judge_cores(const Inquiry *inquiry)
{
    const json_t *hosts = json_object_get(inquiry->run, "hosts");
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        if (number_at(host, "ranks") > number_at(host, "cores_allowed")) {
            finding_add(
                inquiry->run, "crowded",
                "On %s, %.0f ranks share %.0f of its cores, so figures include their turns.",
                text_at(host, "name"), number_at(host, "ranks"), number_at(host, "cores_allowed"));
            return;
        }
    }
}

static void judge_steadiness(const Inquiry *inquiry)
{
    const json_t *results = json_object_get(inquiry->run, "results");
    double nearest = INFINITY, farthest = 0;
    size_t count = json_array_size(results), unsteady = 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *result = json_array_get(results, i);
        unsteady += result_spread(result) > SPREAD_MAX;
        nearest = fmin(nearest, number_at(result, "distance_after") ?: INFINITY);
        farthest = fmax(farthest, number_at(result, "distance_after"));
    }
    if (farthest > 3 * nearest)
        finding_add(
            inquiry->run, "moved",
            "The cores moved during the run: a cache line took from %.0f to %.0f ns between "
            "them. Bind the ranks; in a virtual machine, compare like distances.",
            nearest, farthest);
    if (unsteady)
        finding_add(inquiry->run, "unsteady",
                    "%zu of %zu results spread by over %d%%. Stop other work, or raise --time.",
                    unsteady, count, SPREAD_MAX);
}

void evidence_judge(const Evidence *evidence, json_t *run)
{
    json_t *earlier = json_copy(json_object_get(run, "findings"));
    json_array_clear(json_object_get(run, "findings"));
    Inquiry inquiry = open_inquiry(evidence, run);
    judge_placement(&inquiry);
    judge_shares(&inquiry);
    judge_directions(&inquiry, "bandwidth", "bibandwidth");
    judge_directions(&inquiry, "put", "biput");
    judge_idle_rails(&inquiry);
    judge_slots(&inquiry);
    judge_cores(&inquiry);
    judge_steadiness(&inquiry);
    json_array_extend(json_object_get(run, "findings"), earlier);
    json_decref(earlier);
}
