/* An auditor for the dynamic loader, which mpiexec names in LD_AUDIT. When a program asks for an
 * MPI library whose ABI Dunlin has, it gets Dunlin's from the folder that holds this file, whatever
 * its RPATH says. A process that asks for none loads nothing more.
 *
 * Auditors live in a namespace of their own, where libc would be loaded a second time, so this one
 * calls no library at all.
 */
#include <limits.h>
#include <link.h>
#include <stddef.h>

#include "base/compiler.h"
#include "redirect.h"

/* This file's folder, then the name last asked for. The loader's lock guards it. */
static char answer[PATH_MAX + LONGEST_NAME];
static char *name_in_answer;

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
    (void)count, (void)arguments;
    for (; *environment; environment++)
        if (after(*environment, "LD_AUDIT="))
            find_own_folder(after(*environment, "LD_AUDIT="));
}

/* A longer version, as in libmpi.so.12.4.0, counts too. */
static const char *replacement_for(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(replaced); i++) {
        const char *rest = after(name, replaced[i]);
        if (rest && (*rest == '\0' || *rest == '.'))
            return replaced[i];
    }
    return NULL;
}

/* The two functions here have been the same in every version of the interface. */
EXPORT unsigned la_version(unsigned version)
{
    return version;
}

EXPORT char *la_objsearch(const char *path, uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    const char *name = path;
    for (const char *letter = path; *letter; letter++)
        if (*letter == '/')
            name = letter + 1;
    const char *replacement = flag == LA_SER_ORIG && name_in_answer ? replacement_for(name) : NULL;
    if (!replacement)
        return (char *)path;
    for (size_t i = 0; i < LONGEST_NAME; i++)
        name_in_answer[i] = replacement[i];
    return answer;
}
