/* Completion queues and counters. Reading either makes progress on the ports that are bound to it.
 *
 * A queue keeps failures in line with successes, so one is reported when all before it are read.
 */
#include <stdio.h>

#include "base/clock.h"
#include "provider/provider.h"

/* The flags that a completion shows. */
#define SHOWN                                                                                      \
    (FI_SEND | FI_RECV | FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE |            \
     FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA | FI_MULTI_RECV)

enum { FIRST_CAPACITY = 256, POLLS_BEFORE_NAPS = 1024, NAP = 50 * MICROSECOND };

void ports_add(PortSet *set, Port *port)
{
    for (int index = 0; index < set->count; index++)
        if (set->all[index] == port)
            return;
    set->all = reallocate(set->all, (size_t)set->count + 1, sizeof(Port *));
    set->all[set->count++] = port;
}

void ports_remove(PortSet *set, const Port *port)
{
    for (int index = 0; index < set->count; index++)
        if (set->all[index] == port)
            set->all[index] = set->all[--set->count];
    if (!set->count) {
        free(set->all);
        set->all = NULL;
    }
}

static void ports_poll(const PortSet *set)
{
    for (int index = 0; index < set->count; index++) {
        Port *port = set->all[index];
        port->pollers++;
        core_glance(port->endpoint);
        port->pollers--;
    }
}

NOINLINE static void ports_wake(const PortSet *set)
{
    for (int index = 0; index < set->count; index++)
        core_wake(set->all[index]->endpoint, core_self(set->all[index]->endpoint));
}

typedef struct {
    Waiter waiter;
    int64_t deadline;
    unsigned polls;
} Patience;

static Patience patience_of(int milliseconds)
{
    return (Patience){.deadline = milliseconds < 0
                                      ? INT64_MAX
                                      : clock_now() + (int64_t)milliseconds * MILLISECOND};
}

/* One step of a wait; false once the time is up. A thread can sleep on only one endpoint's bell. */
static bool ports_wait(PortSet *set, Patience *patience)
{
    if (patience->deadline != INT64_MAX && clock_now() >= patience->deadline)
        return false;
    if (set->count == 1) {
        Port *port = set->all[0];
        port->pollers++, set->waiters++;
        core_wait_step(port->endpoint, &patience->waiter);
        port->pollers--, set->waiters--;
        return true;
    }
    if (++patience->polls > POLLS_BEFORE_NAPS) {
        unsigned holds = lock_suspend();
        nanosleep(&(struct timespec){.tv_nsec = NAP}, NULL);
        lock_resume(holds);
    }
    ports_poll(set);
    return true;
}

static Completion *queue_at(const Queue *queue, size_t position)
{
    return &queue->ring[position & (queue->capacity - 1)];
}

NOINLINE static void queue_grow(Queue *queue)
{
    /* Each position then finds its entry in one half or the other. */
    queue->ring = reallocate(queue->ring, 2 * queue->capacity, sizeof(Completion));
    memcpy(queue->ring + queue->capacity, queue->ring, queue->capacity * sizeof(Completion));
    queue->capacity *= 2;
}

static Counter *counter_for(const Port *port, uint64_t flags)
{
    if (flags & (FI_PEEK | FI_REMOTE_WRITE))
        return NULL;
    return port->counters[flags & FI_RECV   ? COUNT_RECEIVES
                          : flags & FI_SEND ? COUNT_SENDS
                          : flags & FI_READ ? COUNT_READS
                                            : COUNT_WRITES];
}

void port_report(Port *port, Completion completion)
{
    uint64_t flags = completion.entry.flags;
    Counter *counter = counter_for(port, flags);
    if (counter) {
        ++*(completion.error ? &counter->errors : &counter->value);
        if (UNLIKELY(counter->ports.waiters))
            ports_wake(&counter->ports);
    }
    Queue *queue =
        flags & (FI_RECV | FI_REMOTE_WRITE) ? port->receiving.queue : port->sending.queue;
    if (!(flags & FI_COMPLETION || completion.error) || !queue)
        return;
    if (UNLIKELY(queue->written - queue->read == queue->capacity))
        queue_grow(queue);
    completion.entry.flags &= SHOWN;
    *queue_at(queue, queue->written++) = completion;
    if (UNLIKELY(queue->ports.waiters))
        ports_wake(&queue->ports);
}

