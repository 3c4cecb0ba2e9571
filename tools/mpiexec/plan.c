/* Each host reads the command line for itself and finds the programs in its own files. Its ranks
 * get the environment of whoever asked for them, but for the variables that describe a host.
 */
#include "plan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/hash.h"
#include "branches.h"
#include "job/mapping.h"
#include "output.h"
#include "supervisor.h"
#include "text.h"
#include "tree.h"

static List plans = {&plans, &plans};
static Environment inherited;

void plan_note_environment(void)
{
    environment_set_all(&inherited, environ);
}

/* The folder goes by the user's name for it, as an automounter's own may mean nothing elsewhere. */
char *plan_request_for_all(const char *words)
{
    char *path = get_current_dir_name();
    char *folder = wire_encode(path, path ? strlen(path) : 0);
    char *environment = wire_encode_words(inherited.entries);
    char *request = text_format("words=%s folder=%s environment=%s", words, folder, environment);
    free(environment);
    free(folder);
    free(path);
    return request;
}

bool plan_enter_folder(const char *folder, Problem *problem)
{
    if (!folder)
        return refuse(problem, EXIT_FAILURE, "cannot enter the caller's folder, which is gone");
    return chdir(folder) == 0 ||
           refuse(problem, EXIT_FAILURE, "cannot enter the folder %s: %s", folder, strerror(errno));
}

int plan_program_of(const Plan *plan, int rank)
{
    int index = 0;
    for (; rank >= plan->options.programs[index].ranks; index++)
        rank -= plan->options.programs[index].ranks;
    return index;
}

static bool is_as_started(const Plan *plan)
{
    return plan->number == 0 && tree.self == HEAD;
}

static bool enter_folder(const Plan *plan, Problem *problem)
{
    if (is_as_started(plan) || plan_enter_folder(plan->folder, problem))
        return true;
    for (int i = 0; i < plan->local_size; i++) {
        const char *own = plan->options.programs[plan_program_of(plan, plan->ranks[i])].folder;
        if (!own || *own != '/')
            return false;
    }
    return true;
}

static void read_environment(const Plan *plan, Environment *environment)
{
    static const char of_the_host[] =
        "HOST HOSTNAME DISPLAY KRB5CCNAME XDG_RUNTIME_DIR SSH_AUTH_SOCK SSH_CLIENT SSH_CONNECTION "
        "SLURMD_NODENAME SLURM_NODEID SLURM_CPUS_ON_NODE SLURM_GPUS_ON_NODE SLURM_TOPOLOGY_ADDR "
        "CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK";
    char **entries = wire_decode_words(plan->request, "environment");
    environment_set_all(environment, entries);
    free(entries);
    if (wire_number(plan->order, "origin", HEAD) == tree.self)
        return;
    for (char **entry = inherited.entries; entry && *entry; entry++)
        if (text_is_one_of(*entry, strcspn(*entry, "="), of_the_host))
            environment_set(environment, "%s", *entry);
}

static bool resolve_programs(Plan *plan, Problem *problem)
{
    Environment own = {};
    if (!is_as_started(plan))
        read_environment(plan, &own);
    char **entries = is_as_started(plan) ? inherited.entries : own.entries;
    bool is_ready = true;
    for (int i = 0; i < plan->local_size && is_ready; i++) {
        int index = plan_program_of(plan, plan->ranks[i]);
        if (!*plan->executables[index].file)
            is_ready = program_resolve(&plan->options, &plan->options.programs[index], entries,
                                       &plan->executables[index], problem);
    }
    environment_clear(&own);
    return is_ready;
}

/* Returns where this host comes among those of the world, or -1. */
static int find_self(const char *order)
{
    size_t length = 0;
    int *hosts = (int *)wire_decode_text(order, "hosts", &length);
    int position = (int)(length / sizeof(int)) - 1;
    while (position >= 0 && hosts[position] != tree.self)
        position--;
    free(hosts);
    return position;
}

