/* The bookkeeping behind method.h. Medians keep a descheduled peer from swaying the choice. */
#include "core/method.h"

enum { SMALLEST_CLASS_BITS = 15 };

/* Trials are spaced to cost about this share of the time, within these limits. */
static const float TRIAL_SHARE = 0.01F;
enum { SPACING_FIRST = 6, SPACING_MIN = 32, SPACING_MAX = 1024 };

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

Method method_choose(MethodChooser *chooser, uint64_t length)
{
    SizeClass *class = class_of(chooser, length);
    if (class->trial_left) {
        class->trial_left--;
        return class->on_trial;
    }
    float stream = median(class->costs[METHOD_STREAM]),
          direct = median(class->costs[METHOD_DIRECT]);
    Method best = direct > 0 && direct < stream ? METHOD_DIRECT : METHOD_STREAM;
    float spacing = SPACING_FIRST;
    if (stream > 0 && direct > 0) {
        float excess = (best == METHOD_STREAM ? direct / stream : stream / direct) - 1;
        spacing = SPACING_MIN + METHOD_SAMPLES * excess / TRIAL_SHARE;
    }
    if (++class->since_trial >= SPACING_MAX ||
        (stream > 0 && (float)class->since_trial >= spacing)) {
        class->since_trial = 0;
        class->trial_left = METHOD_SAMPLES;
        class->on_trial = best == METHOD_STREAM ? METHOD_DIRECT : METHOD_STREAM;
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
