/* The work is done in each rank by ../redirect.c, which this names as an auditor of the loader.
 *
 * With an auditor, glibc sizes the static thread-local storage before it has seen the program's
 * libraries, so room is reserved for those that need it. It comes out of every thread's stack: by
 * default it is only enough for allocators such as jemalloc.
 */
#include "redirection.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../redirect.h"

#define STATIC_TLS "glibc.rtld.optional_static_tls="

/* Searches the loader's strings, among which are the names of the libraries needed. */
static bool names_sanitizer(const char *image, size_t size)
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
        const char *strings = image + section.sh_offset;
        return memmem(strings, section.sh_size, "libtsan.so", strlen("libtsan.so")) ||
               memmem(strings, section.sh_size, "liblsan.so", strlen("liblsan.so"));
    }
    return false;
}

static bool needs_much_static_tls(const char *file)
{
    struct stat status;
    int descriptor = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    size_t size = fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    void *image = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (image == MAP_FAILED)
        return false;
    bool needs_much = names_sanitizer(image, size);
    munmap(image, size);
    return needs_much;
}

/* Adds `item` to a list with colons, unless that mentions `key` already. */
static void append_once(Environment *environment, const char *name, const char *key,
                        const char *item)
{
    const char *list = environment_get(environment, name);
    if (!list || !*list)
        environment_set(environment, "%s=%s", name, item);
    else if (!strstr(list, key))
        environment_set(environment, "%s=%s:%s", name, list, item);
}

/* The redirector lies in ../lib from mpiexec. Auditors that are already named keep their turn. */
static bool add_redirector(Environment *environment, Problem *problem)
{
    char prefix[PATH_MAX] = "", redirector[2 * PATH_MAX];
    if (readlink("/proc/self/exe", prefix, sizeof prefix - 1) < 0)
        return refuse(problem, EXIT_FAILURE, "cannot read /proc/self/exe: %s", strerror(errno));
    for (int level = 0; level < 2 && strrchr(prefix, '/'); level++)
        *strrchr(prefix, '/') = '\0';
    snprintf(redirector, sizeof redirector, "%s/lib/" REDIRECTOR_NAME, prefix);
    if (strchr(redirector, ':') || access(redirector, R_OK))
        return refuse(problem, EXIT_FAILURE,
                      "%s is missing or has a colon in its path; reinstall, or use --no-redirect",
                      redirector);
    append_once(environment, "LD_AUDIT", redirector, redirector);
    return true;
}

bool redirection_add(Environment *environment, const char *file, Problem *problem)
{
    append_once(environment, "GLIBC_TUNABLES", STATIC_TLS,
                needs_much_static_tls(file) ? STATIC_TLS "1048576" : STATIC_TLS "4096");
    return add_redirector(environment, problem);
}