static Queue *queue_of(struct fid_cq *fid)
{
    return CONTAINER_OF(fid, Queue, fid);
}

static ssize_t queue_take(Queue *queue, char *entries, size_t count, fi_addr_t *sources)
{
    size_t taken = 0;
    if (queue->read == queue->written)
        return -FI_EAGAIN;
    if (UNLIKELY(queue_at(queue, queue->read)->error))
        return -FI_EAVAIL;
    for (; taken < count && queue->read != queue->written; taken++, queue->read++) {
        const Completion *completion = queue_at(queue, queue->read);
        if (UNLIKELY(completion->error))
            break;
        if (LIKELY(queue->entry_size == sizeof completion->entry))
            ((struct fi_cq_tagged_entry *)entries)[taken] = completion->entry;
        else
            memcpy(entries + taken * queue->entry_size, completion, queue->entry_size);
        if (sources)
            sources[taken] = completion->source;
    }
    return (ssize_t)taken;
}

FLATTEN static ssize_t queue_read_from(struct fid_cq *fid, void *entries, size_t count,
                                       fi_addr_t *sources)
{
    HOLD_LOCK();
    Queue *queue = queue_of(fid);
    /* A caller that leaves entries behind will be back at once. */
    if (!count || queue->written - queue->read <= count)
        ports_poll(&queue->ports);
    return queue_take(queue, entries, count, sources);
}

static ssize_t queue_read(struct fid_cq *fid, void *entries, size_t count)
{
    return queue_read_from(fid, entries, count, NULL);
}

static ssize_t queue_read_error(struct fid_cq *fid, struct fi_cq_err_entry *error, uint64_t flags)
{
    (void)flags;
    HOLD_LOCK();
    Queue *queue = queue_of(fid);
    if (queue->read == queue->written || !queue_at(queue, queue->read)->error)
        return -FI_EAGAIN;
    const Completion *completion = queue_at(queue, queue->read++);
    memcpy(error, &completion->entry, sizeof completion->entry);
    error->olen = completion->excess;
    error->err = error->prov_errno = completion->error;
    /* Older programs have a shorter structure. */
    bool has_size = queue->domain->fabric->fid.api_version >= FI_VERSION(1, 5);
    if (!has_size || !error->err_data_size)
        error->err_data = NULL;
    if (has_size)
        error->err_data_size = 0;
    return 1;
}

static ssize_t queue_await_from(struct fid_cq *fid, void *entries, size_t count, fi_addr_t *sources,
                                const void *condition, int milliseconds)
{
    (void)condition;
    HOLD_LOCK();
    Queue *queue = queue_of(fid);
    Patience patience = patience_of(milliseconds);
    ports_poll(&queue->ports);
    while (queue->read == queue->written && !queue->is_signalled &&
           ports_wait(&queue->ports, &patience))
        continue;
    queue->is_signalled = false;
    return queue_take(queue, entries, count, sources);
}

static ssize_t queue_await(struct fid_cq *fid, void *entries, size_t count, const void *condition,
                           int milliseconds)
{
    return queue_await_from(fid, entries, count, NULL, condition, milliseconds);
}

static int queue_signal(struct fid_cq *fid)
{
    HOLD_LOCK();
    queue_of(fid)->is_signalled = true;
    ports_wake(&queue_of(fid)->ports);
    return 0;
}

static const char *error_text(struct fid_cq *fid, int error, const void *detail, char *text,
                              size_t length)
{
    (void)fid, (void)detail;
    const char *meaning = error == FI_ETRUNC   ? "the message is longer than the buffer"
                          : error == FI_EACCES ? "no region of the target allows this access"
                                               : strerror(error);
    if (text)
        snprintf(text, length, "%s", meaning);
    return meaning;
}

static int queue_close(struct fid *fid)
{
    HOLD_LOCK();
    Queue *queue = CONTAINER_OF(fid, Queue, fid.fid);
    if (queue->ports.count)
        return -FI_EBUSY;
    queue->domain->users--;
    free(queue->ring);
    free(queue);
    return 0;
}

