/* The launchers of a job, one on each host, form a tree. Its root is the head, which the user
 * started; the others are agents. They are numbered from the head's 0, so that those below any one
 * are consecutive. Reports travel up to the head and orders down from it; see messages.c.
 *
 * The head sends both to itself too, so a job on one host takes the same steps with no network.
 */
#pragma once

#include <sys/resource.h>

#include "base/interfaces.h"
#include "base/siphash.h"
#include "channel.h"
#include "options.h"

enum { HEAD = 0, EVERYONE = -1 };

/* What an agent reads on its standard input. Nothing else ever carries the secret. */
typedef struct {
    char version[16];
    Secret secret;
    Whereabouts parent;
    Launching launching;
    char ports[64]; /* DUNLIN_PORTS */
    unsigned file_mask;
    struct rlimit stack;
    bool labels_lines, merges_streams;
} Invitation;

typedef struct {
    int self;
    const char *name;
    Invitation terms; /* those of the whole job, but for `parent` */
    Channel *uplink;  /* NULL at the head */
} Tree;

extern Tree tree;

/* These add the field `from` or `to`. `body` is a text, or NULL. Nothing is handled at once. */
PRINTF_LIKE(2, 3) void tree_report(const char *body, const char *format, ...);
PRINTF_LIKE(3, 4) void tree_order(int to, const char *body, const char *format, ...);

/* Handles a message that this launcher has sent to itself. Returns false if there is none. */
bool tree_handle_own(void);

/* Starts the clock that channels need. */
void tree_keep_time(void);