static bool read_counts(Plan *plan)
{
    size_t length = 0;
    int *counts = (int *)wire_decode_text(plan->order, "ranks", &length);
    bool is_sound = length == (size_t)plan->options.program_count * sizeof(int);
    for (int index = 0; is_sound && index < plan->options.program_count; index++) {
        is_sound = counts[index] >= 0 && counts[index] <= LARGEST_COUNT - plan->size;
        if (is_sound)
            plan->size += plan->options.programs[index].ranks = counts[index];
    }
    free(counts);
    return is_sound;
}

static void select_ranks(Plan *plan, int position)
{
    Mapping mapping;
    if (!read_counts(plan) || !mapping_parse(wire_field(plan->order, "mapping") ?: "", &mapping))
        fatal("mpiexec on %s got an order that makes no sense: \"%.200s\"", tree.name, plan->order);
    plan->ranks = allocate_zeroed((size_t)plan->size, sizeof(int));
    for (int rank = 0; rank < plan->size; rank++)
        if (mapping_host_of(&mapping, rank) == position)
            plan->ranks[plan->local_size++] = rank;
    free(mapping.blocks);
    plan->executables = allocate_zeroed((size_t)plan->options.program_count, sizeof(Executable));
}

/* The same for launchers that run on the same processors, and empty if there is only one. */
static const char *cores_identity(void)
{
    static char text[32];
    if (!*text && (tree.uplink || branches_exist())) {
        CpuSet allowed = cpu_set_allowed(0);
        Secret kernel = {{namespace_identity("none"), 0}};
        uint64_t words[sizeof allowed / sizeof(uint64_t)];
        memcpy(words, &allowed, sizeof words);
        snprintf(text, sizeof text, "%" PRIx64, siphash(kernel, words, COUNT_OF(words)));
    }
    return text;
}

/* `problem` is NULL if all is well. */
static void report_ready(const Plan *plan, const Problem *problem)
{
    char *text = NULL;
    if (problem && *cores_identity())
        text = text_format("on %s: %s", tree.name, problem->text);
    else if (problem)
        text = copy_text(problem->text);
    tree_report(text, "cmd=ready world=%d status=%d cores=%s", plan->number,
                problem ? problem->status : 0, cores_identity());
    free(text);
}

void plan_on_prepare(const Message *message)
{
    int position = find_self(message->line);
    if (position < 0)
        return;
    Plan *plan = allocate(sizeof *plan);
    *plan = (Plan){.number = wire_number(message->line, "world", 0),
                   .order = copy_text(message->line),
                   .request = copy_text(message->body),
                   .words = wire_decode_words(message->body, "words"),
                   .folder = wire_decode_text(message->body, "folder", NULL)};
    list_append(&plans, &plan->link);
    Problem problem;
    bool is_ready = options_parse(&plan->options, plan->words, &problem);
    if (is_ready) {
        select_ranks(plan, position);
        is_ready = enter_folder(plan, &problem) && resolve_programs(plan, &problem);
    }
    report_ready(plan, is_ready ? NULL : &problem);
}

static Plan *find_plan(const Message *message)
{
    LIST_FOR_EACH (node, &plans)
        if (CONTAINER_OF(node, Plan, link)->number == wire_number(message->line, "world", -1))
            return CONTAINER_OF(node, Plan, link);
    return NULL;
}

static void discard(Plan *plan)
{
    list_remove(&plan->link);
    for (int index = 0; plan->executables && index < plan->options.program_count; index++)
        environment_clear(&plan->executables[index].environment);
    options_clear(&plan->options);
    free(plan->executables);
    free(plan->ranks);
    free(plan->folder);
    free(plan->words);
    free(plan->request);
    free(plan->order);
    free(plan);
}

void plan_on_go(const Message *message)
{
    Plan *plan = find_plan(message);
    if (plan && !supervisor_has_failed()) {
        Problem problem;
        bool has_started = enter_folder(plan, &problem) &&
                           world_start(plan, wire_number(message->line, "sharers", 0), &problem);
        report_ready(plan, has_started ? NULL : &problem);
        discard(plan);
    }
    /* With a second thread, the kernel would pause each time that the descriptor table grows. */
    output_start();
}

void plan_on_cancel(const Message *message)
{
    Plan *plan = find_plan(message);
    World *world = world_named_in(message->line);
    if (plan)
        discard(plan);
    if (world)
        world_abandon(world);
}
