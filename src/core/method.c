/* The bookkeeping behind method.h. Medians keep a descheduled peer from swaying the choice. */
#include "core/method.h"

#include "base/uncached.h"

enum { SMALLEST_CLASS_BITS = 15 };

/* Trials are spaced to cost about this share of the time, within these limits. */
static const float TRIAL_SHARE = 0.01F;
enum { SPACING_FIRST = 6, SPACING_MIN = 32, SPACING_MAX = 1024 };

/* The program's reading is not timed, so what the cache could hold until then stays in it. */
enum { UNCACHED_FROM = 2 << 20 };

static SizeClass *class_of(MethodChooser *chooser, uint64_t length)
{
    int class = 63 - __builtin_clzll(length >> SMALLEST_CLASS_BITS | 1);
    return &chooser->classes[class < SIZE_CLASSES ? class : SIZE_CLASSES - 1];
}

/* Is 0 until two samples are in. */
static float median(const float costs[METHOD_SAMPLES])
{
    float low = costs[0] < costs[1] ? costs[0] : costs[1], high = costs[0] + costs[1] - low;
    return costs[2] < low ? low : costs[2] > high ? high : costs[2];
}

static Method find_best(const SizeClass *class, int methods, float *costs)
{
    for (int method = 0; method < methods; method++)
        costs[method] = median(class->costs[method]);
    Method best = methods < METHOD_COUNT ? METHOD_STREAM : METHOD_STREAM_UNCACHED;
    for (int method = 0; method < methods; method++)
        if (costs[method] > 0 && costs[method] < costs[best])
            best = method;
    return best;
}

Method method_choose(MethodChooser *chooser, uint64_t length, uint64_t awaited)
{
    SizeClass *class = class_of(chooser, length);
    bool stays_cached = length < UNCACHED_FROM || awaited <= CACHE_SHARE;
    int methods = stays_cached ? METHOD_STREAM_UNCACHED : METHOD_COUNT;
    if (class->trial_left && (int)class->on_trial < methods) {
        class->trial_left--;
        return class->on_trial;
    }
    class->trial_left = 0;
    float costs[METHOD_COUNT] = {};
    Method best = find_best(class, methods, costs);
    /* A slow spell of the machine's own can oust the best, and its times would then keep it out. */
    if (best != class->in_use)
        class->since_trial[class->in_use] = SPACING_MAX - SPACING_FIRST;
    class->in_use = best;
    for (Method other = 0; other < (Method)methods && costs[best] > 0; other++) {
        float spacing = SPACING_FIRST;
        if (costs[other] > 0)
            spacing = SPACING_MIN + METHOD_SAMPLES * (costs[other] / costs[best] - 1) / TRIAL_SHARE;
        uint16_t *since = &class->since_trial[other];
        *since = other == best ? 0 : *since + 1;
        if (!class->trial_left && (*since >= SPACING_MAX || (float)*since >= spacing)) {
            *since = 0;
            class->trial_left = METHOD_SAMPLES;
            class->on_trial = other;
        }
    }
    return best;
}

void method_record(MethodChooser *chooser, Method method, uint64_t length, int64_t start,
                   int64_t end)
{
    /* Time spent in line behind an earlier transfer is not this one's. */
    if (start < chooser->last_end)
        start = chooser->last_end;
    chooser->last_end = end;
    SizeClass *class = class_of(chooser, length);
    class->costs[method][class->next[method]] = (float)(end - start + 1) / (float)length;
    class->next[method] = (class->next[method] + 1) % METHOD_SAMPLES;
}
