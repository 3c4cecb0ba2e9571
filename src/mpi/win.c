/* Making and freeing windows, their hints, and the memory that MPI allocates. */
#include "mpi/win.h"

#include <limits.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "memory/heap.h"
#include "mpi/agreement.h"
#include "mpi/attribute.h"
#include "mpi/bodies.h"
#include "mpi/errhandler.h"
#include "mpi/info.h"
#include "mpi/runtime.h"
#include "mpi/session.h"

static const struct {
    int class;
    const char *text;
} explanations[RMA_RESULT_COUNT] = {
    [RMA_OUTSIDE_WINDOW] = {MPI_ERR_RMA_RANGE, "the access is outside the window"},
    [RMA_REFUSED] = {MPI_ERR_RMA_RANGE, "an earlier access was to memory that its target has not "
                                        "attached to the window"},
    [RMA_BAD_ADDRESS] = {MPI_ERR_BUFFER, "the buffer, or the target's window, is not valid memory"},
    [RMA_NO_EPOCH] = {MPI_ERR_RMA_SYNC, "no epoch is open to the target; begin one with "
                                        "MPI_Win_fence, MPI_Win_start or a lock"},
    [RMA_ALREADY_ACCESSING] = {MPI_ERR_RMA_SYNC, "an access epoch is still open; end it with "
                                                 "MPI_Win_complete or by unlocking"},
    [RMA_UNFENCED] =
        {MPI_ERR_RMA_SYNC,
         "operations since the last fence are unfinished; end them with MPI_Win_fence"},
    [RMA_NOT_PASSIVE] = {MPI_ERR_RMA_SYNC,
                         "an operation with a request needs an epoch begun by a lock"},
    [RMA_ALREADY_EXPOSED] = {MPI_ERR_RMA_SYNC,
                             "an exposure epoch is still open; end it with MPI_Win_wait"},
    [RMA_ALREADY_LOCKED] = {MPI_ERR_RMA_SYNC, "this process has already locked the target"},
    [RMA_NOT_STARTED] = {MPI_ERR_RMA_SYNC, "no epoch was begun with MPI_Win_start"},
    [RMA_NOT_EXPOSED] = {MPI_ERR_RMA_SYNC, "no epoch was begun with MPI_Win_post"},
    [RMA_NOT_LOCKED] = {MPI_ERR_RMA_SYNC, "this process has not locked the target"},
    [RMA_NOT_ALL_LOCKED] = {MPI_ERR_RMA_SYNC, "no epoch was begun with MPI_Win_lock_all"},
    [RMA_OVERLAP] = {MPI_ERR_RMA_ATTACH, "the memory overlaps some that is already attached"},
    [RMA_NOT_ATTACHED] = {MPI_ERR_BASE, "no memory is attached at that address"},
    [RMA_NO_MEMORY] = {MPI_ERR_NO_MEM, "a process has too little memory for the window"},
    [RMA_CANNOT_SHARE] = {MPI_ERR_RMA_SHARED, "the window's processes cannot all share memory"},
};

int win_explain(RmaResult result)
{
    return fail(explanations[result].class, "%s", explanations[result].text);
}

static const char alignment_key[] = "mpi_minimum_memory_alignment";
static const char island_key[] = "dunlin_ranks_per_host";

/* The standard's hints, and their defaults. Some count only while the window is made. */
static const struct {
    const char *key, *fallback;
    bool is_fixed;
} known_hints[] = {
    {"no_locks", "false", true},
    {"accumulate_ordering", "rar,raw,war,waw", false},
    {"accumulate_ops", "same_op_no_op", false},
    {"mpi_accumulate_granularity", "0", false},
    {"same_size", "false", true},
    {"same_disp_unit", "false", true},
    {"alloc_shared_noncontig", "false", true},
    {alignment_key, NULL, true},
    {island_key, NULL, true},
};

static void take_hints(Win *win, const Info *info, bool is_new)
{
    for (size_t index = 0; index < COUNT_OF(known_hints); index++) {
        const char *value = info_get(info, known_hints[index].key);
        if (!value && is_new)
            value = known_hints[index].fallback;
        if (value && (is_new || !known_hints[index].is_fixed))
            info_set(win->hints, known_hints[index].key, value);
    }
}

int mpi_win_set_info(Win *win, Info *info)
{
    take_hints(win, info, false);
    return MPI_SUCCESS;
}

