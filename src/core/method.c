/* The bookkeeping behind method.h. Medians keep a descheduled peer from swaying the choice. */
#include "core/method.h"

#include "base/uncached.h"

enum { SMALLEST_CLASS_BITS = 15 };

/* Trials are spaced to cost about this share of the time, within these limits for one of the usual
 * length. Its first transfer finds the caches as another method left them, and is not counted. */
static const float TRIAL_SHARE = 0.01F;
enum { TRIAL_LENGTH = METHOD_SAMPLES + 1, SPACING_FIRST = 6, SPACING_MIN = 32, SPACING_MAX = 1024 };

enum { WINDOW_MAX = 64 };

/* What the cache could hold until the program reads it stays in it. */
enum { UNCACHED_FROM = 2 << 20 };

/* A direct copy leaves part of each buffer in the other core's cache, so the program pays for it
 * later. A short pause shows how much. One that is longer, in nanoseconds a byte, is computing that
 * would drown it, and this share of the cost is presumed for what a core's own cache holds. */
static const float PAUSE_MAX = 1, DIRECT_AFTERMATH = 0.4F;
enum { OWN_CACHE = 1 << 20 };

static SizeClass *class_of(MethodChooser *chooser, uint64_t length)
{
    int class = 63 - __builtin_clzll(length >> SMALLEST_CLASS_BITS | 1);
    return &chooser->classes[class < SIZE_CLASSES ? class : SIZE_CLASSES - 1];
}

static float least(float a, float b)
{
    return a < b ? a : b;
}

/* Is 0 until two samples are in. */
static float median(const float costs[METHOD_SAMPLES])
{
    float low = least(costs[0], costs[1]), high = costs[0] + costs[1] - low;
    return costs[2] < low ? low : least(costs[2], high);
}

/* The shortest pause counts, so that a program with pauses of several lengths sways nothing. */
static float cost_of(const SizeClass *class, Method method, uint64_t length)
{
    const MethodRecord *record = &class->records[method];
    float cost = median(record->costs);
    float pause = least(least(record->pauses[0], record->pauses[1]), record->pauses[2]);
    if (pause >= PAUSE_MAX && method == METHOD_DIRECT && length < OWN_CACHE)
        cost += DIRECT_AFTERMATH * cost;
    return cost > 0 ? cost + least(pause, PAUSE_MAX) : 0;
}

static bool is_due(const MethodRecord *record, float cost, float best_cost)
{
    if (cost <= 0 || record->was_ousted)
        return record->idle >= SPACING_FIRST;
    float run = record->last_run <= WINDOW_MAX ? (float)record->last_run : TRIAL_LENGTH;
    float spacing = SPACING_MIN + run * (cost / best_cost - 1) / TRIAL_SHARE;
    return (float)record->idle >= least(spacing, SPACING_MAX * run / TRIAL_LENGTH);
}

static void plan(SizeClass *class, uint64_t length)
{
    Method count = class->outgrows_cache ? METHOD_COUNT : METHOD_STREAM_UNCACHED;
    Method best = class->outgrows_cache ? METHOD_STREAM_UNCACHED : METHOD_STREAM;
    float costs[METHOD_COUNT] = {};
    for (Method method = 0; method < count; method++)
        costs[method] = cost_of(class, method, length);
    for (Method method = 0; method < count; method++)
        if (costs[method] > 0 && costs[method] < costs[best])
            best = method;
    class->current = class->best = best;
    class->trial_left = 0;
    for (Method other = 0; other < count && costs[best] > 0 && !class->trial_left; other++) {
        if (other != best && is_due(&class->records[other], costs[other], costs[best])) {
            class->records[other].was_ousted = false;
            class->current = other;
            class->trial_left = TRIAL_LENGTH;
        }
    }
}

Method method_choose(MethodChooser *chooser, uint64_t length, uint64_t awaited)
{
    SizeClass *class = class_of(chooser, length);
    bool outgrows_cache = length >= UNCACHED_FROM && awaited > CACHE_SHARE;
    if (outgrows_cache != class->outgrows_cache) {
        class->outgrows_cache = outgrows_cache;
        if (!class->trial_left || class->current == METHOD_STREAM_UNCACHED)
            plan(class, length);
    }
    return class->current;
}

void method_record(MethodChooser *chooser, Method method, uint64_t length, Moment start, Moment end)
{
    /* Time spent in line behind an earlier transfer is not this one's. */
    if (start.time < chooser->last_end.time)
        start = chooser->last_end;
    SizeClass *class = class_of(chooser, length);
    MethodRecord *record = &class->records[method];
    /* What the peer copies by itself is heard of late, so the pause may hold the last one's. */
    uint64_t late = smaller(start.moved - chooser->last_end.moved, length);
    float bytes = (float)larger(length, end.moved - start.moved + late);
    record->costs[record->next] = (float)(end.time - start.time + 1) / bytes;
    record->pauses[record->next] = (float)(start.time - chooser->last_end.time) / bytes;
    record->next = (record->next + 1) % METHOD_SAMPLES;
    record->last_run = record->idle ? 1 : record->last_run + 1;
    for (Method other = 0; other < METHOD_COUNT; other++)
        class->records[other].idle = other == method ? 0 : class->records[other].idle + 1;
    chooser->last_end = end;
    class->unanswered += class->unanswered < WINDOW_MAX;
    class->trial_left -= class->trial_left && method == class->current;
    if (class->trial_left)
        return;
    bool was_best = method == class->best;
    plan(class, length);
    /* A slow spell of the machine's own can oust the best, and its times would then keep it out. */
    record->was_ousted |= was_best && method != class->best;
}

bool method_advise(MethodChooser *chooser, uint64_t length, Method *method)
{
    SizeClass *class = class_of(chooser, length);
    if (!class->unanswered)
        return false;
    class->unanswered--;
    *method = class->current;
    return true;
}
