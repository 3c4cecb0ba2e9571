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
#include "base/system_text.h"
#include "run.h"

typedef struct {
    char text[256];
} Field;

static json_t *settings;

json_t *platform_text(const char *text)
{
    char plain[1024];
    snprintf(plain, sizeof plain, "%s", text);
    text_make_plain(plain);
    return json_string(plain);
}

HostName platform_host_name(void)
{
    HostName host = {};
    gethostname(host.name, sizeof host.name - 1);
    snprintf(host.boot, sizeof host.boot, "%.39s",
             system_line("/proc/sys/kernel/random/boot_id").text);
    return host;
}

json_t *platform_describe_cores(const CpuSet *cores)
{
    char list[256];
    cpu_set_write(cores, list, sizeof list);
    return json_string(list);
}

json_t *platform_describe_host(int ranks, const CpuSet *cores)
{
    struct utsname system;
    uname(&system);
    SystemText model = system_field("model name", "/proc/cpuinfo");
    if (!*model.text)
        snprintf(model.text, sizeof model.text, "%s %.32s", system.machine,
                 system_field("CPU part", "/proc/cpuinfo").text);
    SystemText governor = system_line("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor");
    double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return json_pack(
        "{so si so si so si si so so}", "name", platform_text(platform_host_name().name), "ranks",
        ranks, "cores", platform_describe_cores(cores), "cores_allowed", cpu_set_count(cores),
        "processor", platform_text(model.text), "cores_online", (int)sysconf(_SC_NPROCESSORS_ONLN),
        "memory_gib", (int)(memory / (1 << 30) + 0.5), "kernel", platform_text(system.release),
        "governor", platform_text(governor.text));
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
