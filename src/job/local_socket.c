/* Abstract names have no permissions, so the kernel's record of the other end is checked instead.
 */
#include "job/local_socket.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/descriptors.h"

static socklen_t make_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    char *text = address->sun_path + 1;
    snprintf(text, sizeof address->sun_path - 1, "dunlin/%u/%s", geteuid(), name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(text));
}

static int discard(int socket, int error)
{
    close(socket);
    errno = error;
    return -1;
}

static struct ucred other_end(int socket)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

static int keep_if_same_user(int socket)
{
    return other_end(socket).uid == geteuid() ? socket : discard(socket, EACCES);
}

int local_socket_listen(const char *name)
{
    struct sockaddr_un address;
    socklen_t length = make_address(name, &address);
    descriptors_shield_streams();
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 && (bind(listener, &address, length) || listen(listener, SOMAXCONN)))
        return discard(listener, errno);
    return listener;
}

int local_socket_accept(int listener)
{
    descriptors_shield_streams();
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    return connection < 0 ? -1 : keep_if_same_user(connection);
}

int local_socket_connect(const char *name)
{
    struct sockaddr_un address;
    socklen_t length = make_address(name, &address);
    descriptors_shield_streams();
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return -1;
    if (TEMP_FAILURE_RETRY(connect(connection, &address, length)))
        return discard(connection, errno);
    return keep_if_same_user(connection);
}

pid_t local_socket_peer(int socket)
{
    return other_end(socket).pid;
}
