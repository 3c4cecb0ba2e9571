/* An auditor for the dynamic loader, which mpiexec names in LD_AUDIT. When a program asks for an
 * MPI library whose ABI Dunlin has, it gets Dunlin's from the folder that holds this file, whatever
 * its RPATH says. One that asks for Open MPI, whose ranks would each run alone, is replaced by
 * refuse.c. A process that asks for neither loads nothing more.
 *
 * Auditors live in a namespace of their own, where libc would be loaded a second time, so this one
 * calls no library at all.
 */
#include <link.h>
#include <linux/limits.h>
#include <stddef.h>
#include <sys/syscall.h>

#include "base/compiler.h"
#include "redirect.h"

/* This file's folder, then the name last asked for. The loader's lock guards it. */
static char answer[PATH_MAX + LONGEST_NAME];
static char *name_in_answer;

static const char *program;
static char **first_environment;

/* Returns what follows `prefix` in `text`, or NULL if it does not start so. */
static const char *after(const char *text, const char *prefix)
{
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

static void find_own_folder(const char *auditors)
{
    char *next = answer;
    for (; *auditors && next < answer + PATH_MAX; auditors++) {
        *next++ = *auditors;
        if (*auditors == ':') {
            next = answer;
        } else if (after(auditors, "/" REDIRECTOR_NAME)) {
            name_in_answer = next;
            return;
        }
    }
}

/* glibc passes constructors the arguments of main. */
__attribute__((constructor)) static void read_environment(int count, char **arguments,
                                                          char **environment)
{
    program = count ? arguments[0] : "";
    first_environment = environment;
    for (; *environment; environment++)
        if (after(*environment, "LD_AUDIT="))
            find_own_folder(after(*environment, "LD_AUDIT="));
}

/* A longer version, as in libmpi.so.12.4.0, counts too. */
static const char *replacement_for(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(replaced); i++) {
        const char *rest = after(name, replaced[i]);
        if (rest && (*rest == '\0' || (*rest == '.' && rest[-1] >= '0' && rest[-1] <= '9')))
            return replaced[i];
    }
    return NULL;
}

/* For a name that has no replacement. The bindings count, since a program may name only those. */
static bool belongs_to_open_mpi(const char *name)
{
    return after(name, "libmpi.so.") || after(name, "libmpi_mpifh") ||
           after(name, "libmpi_usempi") || after(name, "libmpi_cxx.");
}

static char *own_file(const char *name)
{
    for (char *next = name_in_answer; (*next++ = *name++);)
        continue;
    return answer;
}

static bool mentions(const struct link_map *object, const char *text)
{
    uintptr_t strings = 0, length = 0;
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB)
            strings = entry->d_un.d_ptr;
        else if (entry->d_tag == DT_STRSZ)
            length = entry->d_un.d_val;
    }
    if (strings < object->l_addr) /* the loader relocates the entry only where it can write */
        strings += object->l_addr;
    for (uintptr_t i = 0; i < length; i++)
        if (after((const char *)(strings + i), text))
            return true;
    return false;
}

/* Dunlin has no namespace MPI. Code that uses it keeps its own library, which calls the C one. */
static bool cxx_bindings_are_used(const struct link_map *object)
{
    while (object->l_prev)
        object = object->l_prev;
    while (object && !mentions(object, "_ZN3MPI") && !mentions(object, "_ZNK3MPI"))
        object = object->l_next;
    return object;
}

/* execve. On another processor it does nothing. */
static void become(const char *const *arguments, char **environment)
{
#if defined(__x86_64__)
    long call = SYS_execve;
    __asm__ volatile("syscall"
                     : "+a"(call)
                     : "D"(arguments[0]), "S"(arguments), "d"(environment)
                     : "rcx", "r11", "memory");
#elif defined(__aarch64__)
    __asm__ volatile("mov x0, %0; mov x1, %1; mov x2, %2; mov x8, %3; svc 0"
                     :
                     : "r"(arguments[0]), "r"(arguments), "r"(environment), "i"(SYS_execve)
                     : "x0", "x1", "x2", "x8", "memory");
#else
    (void)arguments, (void)environment;
#endif
}

/* Should this return, the loader is told that there is no such library. */
static char *refuse(const struct link_map *requester, const char *library)
{
    /* Or a preloaded library that needs Open MPI would have the refuser refused, for ever. */
    for (char **entry = first_environment; *entry; entry++)
        if (after(*entry, "LD_AUDIT="))
            *entry = "LD_AUDIT=";
    const char *culprit = *requester->l_name ? requester->l_name : program;
    become((const char *[]){own_file(REFUSER_NAME), culprit, library, NULL}, first_environment);
    return NULL;
}

/* The two functions here have been the same in every version of the interface. */
EXPORT unsigned la_version(unsigned version)
{
    return version;
}

EXPORT char *la_objsearch(const char *path, uintptr_t *cookie, unsigned flag)
{
    if (flag != LA_SER_ORIG || !name_in_answer)
        return (char *)path;
    const struct link_map *requester = (const struct link_map *)*cookie;
    const char *name = path;
    for (const char *letter = path; *letter; letter++)
        if (*letter == '/')
            name = letter + 1;
    const char *replacement = replacement_for(name);
    if (!replacement)
        return belongs_to_open_mpi(name) ? refuse(requester, name) : (char *)path;
    bool is_cxx = after(name, "libmpicxx.") || after(name, "libmpichcxx.");
    return is_cxx && cxx_bindings_are_used(requester) ? (char *)path : own_file(replacement);
}