int mpi_win_get_info(Win *win, Info **info_used)
{
    *info_used = info_dup(win->hints);
    return MPI_SUCCESS;
}

/* Raises `*alignment` to what the hint asks for. */
static int read_alignment(const Info *info, uint64_t *alignment)
{
    int64_t asked = info_get_number(info, alignment_key, 0);
    if (asked < 0 || asked & (asked - 1))
        return fail(MPI_ERR_INFO_VALUE, "the hint %s is %lld, which is not a power of two",
                    alignment_key, (long long)asked);
    if ((uint64_t)asked > *alignment)
        *alignment = (uint64_t)asked;
    return MPI_SUCCESS;
}

static int check_size(MPI_Aint size)
{
    return size < 0 ? fail(MPI_ERR_SIZE, "the size %lld is negative", (long long)size)
                    : MPI_SUCCESS;
}

static int check_memory(const void *base, MPI_Aint size)
{
    TRY(check_size(size));
    if ((size && !base) || (uintptr_t)size > UINTPTR_MAX - (uintptr_t)base)
        return fail(MPI_ERR_BASE, "there cannot be %lld bytes at %p", (long long)size, base);
    return MPI_SUCCESS;
}

int mpi_alloc_mem(MPI_Aint size, Info *info, void *baseptr)
{
    uint64_t alignment = alignof(max_align_t);
    TRY(check_size(size));
    TRY(read_alignment(info, &alignment));
    void *memory = heap_allocate((uint64_t)size, alignment);
    if (!memory)
        return fail(MPI_ERR_NO_MEM, "cannot allocate %lld bytes", (long long)size);
    memcpy(baseptr, &memory, sizeof memory);
    return MPI_SUCCESS;
}

int mpi_free_mem(void *base)
{
    if (base && !heap_free(base))
        return fail(MPI_ERR_BASE, "%p is not from MPI_Alloc_mem, or is already freed", base);
    return MPI_SUCCESS;
}

static void win_destroy(Object *object)
{
    Win *win = (Win *)object;
    errhandler_release(object);
    comm_release(win->comm);
    info_release(win->hints);
    free(win);
}

static void predefine_attributes(Win *win, Flavour flavour, Segment segment)
{
    static const int flavours[] = {
        [WINDOW_CREATED] = MPI_WIN_FLAVOR_CREATE,
        [WINDOW_ALLOCATED] = MPI_WIN_FLAVOR_ALLOCATE,
        [WINDOW_SHARED] = MPI_WIN_FLAVOR_SHARED,
        [WINDOW_DYNAMIC] = MPI_WIN_FLAVOR_DYNAMIC,
    };
    win->bytes = (MPI_Aint)segment.size;
    win->unit = segment.unit > INT_MAX ? MPI_UNDEFINED : (int)segment.unit;
    win->flavour = flavours[flavour];
    win->model = MPI_WIN_UNIFIED;
    attribute_predefine(&win->object, MPI_WIN_BASE, segment.base);
    attribute_predefine(&win->object, MPI_WIN_SIZE, &win->bytes);
    attribute_predefine(&win->object, MPI_WIN_DISP_UNIT, &win->unit);
    attribute_predefine(&win->object, MPI_WIN_CREATE_FLAVOR, &win->flavour);
    attribute_predefine(&win->object, MPI_WIN_MODEL, &win->model);
}

static int plan_window(WindowPlan *plan, const Info *info, const Comm *comm)
{
    MPI_Aint size = (MPI_Aint)plan->segment.size;
    TRY(plan->flavour == WINDOW_CREATED ? check_memory(plan->segment.base, size)
                                        : check_size(size));
    if (plan->segment.unit <= 0)
        return fail(MPI_ERR_DISP, "the displacement unit %lld is not positive",
                    (long long)plan->segment.unit);
    plan->alignment = CACHE_PAIR;
    TRY(read_alignment(info, &plan->alignment));
    int64_t island_size = info_get_number(info, island_key, 0);
    plan->island_size = island_size > 0 && island_size < comm->size ? (int)island_size : 0;
    plan->padded =
        plan->flavour == WINDOW_SHARED && info_get_bool(info, "alloc_shared_noncontig", false);
    plan->no_locks = info_get_bool(info, "no_locks", false);
    return MPI_SUCCESS;
}

