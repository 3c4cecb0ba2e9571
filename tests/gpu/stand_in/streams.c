/* Streams hold work until it is waited for, or until the running thread gets round to it. */
#include <string.h>
#include <time.h>

#include "stand_in.h"
#include "support/check.h"

/* Rounds are 100 us apart. Work in a default stream waits long enough to be missed. */
enum { ROUND_NANOSECONDS = 100000, ROUNDS_FOR_LEGACY = 2000, ARGUMENTS_MAX = 8 };

struct CUevent_st {
    CudaContext context;
    int pending;
    CudaEvent next;
};

typedef struct Work {
    struct Work *next;
    CudaAddress to, from;
    size_t length;
    CudaEvent event;
    CudaFunction function;
    Grid grid;
    uint64_t arguments[ARGUMENTS_MAX];
    char staged[]; /* a copy of pageable memory */
} Work;

struct CUstream_st {
    CudaContext context; /* NULL once that is destroyed */
    Work *first, **end;
    int rounds_waited;
    CudaStream next;
};

static CudaStream streams;
static CudaEvent events;

CudaStream stream_create(CudaContext context)
{
    CudaStream stream = malloc(sizeof *stream);
    CHECK(stream);
    *stream = (struct CUstream_st){context, NULL, &stream->first, 0, streams};
    return streams = stream;
}

static void run_first(CudaStream stream)
{
    Work *work = stream->first;
    if (work->event)
        work->event->pending--;
    else if (work->function)
        kernel_run(work->function, stream->context, work->grid, work->arguments);
    else
        memcpy(contents_at(work->to, work->length), contents_at(work->from, work->length),
               work->length);
    if (!(stream->first = work->next))
        stream->end = &stream->first;
    stream->rounds_waited = 0;
    free(work);
}

static void finish(CudaStream stream)
{
    while (stream->first)
        run_first(stream);
}

void streams_finish(CudaContext context)
{
    for (CudaStream stream = streams; stream; stream = stream->next)
        if (stream->context == context)
            finish(stream);
}

void streams_destroy(CudaContext context)
{
    streams_finish(context);
    for (CudaStream stream = streams; stream; stream = stream->next)
        if (stream->context == context)
            stream->context = NULL;
    for (CudaEvent event = events; event; event = event->next)
        if (event->context == context)
            event->context = NULL;
}

static void run_round(void)
{
    LOCKED();
    for (CudaStream stream = streams; stream; stream = stream->next) {
        int delay = stream->first && stream == stream->context->legacy ? ROUNDS_FOR_LEGACY : 0;
        if (stream->first && ++stream->rounds_waited > delay)
            run_first(stream);
        while (stream->first && stream->first->event && !stream->rounds_waited)
            run_first(stream);
    }
}

static void *keep_running(void *unused)
{
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = ROUND_NANOSECONDS}, NULL);
        run_round();
    }
    return unused;
}

void streams_start_running(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, keep_running, NULL) && !pthread_detach(thread));
}

static CudaStream resolve(CudaStream stream)
{
    stream = stream ?: current_context()->legacy;
    CHECK(stream->context == current_context());
    return stream;
}

static Work *add_work(CudaStream stream, size_t staged)
{
    Work *work = malloc(sizeof *work + staged);
    CHECK(work);
    memset(work, 0, sizeof *work);
    *stream->end = work;
    stream->end = &work->next;
    return work;
}

CUresult cuStreamCreateWithPriority(CudaStream *stream, unsigned flags, int priority)
{
    LOCKED();
    NEED_CONTEXT();
    (void)priority;
    *stream = stream_create(current_context());
    return flags == CUDA_NON_BLOCKING ? 0 : CUDA_NOT_SUPPORTED;
}

CUresult cuStreamSynchronize(CudaStream stream)
{
    LOCKED();
    NEED_CONTEXT();
    finish(resolve(stream));
    return 0;
}

CUresult cuCtxSynchronize(void)
{
    LOCKED();
    NEED_CONTEXT();
    streams_finish(current_context());
    return 0;
}

CUresult cuEventCreate(CudaEvent *event, unsigned flags)
{
    LOCKED();
    NEED_CONTEXT();
    CHECK(flags == CUDA_UNTIMED && (*event = malloc(sizeof **event)));
    **event = (struct CUevent_st){current_context(), 0, events};
    events = *event;
    return 0;
}

CUresult cuEventRecord(CudaEvent event, CudaStream stream)
{
    LOCKED();
    NEED_CONTEXT();
    if (event->context != current_context())
        return CUDA_INVALID_HANDLE;
    add_work(resolve(stream), 0)->event = event;
    event->pending++;
    return 0;
}

CUresult cuEventQuery(CudaEvent event)
{
    LOCKED();
    return !event->context ? CUDA_INVALID_HANDLE : event->pending ? CUDA_NOT_READY : 0;
}

/* Pageable memory is read before the call returns, and written before it returns. */
CUresult cuMemcpyAsync(CudaAddress to, CudaAddress from, size_t length, CudaStream stream)
{
    LOCKED();
    NEED_CONTEXT();
    bool is_staged = !block_at(from);
    Work *work = add_work(stream = resolve(stream), is_staged ? length : 0);
    work->to = to;
    work->length = length;
    work->from =
        is_staged ? cuda_address(memcpy(work->staged, contents_at(from, length), length)) : from;
    if (!block_at(to))
        finish(stream);
    return 0;
}

/* Into device memory from any but pinned memory, even this returns early, unless told not to. */
CUresult cuMemcpy(CudaAddress to, CudaAddress from, size_t length)
{
    LOCKED();
    const Block *target = block_at(to), *source = block_at(from);
    bool returns_early = target && (target->kind == BLOCK_DEVICE || target->kind == BLOCK_POOL) &&
                         !target->is_synchronous &&
                         !(target->context->flags & CUDA_ALL_COPIES_SYNCHRONOUS) &&
                         !(source && source->kind == BLOCK_PINNED);
    return cuMemcpyAsync(to, from, length, NULL) ?: returns_early ? 0 : cuStreamSynchronize(NULL);
}

CUresult cuMemcpyHtoD_v2(CudaAddress to, const void *from, size_t length)
{
    return cuMemcpy(to, cuda_address(from), length);
}

CUresult cuMemcpyDtoH_v2(void *to, CudaAddress from, size_t length)
{
    return cuMemcpy(cuda_address(to), from, length);
}

CUresult cuLaunchKernel(CudaFunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CudaStream stream, void **arguments, void **extra)
{
    LOCKED();
    NEED_CONTEXT();
    if (!grid_x || grid_y * grid_z * block_y * block_z != 1 || block_x - 1 >= 1024 || shared ||
        extra)
        return CUDA_INVALID_VALUE;
    Work *work = add_work(resolve(stream), 0);
    work->function = function;
    /* Few blocks take less time to start, and make each thread loop. */
    work->grid = (Grid){grid_x < 3 ? grid_x : 3, block_x};
    for (int i = 0; i < kernel_argument_count(function); i++)
        work->arguments[i] = *(const uint64_t *)arguments[i];
    return 0;
}
