/* Dunlin's messaging core: matched messages between processes, with no connections to manage.
 *
 * Link with -ldunlin and start the program with mpiexec; started alone, it is a job of one.
 * examples/ring.c is a whole program.
 *
 *   Peers     A peer is an index. The job's processes are peers 0 to size - 1, and others can be
 *             added by address. Nothing is set up or registered before the first message.
 *   Matching  A message carries a 128-bit tag. A receive names a source, or any, and the bits of
 *             the tag that must agree. It takes the oldest such message; a message takes the
 *             oldest such receive; and one sender's messages are matched in the order sent.
 *             Matching takes constant time at any depth for up to four masks in use at once.
 *   Progress  Once a long send and its receive are both started, the transfer finishes even if the
 *             processes are computing. Small sends finish without a receive, until the receiver
 *             holds DUNLIN_UNRECEIVED_LIMIT bytes of them.
 *   Threads   Any thread may call any function, but only one may finish a given request.
 *   Failure   A bad argument returns a dunlin_result and changes nothing. The loss of a peer, or
 *             of memory for the library's own use, ends the job with a message.
 */
#ifndef DUNLIN_H
#define DUNLIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct dunlin_endpoint dunlin_endpoint;
typedef struct dunlin_request dunlin_request;
typedef struct dunlin_message dunlin_message;

typedef enum {
    DUNLIN_OK,
    DUNLIN_PENDING,     /* the request has not finished, or no message matches yet */
    DUNLIN_TRUNCATED,   /* the buffer holds the start of a longer message */
    DUNLIN_CANCELLED,   /* nothing was sent or received */
    DUNLIN_BAD_PEER,    /* no peer has that index */
    DUNLIN_BAD_ADDRESS, /* not an endpoint's address, or not one on this host */
    DUNLIN_BAD_HANDLER, /* the number is not below DUNLIN_HANDLERS */
    DUNLIN_TOO_LONG     /* an active message is longer than DUNLIN_ACTIVE_MAX */
} dunlin_result;

const char *dunlin_result_text(dunlin_result result);

/* Endpoints */

/* Every process of the job calls these, as often and in the same order. Close an endpoint after
 * its requests have finished; closing waits until the job's other processes close theirs. */
dunlin_endpoint *dunlin_open(void);
void dunlin_close(dunlin_endpoint *endpoint);

/* This endpoint's own index, and how many peers it knows, itself included. */
int dunlin_self(dunlin_endpoint *endpoint);
int dunlin_peer_count(dunlin_endpoint *endpoint);

/* Plain bytes, which may travel by any means. Whoever has them may send to the endpoint. */
typedef struct {
    unsigned char bytes[512];
} dunlin_address;

/* A job on one host listens on no network. After this call, the endpoint's own address also works
 * on other hosts. */
void dunlin_listen(dunlin_endpoint *endpoint);

dunlin_result dunlin_peer_address(dunlin_endpoint *endpoint, int peer, dunlin_address *address);

/* Gives the index of the endpoint at `address`, a new one unless it is known. One side's call is
 * enough: the other gains a peer when the first message arrives. */
dunlin_result dunlin_add_peer(dunlin_endpoint *endpoint, const dunlin_address *address, int *peer);

/* Matched messages */

typedef struct {
    uint64_t high, low;
} dunlin_tag;

enum { DUNLIN_ANY_PEER = -1 };

/* Selects messages from `source` whose tag equals `tag` in every bit that is 0 in `ignore`. */
typedef struct {
    int source;
    dunlin_tag tag, ignore;
} dunlin_selector;

typedef struct {
    int source;
    dunlin_tag tag;
    uint64_t length; /* as sent, even if truncated */
} dunlin_status;

/* Each starts a request, which dunlin_test or dunlin_wait must finish. Until then the buffer
 * belongs to the library. A synchronous send finishes only after a receive has matched it. */
