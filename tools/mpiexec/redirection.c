/* The work is done in each rank by ../redirect.c, which this names as an auditor of the loader.
 *
 * With an auditor, glibc sizes the static thread-local storage before it has seen the program's
 * libraries, so room is reserved for those that need it. It comes out of every thread's stack: by
 * default it is only enough for allocators such as jemalloc.
 *
 * Before glibc 2.35, any auditor sends every call between libraries through the loader's profiling
 * code, so there a program that finds Dunlin by itself goes without. LD_BIND_NOW would avoid that
 * code too, but stops programs that refer to a missing function which they never call.
 */
#include "redirection.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../redirect.h"

#define STATIC_TLS "glibc.rtld.optional_static_tls="

static bool image_has_string(const char *image, size_t size, const char *text, size_t length)
{
    Elf64_Ehdr header;
    Elf64_Shdr section;
    if (size < sizeof header || memcmp(image, ELFMAG, SELFMAG) != 0)
        return false;
    memcpy(&header, image, sizeof header);
    if (header.e_shoff > size || header.e_shnum > (size - header.e_shoff) / sizeof section)
        return false;
    for (size_t i = 0; i < header.e_shnum; i++) {
        memcpy(&section, image + header.e_shoff + i * sizeof section, sizeof section);
        if (section.sh_type != SHT_STRTAB || !(section.sh_flags & SHF_ALLOC) ||
            section.sh_offset > size || section.sh_size > size - section.sh_offset)
            continue;
        return memmem(image + section.sh_offset, section.sh_size, text, length);
    }
    return false;
}

/* Searches the loader's strings, which name the libraries needed and where to look for them. */
static bool has_loader_string(const char *file, const char *text, size_t length)
{
    struct stat status;
    int descriptor = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    size_t size = fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    void *image = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : MAP_FAILED;
    close(descriptor);
    if (image == MAP_FAILED)
        return false;
    bool is_found = image_has_string(image, size, text, length);
    munmap(image, size);
    return is_found;
}

static bool needs_much_static_tls(const char *file)
{
    /* Most programs are ruled out in one search. */
    return has_loader_string(file, "san.so", strlen("san.so")) &&
           (has_loader_string(file, "libtsan.so", strlen("libtsan.so")) ||
            has_loader_string(file, "liblsan.so", strlen("liblsan.so")));
}

static bool holds_other_mpi(const char *folders, const char *own_folder)
{
    while (folders && *folders) {
        int length = (int)strcspn(folders, ":");
        for (size_t i = 0; i < COUNT_OF(replaced); i++) {
            char path[PATH_MAX], file[PATH_MAX];
            snprintf(path, sizeof path, "%.*s/%s", length, folders, replaced[i]);
            if (realpath(path, file) && strcmp(dirname(file), own_folder) != 0)
                return true;
        }
        folders += length + (folders[length] == ':');
    }
    return false;
}

/* The program's run path is `folder` alone, and LD_LIBRARY_PATH offers nothing in its place. */
static bool finds_dunlin(const Environment *environment, const char *file, const char *folder)
{
    char whole_string[PATH_MAX + 16] = "";
    stpcpy(whole_string + 1, folder);
    return has_loader_string(file, whole_string, strlen(folder) + 2) &&
           !holds_other_mpi(environment_get(environment, "LD_LIBRARY_PATH"), folder);
}

/* Adds `item` to a list, unless that mentions `key` already. */
static void append_once(Environment *environment, const char *name, char separator, const char *key,
                        const char *item)
{
    const char *list = environment_get(environment, name);
    if (!list || !*list)
        environment_set(environment, "%s=%s", name, item);
    else if (!strstr(list, key))
        environment_set(environment, "%s=%s%c%s", name, list, separator, item);
}

/* Valgrind splits its options at spaces, and stops if a file is missing. */
static void add_suppressions(Environment *environment, const char *prefix)
{
    char option[2 * PATH_MAX];
    snprintf(option, sizeof option, "--suppressions=%s/share/dunlin/valgrind.supp", prefix);
    if (!strpbrk(option, " \t\n") && !access(strchr(option, '=') + 1, R_OK))
        append_once(environment, "VALGRIND_OPTS", ' ', option, option);
}

/* The redirector lies in ../lib from mpiexec. Auditors that are already named keep their turn. */
bool redirection_add(Environment *environment, const char *file, Problem *problem)
{
    char prefix[PATH_MAX] = "", folder[PATH_MAX + 8], redirector[2 * PATH_MAX];
    if (readlink("/proc/self/exe", prefix, sizeof prefix - 1) < 0)
        return refuse(problem, EXIT_FAILURE, "cannot read /proc/self/exe: %s", strerror(errno));
    for (int level = 0; level < 2 && strrchr(prefix, '/'); level++)
        *strrchr(prefix, '/') = '\0';
    add_suppressions(environment, prefix);
    snprintf(folder, sizeof folder, "%s/lib", prefix);
    if (strverscmp(gnu_get_libc_version(), "2.35") < 0 && finds_dunlin(environment, file, folder))
        return true;
    snprintf(redirector, sizeof redirector, "%s/" REDIRECTOR_NAME, folder);
    if (strchr(redirector, ':') || access(redirector, R_OK))
        return refuse(problem, EXIT_FAILURE,
                      "%s is missing or has a colon in its path; reinstall, or use --no-redirect",
                      redirector);
    append_once(environment, "LD_AUDIT", ':', redirector, redirector);
    append_once(environment, "GLIBC_TUNABLES", ':', STATIC_TLS,
                needs_much_static_tls(file) ? STATIC_TLS "1048576" : STATIC_TLS "4096");
    return true;
}
