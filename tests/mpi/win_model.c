/* Random operations, shapes and epochs on every kind of window, against plain arrays. Every rank
 * draws every origin's operations and applies them to its model, but issues only its own.
 *
 * Each origin has a lane of its own in each window, and all add into one common lane.
 */
/* ranks: 1 2 3 */
/* also with: DUNLIN_TRANSPORTS=tcp */
/* also with: DUNLIN_CROSS_MEMORY=off */

#include "support/window.h"

enum { LONGEST = 10000, LANE = 2 * LONGEST + 64, ROUNDS = 16, STEPS = 3, MOST_PENDING = 64 };

typedef enum { FENCE, POST_START, LOCK, LOCK_ALL, SYNC_KINDS } Sync;
typedef enum { PUT, GET, ACCUMULATE, GET_ACCUMULATE, FETCH_AND_OP, COMPARE_AND_SWAP, CALLS } Call;

/* `count` ints in blocks: side by side, with gaps, or with gaps and going backwards. */
typedef struct {
    int blocks, block, stride;
} Shape;

typedef struct {
    Call call;
    int target, start, operation;
    Shape here, there;
    int first_value;
    bool with_request;
} Step;

/* A result that is checked when the epoch has ended. */
typedef struct {
    int *operand, *result, *expected, span;
} Pending;

static uint64_t seed = 1;
static int *model[MOST_RANKS];
static Pending pending[MOST_PENDING];
static int pending_count;

static int draw(int bound)
{
    return (int)random_below(&seed, bound);
}

static int shape_count(Shape shape)
{
    return shape.blocks * shape.block;
}

static int shape_span(Shape shape)
{
    return shape.blocks * abs(shape.stride);
}

static int shape_first(Shape shape)
{
    return shape.stride < 0 ? shape_span(shape) + shape.stride : 0;
}

static int shape_index(Shape shape, int element)
{
    return shape_first(shape) + element / shape.block * shape.stride + element % shape.block;
}

static Shape draw_shape(int rows, int columns)
{
    Shape shape = draw(2) ? (Shape){rows, columns, columns} : (Shape){columns, rows, rows};
    if (draw(2))
        shape.stride = (shape.block + 1) * (draw(3) ? 1 : -1);
    return shape;
}

