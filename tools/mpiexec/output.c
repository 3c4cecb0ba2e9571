/* A thread of its own does all the carrying, so a slow reader of mpiexec's output holds up the
 * ranks that write, but never the handling of signals and failures.
 *
 * An unfinished line is kept back until it ends. If it stays unfinished it may be a prompt, so it
 * is shown after all, and its stream then holds the sink: others' lines wait for it to end. Only if
 * they wait too long is it broken with a newline. Two ranks' text never shares a line.
 */
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fatal.h"
#include "base/list.h"
#include "base/thread.h"

enum { CHUNK = 64 << 10, MOST_KEPT = 16 << 20, TICK_MILLISECONDS = 50 };
static const int64_t prompt_delay = 100L * MILLISECOND, patience = 2L * SECOND;

typedef struct Stream Stream;

typedef struct {
    int descriptor;
    bool is_mid_line, is_broken;
    Stream *holder; /* wrote the unfinished line, and may yet finish it */
} Sink;

struct Stream {
    Sink *sink;
    int pipe; /* -1 after its end */
    char label[32];
    char *kept;
    size_t length, capacity;
    size_t whole_lines; /* how much of `kept` ends with a newline */
    bool is_cut_by_buffer;
    int64_t kept_since;
    List link;       /* in `keeping` while `length` is not 0 */
    List membership; /* in `shared.streams` */
};

static Sink sinks[2];
static bool sinks_are_one_file, labels_lines;
static List keeping;
static int events, finish_bell, done_bell, write_error;

/* What the main thread hands to the carrier. Nobody writes output while holding the mutex. */
static struct {
    pthread_mutex_t mutex;
    List streams;
    bool is_finishing, abandons_children;
} shared = {PTHREAD_MUTEX_INITIALIZER, .streams = {&shared.streams, &shared.streams}};

/* Relaxed: the main thread asks only after a rank has died of it. */
static atomic_bool has_lost_reader;

static void write_all(Sink *sink, const char *text, size_t length)
{
    while (length && !sink->is_broken) {
        ssize_t written = write(sink->descriptor, text, length);
        if (written >= 0) {
            text += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){sink->descriptor, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            sink->is_broken = true;
            if (errno == EPIPE)
                atomic_store_explicit(&has_lost_reader, true, memory_order_relaxed);
            else
                write_error = errno;
        }
    }
}

static void write_labelled(Stream *stream, size_t length)
{
    char *text;
    size_t text_length;
    FILE *memory = text_open(&text, &text_length);
    for (const char *line = stream->kept, *end = line + length, *next; line < end; line = next) {
        next = memchr(line, '\n', (size_t)(end - line));
        next = next ? next + 1 : end;
        if (line > stream->kept || !stream->sink->is_mid_line)
            fprintf(memory, "[%s] ", stream->label);
        fwrite(line, 1, (size_t)(next - line), memory);
    }
    fclose(memory);
    write_all(stream->sink, text, text_length);
    free(text);
}

/* Writes the first `length` bytes that the stream keeps, which include all its whole lines. */
static void deliver(Stream *stream, size_t length)
{
    Sink *sink = stream->sink;
    if (sink->is_mid_line && sink->holder != stream) {
        write_all(sink, "\n", 1);
        sink->is_mid_line = false;
    }
    if (labels_lines && *stream->label)
        write_labelled(stream, length);
    else
        write_all(sink, stream->kept, length);
    sink->is_mid_line = stream->kept[length - 1] != '\n';
    sink->holder = sink->is_mid_line ? stream : NULL;
    stream->length -= length;
    stream->whole_lines = 0;
    stream->kept_since = clock_now();
    memmove(stream->kept, stream->kept + length, stream->length);
    if (!stream->length)
        list_remove(&stream->link);
}

/* How much of what the stream keeps should go out now. */
static size_t due(const Stream *stream, bool is_last_chance)
{
    const Stream *holder = stream->sink->holder;
    int64_t waited = clock_now() - stream->kept_since;
    bool is_over = stream->pipe < 0 || is_last_chance;
    if (stream->length >= MOST_KEPT)
        return stream->whole_lines ? stream->whole_lines : stream->length;
    if (holder && holder != stream && waited < patience && !is_last_chance)
        return 0;
    if (stream->whole_lines && !is_over)
        return stream->whole_lines;
    bool is_prompt = !holder && waited >= prompt_delay && !stream->is_cut_by_buffer;
    return is_over || is_prompt || holder == stream ? stream->length : 0;
}

/* Delivers what is due, and frees a stream that has no more to give. */
static void advance(Stream *stream, bool is_last_chance)
{
    size_t length = due(stream, is_last_chance);
    if (length)
        deliver(stream, length);
    if (stream->pipe >= 0 || stream->length)
        return;
    if (stream->sink->holder == stream)
        stream->sink->holder = NULL;
    pthread_mutex_lock(&shared.mutex);
    list_remove(&stream->membership);
    pthread_mutex_unlock(&shared.mutex);
    free(stream->kept);
    free(stream);
}

