/* The core's own interface takes GPU memory, and loads the driver for no program. */
/* ranks: 2 */
#include <dunlin.h>

#include "support/gpu.h"

enum { LONG = 1 << 20 };

static void exchange(dunlin_endpoint *endpoint, const void *out, void *in, uint64_t length)
{
    int other = !dunlin_self(endpoint);
    dunlin_request *send, *receive;
    dunlin_send(endpoint, other, (dunlin_tag){}, out, length, &send);
    dunlin_receive(endpoint, (dunlin_selector){.source = other}, in, length, &receive);
    CHECK_EQUAL(dunlin_wait(endpoint, send, NULL), DUNLIN_OK);
    CHECK_EQUAL(dunlin_wait(endpoint, receive, NULL), DUNLIN_OK);
}

static void take_word(void *word, int source, dunlin_tag header, const void *payload, size_t length)
{
    (void)source;
    (void)header;
    memcpy(word, payload, length);
}

int main(void)
{
    dunlin_endpoint *endpoint = dunlin_open();
    int rank = dunlin_self(endpoint);
    uint64_t word = 0;
    char *own = random_bytes((uint64_t)rank, LONG), *theirs = random_bytes(2, LONG);
    dunlin_set_handler(endpoint, 0, take_word, &word);
    exchange(endpoint, own, theirs, LONG);
    CHECK(!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));

    driver_start(rank);
    char *out = memory_with(IN_DEVICE, own, LONG), *in = memory_allocate(IN_DEVICE, LONG);
    for (uint64_t length = 1; length <= LONG; length *= 32) {
        exchange(endpoint, out, in, length);
        CHECK_MEMORY(in, theirs, length);
    }
    dunlin_send_active(endpoint, !rank, 0, (dunlin_tag){}, out, sizeof word);
    exchange(endpoint, own, in, 0);
    CHECK(!memcmp(&word, theirs, sizeof word));
    dunlin_close(endpoint);
    free(own);
    free(theirs);
    return 0;
}
