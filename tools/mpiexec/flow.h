/* One standard stream between two launchers: what one reads from a descriptor, the other writes to
 * one. A slow reader holds up the writer at the far end, but never the channel. */
#pragma once

#include "channel.h"
#include "events.h"

typedef struct {
    Channel *channel;
    int number; /* that of the standard stream */
    int descriptor;
    size_t in_flight; /* bytes that the source has sent, and does not know to be written */
    Queue backlog;    /* at the destination */
    bool has_ended;   /* nothing more will travel */
    Watch watch;
} Flow;

/* These take over the descriptor. */
void flow_open_source(Flow *flow, Channel *channel, int number, int descriptor);
void flow_open_destination(Flow *flow, Channel *channel, int number, int descriptor);

/* Takes a message for one of a channel's flows. Returns false if it is none. */
bool flow_receive_any(Flow flows[3], const Message *message);

/* The channel has closed. A destination still writes what it has. */
void flow_abandon(Flow *flow);
