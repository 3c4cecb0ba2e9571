/* Stream sockets between processes of one user on one host. They have abstract names, so they leave
 * no file, and no network can reach them. Both ends refuse another user.
 *
 * All return a descriptor that closes on exec, or -1 with errno set.
 */
#pragma once

#include <sys/types.h>

/* Accepting from the result never blocks. */
int local_socket_listen(const char *name);
int local_socket_accept(int listener);
int local_socket_connect(const char *name);

/* The process that made the other end, or 0 if that is unknown. */
pid_t local_socket_peer(int socket);
