/* A flag may have one dash or two, and its value may follow an equals sign. Flags end at the first
 * word without a dash, which is the program.
 */
#include "options.h"

#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"
#include "foreign.h"
#include "text.h"

const char options_help[] =
    "Usage: mpiexec [FLAG...] PROGRAM [ARGUMENT...] [: [FLAG...] PROGRAM [ARGUMENT...]]...\n"
    "\n"
    "For one program:\n"
    "  -n, -np COUNT        start COUNT ranks (default: one for each slot, or 1)\n"
    "  -env NAME VALUE      set a variable; NAME=VALUE works too\n"
    "  -wdir FOLDER         run in FOLDER\n"
    "  -path FOLDERS        look for the program there before PATH\n"
    "For one program and those after it:\n"
    "  -hosts, -host LIST   run on these hosts, as in h1,h2:4,n[01-16]:8\n"
    "  -f, -hostfile FILE   or on those in FILE; by default, those of Slurm, PBS or LSF\n"
    "For the whole job:\n"
    "  -ppn, -N COUNT       put COUNT ranks on each host, whatever its slots\n"
    "  -launcher METHOD     reach hosts by ssh, rsh or slurm; `fork` makes them up on this one\n"
    "  -launcher-exec FILE  run FILE in place of ssh, rsh or srun\n"
    "  -fanout COUNT        start at most COUNT hosts from any one (default 64)\n"
    "  -genv NAME VALUE     set a variable; so does -x NAME=VALUE\n"
    "  -bind-to PART[:N]    bind each rank to one PART, or N, or `none`\n"
    "  --map-by PART[:PE=N] deal the ranks out to each PART in turn, with N cores each\n"
    "  --map-by ppr:N:PART  put N ranks on each PART\n"
    "  --use-hwthread-cpus  count hardware threads as cores\n"
    "  --report-bindings    print each rank's processors\n"
    "  -l, --tag-output     start each line of output with its rank\n"
    "  --timeout SECONDS    end the job if it takes longer; so does MPIEXEC_TIMEOUT\n"
    "  --report             end with a summary of messages and waiting; so does DUNLIN_REPORT=1\n"
    "  -initial-errhandler mpi_errors_return\n"
    "                       have MPI calls return errors, from the very first\n"
    "  --no-redirect        leave programs on the MPI library that they were linked to\n"
    "  -h, --help, --version\n"
    "\n"
    "A PART is hwthread, core, l2cache, l3cache, numa, socket or node. By default each rank gets "
    "an\n"
    "equal share of the cores, and ranks that outnumber the cores are not bound.\n"
    "A deadlock explains itself; SIGURG to mpiexec shows what the ranks wait for.\n"
    "Most flags of Open MPI, MPICH and Intel MPI are taken too; see `man mpiexec`.\n";

enum { DEFAULT_FANOUT = 64 };

typedef struct {
    Options *options;
    Program *program;
    char **next;
    const char *flag;     /* as typed */
    const char *attached; /* the value after its equals sign, until that is taken */
    int words;            /* how many the program has, if colons among them are plain arguments */
    Problem *problem;
} Parser;

static bool take_value(Parser *parser, const char **value)
{
    *value = parser->attached ? parser->attached : *parser->next;
    if (!*value) {
        refuse(parser->problem, STATUS_USAGE, "%s needs a value", parser->flag);
        return false;
    }
    parser->next += !parser->attached;
    parser->attached = NULL;
    return true;
}

static bool parse_count(Parser *parser, const char *value, int *count)
{
    if (text_read_count(value, count) && !strchr(value, ':'))
        return true;
    return refuse(parser->problem, STATUS_USAGE, "%s needs a number from 1 to %d, not \"%s\"",
                  parser->flag, LARGEST_COUNT, value);
}

static bool parse_ranks(Parser *parser, const char *value)
{
    return parse_count(parser, value, &parser->program->ranks);
}

static bool parse_timeout(Parser *parser, const char *value)
{
    parser->options->timeout = 0;
    return strcmp(value, "0") == 0 || parse_count(parser, value, &parser->options->timeout);
}