static MPI_Datatype shape_type(Shape shape)
{
    MPI_Datatype type;
    MPI_Type_vector(shape.blocks, shape.block, shape.stride, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

enum { SUM, MAX, XOR, REPLACE, NO_OP, OPERATIONS };

static int apply(int operation, int old, int operand)
{
    int results[] = {old + operand, old > operand ? old : operand, old ^ operand, operand, old};
    return results[operation];
}

static Step draw_step(Call call, int target, int lane)
{
    static const int longest[] = {2, 16, 1000, LONGEST};
    Step step = {.call = call, .target = target};
    int total = call >= FETCH_AND_OP ? 1 : longest[draw(4)];
    total -= draw((total + 3) / 4);
    int rows = 1 + draw(total < 5 ? total : 5);
    step.here = draw_shape(rows, total / rows);
    step.there = draw_shape(rows, total / rows);
    step.start = lane * LANE + draw(4);
    step.operation = draw(call == ACCUMULATE ? NO_OP : OPERATIONS);
    step.first_value = draw(3);
    step.with_request = draw(2);
    return step;
}

static void call_with_types(const TestWindow *window, const Step *step, MPI_Op op, int *operand,
                            int *result, MPI_Request *request)
{
    MPI_Datatype here = shape_type(step->here), there = shape_type(step->there);
    MPI_Aint place = at(window, step->target, step->start + shape_first(step->there));
    MPI_Win win = window->win;
    int to = step->target;
    if (step->call == PUT && request)
        MPI_Rput(operand, 1, here, to, place, 1, there, win, request);
    else if (step->call == PUT)
        MPI_Put(operand, 1, here, to, place, 1, there, win);
    else if (step->call == GET && request)
        MPI_Rget(result, 1, here, to, place, 1, there, win, request);
    else if (step->call == GET)
        MPI_Get(result, 1, here, to, place, 1, there, win);
    else if (step->call == ACCUMULATE && request)
        MPI_Raccumulate(operand, 1, here, to, place, 1, there, op, win, request);
    else if (step->call == ACCUMULATE)
        MPI_Accumulate(operand, 1, here, to, place, 1, there, op, win);
    else if (request)
        MPI_Rget_accumulate(operand, 1, here, result, 1, here, to, place, 1, there, op, win,
                            request);
    else
        MPI_Get_accumulate(operand, 1, here, result, 1, here, to, place, 1, there, op, win);
    MPI_Type_free(&here);
    MPI_Type_free(&there);
}

static void issue(const TestWindow *window, const Step *step, bool passive)
{
    static const int zero = 0;
    const MPI_Op ops[] = {MPI_SUM, MPI_MAX, MPI_BXOR, MPI_REPLACE, MPI_NO_OP};
    CHECK(pending_count < MOST_PENDING);
    int span = shape_span(step->here), *operand = calloc(3 * span, sizeof(int));
    int *result = operand + span, *expected = result + span;
    pending[pending_count++] = (Pending){operand, result, expected, span};
    for (int element = 0; element < shape_count(step->here); element++) {
        int index = shape_index(step->here, element);
        operand[index] = step->first_value + element;
        if (step->call != PUT && step->call != ACCUMULATE)
            expected[index] = model[step->target][step->start + shape_index(step->there, element)];
    }
    MPI_Aint place = at(window, step->target, step->start);
    MPI_Request request;
    bool waits = passive && step->with_request;
    if (step->call == FETCH_AND_OP) {
        MPI_Fetch_and_op(operand, result, MPI_INT, step->target, place, ops[step->operation],
                         window->win);
    } else if (step->call == COMPARE_AND_SWAP) {
        MPI_Compare_and_swap(operand, &zero, result, MPI_INT, step->target, place, window->win);
    } else {
        int first = shape_first(step->here);
        call_with_types(window, step, ops[step->operation], operand + first, result + first,
                        waits ? &request : NULL);
        if (waits) {
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            CHECK(!memcmp(result, expected, span * sizeof(int)));
            memset(operand, -1, span * sizeof(int));
        }
    }
}

static void perform(const TestWindow *window, int origin, Step step, bool passive)
{
    if (origin == window->rank)
        issue(window, &step, passive);
    for (int element = 0; step.call != GET && element < shape_count(step.there); element++) {
        int *value = &model[step.target][step.start + shape_index(step.there, element)];
        int operand = step.first_value + element;
        if (step.call == COMPARE_AND_SWAP)
            *value = *value ? *value : operand;
        else
            *value = apply(step.call == PUT ? REPLACE : step.operation, *value, operand);
    }
}

/* Updates from one origin are ordered. A put or a get needs a flush between it and any other. */
static void visit(const TestWindow *window, int origin, int target, Sync sync)
{
    bool mine = origin == window->rank, passive = sync >= LOCK, last_was_update = false;
    int lock_type = draw(2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE;
    if (mine && sync == LOCK)
        MPI_Win_lock(lock_type, target, 0, window->win);
    for (int count = 0; count < STEPS; count++) {
        Call call = draw(CALLS);
        bool conflicts = count && !(last_was_update && call >= ACCUMULATE);
        if (conflicts && !passive)
            break;
        if (conflicts && mine && count % 2)
            MPI_Win_flush(target, window->win);
        else if (conflicts && mine)
            MPI_Win_flush_all(window->win);
        perform(window, origin, draw_step(call, target, origin), passive);
        last_was_update = call >= ACCUMULATE;
    }
    Step common = draw_step(ACCUMULATE, target, window->size);
    common.operation = SUM;
    perform(window, origin, common, passive);
    if (mine && sync == LOCK)
        MPI_Win_unlock(target, window->win);
}

static void begin_epoch(MPI_Win win, MPI_Group everyone, Sync sync)
{
    if (sync == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    } else if (sync == POST_START) {
        MPI_Win_post(everyone, 0, win);
        MPI_Win_start(everyone, 0, win);
    } else {
        MPI_Barrier(MPI_COMM_WORLD);
        if (sync == LOCK_ALL)
            MPI_Win_lock_all(draw(2) ? MPI_MODE_NOCHECK : 0, win);
    }
}

static void end_epoch(MPI_Win win, Sync sync)
{
    if (sync == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    } else if (sync == POST_START) {
        MPI_Win_complete(win);
        if (draw(2))
            MPI_Win_wait(win);
        else
            for (int ended = 0; !ended;)
                MPI_Win_test(win, &ended);
    } else {
        if (sync == LOCK_ALL)
            MPI_Win_unlock_all(win);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_sync(win);
    }
}

static void test_against_model(TestWindow *window)
{
    size_t bytes = (window->size + 1) * LANE * sizeof(int);
    MPI_Group everyone;
    MPI_Win_get_group(window->win, &everyone);
    for (int rank = 0; rank < window->size; rank++)
        model[rank] = calloc(1, bytes);
    for (int round = 0; round < ROUNDS / window->size; round++) {
        Sync sync = (round + draw(2)) % SYNC_KINDS;
        begin_epoch(window->win, everyone, sync);
        for (int origin = 0; origin < window->size; origin++)
            for (int target = 0; target < window->size; target++)
                visit(window, origin, target, sync);
        end_epoch(window->win, sync);
        CHECK(!memcmp(window->memory, model[window->rank], bytes));
        while (pending_count) {
            Pending done = pending[--pending_count];
            CHECK(!memcmp(done.result, done.expected, done.span * sizeof(int)));
            free(done.operand);
        }
    }
    for (int rank = 0; rank < window->size; rank++)
        free(model[rank]);
    MPI_Group_free(&everyone);
}

int main(int argc, char **argv)
{
    int size;
    MPI_Init(&argc, &argv);
    if (argc > 1)
        seed = strtoull(argv[1], NULL, 10);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for_each_window((size + 1) * LANE, test_against_model);
    return MPI_Finalize();
}
