/* Programs are found before any rank starts, so a missing one gets one message and no job. */
#include "program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "redirection.h"

/* Returns 0 and leaves the absolute path in `file`, or returns why that cannot be run. Links are
 * not followed, as programs such as Python go by the path that they were started under. */
static int try_file(char *file, const char *base, const char *folder, int length, const char *name)
{
    bool is_absolute = *(length ? folder : name) == '/';
    struct stat status;
    if (snprintf(file, PATH_MAX, "%s%s%.*s%s%s", is_absolute ? "" : base, is_absolute ? "" : "/",
                 length, folder, length ? "/" : "", name) >= PATH_MAX)
        return ENAMETOOLONG;
    if (stat(file, &status) || access(file, X_OK))
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

static bool search(char *file, const char *base, const char *folders, const char *name)
{
    while (folders && *folders) {
        size_t length = strcspn(folders, ":");
        if (try_file(file, base, folders, (int)length, name) == 0)
            return true;
        folders += length + (folders[length] == ':');
    }
    return false;
}

/* Looks in -path and PATH, then where the ranks run, then where mpiexec does. */
static bool find_file(const Program *program, const char *folder, Executable *executable,
                      Problem *problem)
{
    const char *name = program->arguments[0];
    const char *path = environment_get(&executable->environment, "PATH");
    char *file = executable->file, own_folder[PATH_MAX];
    if (!strchr(name, '/') && (search(file, folder, program->search_path, name) ||
                               search(file, folder, path ? path : "/usr/bin:/bin", name)))
        return true;
    int error = try_file(file, folder, "", 0, name);
    if (error == ENOENT && getcwd(own_folder, sizeof own_folder))
        error = try_file(file, own_folder, "", 0, name);
    return !error || refuse(problem, error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN,
                            "cannot run %s: %s", name, strerror(error));
}

static bool find_folder(const Program *program, char *folder, Executable *executable,
                        Problem *problem)
{
    if (!program->folder) {
        stpcpy(folder, ".");
        return true;
    }
    struct stat status;
    if (!realpath(program->folder, folder) || stat(folder, &status) ||
        (errno = S_ISDIR(status.st_mode) ? 0 : ENOTDIR))
        return refuse(problem, STATUS_USAGE, "cannot run in the folder %s: %s", program->folder,
                      strerror(errno));
    environment_set(&executable->environment, "PWD=%s", folder);
    return true;
}

bool program_resolve(const Options *options, const Program *program, char *const *inherited,
                     Executable *executable, Problem *problem)
{
    Environment *environment = &executable->environment;
    environment_set_all(environment, inherited);
    environment_set_all(environment, options->environment.entries);
    environment_set_all(environment, program->environment.entries);
    char folder[PATH_MAX];
    return find_folder(program, folder, executable, problem) &&
           find_file(program, folder, executable, problem) &&
           (options->keep_library || redirection_add(environment, executable->file, problem));
}
