/* A door is a TCP listener that admits only those who know its secret, and that strangers cannot
 * hold up. A caller opens with a claim and a proof, and the door's welcome proves the secret too.
 * Proofs hold only for the address that was dialled, so a caller may try every address that could
 * lead to the door: a stranger who answers at one learns nothing of use.
 */
#pragma once

#include "base/interfaces.h"
#include "base/siphash.h"

enum { DOOR_WAITING_MAX = 64 };

/* What a caller says of itself. Only the door's owner knows what that means. */
typedef struct {
    uint64_t caller;
    uint32_t path, detail;
} Claim;

/* What both ends know of a call. */
typedef struct {
    Secret secret;
    IpAddress address;
    Claim claim;
} Visit;

typedef struct {
    int events; /* polls as readable when door_admit has something to do */
    int listener;
    Secret secret;
    int waiting[DOOR_WAITING_MAX]; /* sockets, the oldest first */
    int waiting_count;
} Door;

/* Takes over a socket from interfaces_listen. */
void door_open(Door *door, int listener, Secret secret);
void door_close(Door *door);

/* Never waits. Returns the socket of a caller that has proved the secret, or -1 if there is none.
 * The owner then welcomes it, or closes it. */
int door_admit(Door *door, Visit *visit);
bool door_welcome(int socket, const Visit *visit);

/* The caller's two steps on a socket from interfaces_dial: when that can be written, and then when
 * it can be read. Each returns 0, EAGAIN if it was too early, or why the call has failed. */
int door_greet(int socket, const Visit *visit);
int door_hear_welcome(int socket, const Visit *visit);
