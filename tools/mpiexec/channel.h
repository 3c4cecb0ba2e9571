/* Messages between two launchers, in order and exactly once, while any path between them works. */
#pragma once

#include <stdint.h>

#include "base/compiler.h"
#include "base/list.h"
#include "queue.h"

/* How long all paths may be silent before the other host counts as lost. The ranks' own
 * link is more patient, so that the job ends with the message that names the host. */
enum { CHANNEL_LOST_SECONDS = 15 };

/* Valid during the call that delivers it. */
typedef struct {
    const char *line; /* fields, as in job/wire.h */
    const char *body; /* with a zero after it */
    size_t length;    /* of the body */
} Message;

typedef struct Channel Channel;
typedef struct Path Path;

struct Channel {
    /* Only events and channel_tick call these, and either may close the channel. */
    void (*on_message)(Channel *channel, const Message *message);
    void (*on_loss)(Channel *channel, bool is_by_silence);

    bool was_connected, is_closed;
    List paths;
    Path *current;
    Queue unconfirmed; /* whole frames, the first of which has the number `confirmed` */
    uint64_t sent, confirmed, received;
    size_t owed; /* bytes received since the other side was last told */
};

/* The caller then sets the two functions. What is sent before there is a path waits for one. */
void channel_open(Channel *channel);

/* Takes over a connected socket that does not block. `*is_open`, unless NULL, follows its fate. */
void channel_add_path(Channel *channel, int socket, bool *is_open);

PRINTF_LIKE(4, 5)
void channel_send(Channel *channel, const char *body, size_t length, const char *format, ...);

/* Call it every second. */
void channel_tick(Channel *channel);
void channel_close(Channel *channel);
