/* Passes a token around a ring with the messaging core alone; there is no MPI here.
 *
 *   cc ring.c -I PREFIX/include -L PREFIX/lib -Wl,-rpath,PREFIX/lib -ldunlin -o ring
 *   mpiexec -n 4 ./ring
 */
#include <dunlin.h>
#include <stdio.h>
#include <stdlib.h>

enum { LAPS = 1000 };
static const dunlin_tag TOKEN = {0, 1};

static void require(dunlin_result result)
{
    if (result == DUNLIN_OK)
        return;
    fprintf(stderr, "ring: %s\n", dunlin_result_text(result));
    exit(EXIT_FAILURE);
}

static void pass(dunlin_endpoint *endpoint, int peer, long token)
{
    dunlin_request *request;
    require(dunlin_send(endpoint, peer, TOKEN, &token, sizeof token, &request));
    require(dunlin_wait(endpoint, request, NULL));
}

static long take(dunlin_endpoint *endpoint, int peer)
{
    long token;
    dunlin_request *request;
    dunlin_selector selector = {.source = peer, .tag = TOKEN};
    require(dunlin_receive(endpoint, selector, &token, sizeof token, &request));
    require(dunlin_wait(endpoint, request, NULL));
    return token;
}

int main(void)
{
    dunlin_endpoint *endpoint = dunlin_open();
    int self = dunlin_self(endpoint), size = dunlin_peer_count(endpoint);
    int next = (self + 1) % size, previous = (self + size - 1) % size;

    long token = 0;
    for (int lap = 0; lap < LAPS; lap++) {
        if (self != 0)
            token = take(endpoint, previous);
        pass(endpoint, next, token + 1);
        if (self == 0)
            token = take(endpoint, previous);
    }
    if (self == 0)
        printf("the token made %ld hops among %d processes\n", token, size);

    dunlin_close(endpoint);
    return EXIT_SUCCESS;
}