static bool parse_words(Parser *parser, const char *value)
{
    return parse_count(parser, value, &parser->words);
}

static bool parse_client(Parser *parser, const char *value)
{
    return parse_count(parser, value, &parser->options->client);
}

static bool parse_errhandler(Parser *parser, const char *name)
{
    bool returns = strcasecmp(name, "mpi_errors_return") == 0;
    if (!returns && !text_is_one_of(name, strlen(name), "mpi_errors_are_fatal mpi_errors_abort"))
        return refuse(parser->problem, STATUS_USAGE,
                      "the initial error handler cannot be \"%s\"; try mpi_errors_return", name);
    environment_set(&parser->options->environment, "DUNLIN_ERRORS_RETURN=%d", returns);
    return true;
}

static bool parse_variable(Parser *parser, const char *name, Environment *environment)
{
    const char *value;
    if (*name == '\0' || *name == '=')
        return refuse(parser->problem, STATUS_USAGE, "%s needs a variable's name, not \"%s\"",
                      parser->flag, name);
    if (strchr(name, '='))
        environment_set(environment, "%s", name);
    else if (take_value(parser, &value))
        environment_set(environment, "%s=%s", name, value);
    else
        return false;
    return true;
}

static bool parse_own_variable(Parser *parser, const char *name)
{
    return parse_variable(parser, name, &parser->program->environment);
}

static bool parse_shared_variable(Parser *parser, const char *name)
{
    return parse_variable(parser, name, &parser->options->environment);
}

/* A bare name asks to pass a variable on, as all are anyway. */
static bool parse_export(Parser *parser, const char *name)
{
    return !strchr(name, '=') || parse_shared_variable(parser, name);
}

static bool parse_folder(Parser *parser, const char *folder)
{
    parser->program->folder = folder;
    return true;
}

static bool parse_search_path(Parser *parser, const char *folders)
{
    parser->program->search_path = folders;
    return true;
}

static bool parse_hosts(Parser *parser, const char *hosts)
{
    return hosts_parse(&parser->program->hosts, hosts, parser->flag, parser->problem);
}

static bool parse_host_file(Parser *parser, const char *path)
{
    parser->program->host_file = path;
    return true;
}

static bool parse_ranks_per_host(Parser *parser, const char *value)
{
    return parse_count(parser, value, &parser->options->ranks_per_host);
}

static bool parse_method(Parser *parser, const char *name)
{
    static const char *const names[] = {[METHOD_SSH] = "ssh",
                                        [METHOD_RSH] = "rsh",
                                        [METHOD_SLURM] = "slurm",
                                        [METHOD_FORK] = "fork"};
    for (Method method = METHOD_SSH; method < COUNT_OF(names); method++) {
        if (strcasecmp(name, names[method]) == 0) {
            parser->options->launching.method = method;
            return true;
        }
    }
    return refuse(parser->problem, STATUS_USAGE,
                  "%s cannot take \"%s\"; try ssh, rsh, slurm or fork", parser->flag, name);
}

static bool parse_starter(Parser *parser, const char *path)
{
    Launching *launching = &parser->options->launching;
    int most = sizeof launching->program - 1;
    return snprintf(launching->program, sizeof launching->program, "%s", path) <= most ||
           refuse(parser->problem, STATUS_USAGE, "%s takes at most %d bytes", parser->flag, most);
}

static bool parse_fanout(Parser *parser, const char *value)
{
    return parse_count(parser, value, &parser->options->launching.fanout);
}

static bool parse_agent(Parser *parser, const char *name)
{
    parser->options->agent = name;
    return true;
}

static const char *next_field(const char *text)
{
    const char *colon = strchr(text, ':');
    return colon ? colon + 1 : NULL;
}

static bool field_is(const char *text, const char *names)
{
    return text_is_one_of(text, strcspn(text, ":"), names);
}

