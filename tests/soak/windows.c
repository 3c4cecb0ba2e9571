/* Windows of every kind, under every kind of epoch.
 *
 * In an epoch each rank puts into one lane of its target, gets the lane that the last epoch filled,
 * and updates words that others update too. The target then checks its own memory.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "soak/soak.h"

enum { MOST_EPOCHS = 6, SUMS = 40, ORDERED_UPDATES = 4 };

typedef enum { CREATED, CREATED_FROM_MPI, DYNAMIC, ALLOCATED, WINDOW_KINDS } WindowKind;
typedef enum { FENCE, POST_START, LOCK, LOCK_ALL, SYNCS } Sync;

typedef struct {
    uint64_t tickets, guarded, latest, sums[SUMS];
    unsigned char lanes[]; /* two */
} Memory;

typedef struct {
    Turn *turn;
    MPI_Win win;
    WindowKind kind;
    Memory *memory;
    MPI_Aint *starts;
    uint64_t seed, lane;
} Window;

#define AT(window, rank, field) ((window)->starts[rank] + (MPI_Aint)offsetof(Memory, field))

static void window_open(Window *window)
{
    const Turn *turn = window->turn;
    MPI_Aint bytes = (MPI_Aint)(sizeof(Memory) + 2 * window->lane), start = 0;
    if (window->kind == CREATED_FROM_MPI)
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &window->memory);
    else if (window->kind != ALLOCATED)
        window->memory = allocated((uint64_t)bytes, 1);
    if (window->kind == ALLOCATED) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, turn->comm, &window->memory, &window->win);
    } else if (window->kind == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, turn->comm, &window->win);
        MPI_Win_attach(window->win, window->memory, bytes);
        MPI_Get_address(window->memory, &start);
    } else {
        MPI_Win_create(window->memory, bytes, 1, MPI_INFO_NULL, turn->comm, &window->win);
    }
    memset(window->memory, 0, (size_t)bytes);
    memcpy(window->memory->lanes + window->lane, contents(key_of(window->seed, -1, turn->rank)),
           window->lane);
    window->starts = allocated((uint64_t)turn->size, sizeof start);
    MPI_Allgather(&start, 1, MPI_AINT, window->starts, 1, MPI_AINT, turn->comm);
}

static void window_close(Window *window)
{
    MPI_Win_free(&window->win);
    if (window->kind == CREATED_FROM_MPI)
        MPI_Free_mem(window->memory);
    else if (window->kind != ALLOCATED)
        free(window->memory);
    free(window->starts);
}

static void open_epoch(const Window *window, Sync sync, int origin, int target)
{
    if (sync == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window->win);
    } else if (sync == POST_START) {
        MPI_Group all, one;
        MPI_Win_get_group(window->win, &all);
        MPI_Group_incl(all, 1, &origin, &one);
        MPI_Win_post(one, 0, window->win);
        MPI_Group_free(&one);
        MPI_Group_incl(all, 1, &target, &one);
        MPI_Win_start(one, 0, window->win);
        MPI_Group_free(&one);
        MPI_Group_free(&all);
    } else if (sync == LOCK) {
        MPI_Win_lock(one_in(&window->turn->own, 2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target,
                     0, window->win);
    } else {
        MPI_Win_lock_all(0, window->win);
    }
}

/* Afterwards, all that was aimed at this rank is in its memory. */
static void close_epoch(const Window *window, Sync sync, int target)
{
    if (sync == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
    } else if (sync == POST_START) {
        MPI_Win_complete(window->win);
        MPI_Win_wait(window->win);
    } else {
        if (sync == LOCK)
            MPI_Win_unlock(target, window->win);
        else
            MPI_Win_unlock_all(window->win);
        dawdle(window->turn);
        MPI_Barrier(window->turn->comm);
    }
}

/* Sometimes as two halves, the second first, to have the target follow a datatype too. */
static void put_lane(const Window *window, const Parcel *parcel, int target, MPI_Aint place,
                     bool swapped)
{
    int length = (int)window->lane, half = swapped ? length / 2 : 0;
    MPI_Datatype halves;
    MPI_Type_indexed(2, (int[]){length - half, half}, (int[]){half, 0}, MPI_BYTE, &halves);
    MPI_Type_commit(&halves);
    MPI_Put(parcel->start, parcel->count, parcel->type, target, place, swapped ? 1 : length,
            swapped ? halves : MPI_BYTE, window->win);
    MPI_Type_free(&halves);
}

static void check_lane(const Window *window, int epoch, bool swapped)
{
    uint64_t key = key_of(window->seed, epoch, window->turn->rank);
    uint64_t half = swapped ? window->lane / 2 : 0, rest = window->lane - half;
    unsigned char *lane = window->memory->lanes + epoch % 2 * window->lane;
    contents_check(lane + half, key, rest, "a window's lane");
    EXPECT(!memcmp(lane, contents(key) + rest, half), "the start of a window's lane is wrong");
    memcpy(lane, contents(key), window->lane);
}

