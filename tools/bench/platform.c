/* Everything here is recorded so that `report` can say how two platforms differ. */
#include "platform.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/compiler.h"

typedef struct {
    char text[256];
} Field;

static json_t *settings;

json_t *platform_text(const char *text)
{
    char plain[1024] = "";
    for (size_t i = 0; text[i] && i < sizeof plain - 1; i++)
        plain[i] = text[i] >= ' ' && text[i] <= '~' ? text[i] : '?';
    return json_string(plain);
}

/* What follows the colon on the first line that starts with `key`, or else all of that line. */
static Field read_field(const char *path, const char *key)
{
    Field field = {""};
    char line[4096];
    FILE *file = fopen(path, "re");
    if (!file)
        return field;
    while (!*field.text && fgets(line, sizeof line, file))
        if (!strncmp(line, key, strlen(key)))
            sscanf(line, strchr(line, ':') ? "%*[^:]: %255[^\n]" : "%255[^\n]", field.text);
    fclose(file);
    return field;
}

HostName platform_host_name(void)
{
    HostName host = {};
    gethostname(host.name, sizeof host.name - 1);
    sscanf(read_field("/proc/sys/kernel/random/boot_id", "").text, "%39s", host.boot);
    return host;
}

Cores platform_cores(void)
{
    Cores cores = {};
    sched_getaffinity(0, sizeof cores, cores.sets);
    return cores;
}

static bool has_core(const Cores *cores, size_t core)
{
    return CPU_ISSET_S(core, sizeof *cores, cores->sets);
}

json_t *platform_describe_cores(const Cores *cores)
{
    char text[256] = "";
    size_t length = 0;
    for (size_t core = 0; core < 8 * sizeof *cores && length < sizeof text; core++) {
        bool is_inside = core && has_core(cores, core - 1);
        if (has_core(cores, core) && !(is_inside && has_core(cores, core + 1)))
            length += snprintf(text + length, sizeof text - length, "%s%zu",
                               is_inside ? "-" : (length ? "," : ""), core);
    }
    return json_string(text);
}

json_t *platform_describe_host(int ranks, const Cores *cores)
{
    struct utsname system;
    uname(&system);
    Field model = read_field("/proc/cpuinfo", "model name");
    if (!*model.text)
        snprintf(model.text, sizeof model.text, "%s %.32s", system.machine,
                 read_field("/proc/cpuinfo", "CPU part").text);
    Field governor = read_field("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "");
    double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return json_pack("{so si so si so si si so so}", "name",
                     platform_text(platform_host_name().name), "ranks", ranks, "cores",
                     platform_describe_cores(cores), "cores_allowed",
                     CPU_COUNT_S(sizeof *cores, cores->sets), "processor",
                     platform_text(model.text), "cores_online", (int)sysconf(_SC_NPROCESSORS_ONLN),
                     "memory_gib", (int)(memory / (1 << 30) + 0.5), "kernel",
                     platform_text(system.release), "governor", platform_text(governor.text));
}

/* The file is that which the loader really chose, whatever launcher and paths were meant to do. */
json_t *platform_library(void)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    Field name = {""};
    size_t used = 0;
    for (const char *at = version; *at && !strchr("\n,", *at) && used < sizeof name - 1; at++)
        if (!isspace((unsigned char)*at) || (used && name.text[used - 1] != ' '))
            name.text[used++] = isspace((unsigned char)*at) ? ' ' : *at;

    Dl_info found = {.dli_fname = ""};
    dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_library_version"), &found);
    char *file = realpath(found.dli_fname, NULL);
    json_t *library = json_pack("{so so}", "name", platform_text(name.text), "file",
                                platform_text(file ? file : ""));
    free(file);
    return library;
}

static bool matches_any(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, FNM_CASEFOLD))
        patterns++;
    return *patterns;
}

/* Left out are what launchers set anew for each job or rank, and whatever might be a secret. */
void platform_note_settings(void)
{
    static const char *const tunings[] = {"DUNLIN_*", "OMPI_MCA_*", "MPIR_CVAR_*", "MPICH_*",
                                          "MVP_*",    "MV2_*",      "I_MPI_*",     "UCX_*",
                                          "FI_*",     "PSM[23_]*",  NULL};
    static const char *const others[] = {
        "*_RANK",       "DUNLIN_SIZE", "*_LOCAL_SIZE", "*_LAUNCHER",  "DUNLIN_?C",
        "DUNLIN_CXX",   "*_HOSTNAME",  "I_MPI_INFO_*", "I_MPI_PIN_*", "I_MPI_HYDRA_*",
        "OMPI_MCA_or*", "*_MCA_ess*",  "*_num_procs",  "*_wdir",      "*_cpu_type",
        "*KEY*",        "*SECRET*",    "*TOKEN*",      "*PASSW*",     "*UUID*",
        "*_PREFIXES",   NULL};
    settings = json_object();
    for (char **entry = environ; *entry; entry++) {
        Field name = {""};
        int length = 0;
        sscanf(*entry, "%255[A-Za-z0-9_]=%n", name.text, &length);
        if (length && matches_any(name.text, tunings) && !matches_any(name.text, others))
            json_object_set_new(settings, name.text, platform_text(*entry + length));
    }
}

json_t *platform_settings(void)
{
    return json_incref(settings);
}
