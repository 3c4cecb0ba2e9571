/* Orders for a window, and replies to this rank's own, from a rank on another host. */
#include "fuzz/support/host.h"
#include "rma/order.h"

enum { WINDOW_SIZE = 40000, CONTEXT = 1 << 8, MOST_TICKETS = 64 };

static Window *window;
static Desk desk;
static void *memory;
static uint64_t tickets[MOST_TICKETS];
static unsigned ticket_count;
static Answer answers[OPERATIONS];

static void overhear(Tag header, const void *payload, uint32_t length)
{
    const Order *order = payload;
    if (header.high % ORDER_KINDS <= ORDER_UNLOCK && length && order->ticket)
        tickets[ticket_count++ % MOST_TICKETS] = order->ticket;
}

/* As window_create would, had the peer taken part. */
static void open_window(Flavour flavour)
{
    static int neighbours[] = {0};
    static Segment segments[] = {{}, {NULL, WINDOW_SIZE, 1}};
    static Target *targets[2];
    static Window storage;
    memory = calloc(WINDOW_SIZE, 1);
    targets[0] = targets[1] = NULL;
    memset(&desk, 0, sizeof desk);
    if (flavour != WINDOW_DYNAMIC)
        desk.segment = (Segment){memory, WINDOW_SIZE, 1};
    storage = (Window){.targets = targets,
                       .desk = &desk,
                       .board = &desk,
                       .neighbours = neighbours,
                       .neighbour_count = 1,
                       .segments = segments,
                       .plan = {.endpoint = host.endpoint,
                                .members = {2, 0, host.index, NULL},
                                .context = CONTEXT,
                                .flavour = flavour}};
    window = &storage;
    list_init(&window->busy_targets);
    list_init(&window->proxies);
    list_init(&window->transfers);
    serve_add_window(window);
    if (flavour == WINDOW_DYNAMIC)
        REQUIRE(window_attach(window, memory, WINDOW_SIZE) == RMA_OK);
}

static void tidy(void)
{
    for (unsigned index = 0; index < smaller(ticket_count, MOST_TICKETS); index++)
        while (order_take_reply(host.index, tickets[index], NULL, 0) ||
               order_take_answer(host.index, tickets[index], true))
            continue;
    ticket_count = 0;
    serve_remove_window(window);
    host_close();
    heap_free(window->regions.table);
    free(memory);
}

static void issue_order(Input *input)
{
    if (host.operation_count == OPERATIONS)
        return;
    Buffer buffer = host.buffers[host.operation_count] = take_buffer(input);
    Answer *answer = &answers[host.operation_count];
    host.operations[host.operation_count++].progress = OPERATION_DONE;
    Access access = {take_below(input, 2) ? ORDER_GET : ORDER_PUT, .place.length = buffer.length};
    *(access.kind == ORDER_GET ? &access.incoming : &access.outgoing) = buffer;
    if (buffer.length)
        order_access(window, window_target(window, 1), &access);
    else
        order_signal(window, 1, ORDER_LOCK, LOCK_SHARED, answer);
}

static void deliver(OrderKind kind, uint64_t word, const void *payload, uint64_t length)
{
    mock_deliver_active(ACTIVE_WINDOW, (Tag){CONTEXT + kind, word}, payload, (uint32_t)length);
}

static struct {
    Order order;
    uint64_t data[PACKET_PAYLOAD_MAX / sizeof(uint64_t)];
} message;

static void take_reply(Input *input)
{
    uint64_t ticket = take_below(input, 8) == 1 || !ticket_count
                          ? take_number(input)
                          : tickets[take_below(input, smaller(ticket_count, MOST_TICKETS))];
    OrderKind kind = ORDER_REFUSAL + take_below(input, ORDER_KINDS - ORDER_REFUSAL);
    deliver(kind, ticket, message.data, take_length(input) % PACKET_PAYLOAD_MAX);
}

/* A run of bytes in each element, as a rule. */
static void take_shape(Input *input)
{
    message.order = (Order){.origin = 1};
    uint64_t words[] = {0, 1, 0, 0, 0}, length = sizeof words;
    words[0] = take_number(input);
    words[3] = take_number(input);
    words[4] = take_number(input);
    memcpy(message.data, words, length);
    deliver(ORDER_SHAPE, length, &message, sizeof(Order) + length);
}

static void take_order(Input *input)
{
    OrderKind kind = take_below(input, 2) ? take_below(input, 3) : take_below(input, ORDER_REFUSAL);
    unsigned flags = take_below(input, 256);
    Order *order = &message.order;
    *order = (Order){.origin = flags == 255 ? take_number(input) : 1,
                     .is_shaped = flags % 4 == 1,
                     .is_errand = flags == 254,
                     .wants_data = flags / 4 % 2};
    order->ticket = take_number(input);
    order->length = (uint16_t)take_number(input);
    order->offset = take_length(input);
    order->update.operation = (uint8_t)take_below(input, UPDATE_COMPARE_AND_SWAP + 2);
    order->update.element = (uint8_t)take_below(input, ELEMENT_COUNT + 1);
    uint64_t word = take_length(input), size = sizeof *order + flags / 8 % 3 * order->length;
    if (window->plan.flavour == WINDOW_DYNAMIC && kind < ORDER_SHAPE)
        word += (uintptr_t)memory;
    deliver(kind, word, &message,
            (flags / 32 == 1 ? take_number(input) : size) % PACKET_PAYLOAD_MAX);
}

static void run(Input *input)
{
    host_open(mock_open);
    mock_overhear = overhear;
    open_window(take_below(input, 2) ? WINDOW_CREATED : WINDOW_DYNAMIC);
    while (input->left) {
        unsigned step = take_below(input, 16);
        if (step < 7)
            take_order(input);
        else if (step < 9)
            take_shape(input);
        else if (step < 12)
            issue_order(input);
        else if (step < 14)
            take_reply(input);
        else if (step == 14)
            mock_deliver(take_packet(input));
        else
            core_progress(host.endpoint);
    }
}

const Fuzzer fuzzer = {run, tidy, .quick_runs = 2000};
