/* A spawned world belongs to the same job: its failure ends all, and mpiexec waits for it. */
#include "spawn.h"

#include <argz.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fatal.h"

typedef struct {
    char *text;
    char **each; /* ends with NULL */
} Words;

static Words decode_words(const char *request, const char *key)
{
    size_t length = 0;
    Words words = {.text = wire_decode_text(request, key, &length)};
    length += length && words.text[length - 1];
    words.each = allocate_zeroed(argz_count(words.text, length) + 1, sizeof(char *));
    argz_extract(words.text, length, words.each);
    return words;
}

static void free_words(Words words)
{
    free(words.text);
    free(words.each);
}

/* Only the starting of ranks depends on mpiexec's own folder, so it can simply move. */
static bool enter_folder(const char *request, Problem *problem)
{
    char *folder = wire_decode_text(request, "folder", NULL);
    bool has_entered = (folder && chdir(folder) == 0) ||
                       refuse(problem, EXIT_FAILURE, "cannot enter the caller's folder, %s",
                              folder ? folder : "which is gone");
    free(folder);
    return has_entered;
}

static World *start(const char *request, Problem *problem)
{
    Words words = decode_words(request, "words"),
          environment = decode_words(request, "environment");
    Options options;
    World *world = NULL;
    if (options_parse(&options, words.each, problem) && enter_folder(request, problem))
        world = world_start(&options, environment.each, problem);
    options_clear(&options);
    free_words(words);
    free_words(environment);
    return world;
}

void spawn_serve(Rank *rank, const char *request)
{
    Problem problem = {.text = "the request names no port"};
    char port[WIRE_VALUE_MAX];
    World *world =
        wire_text(request, "parent", port, sizeof port) ? start(request, &problem) : NULL;
    if (world)
        world->parent_port = copy_text(port);
    char *text = wire_encode(problem.text, world ? 0 : strlen(problem.text));
    wire_send(&rank->wire, "cmd=spawn_result problem=%s", text);
    free(text);
}
