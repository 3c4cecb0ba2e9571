/* A path is *confirmed* if the counters agree with it: ports saw at least the payload, or, for
 * shared memory, none did. Other traffic on the host can only make it unconfirmed or add a port.
 */
#include "path.h"

#include <string.h>
#include <unistd.h>

#include "team.h"

enum { VARIABLES_MAX = 32 };

/* Some drivers bring their counters up to date only every two seconds. */
enum { LATE_COUNTERS_MICROSECONDS = 2200 * 1000 };

typedef enum { OF_LINK, OF_GPU } Topic;

static const char *const prefixes[] = {[OF_LINK] = "link_bytes_", [OF_GPU] = "gpu_bytes_"};

typedef struct {
    Topic topic;
    char name[48]; /* after the prefix */
    MPI_T_pvar_handle handle;
} Variable;

static const char *sysfs;
static Ports ports;
static PortCounters at_start[PORTS_MAX], before_trial[PORTS_MAX];

static bool has_session, claims_network;
static MPI_T_pvar_session session;
static Variable variables[VARIABLES_MAX];
static int variable_count;
static unsigned long long counted_before[VARIABLES_MAX];

static void watch_variable(int index)
{
    char name[256], meaning[1];
    int length = sizeof name, no_length = 0, verbosity, class, bind, is_fixed, is_continuous;
    int is_atomic, count;
    MPI_Datatype type;
    MPI_T_enum values;
    if (MPI_T_pvar_get_info(index, name, &length, &verbosity, &class, &type, &values, meaning,
                            &no_length, &bind, &is_fixed, &is_continuous, &is_atomic))
        return;
    for (Topic topic = OF_LINK; topic <= OF_GPU && variable_count < VARIABLES_MAX; topic++) {
        Variable *variable = &variables[variable_count];
        if (strncmp(name, prefixes[topic], strlen(prefixes[topic])) != 0 ||
            type != MPI_UNSIGNED_LONG_LONG ||
            MPI_T_pvar_handle_alloc(session, index, NULL, &variable->handle, &count))
            continue;
        variable->topic = topic;
        snprintf(variable->name, sizeof variable->name, "%.47s", name + strlen(prefixes[topic]));
        for (char *at = variable->name; (at = strchr(at, '_'));)
            *at = ' ';
        if (!is_continuous)
            MPI_T_pvar_start(session, variable->handle);
        variable_count++;
    }
}

/* Other libraries have no such variables, and may load all their components to list what they have.
 */
static void watch_variables(void)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, level, count = 0;
    MPI_Get_library_version(version, &length);
    has_session = !strncmp(version, "Dunlin", strlen("Dunlin")) &&
                  !MPI_T_init_thread(MPI_THREAD_SINGLE, &level) &&
                  !MPI_T_pvar_session_create(&session) && !MPI_T_pvar_get_num(&count);
    for (int index = 0; index < count; index++)
        watch_variable(index);
}

static void read_variables(unsigned long long *values)
{
    for (int i = 0; i < variable_count; i++)
        MPI_T_pvar_read(session, variables[i].handle, &values[i]);
}

static void read_counters(PortCounters *counters)
{
    for (int index = 0; index < ports.count; index++)
        counters[index] = port_counters(sysfs, &ports.at[index]);
}

static void witness_since(const PortCounters *before, Witness *witness)
{
    PortCounters after[PORTS_MAX];
    read_counters(after);
    *witness = (Witness){.ports = ports};
    for (int index = 0; index < ports.count; index++) {
        witness->carried[index] = port_carried(&before[index], &after[index]);
        witness->is_blind |= after[index].is_blind && port_is_rail(&ports.at[index]);
        text_make_plain(witness->ports.at[index].name);
    }
}

void path_open(const char *root)
{
    sysfs = root;
    watch_variables();
    if (team.pair != MPI_COMM_NULL)
        ports_list(sysfs, &ports);
    read_counters(at_start);
}

void path_begin(void)
{
    read_variables(counted_before);
    if (!team.rank)
        read_counters(before_trial);
}

/* The variables of a topic that counted, joined. A GPU path must have had more than a trace. */
static Names claims_on(Topic topic, const unsigned long long *counted)
{
    Names names = {""};
    unsigned long long total = 0;
    for (int i = 0; i < variable_count; i++)
        total += variables[i].topic == topic ? counted[i] : 0;
    size_t length = 0;
    for (int i = 0; i < variable_count && length < sizeof names.text; i++)
        if (variables[i].topic == topic && counted[i] > (topic == OF_GPU ? total / 50 : 0))
            length += snprintf(names.text + length, sizeof names.text - length, "%s%s",
                               length ? " + " : "", variables[i].name);
    return names;
}

static void state_path(json_t *result, bool is_on_one_host, double payload, const char *links)
{
    static Witness witness;
    witness_since(before_trial, &witness);
    PortSet carriers = witness_carriers(&witness, payload, 0);
    bool has_memory = team.placement != PLACEMENT_APART || is_on_one_host;
    /* Dunlin counts no link where ranks meet in shared memory, or store into each other's. */
    bool took_memory = has_session ? !*links || !strcmp(links, "shm") : !carriers;
    claims_network |= has_session && !took_memory;
    bool is_confirmed = true;
    json_t *path;
    if (number_at(result, "ranks") == 1) {
        path = json_string("none");
    } else if (has_memory && took_memory) {
        path = json_string("shared memory");
        is_confirmed = !carriers && !witness.is_blind && ports.count;
    } else if (carriers) {
        path = json_sprintf("%s%s%s", links, *links ? " on " : "",
                            names_of(&witness.ports, carriers).text);
    } else {
        path = json_string(*links ? links : "unknown");
        is_confirmed = false;
    }
    json_object_update_new(result, json_pack("{so sb}", "path", path, "confirmed", is_confirmed));
}

void path_end(MPI_Comm comm, bool is_on_one_host, double payload, json_t *result)
{
    unsigned long long own[VARIABLES_MAX] = {}, counted[VARIABLES_MAX] = {};
    read_variables(own);
    for (int i = 0; i < variable_count; i++)
        own[i] -= counted_before[i];
    MPI_Reduce(own, counted, VARIABLES_MAX, MPI_UNSIGNED_LONG_LONG, MPI_SUM, 0, comm);
    if (!result)
        return;
    state_path(result, is_on_one_host, payload, claims_on(OF_LINK, counted).text);
    if (*claims_on(OF_GPU, counted).text)
        json_object_set_new(result, "gpu_path", json_string(claims_on(OF_GPU, counted).text));
}

void path_testify(Evidence *evidence)
{
    static Witness own;
    MPI_Bcast(&evidence->payload, 1, MPI_DOUBLE, 0, team.pair);
    witness_since(at_start, &own);
    if (team.placement == PLACEMENT_APART && !witness_carriers(&own, evidence->payload, 0)) {
        usleep(LATE_COUNTERS_MICROSECONDS);
        witness_since(at_start, &own);
    }
    evidence->placement = team.placement;
    evidence->claims_network = claims_network;
    MPI_Gather(&own, sizeof own, MPI_BYTE, evidence->ends, sizeof own, MPI_BYTE, 0, team.pair);
}

void path_close(void)
{
    if (has_session) {
        MPI_T_pvar_session_free(&session);
        MPI_T_finalize();
    }
}