static Level read_level(const char *text)
{
    static const char *const names[LEVEL_COUNT] = {
        [LEVEL_THREAD] = "hwthread",
        [LEVEL_CORE] = "core l1cache",
        [LEVEL_L2] = "l2cache",
        [LEVEL_L3] = "l3cache",
        [LEVEL_NUMA] = "numa",
        [LEVEL_PACKAGE] = "socket package",
        [LEVEL_HOST] = "none node slot board machine",
    };
    for (Level level = LEVEL_THREAD; text && level < LEVEL_COUNT; level++)
        if (field_is(text, names[level]))
            return level;
    return LEVEL_UNSET;
}

/* Takes "PART[:MODIFIER]...". Some modifiers only permit what needs no permission here. */
static bool parse_part(Parser *parser, const char *value, const char *text, Level *level)
{
    Policy *policy = &parser->options->policy;
    bool is_valid = (*level = read_level(text)) != LEVEL_UNSET;
    while (is_valid && (text = next_field(text))) {
        if (field_is(text, "hwtcpus"))
            policy->threads_are_cores = true;
        else if (!field_is(text, "oversubscribe overload-allowed if-supported span corecpus"))
            is_valid =
                text_read_count(strncasecmp(text, "pe=", 3) ? text : text + 3, &policy->width);
    }
    return is_valid ||
           refuse(parser->problem, STATUS_USAGE,
                  "%s cannot take \"%s\"; try none, hwthread, core, l2cache, l3cache, numa or "
                  "socket, or see --help",
                  parser->flag, value);
}

static bool parse_binding(Parser *parser, const char *value)
{
    return parse_part(parser, value, value, &parser->options->policy.bind_to);
}

static bool parse_mapping(Parser *parser, const char *value)
{
    Policy *policy = &parser->options->policy;
    const char *part = value;
    if (field_is(value, "ppr")) {
        const char *count = next_field(value);
        part = count && text_read_count(count, &policy->ranks_per_part) ? next_field(count) : NULL;
    }
    parser->options->deals_to_hosts = field_is(value, "node");
    char on_host[64];
    if (*value == ':') {
        snprintf(on_host, sizeof on_host, "node%s", value);
        part = on_host;
    }
    if (!parse_part(parser, value, part, &policy->map_by))
        return false;
    policy->threads_are_cores |= policy->map_by == LEVEL_THREAD;
    /* A rank of several cores starts where the one before it ends. */
    if (policy->width && policy->map_by <= LEVEL_CORE && !policy->ranks_per_part)
        policy->map_by = LEVEL_HOST;
    return true;
}

static bool *find_switch(Options *options, const char *name, size_t length)
{
    const struct {
        const char *names;
        bool *value;
    } switches[] = {
        {"l prepend-rank tag-output", &options->label_output},
        {"report-bindings", &options->report_bindings},
        {"report", &options->report},
        {"use-hwthread-cpus", &options->policy.threads_are_cores},
        {"no-redirect", &options->keep_library},
        {"h help", &options->wants_help},
        {"v version", &options->wants_version},
    };
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (text_is_one_of(name, length, switches[i].names))
            return switches[i].value;
    return NULL;
}

static bool parse_own_flag(Parser *parser, const char *name, size_t length)
{
    static const struct {
        const char *names;
        bool (*parse)(Parser *parser, const char *value);
    } flags[] = {
        {"n np c", parse_ranks},
        {"env", parse_own_variable},
        {"genv", parse_shared_variable},
        {"x", parse_export},
        {"wdir wd", parse_folder},
        {"path", parse_search_path},
        {"host hosts", parse_hosts},
        {"f hostfile machinefile", parse_host_file},
        {"ppn npernode perhost", parse_ranks_per_host},
        {"launcher bootstrap", parse_method},
        {"launcher-exec bootstrap-exec", parse_starter},
        {"fanout", parse_fanout},
        {"bind-to", parse_binding},
        {"map-by", parse_mapping},
        {"timeout", parse_timeout},
        {"initial-errhandler", parse_errhandler},
        /* Not for users: mpiexec gives the first to its agents, and the library spawns with two. */
        {"agent", parse_agent},
        {"spawn-words", parse_words},
        {"spawn-for", parse_client},
    };
    const char *value;
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (text_is_one_of(name, length, flags[i].names))
            return take_value(parser, &value) && flags[i].parse(parser, value);
    bool *chosen = find_switch(parser->options, name, length);
    if (!chosen || parser->attached)
        return refuse(parser->problem, STATUS_USAGE, "unknown flag %s; see mpiexec --help",
                      parser->flag);
    return *chosen = true;
}