static void keep(Stream *stream, const char *text, size_t length)
{
    if (!stream->length) {
        list_append(&keeping, &stream->link);
        stream->kept_since = clock_now();
    }
    if (stream->length + length > stream->capacity) {
        stream->capacity = 2 * (stream->length + length);
        stream->kept = reallocate(stream->kept, stream->capacity, 1);
    }
    memcpy(stream->kept + stream->length, text, length);
    const char *newline = memrchr(text, '\n', length);
    if (newline)
        stream->whole_lines = stream->length + (size_t)(newline - text) + 1;
    stream->length += length;
    /* A full stdio buffer goes out wherever the line stands; that is no prompt. */
    stream->is_cut_by_buffer = length % PIPE_BUF == 0;
}

/* Closing the pipe of a broken sink gives the rank the SIGPIPE that it would get on its own. */
static void read_stream(Stream *stream)
{
    static char chunk[CHUNK];
    ssize_t length = stream->sink->is_broken ? 0 : read(stream->pipe, chunk, sizeof chunk);
    if (length > 0) {
        keep(stream, chunk, (size_t)length);
    } else {
        epoll_ctl(events, EPOLL_CTL_DEL, stream->pipe, NULL);
        close(stream->pipe);
        stream->pipe = -1;
    }
    advance(stream, false);
}

static void advance_all(bool is_last_chance)
{
    LIST_FOR_EACH (node, &keeping)
        advance(CONTAINER_OF(node, Stream, link), is_last_chance);
}

static void *carry(void *unused)
{
    /* When abandoning, a few rounds empty all pipes but those that are still being filled. */
    for (int last_rounds = 16; last_rounds > 0;) {
        pthread_mutex_lock(&shared.mutex);
        bool abandons = shared.abandons_children;
        bool is_done = shared.is_finishing && list_is_empty(&shared.streams);
        pthread_mutex_unlock(&shared.mutex);
        if (is_done)
            break;
        struct epoll_event ready[256];
        int timeout = list_is_empty(&keeping) ? -1 : TICK_MILLISECONDS;
        int count = epoll_wait(events, ready, COUNT_OF(ready), abandons ? 0 : timeout);
        for (int i = 0; i < count; i++)
            if (ready[i].data.ptr)
                read_stream(ready[i].data.ptr);
        advance_all(false);
        last_rounds -= abandons && count < (int)COUNT_OF(ready);
    }
    advance_all(true);
    eventfd_write(done_bell, 1);
    return unused;
}

void output_prepare(const int descriptors[2], bool label_lines, bool merge)
{
    sinks[0].descriptor = descriptors[0];
    sinks[1].descriptor = descriptors[1];
    sinks_are_one_file = merge;
    labels_lines = label_lines;
    list_init(&keeping);
    events = epoll_create1(EPOLL_CLOEXEC);
    finish_bell = eventfd(0, EFD_CLOEXEC);
    done_bell = eventfd(0, EFD_CLOEXEC);
    if (done_bell < 0 || epoll_ctl(events, EPOLL_CTL_ADD, finish_bell,
                                   &(struct epoll_event){.events = EPOLLIN | EPOLLET}))
        fatal("cannot prepare to carry the ranks' output: %s", strerror(errno));
}

/* Returns the end to write to. */
static int add_stream(Sink *sink, const char *label)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return -1;
    Stream *stream = allocate(sizeof *stream);
    *stream = (Stream){.sink = sink, .pipe = ends[0]};
    snprintf(stream->label, sizeof stream->label, "%s", label);
    pthread_mutex_lock(&shared.mutex);
    list_append(&shared.streams, &stream->membership);
    pthread_mutex_unlock(&shared.mutex);
    if (epoll_ctl(events, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN, {.ptr = stream}}))
        fatal("cannot watch the output of rank %s: %s", label, strerror(errno));
    return ends[1];
}

bool output_connect(const char *label, int descriptors[2])
{
    descriptors[0] = add_stream(&sinks[0], label);
    /* Sharing a pipe keeps a rank's output and errors in the order written. */
    descriptors[1] = sinks_are_one_file ? fcntl(descriptors[0], F_DUPFD_CLOEXEC, 0)
                                        : add_stream(&sinks[1], label);
    return descriptors[0] >= 0 && descriptors[1] >= 0;
}

void output_say(const char *text)
{
    int pipe = add_stream(&sinks[sinks_are_one_file ? 0 : 1], "");
    fcntl(pipe, F_SETFL, O_NONBLOCK);
    dprintf(pipe < 0 ? STDERR_FILENO : pipe, "%s", text);
    close(pipe);
    output_start();
}

void output_start(void)
{
    static bool has_started;
    if (!has_started)
        pthread_detach(thread_start(carry, NULL));
    has_started = true;
}

int output_finish(bool abandon_children)
{
    pthread_mutex_lock(&shared.mutex);
    shared.is_finishing = true;
    shared.abandons_children = abandon_children;
    pthread_mutex_unlock(&shared.mutex);
    eventfd_write(finish_bell, 1);
    output_start();
    return done_bell;
}

bool output_has_lost_reader(void)
{
    return atomic_load_explicit(&has_lost_reader, memory_order_relaxed);
}

int output_error(void)
{
    return write_error;
}

bool output_is_mid_line(void)
{
    return sinks[sinks_are_one_file ? 0 : 1].is_mid_line;
}