/* `baseptr` may be NULL. */
static int win_make(Flavour flavour, Segment segment, const Info *info, Comm *parent, void *baseptr,
                    Win **made)
{
    WindowPlan plan = {.endpoint = endpoint, .flavour = flavour, .segment = segment};
    TRY(comm_check_intra(parent));
    TRY(agree_on_error(parent, plan_window(&plan, info, parent)));
    Comm *comm = comm_duplicate_private(parent);
    plan.team = comm->team;
    plan.members = comm->peers;
    plan.rank = comm->rank;
    plan.context = comm->context;
    Window *window = NULL;
    RmaResult result = window_create(&plan, &window);
    if (result) {
        comm_release(comm);
        return win_error(result);
    }
    Win *win = *made = allocate_zeroed(1, sizeof *win);
    object_create(&win->object, KIND_WIN, win_destroy);
    win->window = window;
    win->size = comm->size;
    win->comm = comm;
    win->hints = info_create();
    take_hints(win, info, true);
    info_set(win->hints, MEMORY_KINDS_KEY, session_memory_kinds(comm->session));
    segment.base = window_segment(window, comm->rank).base;
    predefine_attributes(win, flavour, segment);
    if (baseptr)
        memcpy(baseptr, &segment.base, sizeof segment.base);
    return MPI_SUCCESS;
}

int mpi_win_create(void *base, MPI_Aint size, MPI_Count disp_unit, Info *info, Comm *comm,
                   Win **win)
{
    return win_make(WINDOW_CREATED, (Segment){base, size, disp_unit}, info, comm, NULL, win);
}

int mpi_win_allocate(MPI_Aint size, MPI_Count disp_unit, Info *info, Comm *comm, void *baseptr,
                     Win **win)
{
    return win_make(WINDOW_ALLOCATED, (Segment){NULL, size, disp_unit}, info, comm, baseptr, win);
}

int mpi_win_allocate_shared(MPI_Aint size, MPI_Count disp_unit, Info *info, Comm *comm,
                            void *baseptr, Win **win)
{
    return win_make(WINDOW_SHARED, (Segment){NULL, size, disp_unit}, info, comm, baseptr, win);
}

int mpi_win_create_dynamic(Info *info, Comm *comm, Win **win)
{
    return win_make(WINDOW_DYNAMIC, (Segment){NULL, 0, 1}, info, comm, NULL, win);
}

int mpi_win_free(Win **freed)
{
    Win *win = *freed;
    TRY(win_error(window_check_idle(win->window)));
    TRY(attributes_delete(&win->object));
    Window *window = win->window;
    win->window = NULL;
    int error = win_error(window_free(window));
    if (error)
        error_blame(&win->object);
    object_release(&win->object);
    *freed = NULL;
    return error;
}

static int check_dynamic(const Win *win, bool wanted)
{
    if ((win->flavour == MPI_WIN_FLAVOR_DYNAMIC) == wanted)
        return MPI_SUCCESS;
    return fail(MPI_ERR_RMA_FLAVOR, "the window %s made by MPI_Win_create_dynamic",
                wanted ? "was not" : "was");
}

int mpi_win_attach(Win *win, void *base, MPI_Aint size)
{
    TRY(check_dynamic(win, true));
    TRY(check_memory(base, size));
    return win_error(window_attach(win->window, base, (uint64_t)size));
}

int mpi_win_detach(Win *win, const void *base)
{
    TRY(check_dynamic(win, true));
    return win_error(window_detach(win->window, base));
}

/* The lowest rank that gave any memory, within this process's reach or not, or 0 if there is none.
 */
static int first_with_memory(const Win *win)
{
    for (int rank = 0; rank < win->size; rank++)
        if (window_bounds(win->window, rank).size)
            return rank;
    return 0;
}

int mpi_win_shared_query(Win *win, int rank, MPI_Aint *size, MPI_Count *disp_unit, void *baseptr)
{
    TRY(check_dynamic(win, false));
    TRY(win_check_rank(win, rank));
    Segment segment =
        window_segment(win->window, rank == MPI_PROC_NULL ? first_with_memory(win) : rank);
    *size = (MPI_Aint)segment.size;
    *disp_unit = segment.unit;
    memcpy(baseptr, &segment.base, sizeof segment.base);
    return MPI_SUCCESS;
}

int mpi_win_get_group(Win *win, Group **group)
{
    *group = group_export(group_retain(win->comm->group));
    return MPI_SUCCESS;
}