int queue_open(struct fid_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **fid,
               void *context)
{
    static const size_t sizes[] = {[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
                                   [FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
                                   [FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
                                   [FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry)};
    static struct fi_ops object = OBJECT_OPERATIONS(queue_close, REFUSED, REFUSED);
    static struct fi_ops_cq operations = {.size = sizeof operations,
                                          .read = queue_read,
                                          .readfrom = queue_read_from,
                                          .readerr = queue_read_error,
                                          .sread = queue_await,
                                          .sreadfrom = queue_await_from,
                                          .signal = queue_signal,
                                          .strerror = error_text};
    HOLD_LOCK();
    if (attributes->format >= COUNT_OF(sizes) || attributes->flags & ~FI_AFFINITY)
        return -FI_EINVAL;
    if (!is_offered_wait(attributes->wait_obj))
        return -FI_ENOSYS;
    attributes->format = attributes->format ?: FI_CQ_FORMAT_CONTEXT;
    Queue *queue = allocate(sizeof *queue);
    *queue = (Queue){.fid = {{FI_CLASS_CQ, context, &object}, &operations},
                     .domain = CONTAINER_OF(domain, Domain, fid),
                     .ring = allocate(FIRST_CAPACITY * sizeof(Completion)),
                     .capacity = FIRST_CAPACITY,
                     .entry_size = sizes[attributes->format]};
    queue->domain->users++;
    *fid = &queue->fid;
    return 0;
}

static Counter *counter_of(struct fid_cntr *fid)
{
    return CONTAINER_OF(fid, Counter, fid);
}

static uint64_t counter_read(struct fid_cntr *fid)
{
    HOLD_LOCK();
    ports_poll(&counter_of(fid)->ports);
    return counter_of(fid)->value;
}

static uint64_t counter_read_errors(struct fid_cntr *fid)
{
    HOLD_LOCK();
    ports_poll(&counter_of(fid)->ports);
    return counter_of(fid)->errors;
}

static int change(struct fid_cntr *fid, uint64_t *count, bool is_added, uint64_t value)
{
    HOLD_LOCK();
    *count = value + (is_added ? *count : 0);
    ports_wake(&counter_of(fid)->ports);
    return 0;
}

static int counter_add(struct fid_cntr *fid, uint64_t value)
{
    return change(fid, &counter_of(fid)->value, true, value);
}

static int counter_set(struct fid_cntr *fid, uint64_t value)
{
    return change(fid, &counter_of(fid)->value, false, value);
}

static int counter_add_errors(struct fid_cntr *fid, uint64_t value)
{
    return change(fid, &counter_of(fid)->errors, true, value);
}

static int counter_set_errors(struct fid_cntr *fid, uint64_t value)
{
    return change(fid, &counter_of(fid)->errors, false, value);
}

static int counter_await(struct fid_cntr *fid, uint64_t threshold, int milliseconds)
{
    HOLD_LOCK();
    Counter *counter = counter_of(fid);
    Patience patience = patience_of(milliseconds);
    uint64_t errors = counter->errors;
    ports_poll(&counter->ports);
    while (counter->value < threshold) {
        if (counter->errors != errors)
            return -FI_EAVAIL;
        if (!ports_wait(&counter->ports, &patience))
            return -FI_ETIMEDOUT;
    }
    return 0;
}

static int counter_close(struct fid *fid)
{
    HOLD_LOCK();
    Counter *counter = CONTAINER_OF(fid, Counter, fid.fid);
    if (counter->ports.count)
        return -FI_EBUSY;
    counter->domain->users--;
    free(counter);
    return 0;
}

int counter_open(struct fid_domain *domain, struct fi_cntr_attr *attributes, struct fid_cntr **fid,
                 void *context)
{
    static struct fi_ops object = OBJECT_OPERATIONS(counter_close, REFUSED, REFUSED);
    static struct fi_ops_cntr operations = {.size = sizeof operations,
                                            .read = counter_read,
                                            .readerr = counter_read_errors,
                                            .add = counter_add,
                                            .set = counter_set,
                                            .wait = counter_await,
                                            .adderr = counter_add_errors,
                                            .seterr = counter_set_errors};
    HOLD_LOCK();
    if (attributes->events != FI_CNTR_EVENTS_COMP || attributes->flags)
        return -FI_EINVAL;
    if (!is_offered_wait(attributes->wait_obj))
        return -FI_ENOSYS;
    Counter *counter = allocate_zeroed(1, sizeof *counter);
    counter->fid = (struct fid_cntr){{FI_CLASS_CNTR, context, &object}, &operations};
    counter->domain = CONTAINER_OF(domain, Domain, fid);
    counter->domain->users++;
    *fid = &counter->fid;
    return 0;
}