dunlin_result dunlin_send(dunlin_endpoint *endpoint, int peer, dunlin_tag tag, const void *data,
                          uint64_t length, dunlin_request **request);
dunlin_result dunlin_send_synchronous(dunlin_endpoint *endpoint, int peer, dunlin_tag tag,
                                      const void *data, uint64_t length, dunlin_request **request);
dunlin_result dunlin_receive(dunlin_endpoint *endpoint, dunlin_selector selector, void *buffer,
                             uint64_t capacity, dunlin_request **request);

/* Any result but DUNLIN_PENDING frees the request. `status` may be NULL, and is filled for a
 * receive that was not cancelled. Waiting spins, then yields, then sleeps. */
dunlin_result dunlin_test(dunlin_endpoint *endpoint, dunlin_request *request,
                          dunlin_status *status);
dunlin_result dunlin_wait(dunlin_endpoint *endpoint, dunlin_request *request,
                          dunlin_status *status);

/* The request then finishes as DUNLIN_CANCELLED, or as usual if it was too late. Cancelling a
 * send takes an answer from the receiver. */
void dunlin_cancel(dunlin_endpoint *endpoint, dunlin_request *request);

/* Describes the message that a receive would take now, or returns DUNLIN_PENDING. If `claimed` is
 * not NULL, the message is set aside, and only dunlin_receive_claimed can take it. */
dunlin_result dunlin_probe(dunlin_endpoint *endpoint, dunlin_selector selector,
                           dunlin_status *status, dunlin_message **claimed);
void dunlin_receive_claimed(dunlin_endpoint *endpoint, dunlin_message *message, void *buffer,
                            uint64_t capacity, dunlin_request **request);

/* Active messages */

enum { DUNLIN_HANDLERS = 16, DUNLIN_ACTIVE_MAX = 16384 };

/* Runs inside some call on the receiving endpoint, or on the library's helper thread, one at a
 * time and in the order sent. It may start requests and send active messages, but must not test,
 * wait, probe or make progress. `payload` is aligned to 8 bytes and valid during the call. */
typedef void dunlin_handler(void *context, int source, dunlin_tag header, const void *payload,
                            size_t length);

/* A message for a number that has no handler ends the job. */
dunlin_result dunlin_set_handler(dunlin_endpoint *endpoint, int number, dunlin_handler *handler,
                                 void *context);

/* Never waits, and the payload may be reused at once. */
dunlin_result dunlin_send_active(dunlin_endpoint *endpoint, int peer, int number, dunlin_tag header,
                                 const void *payload, size_t length);

/* Handles whatever has arrived. Call it in a loop to wait for active messages. */
void dunlin_progress(dunlin_endpoint *endpoint);

/* Counters, each since the endpoint was opened */

typedef enum {
    DUNLIN_MESSAGES_SENT,
    DUNLIN_BYTES_SENT,
    DUNLIN_RENDEZVOUS_SENT,
    DUNLIN_SENDS_THROTTLED,
    DUNLIN_MESSAGES_UNEXPECTED,
    DUNLIN_BYTES_UNRECEIVED,
    DUNLIN_BYTES_STREAMED,
    DUNLIN_BYTES_COPIED_DIRECTLY,
    DUNLIN_SLEEPS,
    DUNLIN_GPU_BYTES_BY_IPC, /* these five count for the whole process */
    DUNLIN_GPU_BYTES_STAGED,
    DUNLIN_GPU_BYTES_BY_ADAPTER,
    DUNLIN_GPU_BYTES_COPIED,
    DUNLIN_GPU_KERNELS,
    DUNLIN_COUNTERS
} dunlin_counter;

/* An unknown counter has the value 0, and NULL for its name and meaning. */
uint64_t dunlin_counter_value(dunlin_endpoint *endpoint, dunlin_counter counter);
const char *dunlin_counter_name(dunlin_counter counter);
const char *dunlin_counter_meaning(dunlin_counter counter);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