static bool parse_foreign_flag(Parser *parser, const ForeignFlag *foreign)
{
    if (foreign->kind == FOREIGN_REFUSED)
        return refuse(parser->problem, STATUS_USAGE, "%s is not offered: %s", parser->flag,
                      foreign->text);
    const char *value = NULL;
    for (int i = 0; i < foreign->values; i++)
        if (!take_value(parser, &value))
            return false;
    if (parser->attached)
        return refuse(parser->problem, STATUS_USAGE, "%s takes no value", parser->flag);
    if (foreign->kind == FOREIGN_IGNORED)
        environment_set(&parser->options->ignored, "%.*s=%s", (int)strcspn(parser->flag, "="),
                        parser->flag, foreign->text);
    if (foreign->kind != FOREIGN_SYNONYM)
        return true;
    char *translation = foreign->value ? text_format(foreign->value, value) : NULL;
    parser->attached = translation;
    bool is_valid = parse_own_flag(parser, foreign->text, strlen(foreign->text));
    free(translation);
    return is_valid;
}

static bool parse_flag(Parser *parser)
{
    parser->flag = *parser->next++;
    const char *name = parser->flag + (parser->flag[1] == '-' ? 2 : 1);
    /* Open MPI's -H is not -h, nor its -N -n, nor its -v -V. */
    if (strcmp(name, "v") == 0)
        name = "verbose";
    if (strcmp(name, "H") == 0)
        name = "host";
    if (strcmp(name, "N") == 0)
        name = "ppn";
    size_t length = strcspn(name, "=");
    parser->attached = name[length] == '=' ? name + length + 1 : NULL;
    const ForeignFlag *foreign = foreign_find(name, length);
    return foreign ? parse_foreign_flag(parser, foreign) : parse_own_flag(parser, name, length);
}

static bool word_is(const char *word, const char *expected)
{
    return word && strcmp(word, expected) == 0;
}

/* Stops at the colon that ends the program, if there is one. */
static bool parse_program(Parser *parser)
{
    Options *options = parser->options;
    options->programs =
        reallocate(options->programs, (size_t)options->program_count + 1, sizeof(Program));
    parser->program = &options->programs[options->program_count++];
    *parser->program = (Program){};
    while (*parser->next && **parser->next == '-' && !word_is(*parser->next, "--"))
        if (!parse_flag(parser))
            return false;
    parser->next += word_is(*parser->next, "--");
    parser->program->arguments = parser->next;
    while (*parser->next && (parser->words-- > 0 || !word_is(*parser->next, ":")))
        parser->next++;
    parser->words = 0;
    bool needs_program =
        !options->wants_help && !options->wants_version && !options->client && !options->agent;
    if (parser->next == parser->program->arguments && needs_program)
        return refuse(parser->problem, STATUS_USAGE, "no program to run; see mpiexec --help");
    return true;
}

bool options_parse(Options *options, char **words, Problem *problem)
{
    *options = (Options){.launching.fanout = DEFAULT_FANOUT};
    Parser parser = {options, .next = words, .flag = "MPIEXEC_TIMEOUT", .problem = problem};
    const char *timeout = getenv(parser.flag);
    if (timeout && *timeout && !parse_timeout(&parser, timeout))
        return false;
    for (;; *parser.next++ = NULL) {
        if (!parse_program(&parser))
            return false;
        if (!*parser.next)
            break;
    }
    if (options->report)
        environment_set(&options->environment, "DUNLIN_REPORT=1");
    return true;
}

void options_clear(Options *options)
{
    for (int i = 0; i < options->program_count; i++) {
        environment_clear(&options->programs[i].environment);
        hosts_clear(&options->programs[i].hosts);
    }
    environment_clear(&options->environment);
    environment_clear(&options->ignored);
    free(options->programs);
}