static void run_epoch(Window *window, int epoch)
{
    Turn *turn = window->turn;
    Sync sync = draw(&turn->common, SYNCS);
    bool swapped = one_in(&turn->common, 3);
    int shift = (int)draw(&turn->common, (uint64_t)turn->size);
    int target = (turn->rank + shift) % turn->size;
    MPI_Aint lanes = AT(window, target, lanes), lane = (MPI_Aint)window->lane;
    Parcel given = parcel_make(&turn->own, window->lane),
           got = parcel_make(&turn->own, window->lane);
    parcel_fill(&given, key_of(window->seed, epoch, target));
    uint64_t values[ORDERED_UPDATES], last;

    open_epoch(window, sync, (turn->rank + turn->size - shift) % turn->size, target);
    put_lane(window, &given, target, lanes + epoch % 2 * lane, swapped);
    dawdle(turn);
    MPI_Get(got.start, got.count, got.type, target, lanes + (epoch + 1) % 2 * lane, (int)lane,
            MPI_BYTE, window->win);
    for (int index = 0; index < ORDERED_UPDATES; index++) {
        values[index] = draw(&turn->own, UINT64_MAX);
        MPI_Accumulate(&values[index], 1, MPI_UINT64_T, target, AT(window, target, latest), 1,
                       MPI_UINT64_T, MPI_REPLACE, window->win);
    }
    MPI_Fetch_and_op(NULL, &last, MPI_UINT64_T, target, AT(window, target, latest), MPI_NO_OP,
                     window->win);
    close_epoch(window, sync, target);

    EXPECT(last == values[ORDERED_UPDATES - 1], "accumulate calls were applied out of order");
    parcel_free(&given);
    parcel_check(&got, key_of(window->seed, epoch - 1, target), window->lane, "a get's buffer");
    check_lane(window, epoch, swapped);
    turn->bytes += 2 * window->lane;
    MPI_Barrier(turn->comm);
}

/* All ranks take tickets from one, add to its sums, and count under its exclusive lock. */
static void contend(Window *window)
{
    Turn *turn = window->turn;
    int hub = (int)draw(&turn->common, (uint64_t)turn->size);
    uint64_t times = 1 + draw(&turn->common, 64 / (uint64_t)turn->size + 1);
    uint64_t ones[SUMS], tickets = 0, ticket, count;
    for (int index = 0; index < SUMS; index++)
        ones[index] = 1;
    for (uint64_t time = 0; time < times; time++) {
        MPI_Win_lock(MPI_LOCK_SHARED, hub, 0, window->win);
        MPI_Fetch_and_op(ones, &ticket, MPI_UINT64_T, hub, AT(window, hub, tickets), MPI_SUM,
                         window->win);
        /* Single words and arrays may take different paths to the same memory. */
        int single = (int)draw(&turn->own, 2);
        MPI_Accumulate(ones, single, MPI_UINT64_T, hub, AT(window, hub, sums), single, MPI_UINT64_T,
                       MPI_SUM, window->win);
        MPI_Accumulate(ones, SUMS - single, MPI_UINT64_T, hub, AT(window, hub, sums[single]),
                       SUMS - single, MPI_UINT64_T, MPI_SUM, window->win);
        MPI_Win_unlock(hub, window->win);
        tickets += hash_scramble(ticket);

        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, hub, 0, window->win);
        MPI_Get(&count, 1, MPI_UINT64_T, hub, AT(window, hub, guarded), 1, MPI_UINT64_T,
                window->win);
        MPI_Win_flush(hub, window->win);
        count++;
        MPI_Put(&count, 1, MPI_UINT64_T, hub, AT(window, hub, guarded), 1, MPI_UINT64_T,
                window->win);
        MPI_Win_unlock(hub, window->win);
        dawdle(turn);
    }
    MPI_Allreduce(MPI_IN_PLACE, &tickets, 1, MPI_UINT64_T, MPI_SUM, turn->comm);
    uint64_t total = times * (uint64_t)turn->size;
    for (ticket = 0; ticket < total; ticket++)
        tickets -= hash_scramble(ticket);
    EXPECT(!tickets, "two ranks fetched the same ticket");
    if (turn->rank != hub)
        return;
    EXPECT(window->memory->guarded == total, "an exclusive lock lost %" PRIu64 " updates",
           total - window->memory->guarded);
    for (int index = 0; index < SUMS; index++)
        EXPECT(window->memory->sums[index] == total, "accumulate calls lost %" PRIu64 " updates",
               total - window->memory->sums[index]);
}

void run_windows(Turn *turn)
{
    uint64_t *common = &turn->common;
    Window window = {.turn = turn, .kind = draw(common, WINDOW_KINDS)};
    window.seed = draw(common, UINT64_MAX);
    window.lane = draw_length(common, draw_limit(common));
    window_open(&window);
    for (int epoch = 0, epochs = 1 + (int)draw(common, MOST_EPOCHS); epoch < epochs; epoch++)
        run_epoch(&window, epoch);
    if (one_in(common, 2))
        contend(&window);
    window_close(&window);
}
